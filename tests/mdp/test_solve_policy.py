"""`solve`'s policy, in every state, against policy iteration in hundreds of decimal digits."""

import decimal
import math
from decimal import Decimal

import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade import MDP
from qcade.benchmarks.speed.problems import open_cells, planning_problem

METHODS = ["value_iteration", "policy_iteration"]
GAMMAS = [0.1, 0.5, 0.9, 0.999]
both_methods = pytest.mark.parametrize("method", METHODS)


def precise_rows(mdp):
    """For each state and action: the expected reward, and the chance of each next state."""

    def row(outcomes):
        total, moves = sum(Decimal(each[0]) for each in outcomes), {}
        for chance, after, _, ended in outcomes:
            if not ended:
                moves[after] = moves.get(after, 0) + Decimal(chance) / total
        return sum(Decimal(p) * Decimal(reward) for p, _, reward, _ in outcomes) / total, moves

    return [[row(each) for each in mdp.P[state].values()] for state in range(mdp.num_states)]


def precise_q(rows, gamma, policy):
    """Q of the policy, by Gaussian elimination."""
    reduced = []
    for state, action in enumerate(policy):
        reward, moves = rows[state][action]
        moves = {after: gamma * chance for after, chance in moves.items()}
        while (earlier := min(moves, default=state)) < state:
            weight, (more, onward) = moves.pop(earlier), reduced[earlier]
            reward += weight * more
            for after, chance in onward.items():
                moves[after] = moves.get(after, 0) + weight * chance
        leave = Decimal(1) - moves.pop(state, 0)
        reduced.append((reward / leave, {after: p / leave for after, p in moves.items()}))
    v = {}
    for state, (reward, moves) in reversed(list(enumerate(reduced))):
        v[state] = reward + sum(p * v[after] for after, p in moves.items())
    return [[r + gamma * sum(p * v[s] for s, p in moves.items()) for r, moves in a] for a in rows]


def assert_optimal(mdp, gamma, step=0.0, share="1e-11"):
    """No action gains more than a share of what the state is worth beyond endless plain steps."""
    with decimal.localcontext(prec=60 + int(mdp.num_states * -math.log10(gamma / 4))):
        rows, discount = precise_rows(mdp), Decimal(gamma)
        noise, baseline = Decimal(10) ** (20 - decimal.getcontext().prec), Decimal(step)
        for method in METHODS:
            best = qcade.solve(mdp, gamma, method)
            assert (best.q.argmax(axis=1) == best.policy).all()
            exact = precise_q(rows, discount, best.policy)
            for state, (q, action) in enumerate(zip(exact, best.policy, strict=True)):
                worth = abs(max(q) - baseline / (1 - discount))
                assert max(q) - q[action] <= Decimal(share) * worth + noise, (method, state)
            assert np.abs(best.q - np.array(exact, float)).max() <= best.error
            assert best.error <= max(1e-6, 2e-15 * np.abs(best.v).max() / (1 - gamma))


def sparse_reward_mdp(seed, step):
    """A ring with a few rewards of either sign and very unlike sizes, and a few ends."""
    rng = np.random.default_rng(seed)
    states, actions, spread = rng.integers(5, 70), rng.integers(2, 5), rng.integers(1, 4)

    def outcomes(state):
        extra = rng.choice([1, 1, 1e-9, 1e3, -1]) * (rng.random() < 2 / states / actions)
        ends = rng.random() < 0.5 and (extra != 0 or (step == 0 and rng.random() < 0.1))
        return [
            (p, (state + rng.integers(-2, 3)) % states, step + extra, ends)
            for p in rng.dirichlet(np.full(rng.integers(1, spread + 1), 3))
        ]

    table = [[outcomes(state) for _ in range(actions)] for state in range(states)]
    return MDP.from_table(table, start=0).with_noise(rng.choice([0, 0, 0.1]))


def corridor(length, step=0.0, left=0.0, right=1.0, slip=0.0, absorbing=False):
    """Action 0 goes left and 1 right. Leaving by either end pays that end's reward."""

    def move(chance, after):
        if 0 <= after < length:
            return chance, after, step, False
        return chance, length, left if after < 0 else right, not absorbing

    table = [
        [[move(1 - slip, s + way)] + [move(slip, s - way)] * (slip > 0) for way in (-1, 1)]
        for s in range(length)
    ]
    return MDP.from_table([*table, [[(1, length, 0, False)]] * 2], start=0)


def walk(mdp, policy, state):
    """The steps and the last reward of an episode in a deterministic MDP."""
    for steps in range(1, mdp.num_states + 1):
        [(_, state, reward, ended)] = mdp.outcomes(state, policy[state])
        if ended:
            return steps, reward
    return None


@pytest.mark.parametrize("gamma", GAMMAS)
@pytest.mark.parametrize(("step", "share"), [(0.0, "1e-11"), (-0.04, "1e-4"), (1.0, "1e-4")])
def test_the_policy_is_optimal_in_random_sparse_reward_mdps(gamma, step, share):
    for seed in range(15):
        assert_optimal(sparse_reward_mdp(seed, step), gamma, step, share)


@pytest.mark.parametrize("gamma", GAMMAS)
@pytest.mark.parametrize(
    ("settings", "noise"),
    [
        ({}, 0),
        ({"left": 1e-30}, 0),
        ({"left": -1, "slip": 0.2}, 0),
        ({"left": -1, "right": -3}, 0.1),
        ({"step": -1, "left": -2000, "right": -1}, 0),
        ({"step": -0.04, "left": -50, "slip": 0.1, "absorbing": True}, 0.1),
        ({"step": 1, "right": 0, "slip": 0.1}, 0),
    ],
)
def test_the_policy_is_optimal_in_long_corridors(gamma, settings, noise):
    mdp = corridor(700 if gamma == 0.1 else 200, **settings).with_noise(noise)
    assert_optimal(mdp, gamma, settings.get("step", 0), "1e-6")


@pytest.mark.parametrize("gamma", GAMMAS)
@pytest.mark.parametrize(("step", "slip"), [(0, 0), (0, 0.2), (-1, 0), (-0.04, 0.2)])
def test_the_policy_is_optimal_in_mazes(gamma, step, slip):
    cells = np.where(open_cells("maze", 225), ".", "#")
    cells[-1, 0], cells[0, -1], cells[1, 0], cells[7, 7] = "S", "G", ".", "H"
    env = gym.make(
        "qcade/CoinGrid-v0", layout=[*map("".join, cells)], step_reward=step, slip=slip,
        goal_reward=1, fall_reward=-5, edges="wall", falls="end",
    )  # fmt: skip
    assert_optimal(env.unwrapped.mdp, gamma, step, "1e-6")


@both_methods
@pytest.mark.parametrize("gamma", [0, 0.1, 0.9, 1])
def test_a_far_goal_beats_a_near_hole(method, gamma):
    mdp = corridor(8000)
    assert walk(mdp, qcade.solve(mdp, gamma, method).policy, 0) == (8000, 1)


@pytest.mark.parametrize("tolerance", [0.1, 100])
def test_a_loose_tolerance_leaves_the_policy_optimal(tolerance):
    mdp = corridor(8000)
    assert walk(mdp, qcade.solve(mdp, 0.9, tolerance=tolerance).policy, 0) == (8000, 1)


@both_methods
def test_a_near_small_reward_meets_a_far_large_one_below_the_least_float(method):
    # From s, the left is worth 2^-s and the right 2^(100.5 - (4999 - s)): more from s = 2450 on.
    policy = qcade.solve(corridor(5000, left=1, right=2**100.5), 0.5, method).policy
    assert policy[:5000].tolist() == [0] * 2450 + [1] * 2550


@both_methods
@pytest.mark.parametrize("gamma", [0.1, 0.9, 0.99])
def test_actions_that_float64_cannot_separate_take_a_shortest_way(method, gamma):
    length = 5000  # steps cost 1 and 3 by turns, in either direction
    table = [
        [[(1, abs(s + way) % length, -1 - s % 2 * 2, s + way == length)] for way in (-1, 1)]
        for s in range(length)
    ]
    mdp = MDP.from_table(table, start=0)
    assert walk(mdp, qcade.solve(mdp, gamma, method).policy, 0) == (length, -3)


@both_methods
def test_an_unlikely_goal_beats_a_hole_at_gamma_one(method):
    length = 100  # each step forward is survived with chance 1/2
    table = [
        [[(1, s, 0, True)], [(0.5, s, 0, True), (0.5, (s + 1) % length, last, last)]]
        for s in range(length)
        for last in [s == length - 1]
    ]
    assert qcade.solve(MDP.from_table(table, start=0), 1, method).policy.all()


def test_both_methods_pick_alike_in_a_large_random_mdp_with_few_rewards():
    P, R = planning_problem("random", 20_000)  # factorising it would take minutes
    R[:3] = 0
    mdp = MDP.from_arrays(P, R * (R > 0.9999), terminal=[0, 1, 2])
    one, other = (qcade.solve(mdp, 0.99, method) for method in METHODS)
    assert (one.policy == other.policy).all()


@both_methods
@pytest.mark.parametrize("seed", [38, 72])
def test_the_error_stays_near_rounding_at_a_gamma_near_one(method, seed):
    best = qcade.solve(sparse_reward_mdp(seed, -1.0), 0.99999, method)
    assert best.error <= 3e-15 * np.abs(best.v).max() / (1 - best.gamma)


@both_methods
def test_frozen_lake_at_a_low_gamma(method):
    env = gym.make("FrozenLake8x8-v1")
    earned = qcade.evaluate(qcade.solve(env, 0.3, method), env).mean_return
    assert earned == pytest.approx(0.553, abs=5e-4)


@both_methods
def test_the_way_through_a_large_maze(method):
    mdp = gym.make("qcade/CoinMaze-v0", size=501, coins=0, loops=0).unwrapped.mdp
    assert walk(mdp, qcade.solve(mdp, method=method).policy, mdp.start.argmax())[0] == 3560


@both_methods
@pytest.mark.parametrize("gamma", [0, 0.5, 1])
def test_an_unavailable_action_is_never_picked(method, gamma):
    table = [[None, [(1, 1, -1, False)], [(1, 0, -9, True)]], [None, None, [(1, 0, 0, True)]]]
    assert qcade.solve(MDP.from_table(table, start=0), gamma, method).policy.tolist() == [1, 2]


def test_an_unavailable_action_gives_way_to_the_one_that_it_repeats():
    plain = corridor(2000)  # action 0 is not available and repeats action 2, to the right
    three = MDP.from_table([[row[1], row[0], row[1]] for row in plain.P.values()], start=0)
    mdp = MDP(*(getattr(three, name) for name in MDP.ARRAYS), available=[False, True, True])
    assert (qcade.solve(mdp, 0.5).policy[:2000] == 2).all()


@pytest.mark.parametrize("observation", [np.zeros((4, 84, 84), np.uint8), [[0]], [0.5], {"a": 0}])
def test_predict_takes_only_state_indices(observation):
    with pytest.raises(ValueError, match=r"state index|must be integers"):
        qcade.solve(corridor(300)).predict(observation)
