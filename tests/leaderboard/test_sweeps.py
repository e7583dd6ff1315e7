"""However a sweep is run, stopped or shared, its results are the same."""

import multiprocessing
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gymnasium as gym
import psutil
import pytest

import qcade
from qcade.benchmarks.leaderboard import entrants, jobs, sweep
from qcade.benchmarks.leaderboard.entrants import entrants_for
from qcade.benchmarks.leaderboard.store import Store
from qcade.benchmarks.leaderboard.sweep import Sweep
from qcade.benchmarks.leaderboard.tasks import TRACKS

TASKS = [replace(task, steps=20_000) for task in TRACKS["finite"]]


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(sweep, "_STEPS_PER_JOB", 40_000)
    return Sweep(TASKS, entrants_for(["q-learning", "sarsa"], {}), seeds=12)


def untimed(results):
    return {pair: [(r["returns"], r["earned"]) for r in seeds] for pair, seeds in results.items()}


def test_a_result_is_what_the_agent_alone_would_learn(small, tmp_path):
    env = gym.make("Taxi-v4")
    agent = qcade.Sarsa(env, seed=5).learn(20_000)
    result = small.run(tmp_path, 1)["Taxi-v4", "sarsa"][5]
    assert result["returns"][-1] == qcade.evaluate(agent, env).mean_return
    assert result["earned"] == agent.episode_returns.mean()


@pytest.mark.slow
def test_two_processes_agree_with_one_when_a_worker_is_killed(small, tmp_path):
    killed = []

    def kill_one(done, total):
        if done > 20 and not killed:
            killed.extend(
                child for child in multiprocessing.active_children() if "Loky" in child.name
            )
            psutil.Process(killed[0].pid).kill()

    spread = small.run(tmp_path / "two", 2, show=kill_one)
    assert len(killed) == 2
    assert untimed(spread) == untimed(small.run(tmp_path / "one", 1))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dask_cluster_agrees_when_a_worker_is_killed(small, tmp_path):
    from distributed import Client

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        command += [
            "--scheduler-file",
            tmp_path / "scheduler.json",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)

    cluster = [start("scheduler", "--port", "0")]
    cluster += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
            address = client.scheduler.address
        spread = small.run(
            tmp_path / "dask",
            scheduler=address,
            show=lambda done, _: done > 20 and cluster[1].kill(),
        )
        assert cluster[1].wait(10) == (1 if sys.platform == "win32" else -signal.SIGKILL)
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert untimed(spread) == untimed(small.run(tmp_path / "one", 1))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_twenty_kills_lose_no_finished_job(small, tmp_path):
    began = time.perf_counter()
    whole, context = small.run(tmp_path / "whole", 1), multiprocessing.get_context("fork")
    span = min(time.perf_counter() - began, 1) / 25
    keys = [k for t in TASKS for e in small.entrants for k in jobs.keys_of(t, e, small.seeds_of(e))]
    rng, told, kept = random.Random(0), context.RawValue("i"), {}

    def tell(done, total):
        told.value = done

    for _ in range(20):
        told.value = -1
        process = context.Process(target=small.run, args=(tmp_path / "cut", 1, None, tell))
        process.start()
        while told.value <= len(kept) and process.is_alive():
            time.sleep(0.001)
        time.sleep(rng.uniform(0, span))
        process.kill()
        process.join()
        before, kept = kept, Store(tmp_path / "cut").get(keys)
        assert len(kept) >= told.value
        assert before.items() <= kept.items()  # with their timings, so nothing was run again
    assert untimed(small.run(tmp_path / "cut", 1)) == untimed(whole)


def test_two_sweeps_share_a_folder(small, tmp_path, monkeypatch):
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda each: each.run(tmp_path, 1), [small, replace(small, seeds=8)])
    assert untimed(other) == {pair: seeds[:8] for pair, seeds in untimed(one).items()}
    monkeypatch.setattr(jobs, "run", None)  # all is there
    assert untimed(small.run(tmp_path, 1)) == untimed(one)


def test_a_key_covers_the_task_the_settings_the_code_and_the_seed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("import helper")
    (tmp_path / "helper.py").write_text("A = 1")

    def key(agent="mine:make", task=TASKS[0], seed=0, **settings):
        return jobs.keys_of(task, entrants_for([agent], settings)[0], [seed])[0]

    first = key()
    (tmp_path / "unrelated.py").write_text("B = 1")
    assert key("Another name=mine:make") == first
    others = [key(seed=1), key(gamma=[0.9]), key("mine:other"), key("sarsa")]
    others += [
        key(task=replace(TASKS[0], **change))
        for change in ({"steps": 9}, {"env_id": "Taxi-v4"}, {"arguments": {"slip": 0.1}})
    ]
    (tmp_path / "helper.py").write_text("A = 2")
    others.append(key())
    monkeypatch.setattr(entrants, "own_code", lambda: "edited")
    assert len({first, *others, key("sarsa")}) == len(others) + 2


def test_a_worker_with_other_code_is_refused(small):
    with pytest.raises(ValueError, match="another version"):
        jobs.run(jobs.Job(TASKS[0], small.entrants[0], [0], 9, ["other"]))


@pytest.mark.slow
def test_a_job_carries_its_agents_source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "from qcade import QLearning\nmake = lambda env, seed: QLearning(env, seed=seed)"
    )
    board = Sweep([TASKS[1]], entrants_for(["mine:make"], {}), seeds=1)
    (tmp_path / "mine.py").unlink()  # as on a worker with no shared disk
    [[result]] = board.run(tmp_path, 1).values()
    assert result["returns"][-1] == pytest.approx(67.875)
