"""Measuring a model as it learns, on a clock that stops for the measuring."""

import math
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import stable_baselines3
from stable_baselines3.common.callbacks import BaseCallback

from qcade.agents.deep.zoo import ATARI


class Curve(BaseCallback):
    """Takes `measure()` at the start, at the end and every so many steps."""

    def __init__(self, measure: Callable[[], dict[str, Any]], every: int) -> None:
        super().__init__()
        self.measure, self.every, self.deadline = measure, every, math.inf
        self.points: list[dict[str, Any]] = []
        self._began = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    def take(self, steps: int) -> None:
        seconds = self.seconds
        self.points.append({"steps": steps, "seconds": round(seconds, 1), **self.measure()})
        self._began += self.seconds - seconds

    def _on_training_start(self) -> None:
        self.take(0)

    def _on_step(self) -> bool:
        if self.num_timesteps - self.points[-1]["steps"] >= self.every:
            self.take(self.num_timesteps)
        return self.seconds < self.deadline

    def _on_training_end(self) -> None:
        if self.num_timesteps > self.points[-1]["steps"]:
            self.take(self.num_timesteps)


def learn_for(
    seconds: float, policy: str, env: gym.Env, seed: int, curve: Curve
) -> stable_baselines3.DQN:
    """Stock SB3 DQN with rl-zoo's Atari settings, stopped at that wall time."""
    settings, curve.deadline = {**ATARI, "policy": policy}, seconds
    steps = settings.pop("n_timesteps")
    return stable_baselines3.DQN(env=env, seed=seed, **settings).learn(steps, curve)
