import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from qcade import load
from qcade.evaluation.report import KEYS
from qcade.progress import progress_bar


def test_list(qcade):
    assert "MushroomForest" in qcade("list").out
    assert "qcade/CoinGrid-v0" in [world["id"] for world in qcade("list --json").json["worlds"]]


def test_train_on_a_map_shows_progress_the_policy_and_the_regret(qcade):
    Path("[red]my.map").write_text("S.C\n##G")
    status, out, err = qcade("train [red]my.map --steps 2e4")
    assert status == 0
    assert "20,000 steps" in err
    assert "S→  → C" in out
    assert "return   17  (exact)\noptimum  17  (within 100 steps)\nregret   0\n" in out
    assert load("runs/_red_my-q-learning-seed0").steps == 20_000


@pytest.mark.parametrize(
    ("world", "drawn", "optimum"),
    [
        ("coingrid", "1 of 1 coins taken", "9.04"),
        ("FrozenLake-v1", "S←  ↑  ↑  ↑", "0.7442"),
        ("Taxi-v4", "carry to R", "7.93"),
        ("CliffWalking-v1", "S↑  H  H", "-13"),
        ("Mushrooms", "move in patch 0, pick in patch 1", "67.875"),
    ],
)
def test_train_and_solve_on_each_world(qcade, world, drawn, optimum):
    for command in ("train", "solve"):
        out = qcade(f"{command} {world}").out
        assert drawn in out
        assert f"optimum  {optimum} " in out


def test_evaluate_recomputes_the_report_of_train(qcade):
    trained = qcade("train FrozenLake-v1 --agent sarsa --seed 4 --out a --json").json
    assert list(trained) == [*KEYS, "run"]
    assert qcade("evaluate a --json").json == trained


def test_settings_reach_the_world_and_the_agent(qcade):
    assert qcade("solve FrozenLake-v1 --set is_slippery=false --json").json["mean_return"] == 1
    assert "regret   0\n" in qcade("solve CoinGrid --set obs=features").out
    qcade("train Mushrooms --gamma 0.5 --learning-rate 0.01 --exploration softmax=2 --out a")
    agent = load("a")
    assert (agent.gamma, agent.learning_rate, agent.exploration.temperature) == (0.5, 0.01, 2)


def test_a_second_run_gets_a_folder_of_its_own(qcade):
    folders = [qcade("train Mushrooms --steps 99 --json").json["run"] for _ in range(2)]
    first = str(Path("runs/Mushrooms-q-learning-seed0"))
    assert folders == [first, f"{first}-2"]


def test_resume(qcade):
    qcade("train Mushrooms --steps 500 --agent sarsa --out half")
    assert qcade("train Mushrooms --steps 500 --resume --out half").status == 0
    qcade("train Mushrooms --steps 1000 --agent sarsa --out whole")
    np.testing.assert_equal(load("half").q, load("whole").q)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train CoinGird", "Did you mean 'CoinGrid'"),
        ("train missing.txt", "no map file at missing.txt"),
        ("train bad.txt", "bad.txt, line 1, column 2: unknown symbol '?'"),
        ("train CoinGrid --agent sarza", "Did you mean 'sarsa'"),
        ("train CoinGrid --set slp=0.1", "Did you mean 'slip'"),
        ("train CoinGrid --set slip", "NAME=VALUE"),
        ("train FrozenLake-v1 --set map_name=9x9", "9x9"),
        ("train CoinGrid --gamma 2", "gamma must be"),
        ("train CoinGrid --steps -1", "steps must be"),
        ("train CoinGrid --exploration softmax=hot", "softmax=hot"),
        ("train CoinGrid --out run", "already holds a run"),
        ("train CoinGrid --out bad.txt/run", "not a writable folder"),
        ("train CoinGrid --out run --resume", "different world"),
        ("train Mushrooms --out run --resume --agent sarsa", "keeps the run's own agent"),
        ("train CartPole-v1", "discrete observations"),
        ("train CoinGrid --agent dqn --device cuda:99", "finds no such GPU"),
        ("pretrain CartPole-v1", "no answer key"),
        ("solve CartPole-v1", "no transition model"),
        ("solve Mushrooms --gamma 1", "Use a gamma below 1"),
        ("evaluate nowhere", "no run folder at nowhere"),
        ("evaluate run --world CoinGrid", "different world"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(qcade, line, cause):
    Path("bad.txt").write_text("S?G")
    qcade("train Mushrooms --steps 99 --out run")
    status, out, err = qcade(line)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


def test_evaluate_goes_on_past_a_bad_run(qcade):
    qcade("train Mushrooms --steps 99 --out run")
    result = qcade("evaluate nowhere run --json")
    assert (result.status, result.json["run"]) == (1, "run")


@pytest.mark.filterwarnings("ignore::qcade.QcadeWarning")
def test_a_table_resumes_under_a_new_limit_and_keeps_it(qcade):
    Path("far.txt").write_text("S......G")
    qcade("train far.txt --max-episode-steps 3 --steps 999 --out run")
    assert (
        qcade("train far.txt --resume --out run --max-episode-steps 300 --json").json["regret"] == 0
    )
    qcade("train far.txt --resume --out run --steps 9")
    assert load("run").max_episode_steps == 300
    qcade("train far.txt --resume --out run --steps 99 --max-episode-steps 2")
    assert np.diff(load("run").episode_ends[-9:]).tolist() == [2] * 8


@pytest.mark.slow
def test_a_network_resumes_under_a_new_limit(qcade, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    qcade("train Mushrooms --agent dqn --steps 8 --out run")
    for limit in (150, 7):
        assert (
            qcade(f"train Mushrooms --resume --out run --steps 8 --max-episode-steps {limit}")[0]
            == 0
        )
        for run in ("run", "run/checkpoint"):
            assert qcade(f"evaluate {run} --json").json["max_episode_steps"] == limit
    assert not list(tmp_path.glob("SB3-*"))


@pytest.mark.parametrize(("name", "separator"), [("level.txt", ""), ("level.csv", ",")])
def test_a_level_under_a_maps_name_is_pointed_to_its_suffix(qcade, name, separator):
    rows = (Path(__file__).parents[2] / "examples" / "first.level").read_text().split()
    Path(name).write_text("\n".join(map(separator.join, rows)))
    assert "must end in .level" in qcade(f"solve {name}").err
    Path(name).write_text("S#G")
    status, _, err = qcade(f"solve {name}")
    assert (status, ".level" in err) == (1, False)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("solve 迷路.txt", "S>  > C"),
        ("solve 迷路.txt", r"\u8ff7\u8def.txt"),
        ("train --help", "lambda, for sarsa-lambda"),
        ("--help", "leaderboard"),
        ("list", "slippery 4"),
    ],
)
def test_a_narrow_encoding_stays_readable(qcade, monkeypatch, encoding, line, shown):
    Path("迷路.txt").write_text("S.C\n##G")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    assert qcade(line).status == 0
    text = sys.stdout.buffer.getvalue().decode(encoding)
    assert shown in text
    assert "\\u2" not in text


def test_a_progress_bar_leaves_standard_output_alone(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    with progress_bar("waiting", 1):
        print("mine")
    assert capsys.readouterr().out == "mine\n"


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["dqn", "sb3-dqn"])
def test_pretrain_and_then_train(qcade, agent):
    taught = qcade(f"pretrain CoinGrid --agent {agent} --out run --json").json
    assert taught["regret"] == 0
    assert qcade("train CoinGrid --resume --out run --steps 2000 --json").json["regret"] == 0
    assert load("run/checkpoint").num_timesteps == 2000
    assert f"run: {agent}, pretrained" in qcade("evaluate run").out


@pytest.mark.slow
def test_a_run_teaches(qcade):
    qcade("train Mushrooms --out table")
    line = "pretrain Mushrooms --set obs=features --teacher table --updates 300 --json"
    assert qcade(line).json["regret"] == 0


@pytest.mark.slow
def test_a_network_is_trained_judged_and_watched_on_the_platformer(qcade):
    line = "train Platformer --steps 64 --max-episode-steps 5 --out run --json"
    report = qcade(line).json
    assert (report["episodes"], report["success_rate"], len(report["level_regrets"])) == (
        200,
        0,
        200,
    )
    assert report["regret"] == pytest.approx(sum(report["level_regrets"].values()) / 200)
    assert qcade("evaluate run --json --no-optimum").json["regret"] is None
    assert qcade("evaluate run --json").json == report
    assert "with max_episode_steps=5" in qcade("train Platformer --resume --out run").err
    assert qcade("watch run --gif a.gif").status == 0
    assert Path("a.gif").stat().st_size > 10_000


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::qcade.QcadeWarning")
@pytest.mark.parametrize(
    "line",
    ["CoinGrid --agent dyna-q --planning-steps 2", "Mushrooms", "Taxi-v4 --agent monte-carlo"],
)
def test_learning_and_playing_are_saved_as_gifs(qcade, line):
    assert (
        qcade(f"train {line} --steps 30 --max-episode-steps 4 --gif a.gif --out seen").status == 0
    )
    qcade(f"train {line} --steps 30 --max-episode-steps 4 --out unseen")
    np.testing.assert_array_equal(load("seen").q, load("unseen").q)
    qcade("watch seen --gif b.gif")
    with Image.open("a.gif") as learning, Image.open("b.gif") as playing:
        assert (learning.n_frames, learning.size) == (31, playing.size)


def test_train_leaves_its_pictures_and_evaluate_explains(qcade):
    qcade("train Mushrooms --gamma 0.5 --out run")
    assert {path.name for path in Path("run").glob("*.png")} == {
        "qcade-values.png",
        "qcade-learning.png",
    }
    assert "patch 0: pick, where move is better" in qcade("evaluate run --explain").out
    assert qcade("evaluate run --explain --json").json["explanation"]["cause"] == "gamma"


@pytest.mark.slow
def test_figures(qcade):
    qcade("figures --seeds 2")
    drawn = {path.stem for path in Path("figures").iterdir()}
    assert drawn == {"cliff", "windy", "maximisation-bias", "dyna", "random-walk", "blackjack"}
