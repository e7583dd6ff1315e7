"""What `--help` shows, what a wrong option is told, and the textbook's α and ε."""

import re

import gymnasium as gym
import numpy as np
import pytest

from qcade import EpsilonGreedy, QcadeWarning, QLearning, load
from qcade.benchmarks.leaderboard.entrants import entrants_for
from qcade.cli import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_free_of_pythons_words(qcade, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "129")  # few lines wrap, and the boxes stay in one column
    status, out, _ = qcade(f"{command} --help")
    assert (status, out.startswith(f"usage: qcade {command} ")) == (0, True)
    assert not re.findall(r"None|False|\b(?:INT|FLOAT|STR|PATH)\b|default: \)|--\w+\.\w", out)


def test_options_are_grouped(qcade):
    _, *parts = re.split(r"(\w+) options", qcade("train --help").out)
    groups = dict(zip(parts[::2], parts[1::2], strict=True))
    assert "--epsilon X" in groups["learning"]
    assert "--max-episode-steps N" in groups["environment"]
    assert "--out FOLDER" in groups["saving"]
    assert "--gif FILE" in groups["display"]


def test_the_first_help_lists_the_commands(qcade):
    out = qcade("").out
    assert [name for name in COMMANDS if f"• {name}" in out] == [*COMMANDS]


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("train CoinGrid --epsilom 0.1", "--epsilon"),
        ("solve CoinGrid --gama 0.9", "--gamma"),
        ("leaderboard --tasks CoinGrid", "--task"),
        ("play CoinGrid --seed x", "--seed"),
    ],
)
def test_a_wrong_option_points_to_the_commands_help(qcade, line, meant):
    status, out, err = qcade(line)
    assert (status, out) == (2, "")
    assert f"qcade {line.split()[0]} --help" in err
    assert re.search(rf"  {meant} [A-Z]", err)


@pytest.mark.parametrize("more", ["", "--exploration epsilon-greedy"])
def test_alpha_and_epsilon_are_the_textbooks_constants(qcade, more):
    qcade(f"train CoinGrid --alpha 0.1 --epsilon 0.2 --steps 5000 --out run {more}")
    qcade("train CoinGrid --alpha 0.1 --epsilon 0.2 --steps 5000 --out run --resume")
    book = QLearning(gym.make("qcade/CoinGrid-v0"), 0.99, 0.1, EpsilonGreedy(0.2), seed=0)
    np.testing.assert_array_equal(load("run").q, book.learn(10_000).q)


@pytest.mark.parametrize("agent", ["dqn", "pqn", "sb3-dqn"])
def test_a_network_keeps_them_constant_too(qcade, agent):
    line = f"train Mushrooms --agent {agent} --alpha 0.002 --epsilon 0.4 --steps 50 --out run"
    assert (qcade(line).status, qcade(f"{line} --resume").status) == (0, 0)
    model = load("run/checkpoint")
    assert (model.lr_schedule(1), model.lr_schedule(0)) == (0.002, 0.002)
    assert (model.exploration_initial_eps, model.exploration_rate) == (0.4, 0.4)
    assert "Leave out --epsilon" in qcade("train Mushrooms --out run --resume --epsilon 0.1").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train Mushrooms --alpha 0.1 --learning-rate 0.2", "give alpha or learning-rate, not"),
        ("train Mushrooms --epsilon 0.1 --exploration softmax", "give epsilon or exploration, not"),
        ("train Mushrooms --epsilon 0.1 --exploration epsilon-greedy=0.2", "not both"),
        ("train Mushrooms --epsilon 10", "epsilon must be"),
        ("train Mushrooms --alpha -1", "alpha must be"),
        ("train Mushrooms --out run --resume --alpha 0.1", "Leave out --alpha"),
        ("train Mushrooms --out run --resume --epsilon 0.1", "Leave out --epsilon"),
        ("leaderboard --alpha 0.1 --setting learning_rate=0.2", "not both"),
        ("leaderboard --agent sb3-ppo --epsilon 0.1", "none of these agents has"),
    ],
)
def test_a_conflict_is_a_clear_error(qcade, line, cause):
    qcade("train Mushrooms --steps 99 --out run")
    status, out, err = qcade(line)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


def test_a_leaderboard_compares_values_of_alpha(qcade):
    line = "leaderboard --task Mushrooms --agent sarsa --steps 2000 --seeds 2 --workers 1 --json"

    def earned(options):
        [task] = qcade(f"{line} {options}").json["tasks"]
        return {row["name"]: row["earned"] for row in task["entries"]}

    short = earned("--alpha 0.1 0.5 --epsilon 0.2")
    long = earned("--setting learning_rate=0.1,0.5 exploration=epsilon-greedy=0.2 --out other")
    assert sorted(short) == ["sarsa alpha=0.1 epsilon=0.2", "sarsa alpha=0.5 epsilon=0.2"]
    assert sorted(short.values()) == sorted(long.values())


def test_a_users_agent_gets_alpha_by_that_name(tmp_path):
    (tmp_path / "mine.py").write_text("def make(env, seed, alpha): ...")
    with pytest.warns(QcadeWarning, match="A network needs about 0.001"):
        mine, dqn = entrants_for([str(tmp_path / "mine.py"), "dqn"], {"alpha": [0.1]})
    assert (mine.settings, dqn.settings) == ({"alpha": 0.1}, {"learning_rate": 0.1})
