"""The Platformer's games in progress, and its kinds of observation."""

from typing import Any

import numpy as np

from qcade.envs.platformer.camera import (
    LOCAL_SIDE,
    SIDE,
    TILE_FEATURES,
    describe_tiles,
    draw_frame,
    draw_local_frame,
)
from qcade.envs.platformer.levels import PlatformerLevels
from qcade.envs.scrolling.games import Games, own_level
from qcade.envs.scrolling.observations import STACK, View
from qcade.envs.scrolling.painting import COLOURS
from qcade.jit import kernel, specialised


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


_VIEWS = {
    "gray": View((STACK, SIDE, SIDE), np.uint8, _draw_stacks, stacks_frames=True),
    "local": View((STACK, LOCAL_SIDE, LOCAL_SIDE), np.uint8, _draw_local, stacks_frames=True),
    "rgb": View((SIDE, SIDE, 3), np.uint8, _draw_rgb),
    "tiles": View((TILE_FEATURES,), np.float32, _describe),
}


class PlatformerGames(Games):
    world_class, views = PlatformerLevels, _VIEWS

    def __init__(self, count: int, obs: str, arguments: dict[str, Any]) -> None:
        super().__init__(count, obs, arguments)
        # For many games, drawing all frames again across cores beats copying the kept ones.
        kept = count if obs == "gray" and count < 256 else 0
        self._frames = np.zeros((kept, STACK, SIDE, SIDE), np.uint8)
        self._kernel: Any = None

    def observe(self) -> np.ndarray:
        if not len(self._frames):
            return super().observe()
        out = np.empty(self._frames.shape, np.uint8)
        if self._kernel is None:
            self._kernel = specialised(
                _stack_frames, self.records, self.arcade.levels, self._frames, out
            )
        self._kernel(self.records, self.arcade.levels, self._frames, out)
        return out

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_kernel": None}


@kernel
def _stack_frames(
    games: np.ndarray, levels: np.ndarray, frames: np.ndarray, out: np.ndarray
) -> None:
    """Step t's frame is drawn once, and what lies below its sky is kept in slot t % 4 of a ring."""
    for i in range(len(games)):
        game = games[i]
        for age in range(STACK):
            moment = game.steps - (STACK - 1) + age
            slot = moment % STACK
            kept, shown = frames[i, slot], out[i, age]
            if moment > game.drawn:
                sky = game.sky[slot] = draw_frame(
                    levels[own_level(levels, i)], game.keys[age], shown
                )
                source, target = shown, kept
            else:
                sky, source, target = game.sky[slot], kept, shown
                for pixel in range(np.uint64(sky)):
                    shown.flat[pixel] = 0
            for pixel in range(np.uint64(sky), np.uint64(SIDE * SIDE)):
                target.flat[pixel] = source.flat[pixel]
        game.drawn = game.steps
