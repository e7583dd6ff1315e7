"""Observations from the last few states of games, or of recorded moments."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from qcade import checks
from qcade.envs.platformer.camera import (
    COLOURS,
    LOCAL_SIDE,
    SIDE,
    TILE_FEATURES,
    describe_tiles,
    draw_frame,
    draw_local_frame,
)
from qcade.envs.platformer.state import CAMERA_SHIFT, MAX_COLUMNS
from qcade.envs.platformer.tiles import DEPTH, ROWS, START, VIEW
from qcade.jit import kernel
from qcade.threads import in_parts

STACK = 4
_UNIT = 64  # observations that are drawn in the time that a thread takes to wake


def space_of(kind: str) -> spaces.Box:
    shape, dtype, _ = _DRAWING[kind]
    return spaces.Box(0, 255 if dtype is np.uint8 else 1, shape, dtype)


def observe_histories(
    kind: str,
    tiles: np.ndarray,
    levels: np.ndarray,
    keys: np.ndarray,
    into: np.ndarray | None = None,
) -> np.ndarray:
    """Row i of `keys` holds four states, the newest last, of the level `tiles[levels[i]]`."""
    shape, dtype, draw = _DRAWING[kind]
    out: np.ndarray = np.empty((len(keys), *shape), dtype) if into is None else into
    if len(keys) < _UNIT:  # a single env has no time for slicing
        draw(tiles, levels, keys, out)
    else:
        in_parts(lambda p: draw(tiles, levels[p], keys[p], out[p]), len(keys), _UNIT)
    return out


def check_histories(kind: str, tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray) -> None:
    """For arrays from a file, since the drawing checks no index."""
    checks.choice("obs", kind, _DRAWING)
    checks.indices("levels", levels, len(tiles))
    fits = tiles.dtype == np.uint8 and tiles.shape[2:] == (DEPTH,) and levels.ndim == 1
    fits = fits and (keys.dtype, keys.shape) == (np.int64, (len(levels), STACK))
    if not fits or tiles[..., :ROWS].max() > START:
        raise ValueError("the levels or their states have the wrong form")
    checks.indices("cameras", (keys >> CAMERA_SHIFT) % MAX_COLUMNS - 1, tiles.shape[1] - VIEW - 1)


@kernel
def _draw_stacks(tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(keys)):
        for age in range(STACK):
            draw_frame(tiles[levels[i]], keys[i, age], out[i, age])


@kernel
def _draw_local(tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(keys)):
        for age in range(STACK):
            draw_local_frame(tiles[levels[i]], keys[i, age], out[i, age])


def _draw_rgb(tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray, out: np.ndarray) -> None:
    _colour(tiles, levels, keys, np.empty((SIDE, SIDE), np.uint8), out)


@kernel
def _colour(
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


_DRAWING: dict[str, tuple[tuple[int, ...], type, Callable[..., None]]] = {
    "gray": ((STACK, SIDE, SIDE), np.uint8, _draw_stacks),
    "local": ((STACK, LOCAL_SIDE, LOCAL_SIDE), np.uint8, _draw_local),
    "rgb": ((SIDE, SIDE, 3), np.uint8, _draw_rgb),
    "tiles": ((TILE_FEATURES,), np.float32, _describe),
}
