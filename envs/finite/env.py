"""The Gymnasium env for any finite world."""

from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.envs.base import BaseEnv, not_reset
from qcade.envs.finite.builders import Builder, build
from qcade.envs.finite.observations import Observer
from qcade.envs.registration import MapSpec
from qcade.mdp.core import MDP
from qcade.rng import Uniforms


class FiniteEnv(BaseEnv):
    """Samples the very table that solvers read. `s` is the state, as in Gymnasium's toy_text."""

    def __init__(
        self,
        world: str | Builder = "MDP",
        obs: str = "index",
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(render_mode)
        self.world = build(world, arguments)
        MapSpec.note_limit(self.world.default_limit)
        self.observer = Observer(self.world, obs)
        self.observation_space = self.observer.space
        self.action_space = gym.spaces.Discrete(self.mdp.num_actions)
        self._state: int | None = None
        self._num_actions = self.mdp.num_actions
        self._plain = obs == "index" and render_mode != "human"

    def _seed(self, seed: int) -> None:
        self._streams = Uniforms(seed)

    @property
    def mdp(self) -> MDP:
        return self.world.mdp

    @property
    def arguments(self) -> dict[str, Any] | None:
        """Plain data with which `gym.make` builds this world again, where there is such."""
        own = self.world.arguments
        return None if own is None else {**own, "obs": self.observer.kind}

    @property
    def s(self) -> int:
        if self._state is None:
            raise not_reset()
        return self._state

    @s.setter
    def s(self, state: int) -> None:
        self._state = checks.integer("state", state, 0, self.mdp.num_states - 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=checks.integer("seed", seed))
            self._seed(seed)
        self._state = state = self.world.mdp.sampler.start(self._streams.draw)
        return (state if self._plain else self._present(state)), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if type(action) is not int or not 0 <= action < self._num_actions:
            action = checks.action(action, self._num_actions)
        if self._state is None:
            raise not_reset()
        state, reward, terminated = self.world.mdp.sampler.step(
            self._state, action, self._streams.draw
        )
        self._state = state
        return (state if self._plain else self._present(state)), reward, terminated, False, {}

    def _present(self, state: int) -> Any:
        if self.render_mode == "human":
            self.render()
        return self.observer.one(state)

    def picture(self) -> np.ndarray:
        return self.world.scene.picture(self.s)

    def text(self) -> str:
        return self.world.text(self.s)
