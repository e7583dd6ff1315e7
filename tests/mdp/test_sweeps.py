import itertools

import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade import MDP
from qcade.evaluation import planning

METHODS = [
    {},
    {"method": "policy_iteration"},
    {"method": "policy_iteration", "evaluation_sweeps": 3},
]


def racing():
    """Berkeley's car: cool, warm or overheated, driven slowly or fast."""
    cool = [[(1, 0, 1, False)], [(0.5, 0, 2, False), (0.5, 1, 2, False)]]
    warm = [[(0.5, 0, 1, False), (0.5, 1, 1, False)], [(1, 2, -10, True)]]
    return MDP.from_table([cool, warm, [[(1, 2, 0, True)]] * 2], 0)


def corners():
    """Sutton and Barto's example 4.1."""
    return gym.make(
        "qcade/CoinGrid-v0", layout="GS..\n....\n....\n...G", edges="wall", goal_reward=0
    )


def test_k_sweeps_give_the_values_of_k_steps():
    zero, one, two = itertools.islice(qcade.sweeps(racing(), 0.5), 3)
    assert [each.v.tolist() for each in (zero, one, two)] == [[0, 0, 0], [2, 1, 0], [2.75, 1.75, 0]]
    assert (two.number, two.change, two.policy[:2].tolist()) == (2, 0.75, [1, 0])
    assert one.q[:2].tolist() == [[2, 2.75], [1.75, -10]]


def test_policy_iteration_from_always_slow():
    _, slow, best = qcade.sweeps(racing(), 0.5, "policy_iteration", policy=[0, 0, 0])
    np.testing.assert_allclose([slow.v, best.v], [[2, 2, 0], [3.5, 2.5, 0]])
    assert slow.policy.tolist() == best.policy.tolist() == [1, 0, 0]


def test_the_random_policy_has_the_values_of_the_books_figure():
    sweeps = qcade.sweeps(corners(), 1, "policy_iteration", evaluation_sweeps=1000)
    tenth = next(itertools.islice(sweeps, 10, None))
    assert tenth.v[:8].round(1).tolist() == [0, -6.1, -8.4, -9, -6.1, -7.7, -8.4, -8.4]
    _, random, best = qcade.sweeps(corners(), 1, "policy_iteration")
    np.testing.assert_allclose(random.v[:8], [0, -14, -20, -22, -14, -18, -20, -20])
    np.testing.assert_allclose(best.v[:8], [0, -1, -2, -3, -1, -2, -3, -2])
    assert random.greedy[5].tolist() == [True, False, False, True]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("env_id", "gamma"),
    [
        ("qcade/FourByThree-v0", 1),
        ("qcade/DynaMaze-v0", 1),
        ("qcade/CoinGrid-v0", 0.99),
        ("qcade/RiverSwim-v0", 0.9),
        ("FrozenLake-v1", 1),
        ("CliffWalking-v1", 1),
        ("Taxi-v4", 0.9),
        ("Blackjack-v1", 1),
    ],
)
def test_the_last_sweep_is_optimal(env_id, gamma, method):
    env = gym.make(env_id)
    *_, last = qcade.sweeps(env, gamma, **method)
    mdp = planning.inspect_env(env).require_mdp()
    np.testing.assert_allclose(last.v, qcade.solve(mdp, gamma).v, atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_only_available_actions_are_chosen(method):
    mdp = MDP.from_table([[None, [(1, 0, 1, True)]]], 0)
    assert {sweep.policy.item() for sweep in qcade.sweeps(mdp, **method)} == {1}


def test_values_that_do_not_settle_end_with_a_warning(monkeypatch):
    monkeypatch.setattr(planning, "MOST_SWEEPS", 5)
    with pytest.warns(qcade.QcadeWarning, match="not settled after 5 sweeps"):
        assert len(list(qcade.sweeps(racing()))) == 6


@pytest.mark.parametrize(
    ("world", "settings", "cause"),
    [
        (racing, {"gamma": 1}, "pays for ever"),
        (racing, {"method": "value"}, "unknown method"),
        (racing, {"policy": [0, 0, 0]}, "for the method policy_iteration"),
        (racing, {"method": "policy_iteration", "evaluation_sweeps": 0}, "evaluation_sweeps"),
        (corners, {"gamma": 1, "method": "policy_iteration", "policy": [0] * 16}, "never end"),
        (lambda: gym.make("CartPole-v1"), {}, "no transition model"),
    ],
)
def test_bad_input_is_refused(world, settings, cause):
    with pytest.raises(ValueError, match=cause):
        list(qcade.sweeps(world(), **settings))
