"""Four experiments from Sutton and Barto, with their settings. Each gives [seeds, episodes]."""

from typing import Any

import gymnasium as gym
import numpy as np

from qcade.agents.tabular import (
    DoubleQLearning,
    DynaQ,
    EpsilonGreedy,
    QLearning,
    Sarsa,
    TabularAgent,
)
from qcade.evaluation.inspection import inspect_env

Curves = dict[str, np.ndarray]

_UNCUT = 1_000_000  # the book's episodes have no time limit


def cliff(seeds: int) -> Curves:
    """Example 6.6: the return of each episode while learning."""
    return {
        name: _episodes(kind, "CliffWalking-v1", seeds, 500, gamma=1, learning_rate=0.5)[0]
        for name, kind in (("SARSA", Sarsa), ("Q-learning", QLearning))
    }


def windy(seeds: int) -> Curves:
    """Example 6.5: the steps of each episode."""
    return {
        "SARSA": _episodes(Sarsa, "qcade/WindyGrid-v0", seeds, 200, gamma=1, learning_rate=0.5)[1]
    }


def maximisation_bias(seeds: int) -> Curves:
    """Example 6.7: whether each episode went left, which makes it two steps long."""
    env_id, settings = "qcade/MaximisationBias-v0", {"gamma": 1, "learning_rate": 0.1}
    return {
        name: 100.0 * (_episodes(kind, env_id, seeds, 300, **settings)[1] == 2)
        for name, kind in (("Q-learning", QLearning), ("Double Q-learning", DoubleQLearning))
    }


def dyna(seeds: int) -> Curves:
    """Example 8.1: the steps of each episode."""
    env_id, settings = "qcade/DynaMaze-v0", {"gamma": 0.95, "learning_rate": 0.1}
    return {
        f"{count} planning steps": _episodes(
            DynaQ, env_id, seeds, 50, planning_steps=count, **settings
        )[1]
        for count in (0, 5, 50)
    }


def _episodes(
    kind: type[TabularAgent], env_id: str, seeds: int, count: int, **settings: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The returns and the lengths of each seed's first episodes."""
    facts = inspect_env(gym.make(env_id, _UNCUT))
    returns, ends = np.empty((2, seeds, count))
    for seed in range(seeds):
        agent = kind(facts, exploration=EpsilonGreedy(0.1), seed=seed, **settings)
        while agent.episodes < count:
            agent.learn_quietly(2000)
        returns[seed], ends[seed] = agent.episode_returns[:count], agent.episode_ends[:count]
    return returns, np.diff(ends, prepend=0)
