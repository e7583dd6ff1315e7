"""Spoiled input and hostile machines: a clear error or a right result, and nothing lost."""

import multiprocessing
import os
import random
import runpy
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import qcade

forks = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")


def command(line, **options):
    words = [sys.executable, "-m", "qcade", *line.split()]
    return subprocess.run(words, capture_output=True, text=True, timeout=300, **options)


@pytest.mark.parametrize("reader", ["map", "level", "overworld", "run", "table"])
def test_spoiled_input_works_or_is_refused(reader, tmp_path):
    attempt = runpy.run_path(Path(__file__).with_name("fuzz.py"))["attempt"]
    assert {attempt(reader, seed, tmp_path) for seed in range(200)} == {True, False}


@pytest.mark.slow
def test_a_full_disk_leaves_the_old_run_whole(tmp_path):
    resource = pytest.importorskip("resource", reason="Windows cannot limit a file's size")
    command("train Mushrooms --steps 99 --out run", cwd=tmp_path)
    before = sorted((tmp_path / "run").iterdir())
    full = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (20_000, 20_000))
    done = command("train Mushrooms --out run --resume", cwd=tmp_path, preexec_fn=full)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "error: cannot save to run: File too large" in done.stderr
    assert sorted((tmp_path / "run").iterdir()) == before
    assert qcade.load(tmp_path / "run").steps == 99


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not put caches under HOME")
def test_a_home_that_cannot_be_written(tmp_path):
    (tmp_path / "home").touch()  # nothing can be made below a file, even by root
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("QCADE", "XDG", "MPL"))
    }
    done = command("train CoinGrid", cwd=tmp_path, env={**env, "HOME": str(tmp_path / "home")})
    assert (done.returncode, "regret   0\n" in done.stdout) == (0, True)


def with_threads(seed):
    q = qcade.Sarsa.many(gym.make("qcade/CoinGrid-v0"), [seed, 9]).learn(50_000).q
    frames, _ = gym.make_vec("qcade/Platformer-v0", 300).reset(seed=seed)
    return q, frames


@forks
@on_linux
def test_a_forked_worker_gets_the_same_results():
    here = with_threads(1)  # so that threads have run before the fork
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_equal(pool.apply_async(with_threads, [1]).get(60), here)


@forks
@on_linux
def test_a_kill_during_a_save_leaves_a_whole_run(tmp_path):
    env, rng = gym.make("qcade/Mushrooms-v0"), random.Random(0)
    run = qcade.save(qcade.QLearning(env, seed=0).learn(100), tmp_path / "run")

    def go_on(agent):
        while True:
            qcade.save(agent.learn(100), run, overwrite=True)

    for _ in range(20):
        process = multiprocessing.get_context("fork").Process(target=go_on, args=[qcade.load(run)])
        process.start()
        time.sleep(rng.uniform(0.02, 0.1))
        process.kill()
        process.join()
    kept = qcade.load(run)
    assert kept.steps > 100
    np.testing.assert_array_equal(kept.q, qcade.QLearning(env, seed=0).learn(kept.steps).q)
