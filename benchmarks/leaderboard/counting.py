"""The env that an entered agent gets: it counts the steps, and hides the transition model."""

from typing import Any, NoReturn

import gymnasium as gym


class OverBudget(RuntimeError):
    pass


class CountingEnv(gym.Env):
    """It cuts episodes by itself, so that `unwrapped` is no way around the limit."""

    def __init__(self, inner: gym.Env, limit: int, seed: int) -> None:
        self.observation_space, self.action_space = inner.observation_space, inner.action_space
        self.action_space.seed(seed)
        self.__inner: Any = inner.unwrapped
        self.__first_seed: int | None = seed
        self.limit, self.steps, self.allowed = limit, 0, 0
        self.overran: str | None = None
        self.episode_returns: list[float] = []
        self._elapsed: int | None = None  # None between episodes
        self._earned = 0.0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Options are dropped, since they could pick a test level."""
        super().reset(seed=seed)
        seed, self.__first_seed = self.__first_seed if seed is None else seed, None
        self._elapsed, self._earned = 0, 0.0
        return self.__inner.reset(seed=seed)[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.steps >= self.allowed:
            self.overran = (
                f"it overran its budget: it took more than the {self.allowed:,} steps so far given"
            )
            raise OverBudget(self.overran)
        if self._elapsed is None:
            raise gym.error.ResetNeeded("call reset() first, and after each episode's end")
        if not self.action_space.contains(action):
            raise ValueError(f"the action {action!r} is not in {self.action_space}")
        observation, reward, terminated, _, _ = self.__inner.step(int(action))
        self.steps += 1
        self._elapsed += 1
        self._earned += float(reward)
        truncated = self._elapsed >= self.limit
        if terminated or truncated:
            self.episode_returns.append(self._earned)
            self._elapsed = None
        return observation, float(reward), bool(terminated), truncated, {}

    def swap(self, inner: gym.Env) -> None:
        """Go on from the same state, in an env with another transition model."""
        fresh: Any = inner.unwrapped
        fresh.reset(seed=int(self.__inner.np_random.integers(2**31)))
        if self._elapsed is not None:
            fresh.s = self.__inner.s
        self.__inner = fresh

    def __reduce__(self) -> NoReturn:
        raise TypeError("this env cannot be copied, since a copy's steps would not be counted")
