"""Nothing sits frozen and silent while Numba compiles."""

import atexit
import os
import subprocess
import sys
import time
from unittest.mock import Mock

import numba
import pytest

from qcade import threads
from qcade.cli import compiling, rehearsal
from qcade.cli.listing import List


def compile_slowly():
    """As a stand-in for a long kernel, its typing sleeps."""

    def stub(): ...

    @numba.extending.overload(stub)
    def _():
        time.sleep(0.3)
        return lambda: 1

    numba.njit(lambda: stub())()


@pytest.mark.parametrize(("patience", "notices"), [(0.1, 1), (0.7, 1), (600, 0)])
def test_a_long_wait_gets_one_notice_beside_the_json(qcade, monkeypatch, patience, notices):
    run = List.run

    def after_compiling(self):
        for _ in range(3):
            compile_slowly()
        run(self)

    monkeypatch.setattr(compiling, "PATIENCE", patience)
    monkeypatch.setattr(List, "run", after_compiling)
    result = qcade("list --json")
    assert result.err == f"{compiling.NOTICE}\n" * notices
    assert "sarsa" in result.json["agents"]


def test_time_spent_on_anything_else_gets_none(capsys, monkeypatch):
    monkeypatch.setattr(compiling, "PATIENCE", 0)
    with compiling.notice_when_slow():
        time.sleep(0.1)
    assert capsys.readouterr() == ("", "")


# Presses keys, and counts the kernels that the window's own thread needs once it is open. Numba
# takes this lock to load one from the cache too, so the count is the same as on a first run.
COUNTING = """
import sys, threading
import pygame
from numba.core import event
from qcade.cli import main
from qcade.envs.render.window import Window

keys, shown, late = sys.argv[1].split() * 10, [], []

class Listener(event.Listener):
    def on_start(self, _):
        if 0 < len(shown) <= len(keys) and threading.current_thread() is threading.main_thread():
            late.append(None)

    def on_end(self, _): ...

def show(window, picture, fps, show=Window.show):
    if len(shown) == len(keys):
        print(f"late kernels: {len(late)}")
        window.close()
    show(window, picture, 1000)
    window.presses += map(pygame.key.key_code, keys[len(shown) :][:1])
    shown.append(None)

event.register("numba:compiler_lock", Listener())
Window.show = show
main(sys.argv[2:])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("play CoinGrid", "right down"),
        ("play Platformer --record shown", "right space"),
        ("play Platformer --level 438", "right " * 20),  # no coin or enemy is in view at first
        ("solve CoinGrid --play", "space right"),
        ("train CoinGrid --watch --steps 1e6", "up"),
    ],
)
def test_a_window_opens_once_its_kernels_are_ready(tmp_path, line, keys):
    command = [sys.executable, "-c", COUNTING, keys, *line.split()]
    env = {**os.environ, "SDL_VIDEODRIVER": "dummy"}
    out = subprocess.check_output(command, cwd=tmp_path, env=env, timeout=300)
    assert b"late kernels: 0" in out


@pytest.fixture
def started(tmp_path, monkeypatch):
    """The commands of the processes that would have been started, with an empty cache."""
    commands = []
    monkeypatch.setenv("QCADE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(threads, "cores", lambda: 2)
    monkeypatch.setattr(subprocess, "Popen", lambda words, **_: commands.append(words) or Mock())
    monkeypatch.setattr(atexit, "register", lambda _: None)
    return commands


def test_each_rehearsal_runs_once_and_never_on_a_users_env(started):
    for env_id in ("qcade/CoinGrid-v0", "mine:Own-v0", None, *["qcade/Platformer-v0"] * 2):
        rehearsal.start(rehearsal.report, env_id)
    assert [words[-1] for words in started] == ["", "qcade/Platformer-v0"]


def test_there_is_no_rehearsal_without_a_spare_core_or_a_cache(started, tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 1)
    rehearsal.start(rehearsal.report, None)
    monkeypatch.setattr(threads, "cores", lambda: 2)
    (tmp_path / "compiled").write_text("not a folder")
    rehearsal.start(rehearsal.report, None)
    assert not started


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "kernel"),
    [("report, None", "sweeps._back_up"), ("first_step, 'qcade/Platformer-v0'", "values._look")],
)
def test_a_rehearsal_fills_the_cache_and_runs_no_file_of_the_users(tmp_path, arguments, kernel):
    (tmp_path / "gymnasium.py").write_text("open('ran', 'w')")
    program = (
        f"import psutil; from qcade.cli import rehearsal; rehearsal.start(rehearsal.{arguments}); "
        "print({int(child.wait()) for child in psutil.Process().children()})"
    )
    env = {**os.environ, "QCADE_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_NUM_THREADS": "2"}
    out = subprocess.check_output([sys.executable, "-P", "-c", program], cwd=tmp_path, env=env)
    assert out.strip() == b"{0}"
    assert any(tmp_path.glob(f"cache/compiled/**/{kernel}*"))
    assert not (tmp_path / "ran").exists()
