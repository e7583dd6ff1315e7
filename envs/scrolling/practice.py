"""Envs in which pretraining gets the most from a level, which is dear to solve."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorWrapper

from qcade.envs.scrolling.games import GAME
from qcade.envs.vector import Step

_FEWEST_STEPS_BACK, _MOST_STEPS_BACK = 10, 30


class SecondChances(VectorWrapper):
    """After a death, the next episode begins a little before it.

    So a beginner meets the whole level, and comes back to the places that it gets wrong. It wraps a
    native vector env with a time limit and next-step autoreset.
    """

    def __init__(self, envs: Any, rng: np.random.Generator) -> None:
        super().__init__(envs)
        self._native, self._rng = envs.unwrapped, rng
        shape = self._native.max_episode_steps + 1, envs.num_envs
        self._records, self._actions = np.zeros(shape, GAME), np.zeros(shape, np.int64)
        self._dead = np.zeros(envs.num_envs, bool)

    def reset(self, **arguments: Any) -> Any:
        self._dead[:] = False
        return self.env.reset(**arguments)

    def step(self, actions: np.ndarray) -> Step:
        records, dead, actions = self._native.games.records, self._dead, actions.copy()
        if dead.any():  # the step that would reset plays an earlier one again
            back = self._rng.integers(_FEWEST_STEPS_BACK, _MOST_STEPS_BACK, dead.sum())
            then = np.maximum(records["steps"][dead] - back, 0)
            self._native.restore(dead, self._records[then, dead])
            actions[dead] = self._actions[then, dead]
        now = records["steps"], np.arange(self.num_envs)
        self._records[now], self._actions[now] = records, actions
        result = self.env.step(actions)
        self._dead = result[2] & ~records["won"]
        return result
