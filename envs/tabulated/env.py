"""The env that `tabulate` gives back."""

import copy
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from qcade.envs.finite.env import FiniteEnv
from qcade.envs.finite.world import World
from qcade.envs.tabulated.walk import Snapshots
from qcade.mdp.core import MDP


class TabulatedWorld(World):
    """An MDP that looks like the env that it was taken from."""

    def __init__(self, mdp: MDP, observations: Sequence[Any], snapshots: Snapshots) -> None:
        super().__init__(mdp)
        self.observations, self._snapshots = observations, snapshots

    def frame(self, state: int, mode: str) -> Any:
        """What the env renders there. None if it has no such mode, or never comes there."""
        if (name := self.mdp.states[state]) not in self._snapshots.origins:
            return None
        env = self._snapshots.env_in(name)
        if mode not in (env.render_mode, *env.metadata.get("render_modes", ())):
            return None
        env.unwrapped.render_mode = mode
        return env.render()

    def text(self, state: int) -> str:
        return self.frame(state, "ansi") or self.state_name(state) + "\n"


class TabulatedEnv(FiniteEnv):
    """Samples the MDP, and shows the original's observations and frames."""

    world: TabulatedWorld

    def __init__(self, world: TabulatedWorld, like: gym.Env) -> None:
        mode = like.render_mode if like.render_mode in self.metadata["render_modes"] else None
        super().__init__(lambda: world, render_mode=mode)
        self.observation_space, self._plain = copy.deepcopy(like.observation_space), False
        self.metadata = {**self.metadata, "render_fps": like.metadata.get("render_fps", 6)}

    def observe(self, states: np.ndarray) -> Any:
        shown = [self.world.observations[state] for state in states[:, 1]]
        if self.observation_space.shape is None:
            return copy.deepcopy(shown)
        return np.array(shown, self.observation_space.dtype)

    def _present(self, state: int) -> Any:
        if self.render_mode == "human":
            self.render()
        return copy.deepcopy(self.world.observations[state])

    def picture_of(self, state: np.ndarray) -> np.ndarray:
        frame = self.world.frame(int(state[1]), "rgb_array")
        return super().picture_of(state) if frame is None else np.array(frame)

    def stored_as(self) -> tuple[dict[str, Any] | None, bool]:
        """The MDP alone can stand for it only where an observation is a state's index."""
        return None, self.observation_space == gym.spaces.Discrete(self.mdp.num_states)
