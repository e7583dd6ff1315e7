"""The Platformer's levels: generated at a difficulty, or drawn in its own symbols."""

from collections.abc import Iterable

import numpy as np

from qcade import checks
from qcade.envs.layout import Layout, Source, read_layout
from qcade.envs.platformer.generator import COLUMNS, DIFFICULTIES, Recipe
from qcade.envs.platformer.rules import LEGEND, ROWS, RULES
from qcade.envs.scrolling.levels import Levels, check_size, spelled
from qcade.envs.scrolling.physics import REACH
from qcade.envs.scrolling.state import TAKEN_BITS
from qcade.envs.scrolling.tiles import LEFT_MARGIN, RIGHT_MARGIN, SYMBOLS


class PlatformerLevels(Levels):
    name, rules, columns = "Platformer", RULES, COLUMNS

    def __init__(
        self,
        levels: str | int | Iterable[int] | None = None,
        difficulty: str | None = None,
        layout: Source | None = None,
        slip: float = 0.0,
        sticky: float = 0.0,
    ) -> None:
        self.difficulty = checks.choice(
            "difficulty", "normal" if difficulty is None else difficulty, DIFFICULTIES
        )
        self.recipe = Recipe(DIFFICULTIES.index(self.difficulty))
        if layout is not None and (levels is not None or difficulty is not None):
            raise ValueError("a layout is the only level, so it takes no levels or difficulty")
        super().__init__(levels, layout, slip, sticky)
        if layout is None:
            self.arguments["difficulty"] = self.difficulty

    def read(self, layout: Source) -> tuple[Layout, np.ndarray]:
        grid = read_layout(layout, LEGEND)
        _check(grid)
        codes = np.zeros(256, np.uint8)
        codes[list(SYMBOLS.encode())] = range(len(SYMBOLS))
        return grid, codes[grid.cells]

    def text(self, number: int) -> str:
        return spelled(self.level(number)[LEFT_MARGIN:-RIGHT_MARGIN, :ROWS], SYMBOLS)


def _check(grid: Layout) -> None:
    check_size(grid, ROWS)
    columns = grid.cells.shape[1]
    start, flag = (_only(grid, symbol) for symbol in "SG")
    if flag % columns <= start % columns:
        raise grid.error_at(flag, "the flag must stand to the right of the start")
    pipe_below = np.vstack([grid.find("T")[1:], np.zeros(columns, bool)])
    if (loose := grid.find("V") & ~pipe_below).any():
        raise grid.error_at(int(loose.argmax()), "a plant needs a pipe, T, right below it")
    things = grid.find("CWUFV")
    crowded = np.convolve(things.sum(axis=0), np.ones(REACH, int)) > TAKEN_BITS
    if crowded.any():
        column = int(crowded.argmax())
        problem = f"more than {TAKEN_BITS} coins and enemies within {REACH} columns"
        raise grid.error(int(things[:, column].argmax()), column, problem)


def _only(grid: Layout, symbol: str) -> int:
    cells, meaning = np.flatnonzero(grid.find(symbol)).tolist(), LEGEND[symbol]
    if len(cells) > 1:
        raise grid.error_at(cells[1], f"a second {meaning}. A level has one {symbol}")
    if not cells:
        rows, columns = grid.cells.shape
        raise grid.error(rows - 1, columns, f"the level ends here with no {meaning}. Add {symbol}")
    return cells[0]
