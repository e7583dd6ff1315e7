"""What agents see: a pure function of the level and the state.

Each kind of tile has a gray of its own and a shape of its own, and the gray picks its colour.
"""

import numpy as np

from qcade.envs.platformer.rules import ROWS
from qcade.envs.scrolling import tiles
from qcade.envs.scrolling.painting import GRAYS, HERO, STEM, shapes_of, stamp
from qcade.envs.scrolling.physics import LEAD, TOP_FALL, TOP_SPEED, place
from qcade.envs.scrolling.state import PERIOD, UNITS, State, is_taken, unpack
from qcade.envs.scrolling.tiles import TILE, VIEW, Level, is_solid, is_thing
from qcade.jit import inlined, kernel

SIDE = VIEW * TILE
LOCAL_SIDE, BEHIND, ABOVE = 48, 6, 20  # the local view, and where the hero stands in it
_SHAPES = shapes_of({
    tiles.COIN: "...... ..##.. .#..#. .#..#. ..##.. ......",
    tiles.WALKER: "...... ...... .####. .####. .####. .#..#.",
    tiles.URCHIN: "...... .#..#. .####. .####. .####. .####.",
    tiles.FLYER: "...... ##..## .####. .####. ..##.. ......",
    tiles.PLANT: ".#..#. .#..#. .####. .####. .####. ..##..",
    tiles.FLAG: "###... ###... ###... ###... ###... ###...",
    HERO: "####.. ####.. ####.. ####.. ####.. ####..",
    STEM: ".####. .####. ...... ...... ...... ......",
})  # fmt: skip

_SOLIDS, _COINS, _FINISH, _WALKERS, _DANGERS, _ENEMIES_BEFORE = range(6)
TILE_FEATURES = 6 * ROWS * VIEW + 4


@kernel
def draw_frame(level: Level, key: int, frame: np.ndarray) -> int:
    """Fill an [84, 84] frame. Returns a number of pixels, from the first, that are all sky."""
    state = unpack(key)
    return max(_draw(level, state, frame, SIDE, state.camera * TILE, 0), 0) * SIDE


@kernel
def draw_local_frame(level: Level, key: int, frame: np.ndarray) -> None:
    """Fill a [48, 48] frame around the hero. Above the level is sky, and its lowest row goes on."""
    state = unpack(key)
    left, top = state.camera * TILE + 2 * state.offset - BEHIND, 2 * state.y - ABOVE
    _draw(level, state, frame, LOCAL_SIDE, left, top)


@inlined
def _draw(level: Level, state: State, frame: np.ndarray, side: int, left: int, top: int) -> int:
    """The square with that corner in the level. Returns the highest line that may not be sky."""
    highest = 2 * state.y
    for pixel in range(side * side):
        frame.flat[pixel] = GRAYS[tiles.AIR]
    last = (left + side - 1) // TILE
    for column in range(left // TILE, last + 1):
        for row in range(max(top // TILE, 0), (top + side - 1) // TILE + 1):
            tile = level[np.uint64(column), np.uint64(min(row, ROWS - 1))]
            if is_solid(tile):
                highest = min(highest, row * TILE)
                _fill(frame, side, GRAYS[tile], column * TILE - left, row * TILE - top)

    index = 0
    for column in range(state.camera - 1, last + 2):
        at_flag = level[column, tiles.FINISHED] > level[column - 1, tiles.FINISHED] and column > 0
        for row in range(ROWS if level[column, tiles.THINGS] or at_flag else 0):
            kind = level[column, row]
            x, y = place(kind, column, row, state.phase)
            if at_flag and not is_solid(kind):  # a finishing line, since any height counts
                stamp(frame, side, _SHAPES, tiles.FLAG, column * TILE - left, row * TILE - top)
                highest = 0
            if is_thing(kind) and not is_taken(state.taken, index):
                stamp(frame, side, _SHAPES, kind, x - left, y - top)
                highest = min(highest, y)
                if kind == tiles.PLANT and y + TILE < (row + 1) * TILE:
                    stamp(frame, side, _SHAPES, STEM, x - left, y + TILE - top)
            index += is_thing(kind)
    stamp(
        frame, side, _SHAPES, HERO, state.camera * TILE + 2 * state.offset - left, 2 * state.y - top
    )
    return highest


@inlined
def _fill(frame: np.ndarray, side: int, gray: int, left: int, top: int) -> None:
    if 0 <= left <= side - TILE and 0 <= top <= side - TILE:  # whole, so the loops unroll
        for y in range(TILE):
            for x in range(TILE):
                frame.flat[np.uint64((top + y) * side + left + x)] = gray
    else:
        for y in range(max(top, 0), min(top + TILE, side)):
            for x in range(max(left, 0), min(left + TILE, side)):
                frame.flat[np.uint64(y * side + x)] = gray


@kernel
def describe_tiles(level: Level, key: int, features: np.ndarray) -> None:
    """Six planes of how much of each tile is covered, then the hero's place and speeds."""
    state = unpack(key)
    for i in range(len(features)):
        features[i] = 0
    index, edge = 0, state.camera * TILE
    for column in range(state.camera - 1, state.camera + VIEW + 1):
        for row in range(ROWS):
            kind = level[column, row]
            if is_solid(kind) or level[column, tiles.FINISHED]:
                plane = _SOLIDS if is_solid(kind) else _FINISH
                _cover(features, plane, column * TILE - edge, row * TILE)
            if is_thing(kind) and not is_taken(state.taken, index):
                x, y = place(kind, column, row, state.phase)
                danger = _WALKERS if kind == tiles.WALKER else _DANGERS
                _cover(features, _COINS if kind == tiles.COIN else danger, x - edge, y)
                if kind != tiles.COIN:
                    x, y = place(kind, column, row, state.phase + PERIOD - 1)
                    _cover(features, _ENEMIES_BEFORE, x - edge, y)
            index += is_thing(kind)
    features[-4] = state.offset / ((LEAD + 1) * UNITS)
    features[-3] = state.y / (ROWS * UNITS)
    features[-2] = state.speed / TOP_SPEED
    features[-1] = (state.rise + TOP_FALL) / (2 * TOP_FALL)


@inlined
def _cover(features: np.ndarray, plane: int, left: int, top: int) -> None:
    for row in range(max(top // TILE, 0), min((top + TILE - 1) // TILE + 1, ROWS)):
        for across in range(max(left // TILE, 0), min((left + TILE - 1) // TILE + 1, VIEW)):
            area = (TILE - abs(top - row * TILE)) * (TILE - abs(left - across * TILE))
            i = (plane * ROWS + row) * VIEW + across
            features[i] = min(features[i] + area / TILE**2, 1)
