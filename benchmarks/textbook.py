"""Experiments from Sutton and Barto, with their settings. A curve is [seeds, episodes]."""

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
from qcade.agents.tabular.prediction import predict_values
from qcade.evaluation.answer_key import solve
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.policies import Policy, as_policy
from qcade.mdp.core import MDP

Curves = dict[str, np.ndarray]

WALK_RATES = np.array([0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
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


def random_walk(seeds: int) -> Curves:
    """Example 6.2: the error of the five values, before the first episode and after each."""
    walker, rates = (
        _walker(5, 0),
        {"td": (0.05, 0.1, 0.15), "monte-carlo": (0.01, 0.02, 0.03, 0.04)},
    )
    return {
        f"{name}, α = {rate}": _errors(walker, seeds, 100, method, learning_rate=rate, initial=0.5)
        for name, method in (("TD", "td"), ("MC", "monte-carlo"))
        for rate in rates[method]
    }


def n_step_walk(seeds: int) -> Curves:
    """Figure 7.2: the error of 19 values over the first ten episodes, at each of `WALK_RATES`."""
    walker = _walker(19, -1)
    return {
        f"n = {n}": np.column_stack(
            [
                _errors(walker, seeds, 10, "td", n=n, learning_rate=rate)[:, 1:].mean(axis=1)
                for rate in WALK_RATES
            ]
        )
        for n in (1, 2, 4, 8, 16, 64)
    }


def blackjack() -> tuple[np.ndarray, np.ndarray]:
    """Figure 5.2, exactly: whether to hit, and V*. Each is [usable ace, sum − 11, dealer − 1]."""
    env = gym.make("Blackjack-v1", sab=True)
    best = solve(inspect_env(env).require_mdp(), gamma=1)
    usable, total, dealer = np.mgrid[:2, 11:22, 1:11]
    states = np.ravel_multi_index((total, dealer, usable), (32, 11, 2))
    return best.policy[states] == 1, best.v[states]


def _walker(states: int, left_reward: float) -> Policy:
    """The only policy of a walk that starts in the middle, and whose right end pays 1."""
    P = [[[(0.5, s - 1, 0.0, False), (0.5, s + 1, 0.0, False)]] for s in range(states)]
    P[0][0][0], P[-1][0][1] = (0.5, 0, left_reward, True), (0.5, 0, 1, True)
    return as_policy(np.zeros(states, int), MDP.from_table(P, states // 2))


def _errors(walker: Policy, seeds: int, episodes: int, method: str, **settings: Any) -> np.ndarray:
    settings |= {"gamma": 1, "seed": 0, "runs": seeds, "max_episode_steps": _UNCUT}
    return predict_values(walker, walker.facts, episodes, method, **settings).errors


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
