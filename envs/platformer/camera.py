"""What agents see: a pure function of the level and the state.

Each kind of tile has a gray of its own and a shape of its own, and the gray picks its colour.
"""

import numpy as np

from qcade.envs.platformer import tiles
from qcade.envs.platformer.physics import LEAD, TOP_FALL, TOP_SPEED, place
from qcade.envs.platformer.state import PERIOD, UNITS, is_taken, unpack
from qcade.envs.platformer.tiles import ROWS, TILE, VIEW, Level, is_solid, is_thing
from qcade.jit import inlined, kernel

SIDE = VIEW * TILE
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
    top = 2 * state.y
    for pixel in range(SIDE * SIDE):
        frame.flat[pixel] = _GRAYS[tiles.AIR]
    for across in range(VIEW):
        for row in range(ROWS):
            tile = level[np.uint64(state.camera + across), row]
            if is_solid(tile):
                top = min(top, row * TILE)
                corner, gray = row * TILE * SIDE + across * TILE, _GRAYS[tile]
                for y in range(TILE):
                    for x in range(TILE):
                        frame.flat[np.uint64(corner + y * SIDE + x)] = gray

    index, edge = 0, state.camera * TILE
    for column in range(state.camera - 1, state.camera + VIEW + 1):
        at_flag = level[column, tiles.FINISHED] > level[column - 1, tiles.FINISHED] and column > 0
        for row in range(ROWS if level[column, tiles.THINGS] or at_flag else 0):
            kind = level[column, row]
            x, y = place(kind, column, row, state.phase)
            if at_flag and not is_solid(kind):  # a finishing line, since any height counts
                _stamp(frame, tiles.FLAG, column * TILE - edge, row * TILE)
                top = 0
            if is_thing(kind) and not is_taken(state.taken, index):
                _stamp(frame, kind, x - edge, y)
                top = min(top, y)
                if kind == tiles.PLANT and y + TILE < (row + 1) * TILE:
                    _stamp(frame, _STEM, x - edge, y + TILE)
            index += is_thing(kind)
    _stamp(frame, HERO, 2 * state.offset, 2 * state.y)
    return max(top, 0) * SIDE


@inlined
def _stamp(frame: np.ndarray, kind: int, left: int, top: int) -> None:
    for y in range(max(top, 0), min(top + TILE, SIDE)):
        for x in range(max(left, 0), min(left + TILE, SIDE)):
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
