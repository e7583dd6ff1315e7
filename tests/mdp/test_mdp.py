import copy
import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import qcade
from qcade import MDP
from qcade.checks import QcadeWarning

P = np.array([[[0.5, 0.5], [0.0, 1.0]], [[1.0, 0.0], [0.25, 0.75]]])
R = np.array([[1.0, 2.0], [3.0, 4.0]])


def arrays(*given):
    return MDP.from_arrays(*given, order="action-first")


def test_from_arrays():
    mdp = arrays(P, R)
    assert mdp.P[0] == {0: [(0.5, 0, 1, False), (0.5, 1, 1, False)], 1: [(1, 0, 2, False)]}
    assert mdp.P[1][1] == [(0.25, 0, 4, False), (0.75, 1, 4, False)]
    assert mdp.start.tolist() == [0.5, 0.5]


def test_every_form_gives_the_same_table():
    full = np.broadcast_to(R.T[:, :, None], P.shape)
    listed = [sparse.csr_matrix(matrix) for matrix in P]
    dense = arrays(P, R)
    others = [
        MDP.from_arrays(listed, R),
        arrays(P.tolist(), full),
        MDP.from_arrays(P.swapaxes(0, 1), full.swapaxes(0, 1), order="state-first"),
        MDP.from_arrays(listed, [sparse.coo_array(matrix) for matrix in full]),
        MDP.from_table(dense.P, dense.start),
        pickle.loads(pickle.dumps(dense)),
    ]
    assert {mdp.fingerprint for mdp in others} == {dense.fingerprint}


def test_entering_a_terminal_state_ends_the_episode():
    mdp = arrays(P, R * [[1], [0]], None, [1])
    assert mdp.P[0][0] == [(0.5, 0, 1, False), (0.5, 1, 1, True)]
    assert mdp.start.tolist() == [1, 0]


def test_a_table_is_read_only_and_its_input_is_left_alone():
    given = P.copy()
    mdp = arrays(given, R)
    given[0, 0] = [1, 0]
    assert mdp.P[0][0][0][0] == 0.5
    with pytest.raises(ValueError, match="read-only"):
        mdp.reward[0] = 9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((P * 0.9, R), "state 0, action 0: probabilities sum to 0.9"),
        ((P - [[0.6, -0.6], [0, 0]], R), "probabilities must be above 0"),
        ((P * [[1], [0]], R * 0), "state 1 has no available action"),
        ((P * np.nan, R), "not nan"),
        ((P, [[1, 2], [np.nan, 4]]), "state 1, action 0: rewards must be finite"),
        ((P[0], R), r"P must have the shape \[actions, states, states\]"),
        ((P, R[:1]), "R must have the shape"),
        ((P * [[[1]], [[0]]], R), "state 0, action 1 has a reward, but its probabilities sum to 0"),
        ((P, R * 1j), "complex"),
        ((P, R * 0, 0, [0, 1]), "every state is terminal"),
        ((P, R, [0.5, 0.6]), "start probabilities sum to 1.1"),
        ((P, R, 2), "start must be a whole number from 0 to 1"),
        ((P, R, None, [2]), "terminal states must be from 0 to 1"),
    ],
)
def test_bad_arrays_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        arrays(*arguments)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({0: {0: [(1.0, 1, 0, False)]}}, "next states must be from 0 to 0"),
        ({0: {0: [(1.0, -1, 0, False)]}}, "next states must be from 0 to 0"),
        ({0: {0: [(1.0, 0)]}}, "must list"),
        ({1: {0: [(1.0, 0, 0, False)]}}, "numbered from 0"),
        ({0: {"0": [(1.0, 0, 0, False)]}}, "numbered from 0"),
        ({0: {10**12: [(1.0, 0, 0, False)]}}, "number its actions from 0"),
        ({0: {0: [(1.0, 0, 0, "False")]}}, "terminated must be True or False, not 'False'"),
        ({0: {0: [(1.0, 0, False, -1)]}}, "terminated must be True or False, not -1"),
        ({0: {0: [(1.0, 1, 0, False)]}, 1: {}}, "state 1 has no available action"),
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


# From state 0, action 0 leads to state 1 and action 1 to state 2.
FORK = np.array([[[0, 1, 0], [0, 1, 0], [0, 0, 1]], [[0, 0, 1], [0, 1, 0], [0, 0, 1]]])
PAYOFFS = np.array([-0.5, -3, 7])


def test_rewards_on_states_pay_the_terminal_ones_too():
    mdp = MDP.from_arrays(FORK, PAYOFFS, terminal=[1, 2])
    assert qcade.solve(mdp, 0.9).v == pytest.approx([-0.5 + 0.9 * 7, -3, 7])
    assert mdp.start.tolist() == [1, 0, 0]


@pytest.mark.parametrize("rewards", [np.c_[PAYOFFS, PAYOFFS], FORK * PAYOFFS[:, None]])
def test_rewards_that_no_step_pays_are_told_of(rewards):
    with pytest.warns(QcadeWarning, match=r"terminal state 1 are never paid.*shape \[states\]"):
        MDP.from_arrays(FORK, rewards, terminal=[1, 2])


def test_a_table_starts_in_no_terminal_state():
    lake = gym.make("FrozenLake-v1").unwrapped
    assert np.flatnonzero(MDP.from_table(lake.P).start == 0).tolist() == [5, 7, 11, 12, 15]
    assert MDP.from_table(gym.make("CliffWalking-v1").unwrapped.P).start[47] == 0
    bandit = [[[(1, 0, 1, True)], [(1, 0, 0, True)]]]
    assert MDP.from_table(bandit).start.tolist() == [1]
    back_to_start = [[[(1, 1, 0, False)]], [[(1, 0, 1, True)]]]
    assert MDP.from_table(back_to_start).start.tolist() == [0.5, 0.5]


def test_the_shape_shows_the_order():
    for given in (FORK.swapaxes(0, 1), [sparse.csr_array(each) for each in FORK.swapaxes(0, 1)]):
        mdp = MDP.from_arrays(given, PAYOFFS, terminal=[1, 2])
        assert qcade.solve(mdp, 0.9).v == pytest.approx([-0.5 + 0.9 * 7, -3, 7])
    with pytest.raises(ValueError, match=r"or \[states, actions, states\], not \(3, 3, 2\)"):
        MDP.from_arrays(FORK.T, PAYOFFS)


ABSORBING = np.array([[[0.9, 0.1], [0, 1]], [[0.2, 0.8], [0, 1]]])
EMPTIED = ABSORBING * [[1], [0]]
GAP = np.array([[[0.9, 0.1], [0, 0]], [[0.2, 0.8], [1, 0]]])  # state 1 lacks action 0


@pytest.mark.parametrize(
    ("given", "more"),
    [
        (ABSORBING, {"terminal": [1]}),  # the example of release 0.1.0
        (EMPTIED, {"terminal": [1]}),
        (EMPTIED.swapaxes(0, 1), {"terminal": [1]}),
        (GAP, {"available": [[1, 1], [0, 1]]}),
        (GAP.swapaxes(0, 1), {"available": [[1, 1], [0, 1]]}),
    ],
)
def test_with_as_many_states_as_actions_the_values_may_show_the_order(given, more):
    mdp = MDP.from_arrays(given, [[1, 0], [0, 0]], start=0, **more)
    assert [outcome[:2] for outcome in mdp.P[0][1]] == [(0.2, 0), (0.8, 1)]


def test_actions_may_name_the_state_that_they_lead_to():
    mdp = MDP.from_arrays([[[1, 0], [1, 0]], [[0, 1], [0, 1]]], [[0, 5], [0, 0]], terminal=[1])
    assert mdp.P[0][1] == [(1, 1, 5, True)]


@pytest.mark.parametrize(
    "arguments", [(P, [1, 0]), (GAP, R), (ABSORBING.swapaxes(0, 1), [[1, 0], [0, 0]], 0, [1])]
)
def test_an_unclear_order_is_refused(arguments):
    with pytest.raises(ValueError, match=r'as many states as actions.*order="state-first"'):
        MDP.from_arrays(*arguments)


@pytest.mark.parametrize("given", [P, ABSORBING])
def test_an_unclear_call_of_the_first_release_keeps_its_meaning(given):
    with pytest.warns(QcadeWarning, match="as many states as actions") as told:
        mdp = MDP.from_arrays(given, R)
    assert (mdp.P[0][1][0][0], told[0].filename) == (given[1, 0, 0], __file__)


def test_every_way_to_leave_an_action_out_gives_the_same_mdp():
    stay, go, back = [(1, 0, -1, False)], [(1, 1, -2, False)], [(1, 0, -3, False)]
    costs, mask = [[-1, -2], [0, -3]], [[True, True], [False, True]]

    def given(row, rewards, **more):
        rows = [[[1, 0], [0, 1]], [row, [1, 0]]]
        return MDP.from_arrays(rows, rewards, order="state-first", **more)

    forms = [
        given(None, costs),
        given(None, [[-1, -2], [None, -3]]),
        given(None, [[[-1, 0], [0, -2]], [None, [-3, 0]]]),
        given([0, 0], costs),
        given([0, 1], [[-1, -2], [-np.inf, -3]]),
        given([np.nan, np.nan], costs, available=mask),
        MDP.from_table([{0: stay, 1: go}, {1: back}]),
        *(
            MDP.from_table([[stay, go], [gap, back]])
            for gap in (None, [], [(0, 0, 0, False)], [(1, 1, -np.inf, False)])
        ),
    ]
    forms += [pickle.loads(pickle.dumps(forms[0])), forms[0].with_noise(0)]
    assert len({mdp.fingerprint for mdp in forms}) == 1
    assert all(mdp.available.tolist() == mask for mdp in forms)
    assert qcade.solve(forms[0], 0.5).v == pytest.approx([-1 / (1 - 0.5), -3 + 0.5 * -2])


def test_a_state_without_actions_is_terminal():
    mdp = MDP.from_table({0: {0: [(1, 1, 2, True)], 1: [(1, 0, 0, False)]}, 1: {}})
    assert mdp.start.tolist() == [1, 0]
    assert qcade.solve(mdp, 0.5).v == pytest.approx([2, 0])


@pytest.mark.parametrize("count", [3, 6, 7, 13, 97, 700])
@pytest.mark.parametrize("cut", [np.round, np.floor])
def test_six_decimals_are_enough(count, cut):
    row = np.full(count, cut(1e6 / count) / 1e6)
    mdp = MDP.from_arrays(np.tile(row, (1, count, 1)), np.zeros(count), start=row)
    np.testing.assert_allclose([mdp.start, mdp.probability[:count]], 1 / count, rtol=1e-12)
    with pytest.raises(ValueError, match="sum to"):
        MDP.from_arrays(np.tile(row + 3e-6, (1, count, 1)), np.zeros(count))


@pytest.mark.parametrize(
    "edit",
    [
        "env.P = {}",
        "env.P[0] = {}",
        "env.P[0][1] = []",
        "del env.P[0][1]",
        "env.P[0].update({1: []})",
        "env.P[0][1][0] = (1, 0, 0, True)",
        "env.P[0][1].append((1, 0, 0, True))",
        "env.initial_state_distrib = None",
        "env.initial_state_distrib[0] = 1",
    ],
)
def test_an_edit_of_the_model_is_refused_with_advice(edit):
    with pytest.raises(TypeError, match=r"read-only.*MDP.from_table"):
        exec(edit, {"env": gym.make("qcade/CoinGrid-v0").unwrapped})


def test_copies_of_the_model_can_be_edited():
    env = gym.make("qcade/CoinGrid-v0", layout="S.G").unwrapped
    table, start = copy.deepcopy((env.P, env.initial_state_distrib))
    table[1][1][0], start[:2] = (1, 2, 50, True), (0, 1)
    mdp = MDP.from_table(table, start)
    assert mdp.start @ qcade.solve(mdp, 0.5).v == pytest.approx(50)
    assert type(env.initial_state_distrib @ np.ones(3)) is np.float64
