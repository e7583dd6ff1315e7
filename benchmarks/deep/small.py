"""Experiments on the finite envs. Each returns plain data."""

import time
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

import qcade
from qcade.agents.deep.models import dqn
from qcade.benchmarks.deep.curves import Curve, learn_for
from qcade.evaluation.inspection import inspect_env


def from_scratch(seed: int, name: str) -> dict[str, Any]:
    """The regret of the last network, and of stock SB3's with Atari settings in the same time."""
    env, eval_env = gym.make(f"qcade/{name}-v0"), gym.make(f"qcade/{name}-v0")
    began = time.perf_counter()
    model = dqn(env, seed=seed).learn(inspect_env(env).settings.budget("dqn").steps)
    seconds = time.perf_counter() - began
    stock = learn_for(seconds, "MlpPolicy", env, seed, Curve(dict, 10**9))
    regrets = [qcade.evaluate(each, eval_env).regret for each in (model, stock)]
    return {"seconds": seconds, "regret": regrets[0], "stock_regret": regrets[1]}


def noisy_teacher(env: gym.Env) -> np.ndarray:
    """Optimal, but one action in five is random."""
    return 0.8 * np.eye(4)[qcade.solve(env).policy] + 0.2 / 4


def from_demonstrations(seed: int, steps: int = 30_000) -> dict[str, Any]:
    """The steps after which a network first beats its teacher, with 20 episodes and with none."""
    env, eval_env = gym.make("qcade/CoinGrid-v0"), gym.make("qcade/CoinGrid-v0")
    teacher = noisy_teacher(env)
    result: dict[str, Any] = {"teacher": qcade.evaluate(teacher, env).mean_return}
    for name in ("taught", "scratch"):
        model = qcade.DQN("MlpPolicy", env, seed=seed)
        if name == "taught":
            episodes = qcade.record(teacher, env, 20, seed)
            qcade.pretrain(model, demonstrations=episodes, progress=False)
        curve = Curve(partial(_exact_return, model, eval_env), 500)
        model.learn(steps, curve)
        above = [point["steps"] for point in curve.points if point["return"] > result["teacher"]]
        result[name] = {"first_above": min(above, default=None), "end": curve.points[-1]["return"]}
    return result


def _exact_return(model: qcade.DQN, env: gym.Env) -> dict[str, Any]:
    return {"return": qcade.evaluate(model, env).mean_return}
