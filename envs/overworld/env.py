"""The Overworld's Gymnasium env."""

from collections.abc import Mapping
from typing import Any

from qcade.envs.overworld.description import settings_for
from qcade.envs.overworld.games import OverworldGames
from qcade.envs.registration import MapSpec
from qcade.envs.scrolling.env import ScrollingEnv
from qcade.envs.settings import Settings


class OverworldEnv(ScrollingEnv):
    games_class, small_levels = OverworldGames, False

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        MapSpec.note_limit(self.world.default_limit)

    @property
    def settings(self) -> Settings:
        return settings_for(self.world, self.games.kind)

    def shares_levels_with(self, arguments: Mapping[str, Any]) -> bool:
        return self.world.drawn is None and super().shares_levels_with(arguments)
