"""The Platformer's Gymnasium env."""

from collections.abc import Mapping
from typing import Any

from qcade.envs.platformer.description import settings_for
from qcade.envs.platformer.games import PlatformerGames
from qcade.envs.platformer.levels import PlatformerLevels
from qcade.envs.scrolling.env import ScrollingEnv
from qcade.envs.settings import Settings


class PlatformerEnv(ScrollingEnv):
    games_class = PlatformerGames
    world: PlatformerLevels

    @property
    def settings(self) -> Settings:
        return settings_for(self.world, self.games.kind)

    def shares_levels_with(self, arguments: Mapping[str, Any]) -> bool:
        alike = self.world.drawn is None and arguments.get("difficulty") == self.world.difficulty
        return alike and super().shares_levels_with(arguments)
