"""A level is one array of bytes, [columns, rows + 2]: each column's tiles, and two notes."""

import numpy as np

from qcade.envs.scrolling.rules import Rules
from qcade.jit import inlined, kernel

Level = np.ndarray

VIEW = 14  # the columns that the camera sees
TILE = 6  # pixels, in which things move and touch
AIR, GROUND, BRICK, PIPE, COIN, WALKER, URCHIN, FLYER, PLANT, FLAG, START = range(11)
HOPPER, PLATFORM = 11, 12  # a winged walker, and a tile that is solid only from above
SOLIDS = GROUND, BRICK, PIPE
SYMBOLS = ".#BTCWUFVGSH="
THING_KINDS = COIN, WALKER, URCHIN, FLYER, PLANT, HOPPER
_THING_BITS = sum(1 << kind for kind in THING_KINDS)

NOTES = 2
THINGS, FINISHED = -2, -1  # how many things a column has, and whether the flag is reached there
# Spare columns on both sides keep the camera inside the array.
LEFT_MARGIN, RIGHT_MARGIN = 3, VIEW + 1


@inlined
def is_solid(tile: int) -> bool:
    return GROUND <= tile <= PIPE


@inlined
def is_thing(tile: int) -> bool:
    """Coins and enemies."""
    return _THING_BITS >> tile & 1 == 1


@inlined
def can_be_stomped(tile: int) -> bool:
    return tile in (WALKER, HOPPER)


@kernel
def finish(rules: Rules, level: Level, end: int) -> None:
    """Extend the terrain from LEFT_MARGIN to `end` into the margins, and add the notes."""
    finished = False
    for column in range(len(level)):
        nearest, things = min(max(column, LEFT_MARGIN), end - 1), 0
        for row in range(rules.rows):
            tile = level[nearest, row]
            if column != nearest:
                tile = level[column, row] = GROUND if is_solid(tile) or tile == PLATFORM else AIR
            things += is_thing(tile)
            finished |= tile == FLAG
        level[column, THINGS], level[column, FINISHED] = things, finished
