"""Each algorithm against a trajectory worked by hand, and the book's experiments."""

import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade import MDP, ConfidenceBonus, Decay, EpsilonGreedy, Softmax
from qcade.agents.registry import tabular_kinds
from qcade.benchmarks import textbook

GREEDY = EpsilonGreedy(0)


def world(table, limit=100):
    return gym.make("qcade/MDP-v0", mdp=MDP.from_table(table, 0), max_episode_steps=limit)


def corridor(actions=1, limit=100):
    """0 → 1 → 2 → the end, paying 1, 2 and 8, whatever the action."""
    steps = [(1, 1, 1, False), (1, 2, 2, False), (1, 2, 8, True)]
    return world([[[step]] * actions for step in steps], limit)


@pytest.mark.parametrize(
    ("exploration", "ahead"),
    [
        (EpsilonGreedy(0.5), 0.25 * 2 + 0.75 * 6),
        (Softmax(4), (2 + 6 * np.e) / (1 + np.e)),
        (ConfidenceBonus(1), (2 + 6) / 2),  # both are untried, so either may be next
    ],
)
def test_expected_sarsa(exploration, ahead):
    agent = qcade.ExpectedSarsa(corridor(2), 0.5, 0.5, exploration, seed=0)
    agent.q[1] = [2, 6]
    assert agent.learn(1).q[0].sum() == pytest.approx(0.5 * (1 + 0.5 * ahead))


def test_double_q_lets_one_table_choose_and_the_other_value():
    one, other, outcomes = np.array([5, 1]), np.array([2, 4]), set()
    for seed in range(20):
        agent = qcade.DoubleQLearning(corridor(2), 0.5, 0.5, seed=seed)
        agent.q[1], agent.memory["gap"][1] = (one + other) / 2, (one - other) / 2
        mean, gap = agent.learn(1).q[0].sum(), agent.memory["gap"][0].sum()
        outcomes.add((mean + gap, mean - gap))
    # One picks action 0, which the other values at 2; the other picks 1, which one values at 1.
    assert outcomes == {(0.5 * (1 + 0.5 * 2), 0), (0, 0.5 * (1 + 0.5 * 1))}


@pytest.mark.parametrize("kind", [qcade.SarsaLambda, qcade.QLambda])
def test_traces(kind):
    agent = kind(corridor(), 0.5, 0.5, trace_decay=0.5)
    # The errors are 1, 2 and 8, and a trace shrinks to a quarter with each step.
    first = [0.5 * (1 + 2 / 4 + 8 / 16), 0.5 * (2 + 8 / 4), 0.5 * 8]
    assert agent.learn(3).q.ravel().tolist() == first == [1, 2, 4]
    assert agent.learn(1).q.ravel().tolist() == [1 + 0.5 * (1 + 0.5 * 2 - 1), 2, 4]


def test_a_trace_is_replaced_and_not_added_to():
    agent = qcade.SarsaLambda(world([[[(1, 0, 1, False)]]]), 0.5, 0.5, trace_decay=1)
    assert agent.learn(2).q.item() == 0.5 + 0.5 * (1 + 0.5 * 0.5 - 0.5)


def test_watkins_cuts_the_traces_at_an_action_that_is_not_greedy():
    learned = {}
    for seed in range(20):
        agent = qcade.QLambda(corridor(2), 1, 1, EpsilonGreedy(1), seed, trace_decay=1)
        agent.q[1] = [0, 1]
        agent.learn(2)
        learned[agent.visits[1].argmax()] = agent.q[0].sum()
    assert learned == {0: 1 + 1, 1: 1 + 1 + (2 - 1)}


@pytest.mark.parametrize(
    ("kind", "plain", "setting"),
    [
        (qcade.SarsaLambda, qcade.Sarsa, "trace_decay"),
        (qcade.DynaQ, qcade.QLearning, "planning_steps"),
    ],
)
def test_at_zero_they_are_the_one_step_agents(kind, plain, setting):
    env = gym.make("qcade/CoinGrid-v0", slip=0.2)
    ours, theirs = kind(env, seed=0, **{setting: 0}), plain(env, seed=0)
    np.testing.assert_array_equal(ours.learn(20_000).q, theirs.learn(20_000).q)


def test_the_traces_kept_do_not_grow_with_the_table():
    env = gym.make("qcade/CoinGrid-v0", layout=["." * 299 + "G"] * 300, goal_reward=0)
    agent = qcade.SarsaLambda(env, gamma=1, trace_decay=0.5, seed=0).learn(50)
    assert 1 < agent.memory["used"].item() <= 10  # 0.5 ** 10 has faded


def test_monte_carlo():
    agent = qcade.MonteCarlo(corridor(), 0.5, 0.5)
    assert not agent.learn(2).q.any()
    assert agent.learn(1).q.ravel().tolist() == [0.5 * (1 + 1 + 2), 0.5 * (2 + 4), 0.5 * 8]


def test_monte_carlo_averages_every_visit():
    agent = qcade.MonteCarlo(world([[[(1, 0, 1, False)]]], limit=3), 1, Decay(1, 1))
    assert agent.learn(3).q.item() == pytest.approx(np.mean([3, 2, 1]))


def test_dyna_plans_back_along_one_episode():
    agent = qcade.DynaQ(corridor(), 0.5, 1, seed=0, planning_steps=100)
    assert agent.learn(3).q.ravel().tolist() == [1 + 0.5 * 6, 2 + 0.5 * 8, 8]


def test_dyna_remembers_more_than_the_last_outcome():
    env = world([[[(0.5, 0, 0, True), (0.5, 0, 2, True)]]])
    agent = qcade.DynaQ(env, learning_rate=0.01, seed=0, planning_steps=1000).learn(500)
    assert agent.q.item() == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize("kind", tabular_kinds().values())
def test_single_steps_and_a_save_between_change_nothing(kind, tmp_path):
    env = gym.make("qcade/CoinGrid-v0", slip=0.2)
    half = kind(env, seed=1).learn(3000)
    for _ in range(17):
        half.step()
    resumed = qcade.load(qcade.save(half, tmp_path / "run")).learn(2983)
    np.testing.assert_array_equal(resumed.q, kind(env, seed=1).learn(6000).q)


def test_a_step_tells_its_update():
    agent = qcade.QLearning(corridor(), 0.5, 0.5).learn(3)
    assert agent.step() == (0, 0, 1, 1, False, 0.5, 0.5, 1, 0.5 + 0.5 * (1 + 0.5 * 1 - 0.5))


@pytest.mark.parametrize("kind", tabular_kinds().values())
def test_each_learns_the_mushrooms(kind):
    env = gym.make("qcade/Mushrooms-v0")
    assert qcade.evaluate(kind(env, seed=0).learn(500_000), env).regret == 0


def test_a_memory_that_points_outside_the_table_is_refused(tmp_path):
    agent = qcade.DynaQ(corridor()).learn(3)
    agent.memory["next_states"][0] = 3
    with pytest.raises(ValueError, match="damaged: next_states holds a value out of range"):
        qcade.load(qcade.save(agent, tmp_path / "run"))


def test_the_cliff():
    earned = {name: each[:, 200:].mean() for name, each in textbook.cliff(100).items()}
    assert earned == pytest.approx({"SARSA": -25, "Q-learning": -50}, abs=3)


def test_the_wind():
    steps = textbook.windy(100)["SARSA"]
    assert steps.min() == 15
    assert steps[:, :170].sum(axis=1).mean() == pytest.approx(8000, rel=0.15)  # the book's graph


def test_maximisation_bias():
    left = {name: each.mean(axis=0) for name, each in textbook.maximisation_bias(1000).items()}
    assert left["Q-learning"].max() > 85
    assert left["Double Q-learning"].max() < 70
    assert 5 <= left["Double Q-learning"][-50:].mean() < 8 < left["Q-learning"][-50:].mean()


def test_planning_in_the_dyna_maze():
    curves = [each.mean(axis=0) for each in textbook.dyna(100).values()]
    episodes = [1 + np.argmax(curve < 25) for curve in curves]
    assert episodes == pytest.approx([25, 5, 3], rel=0.3)
