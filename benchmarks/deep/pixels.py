"""Experiments on the Platformer, with the command line's settings. Each returns plain data."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import qcade
from qcade.agents.deep.learner import training_envs
from qcade.agents.pretraining.students import ModelStudent
from qcade.agents.registry import LEARNERS
from qcade.benchmarks.deep.curves import Curve
from qcade.benchmarks.leaderboard.networks import pixel_ppo
from qcade.benchmarks.speed.timing import peak_megabytes
from qcade.evaluation.inspection import inspect_env
from qcade.runs.callbacks import KeepBest

# The last of 2⁴⁰ levels, which no run reaches and nothing was tuned on. Curves use the first 200.
UNSEEN, ON_CURVES = range(2**40 - 1000, 2**40), 200
RACE_TO = 0.8
SHORT_UPDATES, SHORTEST_UPDATES, GRAY_UPDATES = 7000, 2400, 1000
FINE_TUNING_STEPS = 200_000
_STEP_MARKS = (*range(100_000, 600_000, 50_000), *range(600_000, 10**7, 200_000))
_UPDATE_MARKS = (250, 500, 1000, 1500, *range(2000, 6000, 1000), *range(6000, 10**5, 2000))


class Corrupted:
    """A model that sees 50 pixels of each frame set at random."""

    def __init__(self, model: Any) -> None:
        self.model, self.rng = model, np.random.default_rng(0)

    def predict(self, stacks: np.ndarray, deterministic: bool = True) -> Any:
        frames = stacks.reshape(-1, stacks.shape[-2] * stacks.shape[-1]).copy()
        for frame in frames:
            frame[self.rng.choice(len(frame), 50, replace=False)] = self.rng.integers(256, size=50)
        return self.model.predict(frames.reshape(stacks.shape), deterministic=deterministic)


def game(obs: str = "local", **arguments: Any) -> gym.Env:
    return gym.make("qcade/Platformer-v0", obs=obs, **arguments)


def report(model: Any, count: int = len(UNSEEN), **arguments: Any) -> qcade.Report:
    return qcade.evaluate(model, game(levels=list(UNSEEN[:count]), **arguments))


def _cleared(model: Any, count: int = ON_CURVES) -> dict[str, Any]:
    return {"normal": report(model, count).success_rate}


def _final(model: Any) -> dict[str, Any]:
    final = report(model)
    return {"normal": final.success_rate, "regret": final.regret}


def from_scratch(learner: str, seed: int) -> dict[str, Any]:
    """The curve is of the latest network. The result is the best by validation, as in `train`."""
    curve = Curve(lambda: _cleared(model), _STEP_MARKS)
    model = LEARNERS[learner].make(game(), seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        keep_best = _KeepBestOffTheClock(Path(folder, "run"), game(), resumed=False)
        keep_best.curve = curve
        model.learn(inspect_env(game()).settings.budget(learner).steps, [keep_best, curve])
        return {"curve": curve.points, **_final(qcade.load(Path(folder, "run")))}


class _KeepBestOffTheClock(KeepBest):
    curve: Curve

    def check(self) -> None:
        with self.curve.stopped():
            super().check()


def ppo(seed: int, deadline: float = 170) -> dict[str, Any]:
    """Stock SB3's, until it has finished the race."""
    curve = Curve(
        lambda: _cleared(model), _STEP_MARKS, deadline, lambda point: point["normal"] >= RACE_TO
    )
    model = pixel_ppo(partial(gym.make_vec, "qcade/Platformer-v0", obs="local"), seed=seed)
    model.learn(10**7, curve)
    return {"curve": curve.points}


def pretrain(seed: int, folder: Path) -> dict[str, Any]:
    """As `qcade pretrain Platformer`. It leaves its run in the folder, for `fine_tune`."""
    curve = Curve(lambda: _cleared(model), _UPDATE_MARKS)
    model = LEARNERS["dqn"].make(game(), seed=seed)
    variants = inspect_env(game()).settings.variants
    qcade.pretrain(model, variants=variants, callback=curve.take_if_due, progress=False)
    curve.take(model.pretraining["updates"])
    peak = peak_megabytes() / 1e3
    qcade.save(model, folder / f"pretrained-{seed}", overwrite=True)
    return {
        "curve": curve.points,
        "gigabytes": peak,
        "levels": model.pretraining["levels"],
        **_final(model),
        "hard": report(model, difficulty="hard").success_rate,
        "corrupted": report(Corrupted(model)).success_rate,
    }


def pretrain_briefly(
    updates: int, seed: int, obs: str = "local", **settings: Any
) -> dict[str, Any]:
    """On `normal` levels alone."""
    curve = Curve(lambda: {"normal": report(model, obs=obs).success_rate})
    model = LEARNERS["dqn"].make(game(obs), seed=seed, **settings)
    qcade.pretrain(model, updates=updates, progress=False)
    curve.take(updates)
    return curve.points[0]


def fine_tune(learner: str, seed: int, folder: Path) -> dict[str, Any]:
    """Both learners start from the same pretrained weights, with the same anchor."""
    model = taught = qcade.load(folder / f"pretrained-{seed}", training_envs(game()))
    if learner != "dqn":
        model = LEARNERS[learner].make(game(), seed=seed)
        model.q_net.load_state_dict(taught.q_net.state_dict())
        ModelStudent(model).make_ready(taught.pretraining, lambda: taught.anchor)
    curve = Curve(lambda: _cleared(model, len(UNSEEN)), (20_000, 50_000, 100_000, 150_000))
    curve.take(0)
    model.learn(FINE_TUNING_STEPS, curve)
    return {"curve": curve.points}
