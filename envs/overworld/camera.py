"""What agents see: sixteen tiles square around the hero, a pure function of level and state."""

import numpy as np

from qcade.envs.overworld.rules import ROWS, RULES
from qcade.envs.scrolling import tiles
from qcade.envs.scrolling.painting import EDGE, GRAYS, HERO, STEM, shapes_of, stamp
from qcade.envs.scrolling.physics import TOP_FALL, bit_of, place
from qcade.envs.scrolling.state import UNITS, State, is_taken, unpack
from qcade.envs.scrolling.tiles import FINISHED, PLATFORM, TILE, Level, is_solid, is_thing
from qcade.jit import inlined, kernel

SIDE, SIZE = 64, 4  # in pixels: the frame's, and a tile's
BEHIND, ABOVE = 3 * SIZE, 6 * SIZE  # where the hero stands in the frame
_SHAPES = shapes_of({
    tiles.COIN: ".##. #..# #..# .##.",
    tiles.WALKER: ".... .##. #### #..#",
    tiles.HOPPER: "#..# .##. #### #..#",
    tiles.URCHIN: "#.#. .#.# #### ####",
    tiles.FLYER: "#..# #### .##. .##.",
    tiles.PLANT: "#..# #### #### .##.",
    STEM: ".##. .##. .... ....",
    tiles.FLAG: "##.. ##.. ##.. ##..",
    PLATFORM: "#### #### .... ....",
    HERO: "###. ###. ###. ###.",
})  # fmt: skip


@kernel
def draw_frame(level: Level, key: int, frame: np.ndarray) -> None:
    """Fill a [64, 64] frame."""
    state = unpack(key)
    x = state.camera * UNITS + state.offset
    left, top = x * SIZE // UNITS - BEHIND, state.y * SIZE // UNITS - ABOVE
    for pixel in range(SIDE * SIDE):
        frame.flat[pixel] = GRAYS[tiles.AIR]
    _draw_terrain(level, state.camera, left, top, frame)
    _draw_things(level, state, left, top, frame)
    stamp(frame, SIDE, _SHAPES, HERO, BEHIND, ABOVE)
    _draw_gauges(state, frame)


@inlined
def _draw_terrain(level: Level, camera: int, left: int, top: int, frame: np.ndarray) -> None:
    """What the hero can no longer reach is a wall. Below the level, its solid tiles go on."""
    for y in range(SIDE):
        for x in range(BEHIND):
            frame.flat[np.uint64(y * SIDE + x)] = GRAYS[EDGE] * (left + x < camera * SIZE)
    for column in range(camera, (left + SIDE - 1) // SIZE + 1):
        x, at_flag = column * SIZE - left, level[column, FINISHED] > level[column - 1, FINISHED]
        for row in range(max(top // SIZE, 0), min((top + SIDE - 1) // SIZE + 1, ROWS)):
            tile = level[np.uint64(column), np.uint64(row)]
            if is_solid(tile):
                height = SIZE if row < ROWS - 1 else SIDE
                _fill_strip(frame, GRAYS[tile], x, row * SIZE - top, height)
            elif tile == PLATFORM:
                stamp(frame, SIDE, _SHAPES, PLATFORM, x, row * SIZE - top)
            elif at_flag:  # a finishing line, since any height counts
                stamp(frame, SIDE, _SHAPES, tiles.FLAG, x, row * SIZE - top)


@inlined
def _fill_strip(frame: np.ndarray, gray: int, left: int, top: int, height: int) -> None:
    """A tile wide. Every loop over x has one length, so that it unrolls."""
    for y in range(max(top, 0), min(top + height, SIDE)):
        if left <= SIDE - SIZE:
            for x in range(SIZE):
                frame.flat[np.uint64(y * SIDE + left + x)] = gray
        else:
            for x in range(SIZE):
                frame.flat[np.uint64(y * SIDE + min(left + x, SIDE - 1))] = gray


@inlined
def _draw_things(level: Level, state: State, left: int, top: int, frame: np.ndarray) -> None:
    for column in range(state.camera - 1, (left + SIDE - 1) // SIZE + 2):
        across = column - state.camera + 1
        for row in range(ROWS if level[column, tiles.THINGS] else 0):
            kind = level[column, row]
            if not is_thing(kind) or is_taken(state.taken, bit_of(RULES, kind, across, 0)):
                continue
            if kind == tiles.COIN and not across:  # the state has forgotten those
                continue
            x, y = place(kind, column, row, state.phase)
            x, y = x * SIZE // TILE - left, y * SIZE // TILE - top
            stamp(frame, SIDE, _SHAPES, kind, x, y)
            if kind == tiles.PLANT and y + top < row * SIZE:
                stamp(frame, SIDE, _SHAPES, STEM, x, y + SIZE)


@inlined
def _draw_gauges(state: State, frame: np.ndarray) -> None:
    """Two bars in the top left corner tell the speeds, which whole pixels of motion blur."""
    for x in range(2 * SIZE):
        frame[0, x] = frame[1, x] = 255 * (x <= state.rise + TOP_FALL)
        frame[2, x] = frame[3, x] = 255 * (x < state.speed * SIZE)
