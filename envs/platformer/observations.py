"""Observations from the last few states of games, or of recorded moments."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from qcade.envs import checks
from qcade.envs.jit import kernel
from qcade.envs.platformer.camera import COLOURS, SIDE, TILE_FEATURES, describe_tiles, draw_frame
from qcade.envs.platformer.state import CAMERA_SHIFT, MAX_COLUMNS
from qcade.envs.platformer.tiles import DEPTH, ROWS, START, VIEW

STACK = 4
SPACES: dict[str, Callable[[], spaces.Box]] = {
    "gray": lambda: spaces.Box(0, 255, (STACK, SIDE, SIDE), np.uint8),
    "rgb": lambda: spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8),
    "tiles": lambda: spaces.Box(0, 1, (TILE_FEATURES,), np.float32),
}


def observe_histories(
    kind: str, tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    """Row i of `keys` holds four states, the newest last, of the level `tiles[levels[i]]`."""
    out: np.ndarray
    if kind == "gray":
        out = np.empty((len(keys), STACK, SIDE, SIDE), np.uint8)
        _draw_stacks(tiles, levels, keys, out)
    elif kind == "rgb":
        out = np.empty((len(keys), SIDE, SIDE, 3), np.uint8)
        _draw_in_colour(tiles, levels, keys, np.empty((SIDE, SIDE), np.uint8), out)
    else:
        out = np.empty((len(keys), TILE_FEATURES), np.float32)
        _describe(tiles, levels, keys, out)
    return out


def check_histories(kind: str, tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray) -> None:
    """For arrays from a file, since the drawing checks no index."""
    checks.choice("obs", kind, SPACES)
    checks.indices("levels", levels, len(tiles))
    fits = (
        tiles.dtype == np.uint8 and tiles.shape[2:] == (DEPTH,) and tiles[..., :ROWS].max() <= START
    )
    if not fits or levels.ndim != 1 or (keys.dtype, keys.shape) != (np.int64, (len(levels), STACK)):
        raise ValueError("the levels or their states have the wrong form")
    checks.indices("cameras", (keys >> CAMERA_SHIFT) % MAX_COLUMNS - 1, tiles.shape[1] - VIEW - 1)


@kernel
def _draw_stacks(tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(keys)):
        for age in range(STACK):
            draw_frame(tiles[levels[i]], keys[i, age], out[i, age])


@kernel
def _draw_in_colour(
    tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray, frame: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(keys)):
        draw_frame(tiles[levels[i]], keys[i, STACK - 1], frame)
        for y in range(SIDE):
            for x in range(SIDE):
                for channel in range(3):
                    out[i, y, x, channel] = COLOURS[frame[y, x], channel]


@kernel
def _describe(tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(keys)):
        describe_tiles(tiles[levels[i]], keys[i, STACK - 1], out[i])
