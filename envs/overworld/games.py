"""The Overworld's games in progress, and its kinds of observation."""

from qcade.envs.overworld.glyphs import GLYPHS
from qcade.envs.overworld.levels import OverworldLevels
from qcade.envs.scrolling.camera import Camera
from qcade.envs.scrolling.games import Games
from qcade.envs.scrolling.observations import colour_frame, gray_frames

_LOCAL = Camera(64, GLYPHS.size, follows=True, behind=12, above=24, walled=True, gauges=True)


class OverworldGames(Games):
    world_class, glyphs = OverworldLevels, GLYPHS
    default_obs, default_look = "local", "varied"
    views = {
        "local": gray_frames(_LOCAL, 2),  # two show where each enemy is heading
        "rgb": colour_frame(_LOCAL),
    }
