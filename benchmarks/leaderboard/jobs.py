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
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qcade.benchmarks.leaderboard.entrants import Entrant
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.evaluation.inspection import EnvFacts, inspect_env

# One seed's `returns` at each checkpoint, the mean return `earned` in training episodes, `seconds`
# of learning, `scoring_seconds` and what it was `given`; or else why it `failed`, and if it `hung`.
# An agent that is not compiled adds its `steps` at each, the share of levels `cleared` and `notes`.
Result = dict[str, Any]

_idle_children: list[subprocess.Popen[str]] = []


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


def mean_or_none(values: Any) -> float | None:
    return float(sum(values) / len(values)) if len(values) else None


def lead_group() -> None:
    """So that `kill_group` can end whatever this process starts."""
    if sys.platform != "win32":
        os.setsid()


def kill_group(leader: int) -> None:
    """A child with whatever it started, where the system has groups of processes."""
    if sys.platform != "win32":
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

        result: Result = {"returns": [], "earned": None, "given": None}
        result.update(seconds=0.0, scoring_seconds=0.0)
        for checkpoint in task.checkpoints:
            began = time.perf_counter()
            agent.facts = envs[task.has_changed(checkpoint)]
            agent.learn_quietly(checkpoint - agent.steps)
            learned = time.perf_counter()
            result["returns"].append(score(checkpoint))
            result["seconds"] += learned - began
            result["scoring_seconds"] += time.perf_counter() - learned
        if len(returns := agent.episode_returns):
            result["earned"] = float(np.average(returns, weights=agent.episode_counts))
        return result

    return [one(seed) for seed in job.seeds]


@functools.lru_cache(maxsize=12)
def _facts(task: Task, changed: bool) -> EnvFacts:
    """Building a transition model can take longer than a job, so a worker keeps the last few."""
    return inspect_env(task.make(changed))


def _in_a_child(job: Job) -> Result:
    try:
        child: Any = _idle_children.pop()
    except IndexError:
        child = _start_child()
    answer = ""
    # On Windows, a process that an entry has left behind may still hold the log.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "job").write_bytes(pickle.dumps(job))
        try:
            with suppress(OSError):  # it has been killed
                print(json.dumps(folder), file=child.stdin, flush=True)
                answer = child.stdout.readline()
        finally:
            (_idle_children.append if answer else _end_child)(child)
    return json.loads(answer) if answer else {"failed": "its process was killed"}


def _start_child() -> subprocess.Popen[str]:
    # -P keeps the current folder off the path: only the sources that were hashed may run.
    command = [sys.executable, "-P", "-B", "-Wignore", "-m", f"{__package__}.child"]
    env = os.environ | {
        "OMP_NUM_THREADS": "1",
        "MPLBACKEND": "agg",  # `plt.show` must not wait
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # so that a fork can still use a card
    }
    # Ctrl-C is for the sweep. POSIX keeps it from a new session, and Windows from a new group.
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True,
        start_new_session=True, creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )  # fmt: skip


def _end_child(child: subprocess.Popen[str]) -> None:
    """It ends, and its seed with it, when its input does."""
    child.communicate()


def end_idle_children() -> None:
    with suppress(IndexError):
        while True:
            _end_child(_idle_children.pop())
