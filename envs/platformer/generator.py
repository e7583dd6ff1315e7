"""Endless levels: a row of obstacles, with safe ground between them.

Each obstacle can be passed from a standstill on the ground before it, whatever the clock shows, so
every level can be cleared. All choices are integer hashes of the level's number.
"""

from typing import NamedTuple

import numpy as np

from qcade.envs.platformer.rules import ROWS, RULES
from qcade.envs.scrolling import tiles
from qcade.envs.scrolling.levels import SET_SIZE, generate
from qcade.envs.scrolling.seeds import fork, roll
from qcade.envs.scrolling.tiles import LEFT_MARGIN, NOTES, RIGHT_MARGIN, Level, finish
from qcade.jit import inlined, kernel, outlined
from qcade.rng import Stream, scramble

DIFFICULTIES = ("easy", "normal", "hard")
EASY, NORMAL, HARD = range(3)

_LENGTHS = (58, 68, 76)  # no obstacle begins past this column
COLUMNS = max(_LENGTHS) + 20 + RIGHT_MARGIN  # the last obstacle and the flag take up to 20
_LOWEST, _HIGHEST = ROWS - 2, ROWS - 5  # the row of the ground's surface

_PIT, _STONES, _PIPES, _WALKERS, _URCHINS, _FLYERS, _TUNNEL, _BRICKS, _STEP = range(9)
_WEIGHTS = (  # of those nine, at each difficulty
    (5, 0, 2, 1, 3, 3, 0, 1, 1),
    (2, 3, 3, 1, 2, 1, 2, 1, 1),
    (2, 3, 3, 1, 1, 1, 4, 0, 1),
)
_MIXES = np.array([np.repeat(np.arange(9), weights) for weights in _WEIGHTS])


class Recipe(NamedTuple):
    difficulty: int


@generate.register(Recipe)
def _(recipe: Recipe, level: Level, number: int) -> int:
    return _generate(level, number, recipe.difficulty)


@kernel
def _generate(level: Level, number: int, difficulty: int) -> int:
    """Write the level, and return the column after its last.

    A hash of its tiles assigns each possible level to one set, and a number draws until it finds
    one of its own set. So no two sets can share a level, even by chance.
    """
    own_set, seed = min(number // SET_SIZE, 2), scramble(np.uint64(3 * number + difficulty))
    while True:
        seed = fork(seed, 0)
        end, mark = _lay_out(level, difficulty, seed), np.uint64(0)
        for column in range(end):
            for row in range(ROWS):
                mark += np.uint64(level[column, row] * (column * ROWS + row) ** 2)
        if min(roll(mark, 0, 0, 15), 2) == own_set:
            finish(RULES, level, end)
            return end


@outlined
def _fill(level: Level, at: int, width: int, top: int, bottom: int, tile: int) -> int:
    """Fill a rectangle, and return the column after it."""
    for column in range(at, at + width):
        for row in range(top, bottom):
            level[column, row] = tile
    return at + width


@inlined
def _ground(level: Level, at: int, width: int, floor: int) -> int:
    return _fill(level, at, width, floor, ROWS, tiles.GROUND)


@inlined
def _lay_out(level: Level, difficulty: int, seed: Stream) -> int:
    _fill(level, 0, len(level), 0, ROWS + NOTES, tiles.AIR)
    floor = roll(seed, 1, _LOWEST - 1, _LOWEST)
    at = _ground(level, LEFT_MARGIN, roll(seed, 2, 6, 8), floor)
    level[LEFT_MARGIN + 2, floor - 1] = tiles.START
    kind = _STEP
    while at <= _LENGTHS[difficulty]:
        seed = fork(seed, 0)
        before, kind = kind, _MIXES[difficulty, roll(seed, 1, 0, _MIXES.shape[1] - 1)]
        if kind == before and (kind != _PIT or difficulty > EASY):
            continue
        if kind == _PIT:
            at = _pit(level, at, floor, difficulty, seed)
        elif kind == _STONES:
            at = _stones(level, at, floor, difficulty, seed)
        elif kind == _PIPES:
            at = _pipes(level, at, floor, difficulty, seed)
        elif kind in (_WALKERS, _URCHINS):
            enemy = tiles.WALKER if kind == _WALKERS else tiles.URCHIN
            at = _patrol(level, at, floor, difficulty, seed, enemy)
        elif kind == _FLYERS:
            at = _flyers(level, at, floor, difficulty, seed)
        elif kind == _TUNNEL:
            at = _tunnel(level, at, floor, difficulty)
        elif kind == _BRICKS:
            at = _bricks(level, at, floor, seed)
        else:
            rise = roll(seed, 3, 1, 2)
            floor = floor - rise if floor - rise >= _HIGHEST else min(floor + rise, _LOWEST)
        at = _ground(level, at, roll(seed, 2, 2, 3 if difficulty else 4), floor)
    level[at + 1, floor - 1] = tiles.FLAG
    return _ground(level, at, 4, floor)


@inlined
def _pit(level: Level, at: int, floor: int, difficulty: int, seed: Stream) -> int:
    width = roll(seed, 3, 2 + (difficulty > EASY), 3 + (difficulty > EASY))
    if difficulty > EASY and roll(seed, 4, 0, 3) < difficulty:
        level[at + width // 2, floor - 3] = tiles.FLYER
    elif roll(seed, 5, 0, 1):
        level[at + width // 2, floor - 4] = tiles.COIN
    return at + width


@inlined
def _stones(level: Level, at: int, floor: int, difficulty: int, seed: Stream) -> int:
    """Stepping stones across a pit too wide to jump."""
    for stone in range(2):
        seed = fork(seed, 9)
        at += roll(seed, 3, 2, 3)
        row = floor - roll(seed, 4, 0, 1)
        if roll(seed, 5, 0, 2) == stone:
            level[at, row - 1] = tiles.COIN
        width = 1 if difficulty == HARD else roll(seed, 6, 1, 2)
        at = _fill(level, at, width, row, row + 1, tiles.BRICK)
    return at + 2


@inlined
def _pipes(level: Level, at: int, floor: int, difficulty: int, seed: Stream) -> int:
    height = roll(seed, 3, 3 if difficulty == HARD else 2, 2 if difficulty == EASY else 3)
    for pipe in range(2 if difficulty == HARD else 1):
        at = _ground(level, at, roll(seed, 4, 1, 2) * pipe, floor)
        _fill(level, at, 1, floor - height, floor, tiles.PIPE)
        planted = roll(seed, 5, 0, 2) < 1 + 2 * difficulty
        level[at, floor - height - 1] = tiles.PLANT if planted else tiles.COIN
        at = _ground(level, at, 1, floor)
    return at


@inlined
def _patrol(level: Level, at: int, floor: int, difficulty: int, seed: Stream, enemy: int) -> int:
    count = roll(seed, 3, 1, 1 if difficulty == EASY else 2)
    level[at + 1, floor - 1] = enemy
    if count == 2:
        level[at + 3, floor - 1] = tiles.WALKER if roll(seed, 4, 0, 1) else enemy
    return _ground(level, at, 1 + 2 * count, floor)


@inlined
def _flyers(level: Level, at: int, floor: int, difficulty: int, seed: Stream) -> int:
    """High ones punish jumping. Low ones sweep the ground too, and have to be timed."""
    count = roll(seed, 3, 1 + (difficulty == HARD), 2)
    for flyer in range(count):
        low = roll(seed, 4 + flyer, 0, 1) < difficulty
        level[at + 2 * flyer, floor - (2 if low else 4)] = tiles.FLYER
    if roll(seed, 6, 0, 1):
        level[at + 1, floor - 1] = tiles.COIN
    return _ground(level, at, 2 * count, floor)


@inlined
def _tunnel(level: Level, at: int, floor: int, difficulty: int) -> int:
    """Flyers dive out of shafts in its roof. Four are so out of step that one has to wait."""
    shafts = 4 if difficulty == HARD else 2
    _fill(level, at + 1, 3 * shafts, floor - 5, floor - 1, tiles.BRICK)
    for column in range(at + 2, at + 1 + 3 * shafts, 3):
        _fill(level, column, 1, floor - 4, floor - 1, tiles.AIR)
        level[column, floor - 2] = tiles.FLYER
    return _ground(level, at, 3 * shafts + 1, floor)


@inlined
def _bricks(level: Level, at: int, floor: int, seed: Stream) -> int:
    """A choice: over the top for a coin, or underneath past a walker."""
    width = roll(seed, 3, 2, 3)
    _fill(level, at + 1, width, floor - 3, floor - 2, tiles.BRICK)
    level[at + roll(seed, 4, 1, width), floor - 4] = tiles.COIN
    level[at + 2, floor - 1] = tiles.WALKER
    return _ground(level, at, width + 2, floor)
