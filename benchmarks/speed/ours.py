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
from functools import partial
from typing import Any

import gymnasium as gym
import joblib

import qcade
from qcade.benchmarks.speed.both import time_command

from . import problems, timing


def step(name: str) -> float:
    return timing.single_steps(gym.make(f"qcade/{name}-v0"))


def vector(name: str, num_envs: int) -> float:
    envs = gym.make_vec(f"qcade/{name}-v0", num_envs)
    return timing.vector_steps(envs, num_envs, envs.single_action_space.n)  # type: ignore[attr-defined]


def labelled(levels: str, num_envs: int = 64, calls: int = 500) -> float:
    """Steps a second under the optimal policy, which meets a new level every hundred or so."""
    envs = qcade.with_answer_key(gym.make_vec("qcade/Platformer-v0", num_envs, levels=levels))
    _, info = envs.reset(seed=0)

    def play() -> None:
        nonlocal info
        for _ in range(calls):
            info = envs.step(info["q_star"].argmax(axis=1))[4]

    play()
    return calls * num_envs / timing.seconds(play)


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

    def solve_one(number: int) -> None:
        qcade.solve(gym.make("qcade/Platformer-v0", levels=[number]))

    return statistics.median(timing.once(partial(solve_one, number)) for number in range(10))


def viewer(side: int) -> float:
    """The mean seconds of a frame at full speed with its learning, in a hidden window."""
    from qcade.viewer import pacing, screen, tabular  # pygame would add to the other rows' memory

    class TimedScreen(screen.Screen):
        def draw(self, *arguments: Any, **keywords: Any) -> Any:
            frames.append(time.perf_counter())
            return super().draw(*arguments, **keywords)

    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    rows = ["C" + "." * (side - 2) + "G", *["." * side] * (side - 1)]
    agent = qcade.QLearning(gym.make("qcade/CoinGrid-v0", layout=rows, slip=0.1), seed=0)
    agent.learn(100_000).step()
    frames: list[float] = []
    pacer = pacing.Live(TimedScreen(agent.facts, agent.gamma), "qcade", len(pacing.SPEEDS) - 1)
    tabular.TabularView(agent, pacer, 40_000_000).run(None)
    return (frames[-1] - frames[1]) / (len(frames) - 2)


def dataset(steps: int) -> float:
    """Noisy expert play on new platformer levels, recorded with Q* and exported."""
    env = gym.make("qcade/Platformer-v0")

    def export(count: int) -> None:
        shown = qcade.record(None, env, steps=count, epsilon=0.2, labels=True, progress=False)
        shown.to_minari(f"benchmark/platformer-v{count}", env)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["MINARI_DATASETS_PATH"] = folder
        export(100)  # which compiles
        return timing.once(partial(export, steps))


def build_map(side: int) -> float:
    rows = ["." * (side - 1) + "G", *["." * side] * (side - 1)]
    return timing.seconds(lambda: gym.make("qcade/CoinGrid-v0", layout=rows, slip=0.1).reset())


def added_import() -> float:
    """What `import qcade` takes once Gymnasium is loaded."""
    code = "import gymnasium, timeit; print(timeit.timeit('import qcade', number=1))"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def command(line: str) -> float:
    """Once its code is compiled."""
    with tempfile.TemporaryDirectory() as cache:
        return min([time_command(line, cache) for _ in range(3)][1:])


def runner_overhead() -> float:
    """What the default leaderboard's wall time adds to that of its learning and scoring."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as folder:
        time_command("leaderboard --steps 99 --seeds 1 --workers 1", cache)
        seconds = time_command("leaderboard", cache, folder)
        with contextlib.closing(sqlite3.connect(f"{folder}/leaderboard/results.sqlite")) as store:
            results = [json.loads(text) for [text] in store.execute("SELECT result FROM results")]
    work = sum(result["seconds"] + result["scoring_seconds"] for result in results)
    return 100 * (seconds * joblib.cpu_count() / work - 1)


if __name__ == "__main__":
    timing.serve(globals())
