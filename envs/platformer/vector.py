"""The Platformer's native vector env."""

from qcade.envs.platformer.games import PlatformerGames
from qcade.envs.scrolling.vector import ScrollingVectorEnv


class PlatformerVectorEnv(ScrollingVectorEnv):
    games_class = PlatformerGames
