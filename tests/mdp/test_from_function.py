import pickle

import pytest

import qcade
from qcade import MDP


def gamble(capital, action):
    """Stake action + 1 on a coin that wins 40% of the time, to reach 4."""
    if (stake := action + 1) > min(capital, 4 - capital):
        return []
    ends = [(0.4, capital + stake), (0.6, capital - stake)]
    return [(chance, after, float(after == 4), after in (0, 4)) for chance, after in ends]


def test_integer_states_keep_their_numbers():
    mdp = MDP.from_function(gamble, start=2, num_actions=2)
    best = qcade.solve(mdp, gamma=1)
    assert mdp.states == (0, 1, 2, 3, 4)
    assert best.v == pytest.approx([0, 0.4 * 0.4, 0.4, 0.4 + 0.6 * 0.4, 0])
    assert best.policy[1:4].tolist() == [0, 1, 0]
    assert mdp.available[1].tolist() == [True, False]


def test_any_hashable_states_and_a_distribution_of_starts():
    def step(state, action):
        return [(1, "out", state[1] * action, True)]

    mdp = MDP.from_function(step, {("a", 1): 0.25, ("b", 3): 0.75, ("c", 9): 0}, 2)
    assert mdp.states == (("a", 1), ("b", 3), "out")
    assert pickle.loads(pickle.dumps(mdp)).states == mdp.with_noise(0.1).states == mdp.states
    policy = {("a", 1): 1, ("b", 3): 0}
    assert qcade.evaluate(policy, mdp).regret == 0.75 * 3
    assert "state ('b', 3)" in str(qcade.explain(policy, mdp))


@pytest.mark.parametrize(
    ("step", "start", "cause"),
    [
        (lambda s, a: [(1, s + 1, 0, False)], 0, "more than 99 states"),
        (lambda s, a: [(0.5, s, 0, True)], "here", "state 'here', action 0: probabilities sum"),
        (lambda s, a: (1, s, 0, True), 0, "must give a list"),
        (lambda s, a: [(1, [s], 0, True)], 0, "unhashable"),
        (lambda s, a: [(1, s, float("nan"), True)], 0, "must be finite"),
        (lambda s, a: [(1, s, True, -3)], 0, "another order"),
        (lambda s, a: None, "here", "state 'here' has no outcome"),
        (gamble, [1, 2], "or a dict"),
        (gamble, {1: 0.5, 2: 0.4}, "sum to 0.9"),
        (gamble, {}, "no state"),
    ],
)
def test_an_error_names_the_cause(step, start, cause):
    with pytest.raises(ValueError, match=cause):
        MDP.from_function(step, start, 2, max_states=99)
