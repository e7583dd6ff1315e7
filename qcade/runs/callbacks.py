"""A network's run folder as it learns: the best network, the latest, and going on from there."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
from stable_baselines3.common.callbacks import BaseCallback

from qcade.evaluation.evaluator import evaluate
from qcade.evaluation.inspection import held_out, inspect_env
from qcade.evaluation.report import Report
from qcade.runs.folders import MANIFEST
from qcade.runs.saving import CHECKPOINT, SavedRun, load, save
from qcade.runs.stopping import Checkpoints, uninterrupted

_LEAST_STEPS_ON_LEVELS = 10_000
_CHECKS = 20


def latest(run: SavedRun) -> SavedRun:
    checkpoint = run.folder / CHECKPOINT
    return SavedRun(checkpoint) if (checkpoint / MANIFEST).exists() else run


class KeepBest(BaseCallback):
    """Keeps the best network by validation in the folder, and the latest as its checkpoint.

    A DQN can lose most of its skill between two checks, so the last network is seldom the best.
    `env` must not be the one that the model learns on. With `resumed`, the folder's run competes,
    and otherwise it is replaced.
    """

    def __init__(
        self, folder: Path, env: gym.Env, resumed: bool,
        show: Callable[[int, Report], object] | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self._folder, self._env, self._show = folder, held_out(env, "validation"), show
        self.best = self._evaluate(load(folder, env, "cpu")) if resumed else None
        self.checks: list[tuple[int, float]] = []  # steps and returns
        self._checked_at = 0
        self.checkpoints = Checkpoints(lambda: save(self.model, folder / CHECKPOINT, True))
        # Playing a set of levels takes as long as thousands of steps of learning.
        self._least_span = 1 if self._env is env else _LEAST_STEPS_ON_LEVELS

    def _on_training_start(self) -> None:
        self.check()

    def _on_rollout_start(self) -> None:
        steps = self.model.num_timesteps
        planned = self.model._total_timesteps - self.model._num_timesteps_at_start
        if steps - self._checked_at >= max(planned // _CHECKS, self._least_span):
            self.check()
        self.checkpoints.save_if_due()

    def _on_step(self) -> bool:
        if self._show is not None and self.best is not None:
            self._show(self.model.num_timesteps, self.best)
        return True

    def _on_training_end(self) -> None:
        self.check()

    def check(self) -> None:
        report, self._checked_at = self._evaluate(self.model), self.model.num_timesteps
        self.checks.append((self._checked_at, report.mean_return))
        with uninterrupted():
            if self.best is None or report.mean_return >= self.best.mean_return:
                save(self.model, self._folder, overwrite=True)
                self.best = report
            self.checkpoints.save()

    def _evaluate(self, model: Any) -> Report:
        episodes = None if inspect_env(self._env).game else 20
        return evaluate(model, self._env, episodes=episodes, seed=2**31)
