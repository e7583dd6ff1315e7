"""The process in which an agent that is not compiled learns and is scored, for one seed."""

import faulthandler
import json
import os
import pickle
import random
import shutil
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from qcade.benchmarks.leaderboard import jobs
from qcade.benchmarks.leaderboard.counting import CountingEnv, OverBudget
from qcade.benchmarks.leaderboard.jobs import Job, Result, check_code, mean_or_none
from qcade.evaluation.determinism import THOROUGH, Questions
from qcade.evaluation.evaluator import evaluate
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.policies import as_policy

# Between the first checkpoint and the last, thorough questions would take longer than learning.
_BRIEF = Questions(repeats=2, played=300, singles=100)


def main(folder: Path) -> None:
    job: Job = pickle.loads((folder / "job").read_bytes())  # written a moment ago by our parent
    hung = (folder / "hung").open("w")
    faulthandler.dump_traceback_later(job.deadline, file=hung, exit=True)
    _end_with_parent(folder)
    try:
        result = _play(job, folder / "sources")
    except BaseException as error:  # an agent may even call sys.exit
        result = {"failed": _describe(error)}
    (folder / "partial").write_text(json.dumps(result))
    (folder / "partial").rename(folder / "result")
    os._exit(0)  # without waiting for any thread of the agent's


def _play(job: Job, scratch: Path) -> Result:
    check_code(job)
    task, entrant, [seed] = job.task, job.entrant, job.seeds
    inner = task.make()
    counter = CountingEnv(inner, inspect_env(inner).episode_limit(None), seed)
    env = gym.wrappers.TimeLimit(counter, counter.limit)
    evaluation_envs = {changed: task.make(changed, evaluation=True) for changed in task.phases}
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002

    if entrant.sources is None:
        from qcade.benchmarks.leaderboard.networks import build

        began = time.perf_counter()
        agent, given = build(entrant, task, env, seed)
    else:
        factory = entrant.sources.load(entrant.agent, scratch)
        began = time.perf_counter()
        agent, given = factory(env, seed, **entrant.settings), getattr(factory, "given", None)
    setting_up = time.perf_counter() - began
    if given is None and getattr(agent, "pretraining", None):
        given = f"pretraining: {agent.pretraining['teacher']}"
    result: Result = {"given": given and str(given)}
    exact: list[bool] = []

    def score(checkpoint: int) -> float:
        policy = as_policy(agent, evaluation_envs[task.has_changed(checkpoint)], seed)
        if policy.questions is THOROUGH and exact and exact[0] and checkpoint < task.steps:
            policy.questions = _BRIEF
        report = evaluate(policy, policy.facts.env, seed=seed)
        if counter.overran:  # even if the agent caught the error
            raise OverBudget(counter.overran)
        exact.append(report.exact)
        return report.mean_return

    def slices() -> Iterator[int]:
        for checkpoint in jobs.scored_checkpoints(task, score, result):
            if task.has_changed(checkpoint) and not task.has_changed(counter.allowed):
                counter.swap(task.make(changed=True))
            steps, counter.allowed = checkpoint - counter.allowed, checkpoint
            yield steps

    _learn(agent, task.steps, slices())
    result["seconds"] += setting_up
    notes = [] if all(exact) else ["its returns are sampled, not exact"]
    if counter.steps < task.steps / 2:
        notes.append("it took under half of its steps on the env that it was given")
    return {**result, "earned": mean_or_none(counter.episode_returns), "notes": sorted(notes)}


def _learn(agent: Any, budget: int, slices: Iterator[int]) -> None:
    sb3 = sys.modules.get("stable_baselines3.common.base_class")
    if sb3 is not None and isinstance(agent, sb3.BaseAlgorithm):
        from qcade.benchmarks.leaderboard.networks import learn_as_one_run

        learn_as_one_run(agent, budget, slices)
    else:
        for steps in slices:
            agent.learn(steps)


def _describe(error: BaseException) -> str:
    if isinstance(error, OverBudget):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    place = f"{Path(theirs[-1].filename).name}, line {theirs[-1].lineno}"
    return f"it crashed in {place}: {type(error).__name__}: {error}"[:500]


def _end_with_parent(folder: Path) -> None:
    """The parent holds our standard input open for as long as it lives."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait() -> None:
        os.read(lifeline, 1)
        shutil.rmtree(folder, ignore_errors=True)
        jobs.kill_group(os.getpid())

    jobs.end_after(wait)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
