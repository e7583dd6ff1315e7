"""Rows that compare qcade with its release 0.1.0, and so use only the public names of both."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

import qcade

from . import problems, timing

_IDLE_ENTRY = """
class make:
    def __init__(self, env, seed): self.env = env
    def learn(self, steps):
        for _ in range(steps): self.env.reset(), self.env.step(0)
    def predict(self, observation, deterministic=True): return observation * 0, None
"""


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


def first_run(line: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        return time_command(line, cache)


def added_by_a_seed() -> float:
    """What the leaderboard takes for each further seed of an entry that hardly works."""
    line = "leaderboard --task CoinGrid --agent idle:make --steps 100 --workers 1 --seeds"
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as folder:
        Path(folder, "idle.py").write_text(_IDLE_ENTRY)
        _, few, many = (time_command(f"{line} {n} --out {n}", cache, folder) for n in (1, 2, 12))
    return (many - few) / 10


def time_command(line: str, cache: str, folder: str | None = None) -> float:
    """In that folder, or else in an empty one."""
    words = [sys.executable, "-m", "qcade", *line.split()]
    env = {**os.environ, "QCADE_CACHE_DIR": cache}
    with tempfile.TemporaryDirectory() as empty:
        run = partial(subprocess.run, words, cwd=folder or empty, env=env, capture_output=True)
        return timing.once(lambda: run(check=True))


if __name__ == "__main__":
    timing.serve(globals())
