"""The Overworld's native vector env."""

from qcade.envs.overworld.games import OverworldGames
from qcade.envs.scrolling.vector import ScrollingVectorEnv


class OverworldVectorEnv(ScrollingVectorEnv):
    games_class = OverworldGames
