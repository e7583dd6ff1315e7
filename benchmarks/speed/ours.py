"""qcade's side of each comparison, through the interfaces that users call."""

import contextlib
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import joblib

import qcade

from . import problems, timing


def step(name: str) -> float:
    return timing.single_steps(gym.make(f"qcade/{name}-v0"))


def vector(name: str, num_envs: int) -> float:
    envs = gym.make_vec(f"qcade/{name}-v0", num_envs)
    return timing.vector_steps(envs, num_envs, envs.single_action_space.n)  # type: ignore[attr-defined]


def render() -> float:
    return timing.frames(gym.make("qcade/CoinGrid-v0", render_mode="rgb_array"))


def tabular(agent: str, seeds: int, steps: int) -> float:
    env, kind = gym.make("CliffWalking-v1"), getattr(qcade, agent)
    settings = {
        "gamma": problems.GAMMA,
        "learning_rate": problems.LEARNING_RATE,
        "exploration": qcade.EpsilonGreedy(problems.EPSILON),
    }

    def learn() -> None:
        learner = kind.many(env, seeds, **settings) if seeds > 1 else kind(env, seed=0, **settings)
        learner.learn(steps)

    return seeds * steps / timing.seconds(learn)


def solve(kind: str, states: int) -> float:
    mdp = qcade.MDP.from_arrays(*problems.planning_problem(kind, states))
    return timing.seconds(lambda: qcade.solve(mdp, problems.GAMMA, tolerance=problems.TOLERANCE))


def solve_level() -> float:
    """The median of ten `normal` levels, from `gym.make` on."""

    def seconds(number: int) -> float:
        began = time.perf_counter()
        qcade.solve(gym.make("qcade/Platformer-v0", levels=[number]))
        return time.perf_counter() - began

    return statistics.median(map(seconds, range(10)))


def build_map(side: int) -> float:
    rows = ["." * (side - 1) + "G", *["." * side] * (side - 1)]
    return timing.seconds(lambda: gym.make("qcade/CoinGrid-v0", layout=rows, slip=0.1).reset())


def added_import() -> float:
    """What `import qcade` takes once Gymnasium is loaded."""
    code = "import gymnasium, timeit; print(timeit.timeit('import qcade', number=1))"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def command(line: str, first_time: bool) -> float:
    with tempfile.TemporaryDirectory() as cache:
        seconds = _run(line, cache)[0]
        return seconds if first_time else min(_run(line, cache)[0] for _ in range(2))


def runner_overhead() -> float:
    """What the default leaderboard's wall time adds to that of its learning and scoring."""
    with tempfile.TemporaryDirectory() as cache:
        _run("leaderboard --steps 99 --seeds 1 --workers 1", cache)
        seconds, work = _run("leaderboard", cache)
    return 100 * (seconds * joblib.cpu_count() / work - 1)


def time_command(line: str, cache: str, folder: str) -> float:
    words, began = [sys.executable, "-m", "qcade", *line.split()], time.perf_counter()
    env = {**os.environ, "QCADE_CACHE_DIR": cache}
    subprocess.run(words, cwd=folder, env=env, check=True, capture_output=True)
    return time.perf_counter() - began


def _run(line: str, cache: str) -> tuple[float, float]:
    """A command's seconds, and those that any leaderboard of its spent learning and scoring."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, work = time_command(line, cache, folder), 0.0
        for path in Path(folder).glob("*/results.sqlite"):
            with contextlib.closing(sqlite3.connect(path)) as store:
                results = [
                    json.loads(text) for [text] in store.execute("SELECT result FROM results")
                ]
            work = sum(result["seconds"] + result["scoring_seconds"] for result in results)
    return seconds, work


if __name__ == "__main__":
    timing.serve(globals())
