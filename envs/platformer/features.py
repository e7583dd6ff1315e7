"""The Platformer's `tiles` observation."""

import numpy as np

from qcade.envs.platformer.rules import ROWS
from qcade.envs.scrolling import tiles
from qcade.envs.scrolling.observations import STACK
from qcade.envs.scrolling.physics import LEAD, TOP_FALL, TOP_SPEED, place
from qcade.envs.scrolling.state import PERIOD, UNITS, is_taken, unpack
from qcade.envs.scrolling.tiles import TILE, VIEW, Level, is_solid, is_thing
from qcade.jit import inlined, kernel

_SOLIDS, _COINS, _FINISH, _WALKERS, _DANGERS, _ENEMIES_BEFORE = range(6)
TILE_FEATURES = 6 * ROWS * VIEW + 4


@kernel
def describe_tiles(
    stacked: np.ndarray, levels: np.ndarray, keys: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(keys)):
        _describe(stacked[levels[i]], keys[i, STACK - 1], out[i])


@inlined
def _describe(level: Level, key: int, features: np.ndarray) -> None:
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
