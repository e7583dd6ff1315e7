"""What agents see: a pure function of the level and the state.

Each kind of tile has a gray of its own and a shape of its own, and the gray picks its colour.
"""

import numpy as np

from qcade.envs.platformer import tiles
from qcade.envs.platformer.physics import LEAD, TOP_FALL, TOP_SPEED, place
from qcade.envs.platformer.state import PERIOD, UNITS, State, is_taken, unpack
from qcade.envs.platformer.tiles import ROWS, TILE, VIEW, Level, is_solid, is_thing
from qcade.jit import inlined, kernel

SIDE = VIEW * TILE
LOCAL_SIDE, BEHIND, ABOVE = 48, 6, 20  # the local view, and where the hero stands in it
HERO = tiles.START
_STEM = HERO + 1
_LOOKS = {  # gray, colour and shape
    tiles.AIR: (0, (132, 196, 244), "...... ...... ...... ...... ...... ......"),
    tiles.GROUND: (80, (150, 102, 66), "###### ###### ###### ###### ###### ######"),
    tiles.BRICK: (96, (196, 108, 72), "###### ###### ###### ###### ###### ######"),
    tiles.PIPE: (64, (52, 140, 140), "###### ###### ###### ###### ###### ######"),
    tiles.COIN: (128, (255, 214, 74), "...... ..##.. .#..#. .#..#. ..##.. ......"),
    tiles.WALKER: (160, (172, 102, 206), "...... ...... .####. .####. .####. .#..#."),
    tiles.URCHIN: (216, (38, 32, 52), "...... .#..#. .####. .####. .####. .####."),
    tiles.FLYER: (200, (240, 130, 30), "...... ##..## .####. .####. ..##.. ......"),
    tiles.PLANT: (184, (226, 50, 66), ".#..#. .#..#. .####. .####. .####. ..##.."),
    tiles.FLAG: (40, (255, 250, 238), "###... ###... ###... ###... ###... ###..."),
    HERO: (255, (30, 70, 190), "####.. ####.. ####.. ####.. ####.. ####.."),
    _STEM: (184, (226, 50, 66), ".####. .####. ...... ...... ...... ......"),
}
_GRAYS = np.array([gray for gray, _, _ in _LOOKS.values()], np.uint8)
_SHAPES = np.array(
    [[[c == "#" for c in row] for row in look[2].split()] for look in _LOOKS.values()]
)
COLOURS = np.zeros((256, 3), np.uint8)
COLOURS[_GRAYS] = [colour for _, colour, _ in _LOOKS.values()]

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
        frame.flat[pixel] = _GRAYS[tiles.AIR]
    last = (left + side - 1) // TILE
    for column in range(left // TILE, last + 1):
        for row in range(max(top // TILE, 0), (top + side - 1) // TILE + 1):
            tile = level[np.uint64(column), np.uint64(min(row, ROWS - 1))]
            if is_solid(tile):
                highest = min(highest, row * TILE)
                _fill(frame, side, _GRAYS[tile], column * TILE - left, row * TILE - top)

    index = 0
    for column in range(state.camera - 1, last + 2):
        at_flag = level[column, tiles.FINISHED] > level[column - 1, tiles.FINISHED] and column > 0
        for row in range(ROWS if level[column, tiles.THINGS] or at_flag else 0):
            kind = level[column, row]
            x, y = place(kind, column, row, state.phase)
            if at_flag and not is_solid(kind):  # a finishing line, since any height counts
                _stamp(frame, side, tiles.FLAG, column * TILE - left, row * TILE - top)
                highest = 0
            if is_thing(kind) and not is_taken(state.taken, index):
                _stamp(frame, side, kind, x - left, y - top)
                highest = min(highest, y)
                if kind == tiles.PLANT and y + TILE < (row + 1) * TILE:
                    _stamp(frame, side, _STEM, x - left, y + TILE - top)
            index += is_thing(kind)
    _stamp(frame, side, HERO, state.camera * TILE + 2 * state.offset - left, 2 * state.y - top)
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


@inlined
def _stamp(frame: np.ndarray, side: int, kind: int, left: int, top: int) -> None:
    for y in range(max(top, 0), min(top + TILE, side)):
        for x in range(max(left, 0), min(left + TILE, side)):
            if _SHAPES[kind, np.uint64(y - top), np.uint64(x - left)]:
                frame[np.uint64(y), np.uint64(x)] = _GRAYS[kind]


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
