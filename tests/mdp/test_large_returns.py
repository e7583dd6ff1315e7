"""Returns on MDPs large enough for every shortcut, against plain backups of every state."""

import numpy as np
import pytest
from scipy import sparse

from qcade import MDP, threads
from qcade.benchmarks.speed.problems import planning_problem
from qcade.mdp import model
from qcade.mdp.returns import exact_baseline_returns, exact_optimum, exact_return

STATES, ACTIONS = 2500, 4
KINDS = (
    "random", "sticky random", "ending random", "signed random", "sparse random", "periodic random",
    "maze", "ending grid", "tolled grid",
)  # fmt: skip


@pytest.fixture(autouse=True)
def single_steps_in_parts(monkeypatch):
    monkeypatch.setattr(model, "_OUTCOMES_PER_UNIT", 200)


def build(kind, one_start=False, noise=0.0):
    rng = np.random.default_rng(0)
    P, R = planning_problem(kind.split()[-1], STATES)
    states, terminal = len(R), []
    if kind == "sticky random":  # one state is left far more slowly than the others mix
        stays = 0.9 * (np.arange(states) == 7)
        P = [sparse.diags_array(1 - stays) @ p + sparse.diags_array(stays) for p in P]
    elif kind == "ending random":
        terminal = list(range(0, states, 50))
    elif kind == "signed random":
        R = R - R.mean()
    elif kind == "sparse random":
        R = R * (rng.random(R.shape) < 0.002)
    elif kind == "ending grid":
        terminal = [states // 2 + 25]
    elif kind == "tolled grid":  # only one action's reward differs, and only in one state
        R[states - 60, 2] = 5
    elif kind == "periodic random":
        side = np.arange(states) % 2
        for p in P:
            p.indices[:] = p.indices // 2 * 2 + np.repeat(1 - side, np.diff(p.indptr))
        P = [sparse.csr_array(p.toarray()) for p in P]
    R[terminal] = 0
    start = 102 if one_start else None
    return MDP.from_arrays(P, R, start, terminal or None).with_noise(noise)


def by_plain_backups(mdp, limit, chances=None):
    going_on = mdp.probability * ~mdp.terminated
    shape = (mdp.num_states * ACTIONS, mdp.num_states)
    moves = sparse.csr_array((going_on, mdp.next_state, mdp.first), shape=shape)
    reward, v = np.add.reduceat(mdp.probability * mdp.reward, mdp.first[:-1]), np.zeros(shape[1])
    for _ in range(limit):
        q = (reward + moves @ v).reshape(-1, ACTIONS)
        q = (1 - mdp.noise) * q + mdp.noise * q.mean(axis=1, keepdims=True)
        v = q.max(axis=1) if chances is None else (chances * q).sum(axis=1)
    return mdp.start @ v


def policies(mdp):
    rng = np.random.default_rng(1)
    actions = rng.integers(ACTIONS, size=mdp.num_states)
    return actions, rng.dirichlet(np.ones(ACTIONS), mdp.num_states)


def returns(mdp, limit):
    earned = [exact_return(mdp, limit, policy) for policy in policies(mdp)]
    return [exact_optimum(mdp, limit), *earned, *exact_baseline_returns(mdp, limit)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("limit", "one_start", "noise"),
    [(5, True, 0), (41, False, 0.1), (60, True, 0), (150, False, 0)],
)
def test_shortcuts_agree_with_plain_backups(kind, limit, one_start, noise):
    mdp, rows = build(kind, one_start, noise), np.eye(ACTIONS)
    actions, chances = policies(mdp)
    expected = [
        by_plain_backups(mdp, limit, policy) for policy in (None, rows[actions], chances, 0.25)
    ]
    expected.append(max(by_plain_backups(mdp, limit, row) for row in rows))
    assert returns(mdp, limit) == pytest.approx(expected, rel=1e-12, abs=1e-13)


@pytest.mark.parametrize("limit", [39, 40, 41, 42])
def test_a_prize_just_within_the_limit_or_just_beyond_it(limit):
    n = 100_000  # a ring that pays 1 in every thousandth state, from the last 40 before each
    states = np.arange(n)
    start = (states % 1000 >= 960) / 4000
    arrays = np.ones(n), (states + 1) % n, states % 1000 == 0, np.zeros(n, bool)
    mdp = MDP(np.arange(n + 1), *arrays, start)
    expected = pytest.approx(min(limit - 1, 40) / 40, rel=1e-12)
    assert exact_optimum(mdp, limit) == expected
    assert exact_return(mdp, limit, np.zeros(n, int)) == expected


@pytest.mark.parametrize("kind", ["sticky random", "ending grid"])
def test_returns_do_not_depend_on_the_number_of_cores(kind, monkeypatch):
    found = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "cores", lambda count=count: count)
        found.append(returns(build(kind), 100))
    assert found[0] == found[1]


def test_an_action_that_trails_for_long_still_comes_to_win():
    # State 0 takes 1 at once, or moves to state 1, which pays 0.001 for ever.
    n, limit = 2000, 3000
    successors, rewards = np.repeat(np.arange(n), 2), np.zeros((n, 2))
    successors[:2], successors[4:] = (2, 1), 2
    rewards[0, 0], rewards[1], rewards[2:, 1] = 1, 0.001, -1
    rewards[3, 0] = 100  # so that the first step's changes dwarf the later ones
    arrays = np.ones(2 * n), successors, rewards.ravel(), np.zeros(2 * n, bool)
    mdp = MDP(np.arange(2 * n + 1), *arrays, np.full(n, 1 / n))
    expected = (0.001 * (limit - 1) + 0.001 * limit + 100) / n
    assert exact_optimum(mdp, limit) == pytest.approx(expected, rel=1e-12)
