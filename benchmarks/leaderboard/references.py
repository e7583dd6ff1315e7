"""What a task's returns are measured against."""

import math
from dataclasses import dataclass

from qcade.benchmarks.leaderboard.tasks import Task
from qcade.evaluation.evaluator import add_references
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.report import Report
from qcade.evaluation.thresholds import solved_from

_PIXEL_TOLERANCE = 0.2  # of the optimum: about what leaving every coin costs


@dataclass(frozen=True)
class Reference:
    """Returns: the most, random play's, that of a score of 0, and the least that is solved."""

    optimum: float
    random: float
    zero: float | None
    solved: float


def references_of(task: Task) -> dict[bool, Reference]:
    """Before any change, and after it."""
    return {changed: _reference(task, changed) for changed in task.phases}


def _reference(task: Task, changed: bool) -> Reference:
    env = task.make(changed, evaluation=True)
    facts = inspect_env(env)
    report = Report(math.nan, False, facts.episode_limit(None))
    add_references(report, facts.require_key(), facts.require_key().levels)
    if report.optimal_return is None or report.baselines is None:
        raise ValueError(f"{task.name} has no answer key: it is too large to solve")
    if task.pixels:
        solved = report.optimal_return - _PIXEL_TOLERANCE * abs(report.optimal_return)
    else:
        solved = solved_from(facts.require_mdp(), report.max_episode_steps)
    return Reference(report.optimal_return, report.baselines[0], report.baseline, solved)
