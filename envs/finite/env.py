"""The Gymnasium env for any finite world."""

import inspect
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.envs.finite.builders import BUILDERS, Builder, build
from qcade.envs.finite.observations import Observer
from qcade.envs.finite.world import World
from qcade.envs.registration import MapSpec
from qcade.envs.solvable import SolvableEnv, not_reset
from qcade.mdp.core import MDP
from qcade.mdp.sampling import PythonSampler
from qcade.rng import SeededOnFirstUse, Uniforms


class FiniteEnv(SeededOnFirstUse, SolvableEnv):
    """Samples the very transition model that solvers read. `s` is the state, as in toy_text."""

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
        self.description, self.steps_to_goal = self.world, self.world.steps_to_goal
        if self.world.arguments is not None:
            self.arguments = {**self.world.arguments, "obs": obs}
        self.observation_space = self.observer.space
        self.action_space = gym.spaces.Discrete(self.mdp.num_actions)
        self._state: int | None = None
        self._sampler: PythonSampler | None = None
        self._num_actions = self.mdp.num_actions
        self._plain = obs == "index" and render_mode != "human"

    def _seed(self, seed: int) -> None:
        self._streams = Uniforms(seed)

    def mdp_of(self, level: int) -> MDP:
        return self.world.mdp

    def state(self) -> np.ndarray:
        return np.array([0, self.s])

    def observe(self, states: np.ndarray) -> np.ndarray:
        return self.observer.many(states[:, 1])

    def stored_as(self) -> tuple[dict[str, Any] | None, bool]:
        """A user's builder cannot be stored. The world that it returned, or its MDP, may do."""
        given = self.spec.kwargs if self.spec else {}
        registered = self.spec and self.spec.namespace == "qcade" and gym.registry.get(self.spec.id)
        if self.arguments and registered and given.get("world") == registered.kwargs.get("world"):
            return self.arguments, False
        for name, builder in BUILDERS.items():
            takes = {"obs", *inspect.signature(builder).parameters}
            if type(self.world) is builder and (self.arguments or {}).keys() == takes:
                given = {"world": name, **(self.arguments or {})}
        # A bare MDP has its own features and pictures.
        shows = {"features": "features", "pixels": "build_scene"}.get(self.observer.kind)
        given = {**given, "obs": self.observer.kind}
        return given, not shows or getattr(type(self.world), shows) is getattr(World, shows)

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
        if self._sampler is None:  # solvers do without it, and a copy builds its own
            self._sampler = self.world.mdp.sampler
        state, reward, terminated = self._sampler.step(self._state, action, self._streams.draw)
        self._state = state
        return (state if self._plain else self._present(state)), reward, terminated, False, {}

    def _present(self, state: int) -> Any:
        if self.render_mode == "human":
            self.render()
        return self.observer.one(state)

    def picture_of(self, state: np.ndarray) -> np.ndarray:
        return self.world.scene.picture(int(state[1]))

    def text(self) -> str:
        return self.world.text(self.s)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_sampler": None}
