import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade import MDP, predict_values
from qcade.agents.tabular import prediction
from qcade.benchmarks import textbook

CORRIDOR = MDP.from_table([[[(1, 1, 1, False)]], [[(1, 2, 2, False)]], [[(1, 0, 4, True)]]], 0)
METHODS = [{}, {"n": 4}, {"method": "monte-carlo"}]


@pytest.mark.parametrize(
    ("method", "targets"),
    [
        ({}, [1 + 8 / 2, 2 + 8 / 2, 4]),
        ({"n": 2}, [1 + 2 / 2 + 8 / 4, 2 + 4 / 2, 4]),
        ({"n": 9}, [3, 4, 4]),
        ({"method": "monte-carlo"}, [3, 4, 4]),
    ],
)
def test_an_episode_worked_by_hand(method, targets):
    found = predict_values([0] * 3, CORRIDOR, 1, gamma=0.5, learning_rate=0.5, initial=8, **method)
    v = (8 + np.array(targets)) / 2
    assert (found.v.tolist(), found.exact.tolist()) == (v.tolist(), [3, 4, 4])
    assert found.episodes.tolist() == [0, 1]
    assert found.errors == pytest.approx([19**0.5, np.mean((v - [3, 4, 4]) ** 2) ** 0.5])


@pytest.mark.parametrize("method", METHODS)
def test_an_episode_that_is_cut_still_bootstraps(method):
    loop = MDP.from_table([[[(1, 0, 1, False)]]], 0)
    settings = {"gamma": 0.5, "learning_rate": 1, "max_episode_steps": 2, **method}
    assert predict_values([0], loop, 60, **settings).v.item() == pytest.approx(2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("env_id", "policy"),
    [
        ("FrozenLake-v1", np.tile([0.1, 0.5, 0.4, 0], (16, 1))),
        ("Blackjack-v1", lambda hand: int(hand[0] < 20)),
    ],
)
def test_the_error_shrinks_for_any_policy(env_id, policy, method):
    found = predict_values(policy, gym.make(env_id), 500_000, gamma=1, seed=0, **method)
    assert len(found.errors) == 1001
    assert found.errors[-1] < found.errors[0] / 6
    assert found.errors[-1] == pytest.approx(
        np.mean((found.v - found.exact)[found.states] ** 2) ** 0.5
    )


def test_only_the_states_that_the_policy_acts_in_count():
    env = gym.make("CliffWalking-v1")
    found = predict_values(qcade.solve(env), env, 1, "monte-carlo", gamma=1)
    assert found.states.tolist() == [*range(24, 37)]
    assert (found.v[36], found.errors[-1]) == (-13, pytest.approx(0, abs=1e-12))


def test_runs_and_slices_change_nothing():
    env, policy = gym.make("qcade/Mushrooms-v0"), np.full((2, 2), 0.5)
    episodes = prediction._WORK_PER_SLICE // 100
    many = predict_values(policy, env, episodes, seed=3, runs=2)
    alone = predict_values(policy, env, episodes, seed=4)
    np.testing.assert_array_equal(many.errors[1], alone.errors)
    assert alone.visits.sum() == 100 * episodes
    assert not np.array_equal(*many.v)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "mc"}, "unknown method"),
        ({"n": 0}, "n must be"),
        ({"method": "monte-carlo", "n": 2}, "n is for the method td"),
        ({"learning_rate": 2}, "learning_rate"),
        ({"initial": [0, 0, 0]}, "initial must be"),
        ({"initial": np.nan}, "initial must be"),
        ({"runs": 10**12}, "runs must be"),
        ({"gamma": 1}, "may never end"),
    ],
)
def test_bad_input_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        predict_values([0, 0], gym.make("qcade/Mushrooms-v0"), 10, **settings)


def test_the_random_walk_has_the_errors_of_the_books_graph():
    errors = {name: each.mean(axis=0) for name, each in textbook.random_walk(300).items()}
    assert errors["TD, α = 0.1"][0] == pytest.approx((10 / 36 / 5) ** 0.5)
    last = [errors[name][-1] for name in ("TD, α = 0.05", "TD, α = 0.1", "MC, α = 0.01")]
    assert last == pytest.approx([0.035, 0.055, 0.095], abs=0.008)
    assert errors["TD, α = 0.15"].argmin() == pytest.approx(20, abs=5)


def test_a_few_steps_are_best_on_the_long_walk_as_in_the_books_graph():
    errors = {name: each.mean(axis=0) for name, each in textbook.n_step_walk(100).items()}
    assert min(errors, key=lambda name: errors[name].min()) == "n = 4"
    for name, rate, error in ("n = 1", 0.8, 0.35), ("n = 4", 0.4, 0.265):
        assert textbook.WALK_RATES[errors[name].argmin()] == rate
        assert errors[name].min() == pytest.approx(error, abs=0.01)


def test_blackjacks_policy_is_that_of_the_books_figure():
    hard, soft = textbook.blackjack()[0]
    totals = np.arange(11, 22)[:, None]
    np.testing.assert_array_equal(hard, totals < [17, 13, 13, 12, 12, 12, 17, 17, 17, 17])
    np.testing.assert_array_equal(soft[1:], totals[1:] < [19, *[18] * 7, 19, 19])
