"""What Windows, macOS and a mounted drive do differently, simulated so that it runs anywhere."""

import errno
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from qcade import load
from qcade.benchmarks.leaderboard import child, jobs
from qcade.benchmarks.leaderboard.entrants import entrants_for
from qcade.benchmarks.leaderboard.tasks import TRACKS
from qcade.cli import expand_wildcards
from qcade.runs import folders

ROOT = Path(__file__).parents[2]
TRAIN = "train Mushrooms --steps 99 --out run"


@pytest.fixture
def hold_open(monkeypatch):
    """Windows refuses to replace or delete a file that is open. This does, so many times."""

    def hold(pattern, times=10**9):
        refusals = iter(range(times))

        def refusing(function):
            def call(*paths, **options):
                if Path(paths[-1]).match(pattern) and next(refusals, None) is not None:
                    raise PermissionError(errno.EACCES, "Access is denied")
                return function(*paths, **options)

            return call

        for name in ("replace", "unlink"):
            monkeypatch.setattr(os, name, refusing(getattr(os, name)))

    return hold


def test_a_save_waits_for_a_virus_scanner(qcade, hold_open):
    qcade(TRAIN)
    hold_open("run/run.json", times=5)
    assert qcade(f"{TRAIN} --resume").status == 0
    assert load("run").steps == 198


def test_old_files_that_are_open_do_not_stop_a_save(qcade, hold_open):
    qcade(TRAIN)
    [old] = Path("run").glob("*.safetensors")
    hold_open(old.name, times=1)
    hold_open("*.png")
    assert qcade(f"{TRAIN} --resume").status == 0
    assert (load("run").steps, old.exists()) == (198, True)
    qcade(f"{TRAIN} --resume")
    assert not old.exists()


def test_a_board_that_excel_holds_is_a_clear_error_and_loses_nothing(qcade, hold_open, monkeypatch):
    line = "leaderboard --task Mushrooms --agent sarsa --steps 2000 --seeds 2 --workers 1"
    monkeypatch.setattr(folders, "_REPLACING", 0.2)
    hold_open("leaderboard.csv")
    status, _, err = qcade(line)
    assert status == 1
    assert "leaderboard.csv cannot be replaced. If it is open in a program such as Excel" in err
    assert not list(Path("leaderboard").glob(".*"))
    monkeypatch.setattr(jobs, "run", None)  # the runs were kept
    assert "sarsa" in qcade(f"{line} --name other").out


def test_a_run_is_saved_to_a_drive_without_modes(qcade, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(os, "chmod", refuse)
    assert qcade(TRAIN).status == 0
    assert load("run").steps == 99


def test_what_file_managers_leave_behind_is_ignored(qcade):
    Path("class/ann").mkdir(parents=True)
    for name in (".DS_Store", "Thumbs.db", "desktop.ini", "~$grades.xlsx"):
        Path("class", name).touch()
        Path("class/ann", name).touch()
    assert qcade("train Mushrooms --steps 99 --out class/ann").status == 0
    result = qcade("evaluate class --json")
    assert (result.status, Path(result.json["run"])) == (0, Path("class/ann"))


def test_wildcards_are_expanded_as_by_a_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b.csv", "a.csv", ".hidden.csv", "a"):
        Path(name).touch()
    assert expand_wildcards(["*.csv", "*.npy", "[ab]"]) == ["a.csv", "b.csv", "*.npy", "[ab]"]


def test_a_clone_whose_links_are_text_files(tmp_path):
    skipped = shutil.ignore_patterns("__pycache__", "pretrained*", "agents", "benchmarks", "envs")
    shutil.copytree(ROOT / "qcade", tmp_path / "qcade", ignore=skipped)
    shutil.copytree(ROOT / "envs", tmp_path / "envs", ignore=skipped)
    (tmp_path / "qcade" / "envs").write_text("../envs")
    code = "import qcade; assert qcade.envs.__path__ == [__import__('os').path.abspath('envs')]"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


TALKER = """
from qcade import QLearning

def make(env, seed):
    print("ε → 0")
    return QLearning(env, seed=seed)
"""


@pytest.mark.slow
def test_an_entry_runs_without_fork_and_prints_any_symbol(tmp_path, monkeypatch):
    monkeypatch.setattr(child, "_PROCESSES", multiprocessing.get_context("spawn"))
    monkeypatch.setattr(child.gc, "freeze", lambda: None)  # this process goes on to other tests
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (tmp_path / "mine.py").write_text(TALKER, "utf-8")
    [entrant] = entrants_for([str(tmp_path / "mine.py")], {})
    task = replace(TRACKS["finite"][1], steps=20_000)
    (tmp_path / "job").write_bytes(
        pickle.dumps(jobs.Job(task, entrant, [0], 300, entrant.identity))
    )
    result = child._supervise(tmp_path)
    assert result.get("failed") is None
    assert result["returns"][-1] == pytest.approx(67.875)
