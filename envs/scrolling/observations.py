"""Observations from the last few states of games, or of recorded moments."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from qcade import checks
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.state import CAMERA_SHIFT, MAX_COLUMNS
from qcade.envs.scrolling.tiles import NOTES, PLATFORM, RIGHT_MARGIN, START
from qcade.threads import in_parts

STACK = 4
_UNIT = 64  # observations that are drawn in the time that a thread takes to wake


class View(NamedTuple):
    """A kind of observation."""

    shape: tuple[int, ...]
    dtype: type
    draw: Callable[..., None]  # takes what `observe_histories` does, after the view
    stacks_frames: bool = False

    @property
    def space(self) -> spaces.Box:
        return spaces.Box(0, 255 if self.dtype is np.uint8 else 1, self.shape, self.dtype)


def observe_histories(
    view: View,
    tiles: np.ndarray,
    levels: np.ndarray,
    keys: np.ndarray,
    into: np.ndarray | None = None,
) -> np.ndarray:
    """Row i of `keys` holds four states, the newest last, of the level `tiles[levels[i]]`."""
    shape, dtype, draw, _ = view
    out: np.ndarray = np.empty((len(keys), *shape), dtype) if into is None else into
    if len(keys) < _UNIT:  # a single env has no time for slicing
        draw(tiles, levels, keys, out)
    else:
        in_parts(lambda p: draw(tiles, levels[p], keys[p], out[p]), len(keys), _UNIT)
    return out


def check_histories(rules: Rules, tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray) -> None:
    """For arrays from a file, since the drawing checks no index."""
    checks.indices("levels", levels, len(tiles))
    fits = tiles.dtype == np.uint8 and tiles.shape[2:] == (rules.rows + NOTES,) and levels.ndim == 1
    fits = fits and (keys.dtype, keys.shape) == (np.int64, (len(levels), STACK))
    if not fits or tiles[..., :-NOTES].max() > (PLATFORM if rules.platforms else START):
        raise ValueError("the levels or their states have the wrong form")
    checks.indices(
        "cameras", (keys >> CAMERA_SHIFT) % MAX_COLUMNS - 1, tiles.shape[1] - RIGHT_MARGIN
    )
