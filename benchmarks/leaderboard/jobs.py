"""A job: one entrant on one task, for some seeds. It needs nothing but its own data to run."""

import functools
import hashlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qcade.benchmarks.leaderboard.entrants import Entrant
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.evaluation.inspection import EnvFacts, inspect_env

# One seed's `returns` at each checkpoint, the mean return `earned` in training episodes, `seconds`
# of learning, `scoring_seconds`, what it was `given` and any `notes`; or else why it `failed`.
Result = dict[str, Any]

_GRACE = 5  # seconds past the deadline, in which a child reports where it hung


@dataclass(frozen=True)
class Job:
    task: Task
    entrant: Entrant
    seeds: list[int]
    deadline: float
    identity: list[Any]  # the entrant's, where the sweep began


def keys_of(task: Task, entrant: Entrant, seeds: list[int]) -> list[str]:
    known = json.dumps([task.identity, entrant.identity], sort_keys=True)
    digest = hashlib.sha256(known.encode()).hexdigest()
    return [f"{digest}-{seed}" for seed in seeds]


def check_code(job: Job) -> None:
    if job.entrant.identity != job.identity:
        raise ValueError(
            "a worker has another version of qcade, Gymnasium, SB3 or PyTorch than the sweep began "
            "with. Install the same on all"
        )


def run(job: Job) -> dict[str, Result]:
    check_code(job)
    results = _compiled(job) if job.entrant.is_tabular else [_in_a_child(job)]
    return dict(zip(keys_of(job.task, job.entrant, job.seeds), results, strict=True))


def scored_checkpoints(task: Task, score: Callable[[int], float], result: Result) -> Iterator[int]:
    """Yields each checkpoint to learn up to, and then adds its return and the times to `result`."""
    result.update(returns=[], seconds=0.0, scoring_seconds=0.0)
    for checkpoint in task.checkpoints:
        began = time.perf_counter()
        yield checkpoint
        learned = time.perf_counter()
        result["returns"].append(score(checkpoint))
        result["seconds"] += learned - began
        result["scoring_seconds"] += time.perf_counter() - learned


def mean_or_none(values: Any) -> float | None:
    return float(sum(values) / len(values)) if len(values) else None


def kill_group(leader: int) -> None:
    """A child with whatever it started, where the system has groups of processes."""
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def end_after(wait: Callable[[], object]) -> None:
    """End this process as soon as `wait` returns, whatever it is doing then."""

    def watch() -> None:
        wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _compiled(job: Job) -> list[Result]:
    task = job.task
    envs = {changed: _facts(task, changed) for changed in task.phases}
    known: dict[tuple[bool, bytes], float] = {}  # seeds and checkpoints share many a policy
    job.entrant.tabular_agent(envs[False], 0).learn_quietly(1)  # compiling is not learning

    def one(seed: int) -> Result:
        agent = job.entrant.tabular_agent(envs[False], seed)

        def score(checkpoint: int) -> float:
            policy = agent.policy
            key = task.has_changed(checkpoint), hashlib.sha1(policy.data).digest()
            if key not in known:
                known[key] = agent.greedy_return()
            return known[key]

        result: Result = {"earned": None, "given": None}
        for checkpoint in scored_checkpoints(task, score, result):
            agent.facts = envs[task.has_changed(checkpoint)]
            agent.learn_quietly(checkpoint - agent.steps)
        if len(returns := agent.episode_returns):
            result["earned"] = float(np.average(returns, weights=agent.episode_counts))
        return result

    return [one(seed) for seed in job.seeds]


@functools.lru_cache(maxsize=12)
def _facts(task: Task, changed: bool) -> EnvFacts:
    """Building a transition model can take longer than a job, so a worker keeps the last few."""
    return inspect_env(task.make(changed))


def _in_a_child(job: Job) -> Result:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+b") as log:
        Path(folder, "job").write_bytes(pickle.dumps(job))
        # -P keeps the current folder off the path: only the sources that were hashed may run.
        command = [sys.executable, "-P", "-B", "-m", f"{__package__}.child", folder]
        # SB3 would leave a temporary folder behind for each call to `learn`.
        env = {"SB3_LOGDIR": folder, **os.environ, "OMP_NUM_THREADS": "1"}
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=env, start_new_session=True
        ) as child:
            try:
                child.wait(job.deadline + _GRACE)
            except subprocess.TimeoutExpired:
                Path(folder, "hung").write_text("?")
            finally:
                child.kill()
                kill_group(child.pid)
        if Path(folder, "result").exists():
            return json.loads(Path(folder, "result").read_text())
        if Path(folder, "hung").exists() and Path(folder, "hung").stat().st_size:
            return {"failed": f"it passed its deadline of {job.deadline:g} s"}
        log.seek(max(0, log.seek(0, os.SEEK_END) - 300))
        last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return {"failed": f"it crashed with status {child.returncode}. {last_words}".strip()}
