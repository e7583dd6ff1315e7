"""qcade alone, from tiny inputs to huge ones: `python -m qcade.benchmarks.speed.survey`."""

import io
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import tyro

import qcade
from qcade.agents.registry import tabular_kinds
from qcade.benchmarks.columns import Row, print_columns
from qcade.benchmarks.speed import both, problems, timing

_MDPS = (
    ("random", 10, 2), ("random", 1000, 500), *(("random", 10**n, 4) for n in (5, 6, 7)),
    *(("maze", 10**n, 4) for n in (4, 6, 7)),
)  # fmt: skip
_COMMANDS = (  # in order, in one folder
    "list", "solve CoinGrid", "solve Platformer", "train CoinGrid --out table --overwrite",
    "evaluate table --explain", "watch table --gif a.gif", "train CoinGrid --gif a.gif",
    "train CoinGrid --agent dqn --steps 5000", "pretrain CoinGrid", "evaluate pretrained",
    "watch --gif a.gif", "figures", "leaderboard --task CoinGrid --agent sarsa",
)  # fmt: skip
_ENVS = (1, 100, 10_000, 100_000)
_MOST_BYTES = 1 << 29  # in one batch of observations


def _brief(seconds: float) -> str:
    return f"{float(f'{seconds:.2g}'):g} s"


def _each_step(work: Callable[[int], object], steps: int, width: int = 1) -> str:
    work(1)
    return f"{timing.once(lambda: work(steps)) / steps / width * 1e9:,.0f} ns"


def _stepping(env: Any, steps: int) -> None:
    env.reset(seed=0)
    for _ in range(steps):
        if any(env.step(1)[2:4]):
            env.reset()


def on_an_mdp(kind: str, states: int, actions: int) -> Row:
    arrays = problems.planning_problem(kind, states, actions)
    began = time.perf_counter()
    env = gym.make("qcade/MDP-v0", 200, mdp=qcade.MDP.from_arrays(*arrays))
    row = {"build": _brief(time.perf_counter() - began)}
    del arrays
    row["step"] = _each_step(lambda steps: _stepping(env, steps), 100_000)
    steps = 8_000_000 // max(actions, 8)
    for name, agent in tabular_kinds().items():
        row[name] = _each_step(agent(env, seed=0).learn, steps)
    for rule in (qcade.Softmax(), qcade.ConfidenceBonus()):
        exploring = qcade.QLearning(env, exploration=rule)
        row[f"q-learning, {rule.name}"] = _each_step(exploring.learn, steps)
    row["q-learning, wrapped env"] = _each_step(qcade.QLearning(gym.Wrapper(env)).learn, 100_000)

    learned, network = qcade.QLearning(env, seed=0).learn(steps), qcade.DQN("MlpPolicy", env)
    with tempfile.TemporaryDirectory() as folder:
        jobs: dict[str, Callable[[], object]] = {
            "solve": lambda: qcade.solve(env),
            "evaluate, with the optimum": lambda: qcade.evaluate(learned, env).score,
            "evaluate a network": lambda: qcade.evaluate(network, env),
            "explain, within 8 steps": lambda: qcade.explain(learned, env, max_episode_steps=8),
            "plot_values": lambda: qcade.plot_values(learned, env).savefig(io.BytesIO()),
            "save": lambda: qcade.save(learned, folder),
            "load": lambda: qcade.load(folder),
        }
        return row | {name: _brief(timing.once(job)) for name, job in jobs.items()}


def _in_a_fresh_process(problem: tuple[str, int, int]) -> Row:
    warnings.simplefilter("ignore", qcade.QcadeWarning)
    for kind in ("random", "maze"):
        on_an_mdp(kind, 2500, 4)  # compiling
    return on_an_mdp(*problem) | {"peak memory": f"{timing.peak_megabytes() / 1e3:.2g} GB"}


def commands() -> dict[str, Row]:
    """A cold command has an empty cache, and so compiles."""
    columns: dict[str, Row] = {"cold": {}, "warm": {}}
    with tempfile.TemporaryDirectory() as folder:
        for number, line in enumerate(_COMMANDS):
            for column in columns.values():
                shutil.rmtree(Path(folder, "leaderboard"), ignore_errors=True)
                seconds = both.time_command(line, f"{folder}/cache-{number}", folder)
                column[f"`qcade {line}`"] = _brief(seconds)
    return columns


def in_a_batch(count: int) -> Row:
    kinds = {"CoinGrid": ("index", "features", "pixels"), "Platformer": ("tiles", "gray", "rgb")}
    row, actions = {}, np.ones(count, np.int64)
    for name, obs in [(game, kind) for game in kinds for kind in kinds[game]]:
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


def main(most_states: int = 10**6) -> None:
    """Time qcade alone. Let nothing else run meanwhile.

    Args:
        most_states: Leave out larger MDPs. 10,000,000 takes 23 GB.
    """
    mdps = {f"{kind}, {s:,} × {a}": (kind, s, a) for kind, s, a in _MDPS if s <= most_states}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print_columns(dict(zip(mdps, pool.map(_in_a_fresh_process, mdps.values()), strict=True)))
    print_columns({f"{count:,} at once": in_a_batch(count) for count in _ENVS})
    print_columns(commands())


if __name__ == "__main__":
    tyro.cli(main)
