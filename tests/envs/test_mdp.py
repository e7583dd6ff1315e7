import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

from qcade import MDP

P = np.array([[[0.5, 0.5], [0.0, 1.0]], [[1.0, 0.0], [0.25, 0.75]]])
R = np.array([[1.0, 2.0], [3.0, 4.0]])


def test_from_arrays():
    mdp = MDP.from_arrays(P, R)
    assert mdp.P[0] == {0: [(0.5, 0, 1, False), (0.5, 1, 1, False)], 1: [(1, 0, 2, False)]}
    assert mdp.P[1][1] == [(0.25, 0, 4, False), (0.75, 1, 4, False)]
    assert mdp.start.tolist() == [0.5, 0.5]


def test_every_form_gives_the_same_table():
    full = np.broadcast_to(R.T[:, :, None], P.shape)
    listed = [sparse.csr_matrix(matrix) for matrix in P]
    dense = MDP.from_arrays(P, R)
    others = [
        MDP.from_arrays(listed, R),
        MDP.from_arrays(P.tolist(), full),
        MDP.from_arrays(listed, [sparse.coo_array(matrix) for matrix in full]),
        MDP.from_table(dense.P, dense.start),
        pickle.loads(pickle.dumps(dense)),
    ]
    assert {mdp.fingerprint for mdp in others} == {dense.fingerprint}


def test_entering_a_terminal_state_ends_the_episode():
    mdp = MDP.from_arrays(P, R, terminal=[1])
    assert mdp.P[0][0] == [(0.5, 0, 1, False), (0.5, 1, 1, True)]
    assert mdp.start.tolist() == [1, 0]


def test_a_table_is_read_only_and_its_input_is_left_alone():
    given = P.copy()
    mdp = MDP.from_arrays(given, R)
    given[0, 0] = [1, 0]
    assert mdp.P[0][0][0][0] == 0.5
    with pytest.raises(ValueError, match="read-only"):
        mdp.reward[0] = 9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((P * 0.9, R), "state 0, action 0: probabilities sum to 0.9"),
        ((P - [[0.6, -0.6], [0, 0]], R), "probabilities must be above 0"),
        ((P * [[1], [0]], R), "state 1, action 0: probabilities sum to 0"),
        ((P * np.nan, R), "not nan"),
        ((P, [[1, 2], [np.nan, 4]]), "state 1, action 0: rewards must be finite"),
        ((P[0], R), r"P must have the shape \[actions, states, states\]"),
        ((P, R[0]), "R must have the shape"),
        ((P, R, [0.5, 0.6]), "start probabilities sum to 1.1"),
        ((P, R, 2), "start must be a whole number from 0 to 1"),
        ((P, R, None, [2]), "terminal states must be from 0 to 1"),
    ],
)
def test_bad_arrays_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        MDP.from_arrays(*arguments)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({0: {0: [(1.0, 1, 0, False)]}}, "next states must be from 0 to 0"),
        ({0: {0: [(1.0, -1, 0, False)]}}, "next states must be from 0 to 0"),
        ({0: {0: [(1.0, 0)]}}, "must list"),
        ({1: {0: [(1.0, 0, 0, False)]}}, "numbered from 0"),
    ],
)
def test_bad_tables_are_refused(table, cause):
    with pytest.raises(ValueError, match=cause):
        MDP.from_table(table)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_step_follows_the_table(noise):
    lake = gym.make("FrozenLake-v1").unwrapped
    plain = MDP.from_table(lake.P, 14)
    mdp = MDP(*(getattr(plain, name) for name in MDP.ARRAYS), noise=noise)
    env, draws = gym.make("qcade/MDP-v0", mdp=mdp), 20_000
    env.reset(seed=0)
    counts = Counter((env.reset(), env.step(2)[:3])[1] for _ in range(draws))
    expected = Counter()
    for action in range(4):
        for chance, *outcome in lake.P[14][action]:
            expected[tuple(outcome)] += chance * (noise / 4 + (1 - noise) * (action == 2))
    for outcome in expected | counts:
        assert counts[outcome] / draws == pytest.approx(expected[outcome], abs=0.012)
