"""Rows that compare qcade with its release 0.1.0, and so use only the public names of both."""

import os
import statistics
import tempfile
from functools import partial

import gymnasium as gym
import numpy as np

import qcade

from . import problems, timing


def level_values(by_key: bool) -> float:
    """The median of twenty `normal` levels, from `gym.make` on."""

    def solve_one(number: int) -> None:
        env = gym.make("qcade/Platformer-v0", levels=[number])
        env.reset()
        _ = qcade.AnswerKey(env).q() if by_key else qcade.solve(env)

    return statistics.median(timing.once(partial(solve_one, number)) for number in range(20))


def optimum_of_test_levels() -> float:
    class Idle:
        def predict(self, frames: np.ndarray, deterministic: bool) -> tuple[np.ndarray, None]:
            return np.zeros(frames.shape[:-3], int), None

    warm_up, report = (
        qcade.evaluate(Idle(), gym.make("qcade/Platformer-v0", levels=levels), sample=True)
        for levels in ([400, 401], "test")
    )
    assert warm_up.optimal_return
    with tempfile.TemporaryDirectory() as empty:
        os.environ["QCADE_CACHE_DIR"] = empty
        return timing.once(lambda: report.optimal_return)


def evaluate(kind: str, states: int) -> float:
    """A learned policy's return, the optimum and the score, within 200 steps."""

    def seconds(states: int) -> float:
        mdp = qcade.MDP.from_arrays(*problems.planning_problem(kind, states))
        env = gym.make("qcade/MDP-v0", 200, mdp=mdp)
        agent = qcade.QLearning(env, seed=0).learn(1_000_000)
        return timing.once(lambda: qcade.evaluate(agent, env).score)

    seconds(states // 4)  # compiles
    return seconds(states)


if __name__ == "__main__":
    timing.serve(globals())
