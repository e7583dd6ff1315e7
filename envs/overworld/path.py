"""The way through a generated level: ledges, each within a jump of the one before.

Every jump can be made from a standstill, whatever the clock shows. The air that it needs is marked
as KEPT, and nothing else is built there, so every level can be finished.
"""

from typing import NamedTuple

from qcade.envs.overworld.rules import ROWS, SKY
from qcade.envs.scrolling import tiles
from qcade.envs.scrolling.seeds import chance, fork, roll
from qcade.envs.scrolling.tiles import AIR, GROUND, Level
from qcade.jit import inlined, outlined
from qcade.rng import Stream

KEPT = tiles.PLATFORM + 1
HIGHEST, LOWEST, NO_FLOOR = SKY + 3, ROWS - 1, ROWS  # rows of a surface
# What a ledge is made of. The first three reach down to the floor, and the others float.
SOIL, PIPE, WALL, SLAB, PLANK = range(5)
_WIDEST_GAPS = (8, 7, 6, 5, 5, 3)  # that a running jump crosses to a ledge so many tiles up


class Style(NamedTuple):
    """What holds for a stretch of a level. Chances are in percent."""

    end: int  # the column after the level's last
    daring: int  # the chance that a gap is as wide as a jump allows
    enemies: int  # the chance that a ledge has any
    spikes: int  # that an enemy cannot be stomped
    wings: int
    plants: int  # that a pipe has one
    hollow: int  # that soil is only a platform
    rough: int  # that a ledge departs from its scene


class Ledge(NamedTuple):
    end: int  # the column after its last
    row: int  # of its surface
    width: int


@outlined
def fill(level: Level, left: int, right: int, top: int, bottom: int, tile: int) -> None:
    """Put a tile in the free air of a rectangle, without its right and bottom sides."""
    for column in range(left, right):
        for row in range(max(top, SKY), min(bottom, ROWS)):
            if level[column, row] == AIR:
                level[column, row] = tile


@outlined
def undercut(level: Level, left: int, right: int, deck: int) -> None:
    """Stand what reaches the bottom on a platform, at the row `deck` or its own lower surface."""
    for column in range(left, right):
        top = ROWS
        while top > SKY and tiles.is_solid(level[column, top - 1]):
            top -= 1
        if top < ROWS:
            cut = max(deck, top + 2 * (level[column, top] == tiles.PIPE))
            for row in range(cut, ROWS):
                level[column, row] = AIR if row > cut else tiles.PLATFORM


@outlined
def add_ledge(
    level: Level, seed: Stream, style: Style, last: Ledge,
    gap: int, row: int, width: int, material: int, floor: int,
) -> Ledge:  # fmt: skip
    """The nearest to what is asked that can be reached. `floor` is the row of any ground below."""
    run_up = last.width > 2 and chance(seed, 20, 30 + style.daring)
    row = min(max(row, HIGHEST, last.row - (5 if run_up else 4)), LOWEST)
    up = last.row - row
    widest = _WIDEST_GAPS[max(up, 0)] + max(-up, 0) // 4
    if gap > 2 and chance(seed, 21, style.daring):
        gap = widest - roll(seed, 22, 0, 2)
    else:
        gap = min(gap, widest - 2)
    if gap < 0 and not (material == PLANK and up > 1 and min(last.width, width) > 2):
        gap = 0  # only a platform can overhang the ledge before it
    begin = last.end + gap
    if begin + width > style.end:
        return last

    lift = 5 if gap > 3 else min(max(up, 0) + 1 + (gap > 0), 5)
    lowest = max(row, last.row)
    fill(level, min(last.end - 2 - up // 5, begin), begin + 1, last.row - 1 - lift, last.row, KEPT)
    fill(level, last.end, begin + (up < 0), last.row - 1, lowest, KEPT)
    if floor >= lowest:
        fill(level, last.end, begin, floor, ROWS, GROUND)
    ledge = Ledge(begin + width, row, width)
    _build(level, seed, style, ledge, material, floor)
    fill(level, begin, ledge.end, row - 2 + chance(seed, 23, 15), row, KEPT)

    can_stomp = (gap > 1 or abs(up) > 1) and 0 <= gap < widest - 2 and up < 4 + (last.width > 2)
    if material == PIPE and width == 2 and chance(seed, 24, style.plants):
        fill(level, begin - 1, ledge.end, row - 3, row, KEPT)
        level[begin, row - 1] = tiles.PLANT
    elif can_stomp and chance(seed, 24, style.enemies // (3 if width < 5 else 5)):
        _keep_open(level, last, ledge)
        winged = up < 3 and chance(seed, 29, 2 * style.wings)
        column = begin + roll(seed, 25, 0, min(width - 1, 3))
        level[column, row - 1] = tiles.HOPPER if winged else tiles.WALKER
    elif width > 4 and chance(seed, 34, style.enemies):
        _patrol(level, seed, style, ledge)
    if 2 < gap < widest - 1 and up < 3 and chance(seed, 26, style.wings // 2):
        _keep_open(level, last, ledge)
        height = min(max(last.row - roll(seed, 27, 0, 5), SKY), lowest - 1)
        level[last.end + roll(seed, 28, 1, gap - 2), height] = tiles.HOPPER
    return ledge


@inlined
def _keep_open(level: Level, last: Ledge, ledge: Ledge) -> None:
    """Room for any jump from one to the other."""
    top = min(last.row - 6, ledge.row - 4)
    fill(level, last.end - 2, ledge.end, top, last.row, KEPT)
    fill(level, last.end, ledge.end, top, ledge.row, KEPT)


@inlined
def _build(
    level: Level, seed: Stream, style: Style, ledge: Ledge, material: int, floor: int
) -> None:
    begin, row = ledge.end - ledge.width, ledge.row
    if material == SOIL and chance(seed, 30, style.hollow):
        material, floor = PLANK, NO_FLOOR
    tile = GROUND if material == SOIL or chance(seed, 31, 40) else tiles.BRICK
    tile = tiles.PIPE if material == PIPE else tiles.PLATFORM if material == PLANK else tile
    for column in range(begin, ledge.end):
        for below in range(row, (floor if floor > row else ROWS) if material < SLAB else row + 1):
            level[column, below] = tile
    if floor > row:
        fill(level, begin, ledge.end, floor, ROWS, GROUND)
    if material >= SLAB and row + 2 < floor < NO_FLOOR:  # a second way, below
        fill(level, begin - 1, ledge.end + 1, floor - 2, floor, KEPT)
        if ledge.width > 3 and floor - row > 3 and chance(seed, 32, style.enemies):
            level[begin + roll(seed, 33, 2, ledge.width - 2), floor - 1] = tiles.WALKER


@inlined
def _patrol(level: Level, seed: Stream, style: Style, ledge: Ledge) -> None:
    """Groups of enemies, with a safe place before and after each one that cannot be stomped."""
    row, at = ledge.row - 1, ledge.end - ledge.width + 2
    while True:
        seed = fork(seed, 40)
        at += roll(seed, 1, 0, max(min(ledge.end - 3 - at, 8 - style.enemies // 12), 0))
        kind, count, spacing = tiles.WALKER, roll(seed, 2, 1, 2 + style.enemies // 25), 1
        spiked, winged = chance(seed, 3, style.spikes), chance(seed, 4, style.wings)
        if winged:
            kind, count = tiles.FLYER if spiked else tiles.HOPPER, 1 if spiked else min(count, 2)
        elif spiked:
            kind, count = tiles.URCHIN, min(count, 2)
        else:
            spacing = roll(seed, 5, 1, 2)
        after = min(at + count * spacing, ledge.end - (2 if spiked else roll(seed, 8, 0, 2)))
        if at >= after:
            return
        height = roll(seed, 6, spiked, 2) if winged else 0
        fill(level, at - 2, after + 2, row - (5 if winged else 2 + spiked), row + 1, KEPT)
        for column in range(at, after, spacing):
            level[column, row - height] = kind
        at = after + (3 if spiked or winged else 0)
        if not chance(seed, 7, 20 + style.enemies):
            return
