"""Measuring a model as it learns, on a clock that stops for the measuring."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback


class Curve(BaseCallback):
    """Takes `measure()` after each of `marks` steps, and at the end.

    Its seconds are the processor's. It stops the learning at `deadline`, or at a point that is
    `enough`.
    """

    def __init__(
        self, measure: Callable[[], dict[str, Any]], marks: Iterable[int] = (),
        deadline: float = math.inf, enough: Callable[[dict[str, Any]], bool] = lambda _: False,
    ) -> None:  # fmt: skip
        super().__init__()
        self.measure, self.deadline, self._enough = measure, deadline, enough
        self.points: list[dict[str, Any]] = []
        self._marks, self._began = sorted(marks, reverse=True), time.process_time()

    @property
    def seconds(self) -> float:
        return time.process_time() - self._began

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        seconds = self.seconds
        yield
        self._began += self.seconds - seconds

    def take(self, steps: int) -> None:
        point = {"steps": steps, "seconds": round(self.seconds, 1)}
        with self.stopped():
            self.points.append({**point, **self.measure()})

    def take_if_due(self, steps: int) -> None:
        if self._marks and steps >= self._marks[-1]:
            self._marks = [mark for mark in self._marks if mark > steps]
            self.take(steps)

    def _on_step(self) -> bool:
        self.take_if_due(self.num_timesteps)
        return self.seconds < self.deadline and not (self.points and self._enough(self.points[-1]))

    def _on_training_end(self) -> None:
        if not self.points or self.num_timesteps > self.points[-1]["steps"]:
            self.take(self.num_timesteps)
