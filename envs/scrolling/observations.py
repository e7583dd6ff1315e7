"""Observations from the last few states of games, or of recorded moments."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from qcade import checks
from qcade.envs.scrolling.camera import Camera, draw_frame
from qcade.envs.scrolling.looks import GRAY, RGB, Looks
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.state import CAMERA_SHIFT, MAX_COLUMNS
from qcade.envs.scrolling.tiles import NOTES, PLATFORM, RIGHT_MARGIN, START
from qcade.jit import inlined, kernel, specialised
from qcade.threads import in_parts

STACK = 4
_UNIT = 64  # observations that are drawn in the time that a thread takes to wake
_MOST_KEPT = 256  # games. For more, drawing all frames again across cores beats copying kept ones


class View(NamedTuple):
    """A kind of observation: a camera's frames, or else the features that `describe` fills."""

    shape: tuple[int, ...]
    camera: Camera | None = None
    channels: int = GRAY
    describe: Callable[..., None] | None = None

    @property
    def space(self) -> spaces.Box:
        high, dtype = (255, np.uint8) if self.camera else (1, np.float32)
        return spaces.Box(0, high, self.shape, dtype)

    @property
    def stacks_frames(self) -> bool:
        return self.camera is not None and self.channels == GRAY


def gray_frames(camera: Camera, count: int) -> View:
    return View((count, camera.side, camera.side), camera)


def colour_frame(camera: Camera) -> View:
    return View((camera.side, camera.side, RGB), camera, RGB)


class Observer:
    """Draws one view, of `count` games as they go on, and of any other states."""

    def __init__(self, rules: Rules, view: View, looks: Looks, count: int) -> None:
        self._rules, self._view, self._looks = rules, view, looks
        self._dtype = view.space.dtype
        self._games_looks = looks.of(np.zeros(count), view.channels)
        self._follows_levels = True
        self._own = np.arange(count, dtype=np.int32)
        kept = count if view.stacks_frames and count < _MOST_KEPT else 0
        self._frames = np.zeros((kept, *view.shape), np.uint8)
        self._kernels: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_kernels": {}}

    def keep_looks(self, numbers: np.ndarray) -> None:
        """Give each game one of the varied looks for good, whatever its level."""
        self._games_looks = self._looks.of(numbers, self._view.channels)
        self._follows_levels = False

    def of_games(self, games: np.ndarray, tiles: np.ndarray) -> np.ndarray:
        """`tiles` holds a level for each game, or one for all."""
        out, looks = np.empty((len(games), *self._view.shape), self._dtype), self._games_looks
        if self._follows_levels:
            self._looks.follow(games, looks)
        if len(self._frames):
            self._call(_stack_frames, games, tiles, looks, self._frames, out)
        else:
            self._draw(tiles, self._own % len(tiles), looks, games["keys"].copy(), out)
        return out

    def of_histories(
        self, tiles: np.ndarray, levels: np.ndarray, numbers: np.ndarray | None, keys: np.ndarray,
        out: np.ndarray | None = None,
    ) -> np.ndarray:  # fmt: skip
        """Row i of `keys` holds four states, the newest last, of the level `tiles[levels[i]]`.

        `numbers` are those of the levels in `tiles`, where each has a look of its own.
        """
        out = np.empty((len(keys), *self._view.shape), self._dtype) if out is None else out
        looks = self._games_looks
        if numbers is not None:
            looks = self._looks.of(numbers[levels], self._view.channels)
        whole = np.ascontiguousarray
        self._draw(whole(tiles), whole(levels, np.int32), looks, whole(keys), out)
        return out

    def _draw(
        self, tiles: np.ndarray, levels: np.ndarray, looks: np.ndarray, keys: np.ndarray,
        out: np.ndarray,
    ) -> None:  # fmt: skip
        def draw(part: slice) -> None:
            own = looks[part] if len(looks) > 1 else looks
            if self._view.describe is not None:
                self._view.describe(tiles, levels[part], keys[part], out[part])
            elif self._view.channels == GRAY:
                self._call(_draw_stacks, tiles, levels[part], own, keys[part], out[part])
            else:
                planes = np.empty(out.shape[:0:-1], np.uint8)
                self._call(_draw_colours, tiles, levels[part], own, keys[part], planes, out[part])

        if len(keys) < _UNIT:  # a single env has no time to ask about threads
            draw(slice(None))
        else:
            in_parts(draw, len(keys), _UNIT)

    def _call(self, function: Any, *arrays: np.ndarray) -> None:
        if function not in self._kernels:
            constants = self._rules, self._view.camera, self._looks.layers
            self._kernels[function] = specialised(function, *constants, *arrays), constants
        compiled, constants = self._kernels[function]
        compiled(*constants, *arrays)


@inlined
def own_row(rows: np.ndarray, game: int) -> int:
    """Where there is a row for each game, or one for all."""
    return min(game, len(rows) - 1)


@kernel
def _draw_stacks(
    rules: Rules, camera: Camera, layers: Any, tiles: np.ndarray, levels: np.ndarray,
    looks: np.ndarray, keys: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    count = out.shape[1]
    for i in range(len(keys)):
        look, level = looks[own_row(looks, i), 0], tiles[levels[i]]
        for age in range(count):
            draw_frame(
                rules, camera, layers, look, level, keys[i, STACK - count + age], out[i, age]
            )


@kernel
def _draw_colours(
    rules: Rules, camera: Camera, layers: Any, tiles: np.ndarray, levels: np.ndarray,
    looks: np.ndarray, keys: np.ndarray, planes: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    area = camera.side * camera.side
    for i in range(len(keys)):
        level, key, picture = tiles[levels[i]], keys[i, STACK - 1], out[i]
        for channel in range(RGB):
            look = looks[own_row(looks, i), channel]
            draw_frame(rules, camera, layers, look, level, key, planes[channel])
        for pixel in range(area):
            for channel in range(RGB):
                picture.flat[RGB * pixel + channel] = planes.flat[channel * area + pixel]


@kernel
def _stack_frames(
    rules: Rules, camera: Camera, layers: Any, games: np.ndarray, tiles: np.ndarray,
    looks: np.ndarray, frames: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Each step's frame is drawn once, and what lies below its sky is kept in a ring."""
    count = out.shape[1]
    for i in range(len(games)):
        game, look, level = games[i], looks[own_row(looks, i), 0], tiles[own_row(tiles, i)]
        for age in range(count):
            moment = game.steps - (count - 1) + age
            slot = moment % count
            kept, shown = frames[i, slot], out[i, age]
            if moment > game.drawn:
                key = game.keys[STACK - count + age]
                sky = game.sky[slot] = draw_frame(rules, camera, layers, look, level, key, shown)
                source, target = shown, kept
            else:
                sky, source, target = game.sky[slot], kept, shown
                for pixel in range(np.uint64(sky)):
                    shown.flat[pixel] = 0
            for pixel in range(np.uint64(sky), np.uint64(camera.side * camera.side)):
                target.flat[pixel] = source.flat[pixel]
        game.drawn = game.steps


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
