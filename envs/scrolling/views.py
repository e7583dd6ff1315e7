"""A game as people see it: as text, or as a picture."""

import functools
from collections.abc import Iterator

import numpy as np

from qcade.envs.scrolling.games import GAME, Games
from qcade.envs.scrolling.physics import LEAD, bit_of, place
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.state import UNITS, State, is_taken, unpack
from qcade.envs.scrolling.tiles import COIN, START, SYMBOLS, THING_KINDS, TILE, VIEW, Level


def things_in_view(
    rules: Rules, level: Level, state: State
) -> Iterator[tuple[int, int, int, bool]]:
    """The kind, column and row of each coin and enemy, and whether it is gone."""
    first = state.camera - 1
    columns = level[first : state.camera + VIEW + 1, : rules.rows]
    things = np.argwhere(np.isin(columns, THING_KINDS)).tolist()
    for index, (across, row) in enumerate(things):
        kind = int(columns[across, row])
        yield kind, first + across, row, is_taken(state.taken, bit_of(rules, kind, across, index))


def text(rules: Rules, level: Level, record: np.void) -> str:
    state = unpack(record["keys"][-1])
    view = level[state.camera : state.camera + VIEW, : rules.rows].T.tolist()
    rows = [["." if t in (START, *THING_KINDS) else SYMBOLS[t] for t in row] for row in view]
    marks = [
        (SYMBOLS[kind], *place(kind, column, row, state.phase))
        for kind, column, row, gone in things_in_view(rules, level, state)
        if not gone
    ]
    for symbol, x, y in [*marks, ("@", 2 * (state.camera * UNITS + state.offset) - 1, 2 * state.y)]:
        across, down = (x + TILE // 2) // TILE - state.camera, (y + TILE // 2) // TILE
        if 0 <= across < VIEW and 0 <= down < rules.rows and rows[down][across] in ".GCWUFVH=":
            rows[down][across] = symbol
    return "".join("".join(row) + "\n" for row in rows)


def picture(games: Games, level: Level, record: np.void, moment: float = 1.0) -> np.ndarray:
    from qcade.envs.scrolling.drawing import draw
    from qcade.envs.scrolling.themes import theme_of

    _compile_for_things(games.world.rules)
    return draw(games.world.rules, level, record, moment, theme_of(games.looks, record["level"]))


@functools.cache
def _compile_for_things(rules: Rules) -> None:
    """With the first picture, or a window would freeze when the first of them came into view."""
    is_taken(0, bit_of(rules, COIN, 0, 0))
    place(COIN, 0, 0, 0)


def still(games: Games, state: np.ndarray) -> np.ndarray:
    """A picture of one state, with no episode around it."""
    record = np.zeros(1, GAME)[0]
    record["level"], record["keys"], record["steps"] = state[0], state[1:-1], -1
    record["farthest"] = (unpack(state[-2]).camera + LEAD + 1) * UNITS - 1
    return picture(games, games.world.level(int(state[0])), record)
