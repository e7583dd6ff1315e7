"""The Overworld's games in progress, and its kinds of observation."""

import numpy as np

from qcade.envs.overworld.camera import SIDE, draw_frame
from qcade.envs.overworld.levels import OverworldLevels
from qcade.envs.scrolling.games import Games
from qcade.envs.scrolling.observations import STACK, View
from qcade.envs.scrolling.painting import COLOURS
from qcade.jit import kernel

FRAMES = 2  # which show where each enemy is heading


@kernel
def _draw_local(tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray, out: np.ndarray) -> None:
    frames = out.shape[1]
    for i in range(len(keys)):
        for age in range(frames):
            draw_frame(tiles[levels[i]], keys[i, STACK - frames + age], out[i, age])


def _draw_rgb(tiles: np.ndarray, levels: np.ndarray, keys: np.ndarray, out: np.ndarray) -> None:
    newest = np.empty((len(keys), 1, SIDE, SIDE), np.uint8)
    _draw_local(tiles, levels, keys, newest)
    COLOURS.take(newest[:, 0], axis=0, out=out, mode="clip")


class OverworldGames(Games):
    world_class = OverworldLevels
    views = {
        "local": View((FRAMES, SIDE, SIDE), np.uint8, _draw_local, stacks_frames=True),
        "rgb": View((SIDE, SIDE, 3), np.uint8, _draw_rgb),
    }
