"""Experiments on the finite envs. Each returns plain data."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

import qcade
from qcade.agents.registry import LEARNERS
from qcade.benchmarks.deep.curves import Curve
from qcade.evaluation.inspection import inspect_env


def from_scratch(learner: str, env_id: str, seed: int) -> dict[str, Any]:
    """The last network of a run with the default budget."""
    curve = Curve(dict)
    model = LEARNERS[learner].make(env := gym.make(env_id), seed=seed)
    model.learn(inspect_env(env).settings.budget(learner).steps, curve)
    report = qcade.evaluate(model, gym.make(env_id))
    return {**curve.points[0], "return": report.mean_return, "regret": report.regret}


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
        curve = Curve(partial(_exact_return, model, eval_env), range(0, steps, 500))
        model.learn(steps, curve)
        above = [point["steps"] for point in curve.points if point["return"] > result["teacher"]]
        result[name] = {"first_above": min(above, default=None), "end": curve.points[-1]["return"]}
    return result


def _exact_return(model: qcade.DQN, env: gym.Env) -> dict[str, Any]:
    return {"return": qcade.evaluate(model, env).mean_return}
