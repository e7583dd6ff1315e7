"""One seed's steps and time. The envs spend from it, and it has the agent scored on the way."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

from qcade.benchmarks.leaderboard.tasks import Task

_CLOCK_EVERY = 100  # steps


class SeedBudget:
    """A loop that would step past a checkpoint is scored right there, and past the end it stops.

    Args:
        task: Its checkpoints and its time limit.
        score: The agent's return now, before or after the task's change.
        stop: Ends the seed, so that no loop can catch it and go on. It takes any error of `score`.
    """

    def __init__(
        self,
        task: Task,
        score: Callable[[bool], float | None],
        stop: Callable[[BaseException | None], NoReturn],
    ) -> None:
        self.task, self._score, self._stop = task, score, stop
        self.steps, self.total = 0, task.steps
        self.checkpoints = deque(task.checkpoints)  # those still to come
        self.changed = task.has_changed(self.checkpoints[0])
        self.waits_for_episodes = False  # whether scoring waits for the episode under way to end
        self.episodes, self.earned = 0, 0.0  # of the training episodes that ended
        self._returns: list[float | None] = []
        self._scored_at: list[int] = []
        self._next_look, self._scoring = 0, False
        self._began, self._scoring_seconds = time.perf_counter(), 0.0
        # Processor time, of which a busy machine takes no more than an idle one.
        self._time_ends = time.process_time() + task.time_limit

    @property
    def out_of_time(self) -> bool:
        return time.process_time() > self._time_ends

    def spend(self, count: int, mid_episode: bool = False) -> None:
        """Before so many steps are taken."""
        if self.steps + count > self._next_look:
            self._look(self.steps + count, mid_episode)
        self.steps += count

    def _look(self, wanted: int, mid_episode: bool) -> None:
        if self._scoring:
            self._stop(RuntimeError("predict stepped the env that is for learning"))
        if wanted > self.total or self.out_of_time:
            self._stop(None)
        if not (mid_episode and self.waits_for_episodes):
            try:
                self.score_up_to(wanted - 1)
            except Exception as error:
                self._stop(error)
        self._next_look = min(self.checkpoints[0], self.steps + _CLOCK_EVERY)

    def score_up_to(self, steps: int) -> None:
        """The agent as it is now stands for each checkpoint that is left, up to those steps."""
        began, processor = time.perf_counter(), time.process_time()
        self._next_look, self._scoring, returns = 0, True, dict[bool, float | None]()
        while self.checkpoints and self.checkpoints[0] <= steps:
            changed = self.task.has_changed(self.checkpoints.popleft())
            if changed not in returns:
                returns[changed] = self._score(changed)
            self._returns.append(returns[changed])
            self._scored_at.append(self.steps)
        self.changed = self.task.has_changed(self.checkpoints[0] if self.checkpoints else steps)
        self._scoring = False
        self._scoring_seconds += time.perf_counter() - began
        self._time_ends += time.process_time() - processor

    def result(self) -> dict[str, Any]:
        return {
            "returns": self._returns,
            "steps": self._scored_at,
            "earned": self.earned / self.episodes if self.episodes else None,
            "seconds": time.perf_counter() - self._began - self._scoring_seconds,
            "scoring_seconds": self._scoring_seconds,
        }
