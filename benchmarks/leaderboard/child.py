"""A process that stays, and starts a fresh one for each seed of an agent that is not compiled.

It reads a job's folder from each line of its input, and answers with a line that holds the result.
No entry's code runs in it, so a seed that branches off from it meets nothing of any other seed.
"""

import contextlib
import faulthandler
import gc
import json
import multiprocessing
import os
import pickle
import queue
import shutil
import sys
from pathlib import Path
from typing import Any, NoReturn

from qcade.benchmarks.leaderboard import jobs
from qcade.benchmarks.leaderboard.jobs import Job, Result
from qcade.benchmarks.leaderboard.trial import Trial, warm_up

_GRACE = 5  # seconds past the deadline, for a seed that has turned its own alarm off
# A fork inherits the imports and the kernels, which take a second to load. Only Linux's is safe.
_PROCESSES: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def main() -> None:
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    folders: queue.SimpleQueue[Path] = queue.SimpleQueue()

    def read_until_parent_ends() -> None:
        folder = None
        for line in requests:
            folders.put(folder := Path(json.loads(line)))
        if folder is not None:
            shutil.rmtree(folder, ignore_errors=True)

    jobs.end_after(read_until_parent_ends)
    while True:
        print(json.dumps(_supervise(folders.get())), file=answers, flush=True)


def _supervise(folder: Path) -> Result:
    job: Job = pickle.loads((folder / "job").read_bytes())  # written a moment ago by our parent
    with contextlib.suppress(Exception):  # the seed will meet the same error, and report it
        warm_up(job)
    gc.freeze()  # or the seed's first collection would copy every page
    (folder / "log").touch()
    seed = _PROCESSES.Process(target=_run_seed, args=(job, folder))
    seed.start()
    seed.join(job.deadline + _GRACE)
    hung = seed.is_alive() or ((folder / "hung").exists() and (folder / "hung").stat().st_size)
    seed.kill()
    jobs.kill_group(seed.pid)
    seed.join()
    if (folder / "result").exists():
        return json.loads((folder / "result").read_text())
    if hung:
        return {"failed": f"it passed its deadline of {job.deadline:g} s", "hung": True}
    with (folder / "log").open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - 300))
        last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    return {"failed": f"it crashed with status {seed.exitcode}. {last_words}".strip()}


def _run_seed(job: Job, folder: Path) -> None:
    jobs.lead_group()
    log, hung = (folder / "log").open("ab"), (folder / "hung").open("w")
    os.dup2(log.fileno(), 1)
    os.dup2(log.fileno(), 2)
    # On Windows the old streams would still write to the console, or could not encode an ε.
    sys.stdout = os.fdopen(1, "w", encoding="utf-8", errors="replace", closefd=False)
    sys.stderr = os.fdopen(2, "w", 1, encoding="utf-8", errors="replace", closefd=False)
    faulthandler.dump_traceback_later(job.deadline, file=hung, exit=True)
    jobs.end_after(_wait_for_parent)
    # SB3 would leave a temporary folder behind for each call to `learn`.
    os.environ.setdefault("SB3_LOGDIR", str(folder))

    def finish(result: Result) -> NoReturn:
        (folder / "partial").write_text(json.dumps(result))
        (folder / "partial").rename(folder / "result")
        os._exit(0)  # without waiting for any thread of the agent's

    Trial(job, finish).run(folder / "sources")


def _wait_for_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    jobs.kill_group(os.getpid())


if __name__ == "__main__":
    main()
