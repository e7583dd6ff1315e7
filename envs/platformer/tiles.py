"""A level is one array of bytes, [columns, 16]: each column's 14 tiles from the top, and notes."""

import numpy as np

from qcade.jit import inlined, kernel

Level = np.ndarray

ROWS = VIEW = 14  # the camera sees a square of tiles
TILE = 6  # pixels of an observation
AIR, GROUND, BRICK, PIPE, COIN, WALKER, URCHIN, FLYER, PLANT, FLAG, START = range(11)
SYMBOLS = ".#BTCWUFVGS"
MEANINGS = (
    "air", "ground", "brick", "pipe", "coin", "walker", "urchin", "flyer", "plant", "flag", "start",
)  # fmt: skip

THINGS, FINISHED = ROWS, ROWS + 1  # the notes: how many things, and whether the flag is reached
DEPTH = ROWS + 2
# Spare columns on both sides keep the camera inside the array.
LEFT_MARGIN, RIGHT_MARGIN = 3, VIEW + 1


@inlined
def is_solid(tile: int) -> bool:
    return GROUND <= tile <= PIPE


@inlined
def is_thing(tile: int) -> bool:
    """Coins and enemies."""
    return COIN <= tile <= PLANT


@kernel
def finish(level: Level, end: int) -> None:
    """Extend the terrain from LEFT_MARGIN to `end` into the margins, and add the notes."""
    finished = False
    for column in range(len(level)):
        nearest, things = min(max(column, LEFT_MARGIN), end - 1), 0
        for row in range(ROWS):
            tile = level[nearest, row]
            if column != nearest:
                tile = level[column, row] = GROUND if is_solid(tile) else AIR
            things += is_thing(tile)
            finished |= tile == FLAG
        level[column, THINGS], level[column, FINISHED] = things, finished
