"""Tasks × entrants × seeds, on this machine's cores or on a Dask cluster."""

import contextlib
import functools
import gc
import multiprocessing.connection
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib

from qcade import checks
from qcade.benchmarks.leaderboard import jobs
from qcade.benchmarks.leaderboard.entrants import Entrant
from qcade.benchmarks.leaderboard.jobs import Job, Result, keys_of
from qcade.benchmarks.leaderboard.statistics import LEAST_SEEDS
from qcade.benchmarks.leaderboard.store import Store
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.runs.stopping import uninterrupted

MOST_RUNS = 1_000_000
_STEPS_PER_JOB = 16_000_000  # of a compiled agent: a second or so, which is all that a kill loses
_ATTEMPTS, _PATIENCE = 3, 300  # and the seconds to wait for a cluster's first worker
# Waiting out the deadline for each of its seeds would hold up everyone else for hours.
_GIVEN_UP = {"failed": "its other runs were left out, since it hung before it had finished any"}

Results = dict[tuple[str, str], list[Result]]  # by the task's and the entrant's name, for each seed


@dataclass
class Sweep:
    """`deadline` is in seconds a seed. `only` has the tasks of entries that run just some."""

    tasks: list[Task]
    entrants: list[Entrant]
    seeds: int | None = None
    deadline: float = 1800
    only: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checks.number("deadline", self.deadline, 1, 1e7)
        if self.seeds is not None:
            pairs = len(self.tasks) * len(self.entrants)
            checks.integer("seeds", self.seeds, 1, MOST_RUNS // pairs)
        if len({task.name for task in self.tasks}) < len(self.tasks):
            raise ValueError("two tasks have the same name")
        for entrant in filter(lambda entrant: entrant.is_tabular, self.entrants):
            for task in self.tasks_of(entrant):
                if task.pixels or task.arguments.get("obs", "index") != "index":
                    raise ValueError(
                        f"{entrant.name} is tabular, and {task.name} has no discrete observations"
                    )
            # A bad setting stops all, at once.
            entrant.tabular_agent(self.tasks_of(entrant)[0].make(), 0)

    def tasks_of(self, entrant: Entrant) -> list[Task]:
        return [
            task for task in self.tasks if task.name in self.only.get(entrant.name, [task.name])
        ]

    def seeds_of(self, entrant: Entrant) -> list[int]:
        """By default as many as are quick to run, and for a class's work enough to rank it."""
        usual = 30 if entrant.is_tabular else 3
        if entrant.sources and entrant.sources.is_submission:
            usual = usual if any(task.pixels for task in self.tasks) else LEAST_SEEDS
        return list(range(self.seeds or usual))

    def run(
        self, folder: Path, workers: int = -1, scheduler: str | None = None,
        show: Callable[[int, int], object] = lambda done, total: None,
        warn: Callable[[str], object] = lambda message: None,
    ) -> Results:  # fmt: skip
        """Whatever the folder already holds is not run again. `warn` hears of failures at once."""
        store = Store(folder)
        keys = {
            (task.name, entrant.name): keys_of(task, entrant, self.seeds_of(entrant))
            for entrant in self.entrants
            for task in self.tasks_of(entrant)
        }
        wanted = {key: pair for pair, group in keys.items() for key in group}
        known = store.get(wanted)
        show(len(known), len(wanted))
        stalls, failing, given_up = 0, set[str](), set[str]()

        def note_failure(key: str) -> None:
            task, name = wanted[key]
            if name not in failing:
                failing.add(name)
                warn(f"{name} failed on {task}: {known[key]['failed']}")
            if known[key].get("hung"):
                own = [key for key, pair in wanted.items() if pair[1] == name]
                if all("failed" in known[key] for key in own if key in known):
                    given_up.add(name)
                    known.update({key: _GIVEN_UP for key in own if key not in known})

        while waiting := self._jobs(known):
            # Where workers die before anything finishes, one job runs alone to find the culprit.
            batch, before = waiting[:1] if stalls else waiting, len(known)
            with _pool(workers, scheduler, len(batch), apart=bool(stalls)) as parallel:
                due = (job for job in batch if job.entrant.name not in given_up)
                for results in parallel(map(joblib.delayed(jobs.run), due)):
                    with uninterrupted():
                        store.put(results)
                    known.update(results)
                    for key in filter(lambda key: "failed" in known[key], results):
                        note_failure(key)
                    show(len(known), len(wanted))
            stalls = 0 if len(known) > before else stalls + 1
            if stalls == _ATTEMPTS:
                lost = {"failed": "its worker was killed each time, perhaps for lack of memory"}
                [job], stalls = batch, 0
                known.update(dict.fromkeys(keys_of(job.task, job.entrant, job.seeds), lost))
        return {pair: [known[key] for key in group] for pair, group in keys.items()}

    def _jobs(self, known: dict[str, Result]) -> list[Job]:
        """Each entry's first job comes before the rest, so that one that fails says so early."""
        # Our agents are listed fastest first, and no core should end on a long job alone.
        by_entrant = [list(self._jobs_of(entrant, known)) for entrant in reversed(self.entrants)]
        firsts = [job for own in by_entrant for job in own[:1]]
        return firsts + [job for own in by_entrant for job in own[1:]]

    def _jobs_of(self, entrant: Entrant, known: dict[str, Result]) -> Iterator[Job]:
        seeds, identity = self.seeds_of(entrant), entrant.identity
        for task in self.tasks_of(entrant):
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
    with contextlib.suppress(BrokenExecutor, CancelledError), contextlib.ExitStack() as stack:
        stack.callback(jobs.end_idle_children)  # a single worker is this very process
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
