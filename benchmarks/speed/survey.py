"""qcade alone, from tiny inputs to huge ones: `python -m qcade.benchmarks.speed.survey`."""

import io
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import qcade
from qcade.agents.tabular import AGENTS
from qcade.benchmarks.speed import problems

_TABLES = (
    ("random", 10, 2), ("random", 1000, 500), ("maze", 10**4, 4), ("random", 10**5, 4),
    ("random", 10**6, 4),
)  # fmt: skip
_ENVS = (1, 100, 10_000, 100_000)
_MOST_BYTES = 1 << 29  # in one batch of observations

Row = dict[str, str]


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _each_step(work: Callable[[int], object], steps: int, width: int = 1) -> str:
    work(1)
    return f"{_seconds(lambda: work(steps)) / steps / width * 1e9:,.0f} ns"


def _stepping(env: Any, steps: int) -> None:
    env.reset(seed=0)
    for _ in range(steps):
        if any(env.step(1)[2:4]):
            env.reset()


def on_a_table(kind: str, states: int, actions: int) -> Row:
    arrays = problems.planning_problem(kind, states, actions)
    began = time.perf_counter()
    env = gym.make("qcade/MDP-v0", 200, mdp=qcade.MDP.from_arrays(*arrays))
    row = {"build": f"{time.perf_counter() - began:.2g} s"}
    row["step"] = _each_step(lambda steps: _stepping(env, steps), 100_000)
    steps = 8_000_000 // max(actions, 8)
    for name, agent in AGENTS.items():
        row[name] = _each_step(agent(env, seed=0).learn, steps)
    for rule in (qcade.Softmax(), qcade.ConfidenceBonus()):
        row[f"q-learning, {rule.name}"] = _each_step(
            qcade.QLearning(env, exploration=rule).learn, steps
        )
    row["q-learning, wrapped env"] = _each_step(qcade.QLearning(gym.Wrapper(env)).learn, 100_000)

    table, network = qcade.QLearning(env, seed=0).learn(steps), qcade.DQN("MlpPolicy", env)
    with tempfile.TemporaryDirectory() as folder:
        jobs: dict[str, Callable[[], object]] = {
            "solve": lambda: qcade.solve(env),
            "evaluate, with the optimum": lambda: qcade.evaluate(table, env).score,
            "evaluate a network": lambda: qcade.evaluate(network, env),
            "plot_values": lambda: qcade.plot_values(table, env).savefig(io.BytesIO()),
            "save": lambda: qcade.save(table, folder),
            "load": lambda: qcade.load(folder),
        }
        return row | {name: f"{_seconds(job):.2g} s" for name, job in jobs.items()}


def in_a_batch(count: int) -> Row:
    kinds = {"CoinGrid": ("index", "features", "pixels"), "Platformer": ("tiles", "gray", "rgb")}
    row, actions = {}, np.ones(count, np.int64)
    for name, obs in [(world, kind) for world in kinds for kind in kinds[world]]:
        size = gym.make(f"qcade/{name}-v0", obs=obs).observation_space.sample().nbytes * count
        row[f"{name}, {obs}"] = ""
        if size <= _MOST_BYTES:
            envs = gym.make_vec(f"qcade/{name}-v0", count, obs=obs)
            envs.reset(seed=0)

            def play(steps: int, envs: Any = envs) -> None:
                for _ in range(steps):
                    envs.step(actions)

            row[f"{name}, {obs}"] = _each_step(play, min(max(10**8 // size, 5), 2000), count)
    return row


def _print(columns: dict[str, Row]) -> None:
    print(f"| | {' | '.join(columns)} |", "|---" * (1 + len(columns)) + "|", sep="\n")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")
    print(flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", qcade.QcadeWarning)
    for kind in ("random", "maze"):
        on_a_table(kind, 100, 4)  # compiling
    _print({f"{kind}, {s:,} × {a}": on_a_table(kind, s, a) for kind, s, a in _TABLES})
    _print({f"{count:,} at once": in_a_batch(count) for count in _ENVS})
