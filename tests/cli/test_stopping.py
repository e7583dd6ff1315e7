"""No command loses its work to a signal, or to another that runs beside it."""

import csv
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
import torch

from qcade import Demonstrations, QLearning, load
from qcade.cli import evaluating, parse, running, training
from qcade.runs import folders, stopping
from qcade.runs.recorder import Recorder

HANG_UP = "SIGBREAK" if sys.platform == "win32" else "SIGHUP"  # when the terminal is closed


@pytest.fixture(autouse=True)
def hear_ctrl_c():
    """A job in the background inherits it as ignored, and one under nohup a hang-up too."""
    usual = {signal.SIGINT: signal.default_int_handler, signal.Signals[HANG_UP]: signal.SIG_DFL}
    before = {number: signal.signal(number, handler) for number, handler in usual.items()}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.fixture
def send(monkeypatch):
    """Sends a signal just before the given calls of a function, counted from 1."""

    def arrange(number, owner, name, *calls):
        function, made = getattr(owner, name), []

        def signalled(*arguments, **keywords):
            made.append(None)
            if len(made) in calls:
                signal.raise_signal(number)
            return function(*arguments, **keywords)

        monkeypatch.setattr(owner, name, signalled)

    return arrange


def wait_for(condition):
    end = time.monotonic() + 200
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(0.05)
    return found


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", HANG_UP])
def test_a_table_is_saved_even_if_the_signal_comes_again(qcade, send, name):
    send(signal.Signals[name], training, "_remark", 2)
    send(signal.Signals[name], folders, "_fill", 1)
    status, _, err = qcade("train Mushrooms --steps 1e12 --out run")
    assert status == 128 + signal.Signals[name]
    assert f"stopped after {load('run').steps:,} steps" in err
    assert load("run").steps > 0


@pytest.mark.parametrize(
    "place", [(training, "save"), (folders, "_fill"), (running, "show_report")]
)
def test_a_signal_during_the_last_save_or_the_report_loses_nothing(qcade, send, place):
    send(signal.SIGTERM, *place, 1)
    assert qcade("train Mushrooms --steps 999 --out run").status == 143
    assert load("run").steps == 999


def test_a_run_that_ends_before_it_learns_leaves_nothing_and_replaces_nothing(qcade, send):
    assert qcade("train Mushrooms --gamma 2").status == 1
    assert "no run folder" in qcade("train Mushrooms --resume --out no/where").err
    assert not list(Path().iterdir())
    qcade("train Mushrooms --steps 99 --out run")
    send(signal.SIGTERM, QLearning, "learn", 1)
    assert qcade("train Mushrooms --out run --overwrite").status == 143
    assert load("run").steps == 99


@pytest.mark.slow
def test_a_network_is_saved(qcade, send):
    from qcade.runs.callbacks import KeepBest

    send(signal.SIGTERM, KeepBest, "_on_step", 50)
    assert qcade("train Mushrooms --agent dqn --out run").status == 143
    assert load("run/checkpoint").num_timesteps == 50


@pytest.mark.slow
def test_pretraining_is_saved_and_its_checkpoints_change_nothing(qcade, send, monkeypatch):
    from qcade import DQN, pretrain
    from qcade.agents.pretraining.rounds import Trainer

    alone = pretrain(DQN("MlpPolicy", gym.make("qcade/Mushrooms-v0"), seed=0), updates=500)
    monkeypatch.setattr(stopping, "CHECKPOINT_SECONDS", 0)
    write, saved = folders.write, []
    monkeypatch.setattr(folders, "write", lambda *a: (write(*a), saved.append(load(a[0]))))
    qcade("pretrain Mushrooms --updates 500")
    assert [model.pretraining["updates"] for model in saved] == [250, 500, 500]
    assert all(map(torch.equal, alone.q_net.parameters(), saved[-1].q_net.parameters()))
    np.testing.assert_equal(alone.anchor, saved[-1].anchor)

    monkeypatch.setattr(stopping, "CHECKPOINT_SECONDS", 999)
    send(signal.SIGTERM, Trainer, "_learn", 2)
    assert qcade("pretrain Mushrooms --out run").status == 143
    assert load("run").pretraining["updates"] == 250
    assert qcade("pretrain Mushrooms --resume --out run --json").json["regret"] == 0
    assert load("run").pretraining["updates"] == 3000


def test_grading_keeps_its_rows_so_far(qcade, send):
    qcade("train Mushrooms --steps 99 --out run")
    send(signal.SIGINT, evaluating, "SavedRun", 3)
    status, _, err = qcade("evaluate run run run run --world Mushrooms")
    assert (status, "graded 2 of 4 runs" in err) == (130, True)
    rows = csv.DictReader(Path("grades.csv").read_text("utf-8-sig").splitlines())
    assert [row["status"] for row in rows] == ["graded"] * 2


def test_eight_at_a_time_each_get_a_folder_and_a_sheet(qcade):
    train = parse(["train", "Mushrooms", "--steps", "999", "--json"])
    evaluate = parse(["evaluate", "first", "first", "--world", "Mushrooms", "--json"])

    def work(_):
        train.run()
        evaluate.run()

    qcade("train Mushrooms --steps 99 --out first")
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(8) as pool:
        patch.setattr(running.RunCommand, "report", lambda *_: None)  # plots need one thread
        list(pool.map(work, range(8)))
    assert [load(run).steps for run in Path("runs").iterdir()] == [999] * 8
    assert [len(path.read_bytes().splitlines()) for path in Path().glob("grades*")] == [3] * 8


def test_players_add_to_one_folder(tmp_path):
    players = [Recorder(gym.make("qcade/CoinGrid-v0"), tmp_path / "shown") for _ in range(2)]
    for action in range(4):
        player = players[action % 2]
        player.reset()
        player.step(action)
        player.end_episode()
    episodes = Demonstrations.load(tmp_path / "shown").episodes
    assert [episode.actions.tolist() for episode in episodes] == [[0], [1], [2], [3]]


@pytest.mark.slow
def test_a_running_folder_is_refused_and_a_killed_one_goes_on(qcade):
    code = "import qcade.cli; qcade.cli.stopping.CHECKPOINT_SECONDS = 0.1; qcade.cli.main()"
    line = "train Mushrooms --steps 1e12 --out run"
    with subprocess.Popen([sys.executable, "-c", code, *line.split()]) as process:
        try:
            wait_for(Path("run/run.json").exists)
            assert "run is in use" in qcade("train Mushrooms --resume --out run").err
        finally:
            process.kill()
    kept = load("run").steps
    assert qcade("train Mushrooms --resume --out run --steps 5").status == 0
    assert load("run").steps == kept + 5 > 5
    assert not list(Path("run").glob(".*"))


SLEEPER = """
import os, pathlib, time

def make(env, seed):
    pathlib.Path(f"{os.getpid()}.began").touch()
    time.sleep(600)
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["terminate", "kill"])
def test_no_worker_outlives_its_sweep(tmp_path, name):
    def lives(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    (tmp_path / "mine.py").write_text(SLEEPER)
    line = "-m qcade leaderboard --task Mushrooms --agent mine:make --seeds 2 --workers 2"
    with psutil.Popen([sys.executable, *line.split()], cwd=tmp_path) as sweep:
        try:
            wait_for(lambda: len(list(tmp_path.glob("*.began"))) == 2)
            family = sweep.children(recursive=True)
        finally:
            getattr(sweep, name)()
    if sys.platform != "win32":  # there both end it outright
        assert sweep.returncode == {"terminate": 143, "kill": -9}[name]
    assert len(family) >= 4
    wait_for(lambda: not any(map(lives, family)))
