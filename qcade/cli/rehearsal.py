"""On a first run, another process compiles the end of a command while this one does the start.

Numba compiles on one core. The other process runs a tiny job, only to fill the cache.
"""

import atexit
import contextlib
import gc
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import gymnasium as gym

import qcade
from qcade import jit, threads
from qcade.cli.worlds import game_of
from qcade.envs.registration import SUMMARIES
from qcade.evaluation.evaluator import add_references


def start(job: Callable[[Any], None], env_id: str | None) -> None:
    """Once for each cache. Every env but qcade's own games shares the code for a plain MDP."""
    game = env_id if env_id in SUMMARIES and game_of(env_id) else ""
    if threads.cores() < 2:
        return
    with contextlib.suppress(OSError):  # it has been done, or there is no cache to fill
        folder = jit.compiled_folder("envs")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"rehearsed {job.__name__} {game.replace('/', '-')}").touch(exist_ok=False)
        # With -P it imports nothing from the working folder, which may hold students' files.
        words = [sys.executable, "-P", "-m", __name__, job.__name__, game]
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(words, stdin=quiet, stdout=quiet, stderr=quiet)
        atexit.register(process.wait)
        atexit.register(process.kill)  # the last to be registered runs first


def report(env: Any) -> None:
    found = qcade.Report(0.0, True, 20)
    add_references(found, env.unwrapped, [0])
    if env.unwrapped.splits:
        report(_tiny_env(""))
    found.to_dict()


def first_step(env: Any) -> None:
    key = qcade.AnswerKey(env)
    key.solve([0])
    env.reset()
    env.step(0)
    key.q()


def _tiny_env(game: str) -> gym.Env:
    if game:
        return gym.make(game, levels=[0])
    return gym.make("qcade/MDP-v0", mdp=qcade.MDP.from_arrays([[[1.0]]], [[1.0]]))


if __name__ == "__main__":
    gc.disable()
    globals()[sys.argv[1]](_tiny_env(sys.argv[2]))
