"""Experiments on the platformer, with the command line's settings. Each returns plain data."""

import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import qcade
from qcade.agents.deep import models
from qcade.benchmarks.deep.curves import Curve, learn_for
from qcade.benchmarks.speed.timing import peak_megabytes
from qcade.evaluation.inspection import inspect_env
from qcade.runs.callbacks import KeepBest

FINE_TUNING_STEPS = 200_000


class Corrupted:
    """A model that sees 50 pixels of each frame set at random."""

    def __init__(self, model: Any) -> None:
        self.model, self.rng = model, np.random.default_rng(0)

    def predict(self, stacks: np.ndarray, deterministic: bool = True) -> Any:
        frames = stacks.reshape(-1, 84 * 84).copy()
        places = self.rng.random(frames.shape, np.float32).argpartition(50)[:, :50]
        np.put_along_axis(frames, places, self.rng.integers(256, size=places.shape), axis=1)
        return self.model.predict(frames.reshape(stacks.shape), deterministic=deterministic)


def game(difficulty: str = "normal", levels: str = "train") -> gym.Env:
    return gym.make("qcade/Platformer-v0", difficulty=difficulty, levels=levels)


def cleared(model: Any, difficulty: str = "normal") -> float | None:
    return qcade.evaluate(model, game(difficulty, "test")).success_rate


def pretrain(seed: int, folder: Path) -> dict[str, Any]:
    """It leaves its run in the folder, for `fine_tune`."""
    curve = Curve(lambda: {"normal": cleared(model), "easy": cleared(model, "easy")}, 0)
    model: Any = models.dqn(game(), seed=seed)

    def measure(updates: int) -> None:
        if updates in (250, 500, 1000, 2000) or updates % 4000 == 0:
            curve.take(updates)

    qcade.pretrain(model, callback=measure)
    curve.take(model.pretraining["updates"])
    peak = peak_megabytes() / 1e3
    qcade.save(model, folder / f"pretrained-{seed}", overwrite=True)
    return {
        "curve": curve.points,
        "gigabytes": peak,
        "hard": cleared(model, "hard"),
        "corrupted": cleared(Corrupted(model)),
    }


def fine_tune(seed: int, folder: Path, half_trained: bool) -> dict[str, Any]:
    if half_trained:
        model = qcade.pretrain(models.dqn(game(), seed=seed), levels=30, updates=750)
    else:
        model = qcade.load(folder / f"pretrained-{seed}", models.training_envs(game()))
    curve = Curve(lambda: {"normal": cleared(model)}, 20_000)
    model.learn(FINE_TUNING_STEPS, curve)
    return {"curve": curve.points}


def from_scratch(difficulty: str, seed: int) -> dict[str, Any]:
    """As `qcade train` does it: what is evaluated is the best network so far by validation."""
    with tempfile.TemporaryDirectory() as folder:
        run, env = Path(folder, "run"), game(difficulty)
        curve = Curve(lambda: {difficulty: cleared(qcade.load(run), difficulty)}, 50_000)
        model = models.dqn(env, seed=seed)
        keep_best = KeepBest(run, game(difficulty), resumed=False)
        model.learn(inspect_env(env).settings.steps, [keep_best, curve])
        curve.take(model.num_timesteps)
    return {"curve": curve.points}


def stock(difficulty: str, results: dict[str, Any], seed: int) -> dict[str, Any]:
    """It gets the time that ours took."""
    seconds = results[f"scratch {difficulty}"][str(seed)]["curve"][-1]["seconds"]
    curve: Curve = Curve(lambda: {difficulty: cleared(curve.model, difficulty)}, 52_000)
    learn_for(seconds, "CnnPolicy", game(difficulty), seed, curve)
    return {"curve": curve.points}
