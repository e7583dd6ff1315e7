"""All that a generated level has beside its path. It goes only in air that the path leaves free."""

from qcade.envs.overworld.path import KEPT, Style, fill
from qcade.envs.overworld.rules import ROWS, SKY
from qcade.envs.scrolling import tiles
from qcade.envs.scrolling.seeds import chance, fork, roll
from qcade.envs.scrolling.tiles import AIR, BRICK, GROUND, LEFT_MARGIN, PLATFORM, Level, is_solid
from qcade.jit import inlined, outlined
from qcade.rng import Stream

_ROW, _BLOCKS, _HILL, _HANGING, _MASS, _POST, _PLANTER, _WINGS = range(8)


@outlined
def add_clutter(level: Level, seed: Stream, style: Style) -> None:
    spacing, favourite = max(3 + 4 * roll(seed, 1, -2, 9), 3), roll(seed, 2, _ROW, _HILL)
    at, end = LEFT_MARGIN + roll(seed, 3, 0, spacing), style.end - 2
    if chance(seed, 4, 15):
        roof = SKY + roll(seed, 5, 0, 5)
        fill(level, LEFT_MARGIN + 6, roll(seed, 6, end // 2, end), roof, roof + 1, BRICK)
    while at < end:
        seed = fork(seed, 0)
        kind = favourite if chance(seed, 1, 45) else roll(seed, 2, _ROW, _WINGS)
        _add(level, seed, style, kind, at, end)
        at += roll(seed, 3, 0, spacing)


@outlined
def add_coins(level: Level, seed: Stream, end: int) -> None:
    spacing = 30 * roll(seed, 1, 1, 10)
    at = LEFT_MARGIN + 4 + roll(seed, 2, 0, spacing)
    while at < end - 8:
        seed = fork(seed, 0)
        top, rows = _ground_at(level, at) - roll(seed, 1, 1, 6), 1 + 2 * chance(seed, 2, 12)
        for column in range(at, at + roll(seed, 3, 1, 6), 1 + chance(seed, 4, 20)):
            for row in range(max(top - rows + 1, SKY), top + 1):
                if level[column, row] in (AIR, KEPT):
                    level[column, row] = tiles.COIN
        at += roll(seed, 5, 4, spacing)


@inlined
def _ground_at(level: Level, column: int) -> int:
    """The row below the lowest air that the path keeps in a column."""
    row = ROWS - 1
    while row > SKY and level[column, row - 1] != KEPT:
        row -= 1
    return row


@inlined
def _add(level: Level, seed: Stream, style: Style, kind: int, at: int, end: int) -> None:
    ground, tile = _ground_at(level, at), GROUND if chance(seed, 10, 25) else BRICK
    row = ground - (4 * roll(seed, 11, 1, 2) if chance(seed, 12, 60) else roll(seed, 13, 2, 9))
    right = min(at + roll(seed, 14, 1, 11), end)
    if kind == _ROW:
        fill(level, at, right, row, row + 1, tile)
    elif kind == _BLOCKS:
        for column in range(at, min(right, at + 6), roll(seed, 15, 2, 4)):
            fill(level, column, column + 1, row, row + 1, tile)
    elif kind == _HILL:
        row = ground - roll(seed, 15, -2, 7)
        fill(level, at, right, row, row + 1, PLATFORM)
    elif kind == _HANGING:
        top, tile = row - roll(seed, 15, 1, 8), tiles.PIPE if chance(seed, 16, 50) else tile
        fill(level, at, at + 1 + (tile == tiles.PIPE), top, row + 1, tile)
    elif kind == _MASS:
        fill(level, at, right, ground - roll(seed, 15, 4, 14), ground - roll(seed, 16, 0, 3), tile)
    elif kind == _POST:
        row = ground + roll(seed, 15, -6, 5)
        fill(level, at, at + roll(seed, 16, 1, 2), row, row + roll(seed, 17, 1, 4), tile)
    elif kind == _PLANTER:
        row = ground + roll(seed, 15, -7, 4)
        if _is_aside(level, at, row - 3, row + 2):
            fill(level, at, at + 2, row, row + roll(seed, 16, 2, 4), tiles.PIPE)
            level[at, row - 1] = tiles.PLANT
    elif _is_aside(level, at, row - 2, row + 3):
        level[at, row] = tiles.FLYER if chance(seed, 15, style.spikes) else tiles.HOPPER

    if kind in (_ROW, _HILL) and chance(seed, 18, style.enemies // 2):
        first, spiked = roll(seed, 19, at, right - 1), chance(seed, 20, style.spikes)
        for column in range(first, min(first + roll(seed, 21, 1, 5), right), roll(seed, 22, 1, 2)):
            if _is_aside(level, column, row - 1, row) and (
                is_solid(level[column, row]) or level[column, row] == PLATFORM
            ):
                level[column, row - 1] = tiles.URCHIN if spiked else tiles.WALKER


@inlined
def _is_aside(level: Level, column: int, top: int, bottom: int) -> bool:
    """Whether an enemy that roams those rows would be in the open, and out of the path's way."""
    if top < SKY or bottom >= ROWS or column < LEFT_MARGIN + 6:
        return False
    for row in range(top, bottom):
        if level[column, row] != AIR or KEPT in (level[column - 1, row], level[column + 1, row]):
            return False
    return True
