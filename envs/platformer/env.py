"""The Gymnasium env of the platformer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks, rng
from qcade.envs.base import BaseEnv, not_reset
from qcade.envs.platformer import games, views
from qcade.envs.platformer.games import ANY_LEVEL, Games
from qcade.envs.platformer.observations import STACK
from qcade.envs.platformer.physics import NUM_ACTIONS
from qcade.jit import specialised
from qcade.mdp.core import MDP

PICTURES_PER_STEP = 5  # in a window, for smooth motion


@dataclass(frozen=True)
class Snapshot:
    """A moment of an episode, from `get_state`."""

    world: dict[str, Any]
    record: bytes
    stream: int


class PlatformerEnv(BaseEnv):
    """`arguments` are those of `Levels`. `reset(options={"level": n})` picks a level."""

    metadata = {**BaseEnv.metadata, "render_fps": 12}

    def __init__(self, obs: str = "gray", render_mode: str | None = None, **arguments: Any) -> None:
        super().__init__(render_mode)
        self.games = Games(1, obs, arguments)
        self.world = self.games.world
        self.observation_space = self.games.space
        self.action_space = gym.spaces.Discrete(NUM_ACTIONS)
        self._started = False
        self._step: Any = None

    def _seed(self, seed: int) -> None:
        self._streams, self.games.records["turn"] = rng.seeded(seed), -1

    @property
    def no_table(self) -> str | None:
        return self.world.no_table

    @property
    def mdp(self) -> MDP:
        return self.world.enumeration.mdp

    @property
    def arguments(self) -> dict[str, Any]:
        """Plain data with which `gym.make` builds this world again."""
        return {**self.world.arguments, "obs": self.games.kind}

    @property
    def s(self) -> int:
        """The state's index in `mdp`."""
        return int(self.world.enumeration.index(self._record()["keys"][-1]))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        asked = (options or {}).get("level")
        number = ANY_LEVEL if asked is None else self.games.checked_number(asked)
        if seed is not None:
            super().reset(seed=checks.integer("seed", seed))
            self._seed(seed)
        games.restart(self.games.arcade, 0, number, self._streams)
        self._started = True
        return self._present()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if type(action) is not int or not 0 <= action < NUM_ACTIONS:
            action = checks.action(action, NUM_ACTIONS)
        if self._step is None:
            self._record()
            self._step = specialised(games.step, self.games.arcade, 0, action, self._streams)
        reward, terminated = self._step(self.games.arcade, 0, action, self._streams)
        observation, info = self._present()
        return observation, reward, terminated, False, info

    def get_state(self) -> Snapshot:
        stream = int(self._streams[0])  # first, since seeding changes the record
        return Snapshot(self.world.arguments, self._record().tobytes(), stream)

    def set_state(self, snapshot: Snapshot) -> tuple[Any, dict[str, Any]]:
        """Go back to a moment, and return its observation and info. Wrappers are not rewound."""
        if not isinstance(snapshot, Snapshot) or snapshot.world != self.world.arguments:
            raise ValueError("set_state takes what get_state gave, in an env with these arguments")
        record = np.frombuffer(snapshot.record, games.GAME)
        games.restart(self.games.arcade, 0, int(record["level"][0]), self._streams)
        self.games.records[:] = record
        self.games.records["drawn"] -= STACK
        self._streams[0], self._started = snapshot.stream, True
        return self._present()

    def picture(self, moment: float = 1.0) -> np.ndarray:
        """`moment` runs from 0, before the last step, to 1, after it."""
        return views.picture(self.games.level(0), self._record(), moment)

    def text(self) -> str:
        return views.text(self.games.level(0), self._record())

    @cached_property
    def _info(self) -> np.ndarray:
        return self.games.records[["level", "x_pos", "coins", "won"]]

    def _record(self) -> np.void:
        if not self._started:
            raise not_reset()
        return self.games.records[0]

    def _present(self) -> tuple[Any, dict[str, Any]]:
        level, x_pos, coins, won = self._info.item(0)
        if self.render_mode == "human":
            for shown in range(1, PICTURES_PER_STEP + 1):
                fps = self.metadata["render_fps"] * PICTURES_PER_STEP
                self._show(self.picture(shown / PICTURES_PER_STEP), fps)
        info = {"level": level, "x_pos": x_pos, "coins": coins, "flag_get": won, "is_success": won}
        return self.games.observe()[0], info

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), "_step": None}
        state.pop("_info", None)  # a view, which a copy would cut loose
        return state
