"""A game that qcade has never heard of gets all of it, through the interface of a solvable env."""

import functools
import json
import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import qcade
from qcade.cli import main

WORLD = "toy_game:Road-v0"


@pytest.fixture(autouse=True)
def toy(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    return pytest.importorskip("toy_game")


def command(line, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(line.split())
    assert stopped.value.code == 0, capsys.readouterr().err
    return capsys.readouterr().out


def straight_on(frames):
    return np.ones(np.shape(frames)[:-3], int)


def test_regret_on_unseen_levels_is_exact(toy):
    @functools.cache
    def earned(level, cell, actions):
        outcomes = [toy.move(level, cell, action) for action in actions]
        return max(r + (0 if end else earned(level, after, actions)) for after, r, end in outcomes)

    best, own = (
        np.mean([earned(n, 2, actions) for n in range(20)]) for actions in ((0, 1, 2), (1,))
    )
    report = qcade.evaluate(straight_on, gym.make(WORLD, levels="test"))
    assert report.exact
    assert (report.mean_return, report.regret) == pytest.approx((own, best - own))


def test_a_lost_level_is_explained():
    explanation = qcade.explain(straight_on, gym.make(WORLD, levels="test"))
    assert explanation.cause == "level lost"
    assert (explanation.decisions[0].action, explanation.frame.shape) == ("right", (320, 320, 3))
    assert explanation.decisions[0].cost > 1.5  # the crash, and the far side


@pytest.mark.slow
def test_it_is_pretrained_saved_and_watched(capsys):
    report = json.loads(
        command(f"pretrain {WORLD} --levels 100 --updates 500 --out run --json", capsys)
    )
    assert (report["exact"], report["episodes"]) == (True, 20)
    assert report["regret"] < 0.2
    model = qcade.load("run")
    assert qcade.evaluate(model, gym.make(WORLD, levels="test")).regret == report["regret"]
    assert model.learn(1100).num_timesteps >= 1100  # with its anchor
    command("watch run --gif road.gif", capsys)
    with Image.open("road.gif") as gif:
        assert gif.n_frames > 3


@pytest.mark.slow
def test_it_is_a_task_of_the_leaderboard(capsys):
    line = f"leaderboard --task {WORLD} --agent dqn --steps 200 --seeds 1 --json"
    [task] = json.loads(command(line, capsys))["tasks"]
    best = qcade.evaluate(straight_on, gym.make(WORLD, levels="test")).optimal_return
    assert (task["optimum"], task["entries"][0]["failures"]) == (pytest.approx(best), [])
    assert 0 <= task["entries"][0]["regret"] < 3
