"""qcade's side of each comparison, through the interfaces that users call."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import gymnasium as gym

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


def train_command(first_time: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:

        def train() -> None:
            subprocess.run(
                [sys.executable, "-m", "qcade", "train", "CoinGrid"],
                cwd=folder,
                env={**os.environ, "QCADE_CACHE_DIR": folder},
                check=True,
                capture_output=True,
            )

        began = time.perf_counter()
        train()
        return time.perf_counter() - began if first_time else timing.seconds(train)


if __name__ == "__main__":
    timing.serve(globals())
