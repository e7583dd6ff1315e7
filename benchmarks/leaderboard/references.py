"""What a task's returns are measured against."""

from dataclasses import dataclass
from typing import Any

from qcade.benchmarks.leaderboard.tasks import Task
from qcade.evaluation import evaluate
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.thresholds import solved_from

_PIXEL_TOLERANCE = 0.2  # of the optimum: about what leaving every coin costs


class _Idle:
    def predict(self, observations: Any, deterministic: bool = True) -> tuple[Any, None]:
        return [0] * len(observations), None


@dataclass(frozen=True)
class Reference:
    """Returns: the most, random play's, that of a score of 0, and the least that is solved."""

    optimum: float
    random: float
    zero: float | None
    solved: float


def references_of(task: Task) -> dict[bool, Reference]:
    """Before any change, and after it."""
    return {changed: _reference(task, changed) for changed in {False, bool(task.later)}}


def _reference(task: Task, changed: bool) -> Reference:
    env = task.make(changed, judged=True)
    facts = inspect_env(env)
    report = evaluate(_Idle() if task.pixels else [0] * facts.require_table().num_states, env)
    if report.optimal_return is None or report.blind_returns is None:
        raise ValueError(f"{task.name} has no answer key: it is too large to solve")
    if task.pixels:
        solved = report.optimal_return - _PIXEL_TOLERANCE * abs(report.optimal_return)
    else:
        solved = solved_from(facts.require_table(), report.max_episode_steps)
    return Reference(report.optimal_return, report.blind_returns[0], report.zero, solved)
