"""The tutor on single loops: its numbers, the forms of table, and rules that it does not know."""

from collections import defaultdict, deque

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import qcade

WORLDS = {
    "lake": lambda: gym.make("FrozenLake-v1", desc=["SFF", "FHF", "FFG"]),
    "cliff": lambda: gym.make("CliffWalking-v1", max_episode_steps=60),
}


def play(env, values, learn, steps=1200, epsilon=0.4, seed=0):
    """ε-greedy by `values(s)`. `learn` gets s, a, r, s', terminated and done."""
    rng, (s, _) = np.random.default_rng(seed), env.reset(seed=seed)
    for _ in range(steps):
        row = np.asarray(values(s))
        best = np.flatnonzero(row == row.max())
        a = int(rng.integers(len(row)) if rng.random() < epsilon else rng.choice(best))
        s2, r, terminated, truncated, _ = env.step(a)
        learn(s, a, r, s2, terminated, terminated or truncated)
        s = env.reset()[0] if terminated or truncated else s2
    return env.report()


def q_learning(q, shaped=lambda s, r, s2, ended: r):
    def learn(s, a, r, s2, ended, done):
        q[s][a] += 0.5 * (shaped(s, r, s2, ended) + 0.9 * max(q[s2]) * (not ended) - q[s][a])

    return learn


def watched(world="cliff", **options):
    env = WORLDS[world]()
    q = np.zeros((env.observation_space.n, 4))
    return qcade.Tutor(env, q, **options), q


def double_q(q):
    other, rng = np.zeros_like(q), np.random.default_rng(0)

    def learn(s, a, r, s2, ended, done):
        one, two = (q, other) if rng.random() < 0.5 else (other, q)
        one[s, a] += 0.5 * (r + 0.9 * two[s2, one[s2].argmax()] * (not ended) - one[s, a])

    return learn


def n_step(q, n=2):
    recent = deque()

    def learn(s, a, r, s2, ended, done):
        recent.append((s, a, r))
        while len(recent) == n or (done and recent):
            target = sum(0.9**i * step[2] for i, step in enumerate(recent))
            target += 0.9 ** len(recent) * q[s2].max() * (not ended)
            pair = recent.popleft()[:2]
            q[pair] += 0.5 * (target - q[pair])

    return learn


def traces(q):
    trace = np.zeros_like(q)

    def learn(s, a, r, s2, ended, done):
        trace[s, a] = 1
        q[:] += 0.3 * (r + 0.9 * q[s2].max() * (not ended) - q[s, a]) * trace
        trace[:] *= 0.7 * (not done)

    return learn


def dyna(q):
    memory, rng, direct = [], np.random.default_rng(0), q_learning(q)

    def learn(*step):
        memory.append(step)
        for i in [-1, *rng.integers(len(memory), size=2)]:
            direct(*memory[i])

    return learn


def policy_gradient(q):
    def learn(s, a, r, s2, ended, done):
        chances = np.exp(q[s]) / np.exp(q[s]).sum()
        q[s] += 0.01 * (r + 0.1) * (np.eye(4)[a] - chances)

    return learn


OTHER_RULES = {
    "double": double_q,
    "n-step": n_step,
    "monte carlo": lambda q: n_step(q, 10**6),
    "traces": traces,
    "dyna": dyna,
    "policy gradient": policy_gradient,
    "step cost": lambda q: q_learning(q, lambda s, r, s2, ended: r - 0.04),
    "scaled": lambda q: q_learning(q, lambda s, r, s2, ended: 10 * r),
    "potential": lambda q: q_learning(q, lambda s, r, s2, ended: r + 0.09 * s2 - 0.1 * s),
    "bad ends": lambda q: q_learning(q, lambda s, r, s2, ended: r - (ended and r < 1) - (r < -9)),
}


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("rule", OTHER_RULES)
def test_another_rule_is_unknown_and_no_bug(rule, world):
    env, q = watched(world, gamma=0.9)
    report = play(env, q.__getitem__, OTHER_RULES[rule](q))
    assert (report.rule, report.bugs) == ("unknown", [])
    assert "need not be a bug" in report.notes[0]


def test_a_bug_comes_with_its_first_step_and_numbers():
    q = np.ones((48, 4))
    env = qcade.Tutor(gym.make("CliffWalking-v1", max_episode_steps=13), q)

    def learn(s, a, r, s2, ended, done):
        q[s, a] += 0.5 * (r + 0.9 * q[s2].max() * (not done) - q[s, a])

    s, _ = env.reset(seed=0)
    for a in [0, 0, *[1] * 11]:  # up twice and then right, so the last is from 22 to 23
        s2, r, ended, done, _ = env.step(a)
        learn(s, a, r, s2, ended, done)
        s = s2
    [bug] = play(env, q.__getitem__, learn, 300).bugs
    assert (bug.name, bug.step) == ("stops-at-timeout", 13)
    assert "Q(22, 1) became    1 + 0.5 × [-1 - 1] = 0\n" in bug.message
    assert "Q(22, 1) should be 1 + 0.5 × [-1 + 0.9 × 1 - 1] = 0.45" in bug.message


def test_sarsa_that_draws_its_next_action_twice_is_sarsa():
    (env, q), rng = watched(), np.random.default_rng(1)

    def learn(s, a, r, s2, ended, done):
        a2 = rng.integers(4) if rng.random() < 0.1 else q[s2].argmax()
        q[s, a] += 0.5 * (r + 0.9 * q[s2, a2] - q[s, a])

    report = play(env, q.__getitem__, learn, epsilon=0.1)
    assert (report.rule, report.gamma, report.learning_rate, report.bugs) == ("sarsa", 0.9, 0.5, [])


def test_greedy_play_is_no_bug_where_zeros_are_optimistic():
    for steps in 700, 6000:  # on its way, and arrived
        env, q = watched()
        report = play(env, q.__getitem__, q_learning(q), steps, epsilon=0)
        assert (report.rule, report.bugs) == ("q-learning", [])
    assert report.evaluation.regret == 0


def test_a_loop_that_has_met_no_reward_is_not_accused():
    q = np.zeros((64, 4))
    env = qcade.Tutor(gym.make("FrozenLake8x8-v1"), q)
    report = play(env, q.__getitem__, q_learning(q), 700)
    assert not q.any()
    assert (report.rule, report.bugs) == ("unknown", [])


def test_a_table_that_was_replaced_is_pointed_out():
    env, _ = watched()
    q = np.zeros((48, 4))
    report = play(env, q.__getitem__, q_learning(q), 4000, epsilon=0.1)
    assert report.bugs == []
    assert "lambda: q" in report.notes[0]


@pytest.mark.parametrize("key", [lambda s: divmod(s, 12), str])
def test_a_dict_by_cell_or_by_text_gains_no_key(key):
    q, met = defaultdict(lambda: [0.0] * 4), set()
    env = qcade.Tutor(WORLDS["cliff"](), q)

    def learn(s, a, r, s2, ended, done):
        met.update([key(s), key(s2)])
        q_learning(q)(key(s), a, r, key(s2), ended, done)

    assert play(env, lambda s: q[key(s)], learn, 200).rule == "q-learning"
    assert len(env.curve.returns) > 1
    assert q.keys() == met


@pytest.mark.parametrize("q", [np.zeros((33, 12, 2, 2)), defaultdict(lambda: np.zeros(2))])
def test_observations_with_parts(q):
    env = qcade.Tutor(gym.make("Blackjack-v1"), q)
    report = play(env, q.__getitem__, q_learning(q))
    assert (report.rule, report.gamma, report.bugs) == ("q-learning", 0.9, [])
    assert report.evaluation.mean_return == qcade.evaluate(lambda s: q[s].argmax(), env).mean_return


def test_the_curve_is_the_exact_return_of_each_moment():
    env, q = watched("lake", evaluate_every=300)
    tables, learn = [q.copy()], q_learning(q)
    play(env, q.__getitem__, lambda *step: (learn(*step), tables.append(q.copy())))
    assert env.curve.steps.tolist() == [0, 300, 600, 900, 1200]
    expected = [qcade.evaluate(table.argmax(1), env).mean_return for table in tables[::300]]
    assert env.curve.returns.tolist() == expected
    assert expected[-1] > expected[0]


def test_watching_changes_nothing(tmp_path):
    tables = []
    for gif in None, tmp_path / "loop.gif":
        env, q = watched(gif=gif)
        play(env, q.__getitem__, q_learning(q), 4)
        env.close()
        tables.append(q)
    assert np.array_equal(*tables)
    with Image.open(gif) as picture:
        assert picture.n_frames == 5


def test_past_its_memory_it_says_what_it_examined(monkeypatch):
    monkeypatch.setattr("qcade.tutor.wrapper.MOST_NUMBERS", 2000)
    env, q = watched()
    report = play(env, q.__getitem__, q_learning(q), 300)
    assert (report.rule, report.notes) == ("q-learning", ["It examined the first 100 steps."])


@pytest.mark.parametrize(
    ("env", "q", "cause"),
    [
        ("CliffWalking-v1", np.zeros((16, 4)), r"needs \(48, 4\)"),
        ("CliffWalking-v1", np.zeros((48, 3)), r"needs \(48, 4\)"),
        ("CliffWalking-v1", "q", "not this str"),
        ("CartPole-v1", {}, "discrete observations"),
        ("Pendulum-v1", {}, "Discrete actions"),
    ],
)
def test_what_it_cannot_watch_is_refused(env, q, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        qcade.Tutor(gym.make(env), q)


@pytest.mark.parametrize(
    ("bug", "new"),
    [
        ("missing-old-value", lambda q, s, a, r, s2: 0.1 * (r + 0.99 * q[s2].max())),
        ("missing-old-value", lambda q, s, a, r, s2: 0.1 * (r + 0.99 * q[s2].max() - q[s, a])),
        ("missing-old-value", lambda q, s, a, r, s2: q[s, a] + 0.1 * (r + 0.99 * q[s2].max())),
        (
            "state-for-next-state",
            lambda q, s, a, r, s2: 0.9 * q[s, a] + 0.1 * r + 0.099 * max(q[s]),
        ),
    ],
)
def test_bugs_show_where_only_the_goal_pays(bug, new):
    q = np.zeros((16, 4))
    env = qcade.Tutor(gym.make("FrozenLake-v1"), q)

    def learn(s, a, r, s2, ended, done):
        q[s, a] = new(q, s, a, r, s2)

    report = play(env, q.__getitem__, learn, 4000)
    assert ([each.name for each in report.bugs], report.gamma) == ([bug], 0.99)


DICTS = {
    "rows": lambda: (q := defaultdict(lambda: [0.0] * 4), lambda s, a: (q[s], a)),
    "pairs": lambda: (q := defaultdict(float), lambda s, a: (q, (s, a))),
}


@pytest.mark.parametrize("kind", DICTS)
def test_a_write_that_makes_a_dicts_entry_counts_as_a_change(kind):
    """Only the goal pays, so the one value that ever differs from 0 is new when it is written."""
    q, place = DICTS[kind]()
    env = qcade.Tutor(gym.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False), q)

    def values(s):
        return [holder[key] for holder, key in (place(s, a) for a in range(4))]

    def learn(s, a, r, s2, ended, done):
        old, (holder, key) = values(s)[a], place(s2, a)
        holder[key] = old + 0.5 * (r + 0.9 * max(values(s2)) * (not ended) - old)

    [bug] = play(env, values, learn, 300).bugs
    assert bug.name == "wrong-cell"
    assert "Q(3, 2) became 0.5, but this step should have updated Q(2, 2)." in bug.message


@pytest.mark.parametrize(
    "first", [lambda s: [0.0, 1.0, 2.0, 0.0], lambda s: [0.0 if s in (4, 8) else 1.0] * 4]
)
def test_a_dicts_first_values_may_differ_by_action_or_at_the_ends(first):
    class Table(dict):
        def __missing__(self, s):
            return self.setdefault(s, first(s))

    env = qcade.Tutor(WORLDS["lake"](), q := Table())
    report = play(env, q.__getitem__, q_learning(q), 100)
    assert (report.rule, report.bugs) == ("q-learning", [])


@pytest.mark.parametrize("key", [lambda s, a: (a, s), "{}-{}".format])
@pytest.mark.parametrize("world", WORLDS)
def test_a_right_loop_whose_keys_cannot_be_read_is_not_accused(world, key):
    q = defaultdict(float)
    env = qcade.Tutor(WORLDS[world](), q)

    def values(s):
        return [q[key(s, a)] for a in range(4)]

    def learn(s, a, r, s2, ended, done):
        q[key(s, a)] += 0.5 * (r + 0.9 * max(values(s2)) * (not ended) - q[key(s, a)])

    report = play(env, values, learn, 300)
    assert (report.rule, report.bugs, report.evaluation) == ("unknown", [], None)
    assert any(f"uses q[{each!r}]" in report.notes[0] for each in q)


def test_keys_to_spare_hide_no_bug():
    q = {s: [0.0] * 4 for s in range(100)}
    report = play(qcade.Tutor(WORLDS["cliff"](), q), q.__getitem__, lambda *step: None, 300)
    assert [bug.name for bug in report.bugs] == ["never-updates"]
