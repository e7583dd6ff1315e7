"""Windows on a virtual screen, driven by real key presses."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pygame
import pytest
from PIL import Image

from qcade import Demonstrations, QLearning, load
from qcade.cli.compiling import NOTICE
from qcade.cli.keyboard import KeyboardGame
from qcade.evaluation.inspection import inspect_env


@pytest.fixture
def screen(monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE
    ) as x:
        monkeypatch.setenv("DISPLAY", f":{int(x.stdout.readline())}")
        monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
        yield
        x.terminate()


def xdotool(line):
    subprocess.run(["xdotool", *line.split()], check=True, timeout=60, stdout=subprocess.DEVNULL)


def play(world, keys):
    """The line that an episode ends with, once Esc has closed the window."""
    command = ["timeout", "90", sys.executable, "-u", "-m", "qcade", "play", *world.split()]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as game:
        xdotool("search --sync --onlyvisible --class . windowfocus --sync")
        time.sleep(1)
        xdotool(keys)
        line = next(line for line in game.stdout if " after " in line)  # past a map's summary
        xdotool("keyup Right keyup space key Escape")
        assert game.communicate() in [("", ""), ("", f"{NOTICE}\n")]
    assert game.returncode == 0
    return line


@pytest.mark.slow
def test_the_platformer_is_cleared_by_keyboard(screen, tmp_path):
    (tmp_path / "wall.level").write_text("...#...\nS..#..G\n#######")  # it takes a jump
    line = play(str(tmp_path / "wall.level"), "keydown Right keydown space")
    assert line.startswith("cleared after")
    assert "optimum 10.50" in line  # the flag, six columns and ten steps


@pytest.mark.slow
def test_a_grid_is_played_by_keyboard(screen, tmp_path):
    (tmp_path / "map.txt").write_text("S.C\n##G")
    line = play(f"{tmp_path}/map.txt --record {tmp_path}/shown", "key Right Down Right Down")
    assert line == "ended after 4 steps: return 16.00, optimum 17.00\n"
    [episode] = Demonstrations.load(tmp_path / "shown").episodes
    assert (episode.actions.tolist(), episode.terminated) == ([1, 2, 1, 2], True)


# The command, with a line on standard output whenever what the window shows has changed.
TELLING = """
import sys
from qcade.cli import main
from qcade.viewer.screen import Screen

draw, last = Screen.draw, None

def telling(screen, moment, hint):
    global last
    status = hint.split("|")[0].strip()
    now = f"{moment.title} | {status} | {screen.shows_visits} {len(moment.lines)}"
    if now != last:
        print(last := now, flush=True)
    return draw(screen, moment, hint)

Screen.draw = telling
main(sys.argv[1:])
"""


@pytest.mark.slow
def test_the_viewer_obeys_its_keys_and_changes_nothing(screen, tmp_path):
    line = f"train CoinGrid --watch --steps 3e5 --out {tmp_path}/run"
    command = ["timeout", "120", sys.executable, "-c", TELLING, *line.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:

        def after(keys, shown):
            xdotool(f"key {keys}")
            return next(line for line in viewer.stdout if shown in line)

        xdotool("search --sync --onlyvisible --class . windowfocus --sync")
        steps = int(after("space", "paused").split()[1])
        assert after("Right", f": {steps + 1} steps").endswith("| paused | False 3\n")
        assert f": {steps + 1} steps" in after("v", "True")
        after("Down space", "3 a second")
        after("Up " * 7, "full speed")
        assert "300,000 steps" in next(line for line in viewer.stdout if "finished" in line)
        xdotool("key Escape")
    assert viewer.returncode == 0
    alone = QLearning(gym.make("qcade/CoinGrid-v0"), seed=0).learn(300_000)
    np.testing.assert_array_equal(load(tmp_path / "run").q, alone.q)


@pytest.mark.parametrize("env_id", ["qcade/CoinGrid-v0", "qcade/Platformer-v0"])
def test_closing_the_window_leaves_the_env_working(env_id, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = gym.make(env_id, render_mode="human")
    env.reset(seed=0)
    pygame.event.post(pygame.Event(pygame.QUIT))
    env.step(0)
    assert env.unwrapped._window.closed
    assert env.step(0)[0] in env.observation_space
    env.close()


def test_an_envs_window_leaves_the_events_to_the_program(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = gym.make("qcade/CoinGrid-v0", render_mode="human")
    env.reset(seed=0)
    window = env.unwrapped._window._window
    pygame.event.post(pygame.Event(pygame.USEREVENT, note="mine"))
    for _ in range(5000):
        pygame.event.post(pygame.Event(pygame.MOUSEMOTION, window=window))
    for key in (pygame.K_a, pygame.K_b):
        pygame.event.post(pygame.Event(pygame.KEYDOWN, key=key, window=window))
        env.step(0)
    assert [event.note for event in pygame.event.get(pygame.USEREVENT)] == ["mine"]
    assert [event.key for event in pygame.event.get(pygame.KEYDOWN)] == [pygame.K_a, pygame.K_b]
    assert len(pygame.event.get()) <= 512

    pygame.event.post(pygame.Event(pygame.QUIT))
    env.step(0)
    env.close()
    env.reset()
    assert not env.unwrapped._window.closed
    assert pygame.event.get(pygame.QUIT)
    env.close()


@pytest.mark.slow
def test_no_display_is_a_clear_error():
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER", "XDG_RUNTIME_DIR")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-m", "qcade", "play", "CoinGrid"]
    if sys.platform != "linux":
        pytest.skip("only Linux can lack a display")
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "error: cannot open a window" in done.stderr


def test_the_optimal_run_is_saved_and_shown(qcade, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    Path("a.level").write_text("S...G\n##.##")
    report = qcade("solve a.level --gif run.gif --play --json").json
    assert (report["success_rate"], report["regret"]) == (1, 0)
    assert report["mean_return"] == pytest.approx(10 + 4 * 0.1 - 7 * 0.01)
    with Image.open("run.gif") as gif:
        assert (gif.size, gif.n_frames) == ((448, 448), 1 + 2 * 7)


@pytest.mark.parametrize(
    "run", ["Mushrooms --agent dqn --steps 1200", "a.level --agent pqn --steps 5000"]
)
def test_a_network_is_filmed_as_it_learns(qcade, run):
    Path("a.level").write_text("S...G\n##.##")
    assert qcade(f"train {run} --gif run.gif").status == 0
    with Image.open("run.gif") as gif:
        first = np.array(gif.convert("RGB"))
        gif.seek(gif.n_frames - 1)
        assert (gif.size, gif.n_frames > 30) == ((1040, 700), True)
        assert (np.array(gif.convert("RGB")) != first)[360:600, 680:].any()  # the curve has grown


def test_a_network_that_learns_on_copies_of_the_world_is_filmed(qcade):
    assert qcade("train Blackjack-v1 --agent pqn --steps 1 --gif run.gif").status == 0
    with Image.open("run.gif") as gif:
        assert gif.n_frames > 1


def test_watching_in_a_named_world_takes_the_view_from_the_run(qcade):
    qcade("train CoinGrid --set obs=features --agent pqn --steps 0 --out run")
    assert qcade("watch run --world CoinGrid --max-episode-steps 2 --gif run.gif").status == 0
    assert Path("run.gif").exists()


def test_v_shows_what_an_agent_sees_and_takes_no_step(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = gym.make("qcade/Platformer-v0", levels=[0], render_mode="rgb_array")
    game, pictures = KeyboardGame(inspect_env(env), "test", None), []
    presses = iter([[pygame.K_v], [], [pygame.K_v], [pygame.K_ESCAPE]])

    def show(picture, _):
        pictures.append(picture[:400].astype(int))
        game.window.presses += next(presses)

    monkeypatch.setattr(game.window, "show", show)
    game.run(0)
    is_gray = [np.median(np.ptp(picture, axis=2)) == 0 for picture in pictures]
    assert (is_gray, game.earned) == ([False, True, True, False], 0)
