import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import qcade
from qcade import MDP
from qcade.benchmarks.speed.problems import planning_problem

METHODS = ["value_iteration", "policy_iteration"]
both_methods = pytest.mark.parametrize("method", METHODS)


def dense(mdp):
    """P [S, A, S] without the outcomes that end, and expected rewards [S, A]."""
    P = np.zeros((mdp.num_states, mdp.num_actions, mdp.num_states))
    R = np.zeros(P.shape[:2])
    for state, action in np.ndindex(R.shape):
        for chance, after, reward, ended in mdp.P[state][action]:
            P[state, action, after] += chance * (not ended)
            R[state, action] += chance * reward
    return P, R


def linear_program(mdp, gamma):
    """The least v with v ≥ r + γPv."""
    P, R = dense(mdp)
    rows = (gamma * P - np.eye(len(P))[:, None]).reshape(R.size, -1)
    return linprog(np.ones(len(P)), rows, -R.ravel(), bounds=(None, None)).x


def random_mdp(seed, rewards, ending, noise):
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(1, 25), rng.integers(1, 5)

    def outcomes():
        chances = rng.dirichlet(np.full(rng.integers(1, 4), 3))
        return [
            (p, rng.integers(states), rng.choice(rewards), rng.random() < ending) for p in chances
        ]

    table = [[outcomes() for _ in range(actions)] for _ in range(states)]
    for state in range(states) if ending else []:  # a sure way out, so that gamma = 1 is finite
        table[state][0] = [(1.0, max(state - 1, 0), min(rewards), state == 0)]
    plain = MDP.from_table(table)
    return MDP(*(getattr(plain, name) for name in MDP.ARRAYS), noise=noise)


@settings(max_examples=150)
@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 0.5, 0.9, 0.99, 0.999]),
    st.sampled_from([0, 0.2]),
    st.sampled_from([0, 0.1]),
    st.sampled_from(METHODS),
)
def test_discounted_values_are_within_the_stated_error(seed, gamma, ending, noise, method):
    mdp = random_mdp(seed, [-2.0, 0.0, 1.0], ending, noise)
    best = qcade.solve(mdp, gamma, method)
    P, R = dense(mdp)
    assert best.error <= 1e-6
    assert np.abs(best.q - (R + gamma * P @ linear_program(mdp, gamma))).max() <= best.error + 1e-8


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.1]), st.sampled_from(METHODS))
def test_undiscounted_values_agree_with_a_linear_program(seed, noise, method):
    mdp = random_mdp(seed, [-2.0, -0.5], 0.1, noise)
    best = qcade.solve(mdp, 1, method)
    np.testing.assert_allclose(best.v, linear_program(mdp, 1), atol=best.error + 1e-7)
    earned = qcade.evaluate(best, mdp, max_episode_steps=100_000).mean_return
    assert earned == pytest.approx(mdp.start @ best.v)


@pytest.mark.parametrize("kind", ["grid", "maze", "random"])
def test_both_methods_agree_on_larger_worlds(kind):
    mdp = MDP.from_arrays(*planning_problem(kind, 4000))
    one, other = (qcade.solve(mdp, 0.99, method) for method in METHODS)
    assert np.abs(one.q - other.q).max() <= one.error + other.error <= 2e-6


@pytest.mark.parametrize(
    ("env_id", "optimum", "earned"),
    [
        ("FrozenLake-v1", 0.7442, 0.7402),
        ("FrozenLake8x8-v1", 0.9132, 0.8630),
        ("Taxi-v4", 7.93, 7.93),
        ("CliffWalking-v1", -13, -13),
    ],
)
@both_methods
def test_published_returns(env_id, optimum, earned, method):
    env = gym.make(env_id)
    report = qcade.evaluate(qcade.solve(env, 0.99, method), env)
    assert (report.optimal_return, report.mean_return) == pytest.approx((optimum, earned), abs=5e-5)


def test_the_value_of_the_cliff_start():
    assert qcade.solve(gym.make("CliffWalking-v1")).v[36] == pytest.approx(-12.2479, abs=5e-5)


@both_methods
def test_russell_and_norvig(method):
    env = gym.make(
        "qcade/CoinGrid-v0", layout="...G\n.#.H\nS...", slip=0.2, step_reward=-0.04,
        goal_reward=1, fall_reward=-1, edges="wall", falls="end",
    )  # fmt: skip
    values = np.delete(qcade.solve(env, 1, method).v, [3, 5, 7])
    published = [0.812, 0.868, 0.918, 0.762, 0.660, 0.705, 0.655, 0.611, 0.388]
    np.testing.assert_allclose(values, published, atol=5e-4)


@both_methods
def test_taxi_at_gamma_one(method):
    env = gym.make("Taxi-v4")
    assert env.unwrapped.initial_state_distrib @ qcade.solve(env, 1, method).v == pytest.approx(
        7.93
    )


@both_methods
@pytest.mark.parametrize(("arguments", "chance"), [({"is_slippery": False}, 1), ({}, 14 / 17)])
def test_tied_actions_are_chosen_so_as_to_end(method, arguments, chance):
    env = gym.make("FrozenLake-v1", max_episode_steps=100_000, **arguments)
    assert qcade.evaluate(qcade.solve(env, 1, method), env).mean_return == pytest.approx(chance)


@both_methods
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([[[(1, 0, 1, False)], [(1, 0, 0, True)]]], "pays for ever"),
        ([[[(1, 1, 3, False)], [(1, 0, 0, True)]], [[(1, 0, -1, False)]] * 2], "pays for ever"),
        ([[[(1, 0, -1, False)]]], "no policy is sure to end"),
    ],
)
def test_endless_rewards_are_refused_at_gamma_one(method, table, cause):
    with pytest.raises(ValueError, match=cause):
        qcade.solve(MDP.from_table(table), 1, method)


@both_methods
def test_a_trap_is_worth_minus_infinity_and_a_free_rest_is_worth_zero(method):
    trap, rest = [[(1, 1, -1, False)]] * 2, [[(1, 2, 0, False)], [(1, 2, -1, True)]]
    mdp = MDP.from_table([[[(1, 1, 5, False)], [(1, 2, -2, False)]], trap, rest], start=0)
    assert qcade.solve(mdp, 1, method).v.tolist() == [-2, -np.inf, 0]


@pytest.mark.parametrize("gamma", [-0.1, 1.01, float("nan"), "0.9"])
def test_a_bad_gamma_is_refused(gamma):
    with pytest.raises(ValueError, match="gamma must be a finite number from 0 to 1"):
        qcade.solve(gym.make("FrozenLake-v1"), gamma)
