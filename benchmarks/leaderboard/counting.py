"""The envs that an entered agent gets: they count the steps, and hide the transition model."""

from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from qcade import checks
from qcade.benchmarks.leaderboard.budget import SeedBudget
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.envs.settings import IN_METADATA
from qcade.envs.vector import NativeVectorEnv, Step
from qcade.evaluation.inspection import EnvFacts, inspect_env

_FINAL = ("final_obs", "_final_obs", "_final_info")  # all that is left of `info`


def counted_env(task: Task, budget: SeedBudget, seed: int) -> gym.Env:
    counter = CountingEnv(task, budget, seed)
    return gym.wrappers.TimeLimit(counter, counter.limit)


def counted_envs(
    task: Task, budget: SeedBudget, seed: int, num_envs: int, autoreset_mode: Any = "SameStep"
) -> VectorEnv:
    """A native batch, where the task has one and does not change halfway."""
    num_envs = checks.integer("num_envs", num_envs, 1, min(task.steps, 100_000))
    mode, facts = AutoresetMode(autoreset_mode), inspect_env(task.make())
    key, seed = facts.require_key(), seed * num_envs  # so that no two seeds share an env's seed
    if key.arguments is not None and not task.later:
        envs = key.make_vec(num_envs, facts.limit, mode.value)
        if isinstance(envs, NativeVectorEnv):
            return CountingVectorEnv(envs, budget, seed, _metadata(facts))
    makers = [partial(counted_env, task, budget, seed + i) for i in range(num_envs)]
    return SyncVectorEnv(makers, autoreset_mode=mode)


def _metadata(facts: EnvFacts) -> dict[str, Any]:
    """So that an entry's `qcade.PQN` or `qcade.DQN` has the defaults that ours have."""
    return {"render_modes": [], IN_METADATA: replace(facts.settings, finite=facts.tabular)}


class _NotToBeCopied:
    def __reduce__(self) -> NoReturn:
        raise TypeError("this env cannot be copied, since a copy's steps would not be counted")


class CountingEnv(_NotToBeCopied, gym.Env):
    """It cuts episodes by itself, so that `unwrapped` is no way around the limit."""

    def __init__(self, task: Task, budget: SeedBudget, seed: int) -> None:
        facts = inspect_env(inner := task.make())
        self.observation_space, self.action_space = inner.observation_space, inner.action_space
        self.action_space.seed(seed)
        self.limit, self.metadata = facts.episode_limit(None), _metadata(facts)
        self.__inner: Any = inner.unwrapped
        self.__task, self.__budget, self.__changed = task, budget, False
        self.__first_seed: int | None = seed
        self._num_actions = len(facts.action_names)
        self._elapsed: int | None = None  # None between episodes
        self._earned = 0.0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Options are dropped, since they could pick a test level."""
        super().reset(seed=seed)
        seed, self.__first_seed = self.__first_seed if seed is None else seed, None
        self._elapsed, self._earned = 0, 0.0
        return self.__inner.reset(seed=seed)[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._elapsed is None:
            raise gym.error.ResetNeeded("call reset() first, and after each episode's end")
        action, budget = checks.action(action, self._num_actions), self.__budget
        budget.spend(1, self._elapsed > 0)
        if budget.changed != self.__changed:
            self.__change()
        observation, reward, terminated, _, _ = self.__inner.step(action)
        self._elapsed += 1
        self._earned += float(reward)
        truncated = self._elapsed >= self.limit
        if terminated or truncated:
            budget.episodes, budget.earned = budget.episodes + 1, budget.earned + self._earned
            self._elapsed = None
        # The budget's end cuts the last episode, so that a loop over whole ones ends with it.
        truncated |= budget.steps == budget.total
        return observation, float(reward), bool(terminated), truncated, {}

    def __change(self) -> None:
        """Go on from the same state, in the env with the task's later transition model."""
        fresh: Any = self.__task.make(changed=True).unwrapped
        fresh.reset(seed=int(self.__inner.np_random.integers(2**31)))
        fresh.s = self.__inner.s
        self.__inner, self.__changed = fresh, True


class CountingVectorEnv(_NotToBeCopied, VectorEnv):
    """Each step of the batch costs a step for each of its envs."""

    def __init__(
        self, inner: NativeVectorEnv, budget: SeedBudget, seed: int, metadata: dict[str, Any]
    ) -> None:
        self.num_envs = inner.num_envs
        self.metadata = metadata | {"autoreset_mode": inner.autoreset_mode}
        self.single_observation_space = inner.single_observation_space
        self.single_action_space = inner.single_action_space
        self.observation_space, self.action_space = inner.observation_space, inner.action_space
        self.action_space.seed(seed)
        self.single_action_space.seed(seed)
        self.__inner, self.__budget = inner, budget
        self.__first_seed: int | None = seed
        self._earned = np.zeros(self.num_envs)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Only the option `reset_mask` is kept, since others could pick a test level."""
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        seed, self.__first_seed = self.__first_seed if seed is None else seed, None
        observations, _ = self.__inner.reset(seed=seed, options={"reset_mask": mask})
        self._earned[mask] = 0
        return observations, {}

    def step(self, actions: Any) -> Step:
        self.__budget.spend(self.num_envs)
        observations, rewards, terminated, truncated, info = self.__inner.step(actions)
        self._earned += rewards
        if (ended := terminated | truncated).any():
            self.__budget.episodes += int(ended.sum())
            self.__budget.earned += float(self._earned[ended].sum())
            self._earned[ended] = 0
        shown = {key: value for key, value in info.items() if key in _FINAL}
        return observations, rewards, terminated, truncated, shown and {**shown, "final_info": {}}
