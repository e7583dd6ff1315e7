"""Tasks × entrants × seeds, on this machine's cores or on a Dask cluster."""

import contextlib
import functools
import gc
import multiprocessing.connection
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib

from qcade import checks
from qcade.benchmarks.leaderboard import jobs
from qcade.benchmarks.leaderboard.entrants import Entrant
from qcade.benchmarks.leaderboard.jobs import Job, Result, keys_of
from qcade.benchmarks.leaderboard.store import Store
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.runs.stopping import uninterrupted

MOST_RUNS = 1_000_000
_STEPS_PER_JOB = 16_000_000  # of a compiled agent: a second or so, which is all that a kill loses
_ATTEMPTS, _PATIENCE = 3, 300  # and the seconds to wait for a cluster's first worker

Results = dict[tuple[str, str], list[Result]]  # by the task's and the entrant's name, for each seed


@dataclass
class Sweep:
    """By default a tabular agent gets 30 seeds and any other 3. `deadline` is in seconds a seed."""

    tasks: list[Task]
    entrants: list[Entrant]
    seeds: int | None = None
    deadline: float = 1800

    def __post_init__(self) -> None:
        checks.number("deadline", self.deadline, 1, 1e7)
        if self.seeds is not None:
            pairs = len(self.tasks) * len(self.entrants)
            checks.integer("seeds", self.seeds, 1, MOST_RUNS // pairs)
        if len({task.name for task in self.tasks}) < len(self.tasks):
            raise ValueError("two tasks have the same name")
        for entrant in filter(lambda entrant: entrant.is_tabular, self.entrants):
            for task in self.tasks:
                if task.pixels or task.arguments.get("obs", "index") != "index":
                    raise ValueError(
                        f"{entrant.name} keeps a table, and {task.name} shows no state numbers"
                    )
            entrant.tabular_agent(self.tasks[0].make(), 0)  # a bad setting stops all, at once

    def seeds_of(self, entrant: Entrant) -> list[int]:
        return list(range(self.seeds or (30 if entrant.is_tabular else 3)))

    def run(
        self, folder: Path, workers: int = -1, scheduler: str | None = None,
        show: Callable[[int, int], object] = lambda done, total: None,
    ) -> Results:  # fmt: skip
        """Whatever the folder already holds is not run again."""
        store = Store(folder)
        keys = {
            (task.name, entrant.name): keys_of(task, entrant, self.seeds_of(entrant))
            for task in self.tasks
            for entrant in self.entrants
        }
        wanted = {key for group in keys.values() for key in group}
        known = store.get(wanted)
        show(len(known), len(wanted))
        stalls = 0
        while waiting := list(self._jobs(known)):
            # Where workers die before anything finishes, one job runs alone to find the culprit.
            batch, before = waiting[:1] if stalls else waiting, len(known)
            with _pool(workers, scheduler, len(batch), apart=bool(stalls)) as parallel:
                for results in parallel(map(joblib.delayed(jobs.run), batch)):
                    with uninterrupted():
                        store.put(results)
                    known.update(results)
                    show(len(known), len(wanted))
            stalls = 0 if len(known) > before else stalls + 1
            if stalls == _ATTEMPTS:
                lost = {"failed": "its worker was killed each time, perhaps for lack of memory"}
                [job], stalls = batch, 0
                known.update(dict.fromkeys(keys_of(job.task, job.entrant, job.seeds), lost))
        return {pair: [known[key] for key in group] for pair, group in keys.items()}

    def _jobs(self, known: dict[str, Result]) -> Iterator[Job]:
        # Our agents are listed fastest first, and no core should end on a long job alone.
        for entrant in reversed(self.entrants):
            seeds, identity = self.seeds_of(entrant), entrant.identity
            for task in self.tasks:
                pairs = zip(seeds, keys_of(task, entrant, seeds), strict=True)
                left = [seed for seed, key in pairs if key not in known]
                size = min(max(_STEPS_PER_JOB // task.steps, 1), 100) if entrant.is_tabular else 1
                for first in range(0, len(left), size):
                    yield Job(task, entrant, left[first : first + size], self.deadline, identity)


@functools.cache
def _lifeline() -> tuple[Any, Any]:
    """A pipe that nobody writes to. Its reading end wakes when this process ends, in any way."""
    return multiprocessing.Pipe(duplex=False)


def _start_worker(lifeline: Any) -> None:
    jobs.end_after(lambda: multiprocessing.connection.wait([lifeline]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us too, but is for the sweep
    gc.set_threshold(200_000)  # garbage collection would take a third of a worker's start


@contextlib.contextmanager
def _pool(workers: int, scheduler: str | None, count: int, apart: bool) -> Iterator[Any]:
    """It ends quietly when a worker dies, and the sweep then hands out what is left."""
    options = {"return_as": "generator_unordered", "batch_size": 1}
    with contextlib.suppress(BrokenExecutor, CancelledError):
        if scheduler is None:
            count = max(1 + apart, min(joblib.effective_n_jobs(workers), count))
            lifeline, _ = _lifeline()
            yield joblib.Parallel(count, initializer=_start_worker, initargs=[lifeline], **options)
            return
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise ValueError("--scheduler needs qcade's `dask` extra") from None
        try:
            client = Client(scheduler, timeout=10)
        except OSError:
            raise OSError(f"no Dask scheduler answers at {scheduler}") from None
        with client, contextlib.suppress(KilledWorker):
            try:
                client.wait_for_workers(1, _PATIENCE)
            except TimeoutError:
                raise OSError(f"no worker joined {scheduler} in {_PATIENCE} seconds") from None
            with joblib.parallel_config("dask"):
                # With one worker so far, joblib would otherwise run the jobs here.
                yield joblib.Parallel(max(2, count), pre_dispatch="all", **options)
