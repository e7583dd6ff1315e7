"""One seed of an agent that is not compiled: it learns on counted envs, and is scored."""

import functools
import importlib
import random
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

from qcade.benchmarks.leaderboard.budget import SeedBudget
from qcade.benchmarks.leaderboard.counting import counted_env, counted_envs
from qcade.benchmarks.leaderboard.jobs import Job, Result, check_code
from qcade.benchmarks.leaderboard.sources import NoAgent
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.evaluation.determinism import THOROUGH, Questions
from qcade.evaluation.evaluator import evaluate
from qcade.evaluation.policies import as_policy
from qcade.evaluation.report import Report

# Between the first checkpoint and the last, thorough questions would take longer than learning.
_BRIEF = Questions(repeats=2, played=300, singles=100)


def warm_up(job: Job) -> None:
    """Do, before the seeds' processes branch off, what each of them would do again."""
    sources = job.entrant.sources
    if sources is None or sources.imports & {"torch", "stable_baselines3"}:
        importlib.import_module(f"{__package__}.networks")
    for changed in job.task.phases:
        _evaluation_env(job.task, changed)


@functools.lru_cache(maxsize=12)
def _evaluation_env(task: Task, changed: bool) -> gym.Env:
    env = task.make(changed, evaluation=True)
    if not task.pixels:  # this builds the transition model, and loads the kernels
        policy = as_policy(lambda observation: 0, env)
        policy.questions = _BRIEF
        evaluate(policy, env)
        env.reset(seed=0)
    return env


class Trial:
    """`finish` takes the result, and ends the process in whatever loop the agent is."""

    def __init__(self, job: Job, finish: Callable[[Result], NoReturn]) -> None:
        self._job, self._finish, [self._seed] = job, finish, job.seeds
        self._task = job.task  # in the view that the entry chooses
        self._agent: Any = None
        self._given: Any = None
        self._reports: list[Report] = []
        self._is_ending = False
        self._own_files: set[Path] = set()

    def run(self, scratch: Path) -> NoReturn:
        try:
            check_code(self._job)
            self._seed_globals()
            if (sources := self._job.entrant.sources) is None:
                self._build_ours()
            else:
                roots = Path(sources.root), scratch
                self._own_files = {root / name for root in roots for name in sources.files}
                self._build_theirs(sources.load(scratch))
            self._learn()
        except BaseException as error:  # an agent may even call sys.exit
            self._stop(error)
        self._stop(None)

    def _seed_globals(self) -> None:
        random.seed(self._seed)
        np.random.seed(self._seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self._seed)

    def _build_ours(self) -> None:
        from qcade.benchmarks.leaderboard import networks

        self._begin(networks.view_of(self._job.entrant, self._task))
        self._agent, self._given = networks.build(
            self._job.entrant, self._task, self._budget, self._seed
        )

    def _build_theirs(self, factory: Any) -> None:
        self._seed_globals()  # again, since its module may have seeded them or brought in torch
        self._begin(getattr(factory, "obs", None))
        self._given, counted = (
            getattr(factory, "given", None),
            (self._task, self._budget, self._seed),
        )
        env: Any
        if (num_envs := getattr(factory, "num_envs", None)) is None:
            env = counted_env(*counted)
        else:
            env = counted_envs(*counted, num_envs, getattr(factory, "autoreset_mode", "SameStep"))
        self._agent = factory(env, self._seed, **self._job.entrant.settings)
        self._budget.waits_for_episodes = num_envs is None and not _is_sb3(self._agent)
        if self._given is None and getattr(self._agent, "pretraining", None):
            self._given = f"pretraining: {self._agent.pretraining['teacher']}"

    def _begin(self, view: str | None) -> None:
        self._task = self._task.seen_as(view)
        self._budget = SeedBudget(self._task, self._score, self._stop)

    def _learn(self) -> None:
        agent, budget, asked = self._agent, self._budget, 0
        if not hasattr(agent, "learn"):
            if not budget.steps:
                raise NoAgent("it has no learn(steps), and did not learn while it was made")
        elif _is_sb3(agent):  # its `learn` would start its schedules again with each call
            agent.learn(budget.total - budget.steps)
        else:
            while budget.checkpoints and not budget.out_of_time:
                before, asked = max(asked, budget.steps), budget.checkpoints[0]
                if asked > before:
                    agent.learn(asked - before)
                budget.score_up_to(max(asked, budget.steps))

    def _score(self, changed: bool) -> float | None:
        if self._agent is None:  # it is still being made
            return None
        policy = as_policy(self._agent, _evaluation_env(self._task, changed), self._seed)
        is_last = self._is_ending or not self._budget.checkpoints
        if (
            policy.questions is THOROUGH
            and self._reports
            and self._reports[0].exact
            and not is_last
        ):
            policy.questions = _BRIEF
        self._reports.append(evaluate(policy, policy.facts.env, seed=self._seed))
        return self._reports[-1].mean_return

    def _stop(self, error: BaseException | None) -> NoReturn:
        if error is None:
            try:
                self._finish(self._result())
            except BaseException as later:
                error = later
        self._finish({"failed": self._describe(error)})

    def _result(self) -> Result:
        budget, self._is_ending = self._budget, True
        if self._agent is None:
            raise NoAgent(
                f"it had returned no policy when it was stopped, at {budget.steps:,} steps"
            )
        notes = []
        if budget.checkpoints and budget.steps < budget.total and budget.out_of_time:
            notes.append(f"it was stopped at the time limit of {self._task.time_limit:g} s")
        elif budget.steps < budget.total / 2:
            notes.append("it took under half of its steps on the env that it was given")
        budget.score_up_to(budget.total)
        if not all(report.exact for report in self._reports):
            notes.append("its returns are sampled, not exact")
        if self._task != self._job.task:
            notes.append(f"it chose the view {self._task.arguments['obs']}")
        cleared = self._reports[-1].success_rate if self._task.pixels else None
        given = str(self._given) if self._given else None
        return {**budget.result(), "cleared": cleared, "given": given, "notes": sorted(notes)}

    def _describe(self, error: BaseException) -> str:
        """With the last line of the entry's own code that it came through."""
        if isinstance(error, NoAgent):
            return str(error)
        places = [
            (frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)
        ]
        message = str(error)
        if isinstance(error, SyntaxError):
            places, message = [(error.filename or "", error.lineno)], error.msg
        theirs = [place for place in places if Path(place[0]) in self._own_files]
        where = "".join(
            f" in {Path(file).name}, line {line}" for file, line in (theirs or places)[-1:]
        )
        return f"it crashed{where}: {type(error).__name__}: {message}"[:500]


def _is_sb3(agent: Any) -> bool:
    sb3 = sys.modules.get("stable_baselines3.common.base_class")
    return sb3 is not None and isinstance(agent, sb3.BaseAlgorithm)
