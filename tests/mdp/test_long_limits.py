"""Returns within time limits that are far too long to step through."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import qcade
from qcade import MDP
from qcade.evaluation.inspection import inspect_env


def chain(rows):
    return MDP.from_table([[row] for row in rows], start=0)


def earned(mdp, limit):
    return qcade.evaluate(np.zeros(mdp.num_states, int), mdp, max_episode_steps=limit).mean_return


@pytest.mark.parametrize("limit", [839, 841, 10**5 + 3, 10**12 + 7])
def test_cycles_of_unlike_lengths(limit):
    lengths, rows = (11, 13, 5003), [[]]
    for length in lengths:  # each pays 1 on its first step
        first = len(rows)
        rows[0].append((1 / 3, first, 0, False))
        rows += [[(1, first + (i + 1) % length, i == 0, False)] for i in range(length)]
    laps = [-(-(limit - 1) // length) for length in lengths]
    assert earned(chain(rows), limit) == pytest.approx(sum(laps) / 3, rel=1e-12)


@pytest.mark.parametrize("limit", [10**12, 10**12 + 1])
def test_a_large_random_chain_of_period_two(limit):
    rng, half = np.random.default_rng(0), 2000
    rows = [
        [(0.25, int(s) + half * (1 - side), 1 - 2 * side, False) for s in rng.choice(half, 4)]
        for side in (0, 1)
        for _ in range(half)
    ]
    assert earned(chain(rows), limit) == pytest.approx(limit % 2, abs=1e-9)


@pytest.mark.parametrize("limit", [10**7, 10**9, 10**12])
def test_a_chain_that_mixes_more_slowly_than_the_limit(limit):
    p = 2.0**-30  # of swapping a state that pays 1 for one that does not
    mdp = chain([[(1 - p, s, 1 - s, False), (p, 1 - s, 1 - s, False)] for s in (0, 1)])
    expected = limit / 2 - np.expm1(limit * np.log1p(-2 * p)) / (4 * p)
    assert earned(mdp, limit) == pytest.approx(expected, rel=1e-10)


def test_a_long_random_walk_to_a_state_that_pays_for_ever():
    n, limit = 5000, 10**12  # reflected at 0, it takes n(n + 1) steps to arrive
    rows = [[(0.5, max(s - 1, 0), -1, False), (0.5, s + 1, -1, False)] for s in range(n)]
    walk = n * (n + 1)
    expected = 2 * (limit - walk) - walk
    assert earned(chain([*rows, [(1, n, 2, False)]]), limit) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("env_id", ["Taxi-v4", "CliffWalking-v1", "qcade/CoinMaze-v0"])
def test_random_play_agrees_with_stepping_to_the_limit(env_id):
    env, limit = gym.make(env_id), 20_000
    mdp = inspect_env(env).require_mdp()
    pairs = np.repeat(np.arange(len(mdp.first) - 1), np.diff(mdp.first)) // mdp.num_actions
    chance = mdp.probability / mdp.num_actions
    where = (pairs, mdp.next_state)
    moves = sparse.csr_array((chance * ~mdp.terminated, where), shape=(mdp.num_states,) * 2)
    reward, v = np.bincount(pairs, chance * mdp.reward), np.zeros(mdp.num_states)
    for _ in range(limit):
        v = reward + moves @ v
    uniform = np.full((mdp.num_states, mdp.num_actions), 1 / mdp.num_actions)
    report = qcade.evaluate(uniform, mdp, max_episode_steps=limit)
    assert report.mean_return == pytest.approx(mdp.start @ v, rel=1e-9)
