"""The Platformer's games in progress, and its kinds of observation."""

from qcade.envs.platformer.features import TILE_FEATURES, describe_tiles
from qcade.envs.platformer.glyphs import GLYPHS
from qcade.envs.platformer.levels import PlatformerLevels
from qcade.envs.scrolling.camera import Camera
from qcade.envs.scrolling.games import Games
from qcade.envs.scrolling.observations import STACK, View, colour_frame, gray_frames
from qcade.envs.scrolling.tiles import VIEW

_WHOLE = Camera(VIEW * GLYPHS.size, GLYPHS.size)
_LOCAL = Camera(48, GLYPHS.size, follows=True, behind=6, above=20)


class PlatformerGames(Games):
    world_class, glyphs = PlatformerLevels, GLYPHS
    default_obs, default_look = "gray", "plain"
    views = {
        "gray": gray_frames(_WHOLE, STACK),
        "local": gray_frames(_LOCAL, STACK),
        "rgb": colour_frame(_WHOLE),
        "tiles": View((TILE_FEATURES,), describe=describe_tiles),
    }
