"""Loops as students write them, right and wrong. The tutor must find out what each does."""

import itertools
import random
from collections import defaultdict
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest

import qcade

# A world, its time limit, and a grid's shape.
WORLDS = {
    "lake": ("FrozenLake-v1", {"desc": ["SFF", "FHF", "FFG"], "max_episode_steps": 12}, (3, 3)),
    "cliff": ("CliffWalking-v1", {"max_episode_steps": 60}, (4, 12)),
    "taxi": ("Taxi-v4", {"max_episode_steps": 50}, (25, 20)),
}
RULES = ("q-learning", "sarsa", "expected-sarsa", "td(0)")
STORES = ("array", "float32", "grid", "lists", "rows", "pairs", "get", "nested", "rebound")
RATES = ("constant", "one", "1/N", "1/N^0.7", "episode", "step", "1/N(s)")
BUGS = (
    "bootstraps-at-termination", "stops-at-timeout", "argmax-for-max", "state-for-next-state",
    "missing-old-value", "wrong-cell", "never-updates", "wrong-gamma", "no-exploration",
)  # fmt: skip


class Table:
    """The ways to keep values, behind `get` and `put`."""

    def __init__(self, store, states, actions, grid, first):
        self.store, self.width = store, grid[1]
        values = first((states, actions) if actions else states)
        self.q = {
            "float32": lambda: values.astype(np.float32),
            "grid": lambda: values.reshape(*grid, *values.shape[1:]),
            "lists": values.tolist,
            "rows": lambda: defaultdict(lambda: first(actions) if actions else float(first(1)[0])),
            "pairs": lambda: defaultdict(lambda: float(first(1)[0])),
            "get": dict,
            "nested": lambda: {
                s: dict(enumerate(row)) if actions else row for s, row in enumerate(values.tolist())
            },
        }.get(store, lambda: values)()

    def place(self, s, a):
        if self.store == "grid":
            return self.q, divmod(s, self.width) + (() if a is None else (a,))
        if a is None:
            return self.q, s
        return (self.q, (s, a)) if self.store in ("pairs", "get") else (self.q[s], a)

    def get(self, s, a=None):
        holder, key = self.place(s, a)
        return holder.get(key, 0.0) if self.store == "get" else holder[key]

    def put(self, s, a, value):
        if self.store == "rebound":
            self.q = self.q.copy()
        holder, key = self.place(s, a)
        holder[key] = value


@dataclass
class Loop:
    world: str = "cliff"
    rule: str = "q-learning"
    store: str = "array"
    rate: str = "constant"
    bug: str | None = None
    variant: int = 0
    first: str = "zeros"
    gamma: float = 0.9
    alpha: float = 0.5
    epsilon_decay: float = 1.0
    blend: bool = False  # (1 - α) Q + α target
    late: bool = False  # the last update comes after `reset`
    tests: bool = False  # greedy episodes between the others
    masks: bool = True  # or else it counts on the zeros of terminal states
    seed: int = 0
    steps: int = 1500
    epsilon_step: float = 1.0  # its decay at each step, down to 0.05

    def run(self):
        name, arguments, grid = WORLDS[self.world]
        env, self.rng = gym.make(name, **arguments), random.Random(self.seed)
        self.actions, numbers = int(env.action_space.n), np.random.default_rng(self.seed)
        first = {"zeros": np.zeros, "random": numbers.random, "low": lambda n: np.full(n, -200.0)}
        columns = 0 if self.rule == "td(0)" else self.actions
        self.table = Table(self.store, env.observation_space.n, columns, grid, first[self.first])
        q = (lambda: self.table.q) if self.store == "rebound" else self.table.q
        stated = 0.8 if self.bug == "wrong-gamma" else self.gamma if self.seed % 2 else None
        env = qcade.Tutor(env, q, gamma=stated)
        self.visits, self.count, self.episode = defaultdict(int), 0, 0
        self.epsilon = 0 if self.bug == "no-exploration" else 0.4
        s, _ = env.reset(seed=self.seed)
        while self.count < self.steps:
            s = self.learn_episode(env, s)
            self.episode, self.epsilon = self.episode + 1, self.epsilon * self.epsilon_decay
            if self.tests and self.episode % 4 == 0:
                done = False
                while not done:
                    s, _, *ends, _ = env.step(self.choose(s, 0))
                    done = any(ends)
                s, _ = env.reset()
        return env.report()

    def row(self, s):
        return [self.table.get(s, a) for a in range(self.actions)]

    def choose(self, s, epsilon):
        if self.rule == "td(0)" or self.rng.random() < epsilon:
            return self.rng.randrange(self.actions)
        row = self.row(s)
        best = [a for a, value in enumerate(row) if value == max(row)]
        return self.rng.choice(best) if epsilon else best[0]

    def learn_episode(self, env, s):
        start, a, done = s, self.choose(s, self.epsilon), False
        while not done:
            s2, r, terminated, truncated, _ = env.step(a)
            done, self.count = terminated or truncated, self.count + 1
            following = env.reset()[0] if done and self.late else None
            a2 = self.choose(s2, self.epsilon) if self.rule == "sarsa" or self.late else None
            cell = s, a
            if self.bug == "wrong-cell":
                cell = [(s2, a), (start, a), (s, self.choose(s2, 1))][self.variant]
            ends = {"bootstraps-at-termination": False, "stops-at-timeout": done}
            stops = ends.get(self.bug, terminated and self.masks)
            self.update(*cell, r + (0 if stops else self.gamma * self.bootstrap(s, s2, a2)))
            self.epsilon = max(self.epsilon * self.epsilon_step, min(self.epsilon, 0.05))
            s, a = s2, self.choose(s2, self.epsilon) if a2 is None else a2
        return env.reset()[0] if following is None else following

    def bootstrap(self, s, s2, a2):
        s2 = s if self.bug == "state-for-next-state" else s2
        if self.rule == "td(0)":
            return self.table.get(s2)
        row = self.row(s2)
        if self.rule == "expected-sarsa":
            chances = np.full(self.actions, self.epsilon / self.actions)
            chances[np.argmax(row)] += 1 - self.epsilon
            return chances @ row
        if self.rule == "sarsa":
            return row[a2]
        return np.argmax(row) if self.bug == "argmax-for-max" else max(row)

    def update(self, s, a, target):
        a = None if self.rule == "td(0)" else a
        self.visits[s, a] += 1
        self.visits[s] += 1
        alpha = {
            "constant": self.alpha,
            "one": 1,
            "1/N": 1 / self.visits[s, a],
            "1/N^0.7": self.visits[s, a] ** -0.7,
            "1/N(s)": 10 / (10 + self.visits[s]),
            "episode": max(0.05, self.alpha * 0.98**self.episode),
            "step": self.alpha * 0.9995**self.count,
        }[self.rate]
        old = self.table.get(s, a)
        new = (1 - alpha) * old + alpha * target if self.blend else old + alpha * (target - old)
        if self.bug == "missing-old-value":
            new = [old + alpha * target, alpha * target, alpha * (target - old)][self.variant]
        if self.bug != "never-updates":
            self.table.put(s, a, new)


def drawn(seed, bug):
    """A loop with every choice made by lot, but for those that let its bug change a number."""
    rng = random.Random(seed)
    loop = Loop(
        rng.choice([*WORLDS]), rng.choice(RULES), rng.choice(STORES), rng.choice(RATES), bug,
        rng.randrange(3), rng.choice(["zeros", "random"]), rng.choice([0.9, 0.95, 0.99, 0.937, 1]),
        rng.choice([0.1, 0.25, 0.5, 0.81]), rng.choice([1, 0.99]), rng.random() < 0.5,
        rng.random() < 0.3, rng.random() < 0.3, seed=seed,
    )  # fmt: skip
    if bug == "bootstraps-at-termination":
        loop.world, loop.first = "lake", "random"
    elif bug == "stops-at-timeout":
        loop.world = rng.choice(["cliff", "taxi"])
        loop.first = "random" if loop.world == "taxi" else loop.first
    elif bug == "argmax-for-max":
        loop.rule = "q-learning"
    elif bug == "no-exploration":
        loop.rule, loop.world = rng.choice(RULES[:2]), rng.choice(["lake", "cliff"])
        loop.first = "zeros" if loop.world == "lake" else "low"
        loop.gamma, loop.store = 0.9, rng.choice(STORES[:4])
    elif bug == "missing-old-value" and loop.rate == "one":
        loop.rate = "constant"
    elif bug == "wrong-cell" and loop.rule == "td(0)":
        loop.variant %= 2
    if loop.store == "get":
        loop.store, loop.first = ("pairs", "random") if loop.first != "zeros" else ("get", "zeros")
    loop.tests &= loop.rule != "td(0)"  # which has no greedy policy
    loop.masks = loop.first != "zeros" or rng.random() < 0.5
    return loop


def is_recognised(loop, report):
    rate = {"constant": loop.alpha, "one": 1}.get(loop.rate)
    found = report.rule, report.gamma, None if report.decay else report.learning_rate
    return found == (loop.rule, loop.gamma, rate)


def test_right_loops_are_recognised_exactly_and_never_accused():
    for loop in (drawn(seed, None) for seed in range(37)):
        report = loop.run()
        assert report.bugs == [], loop
        assert is_recognised(loop, report), loop


def test_planted_bugs_are_named_and_no_others():
    missed = []
    for (kind, bug), number in itertools.product(enumerate(BUGS, 1), range(7)):
        report = (loop := drawn(100 * kind + number, bug)).run()
        assert [each.name for each in report.bugs] in ([bug], []), loop
        # SARSA is Q-learning where it never explores.
        assert report.rule == "unknown" or bug == "no-exploration" or is_recognised(loop, report), (
            loop
        )
        missed += [] if report.bugs else [loop]
    assert len(missed) <= 0.05 * 7 * len(BUGS), missed


@pytest.mark.parametrize(
    "loop",
    [
        Loop("cliff", rate="1/N^0.7", epsilon_decay=0.95, gamma=0.937),
        Loop("taxi", rate="1/N(s)", epsilon_step=0.998, first="random", seed=1),
        Loop("lake", rate="1/N(s)", epsilon_step=0.998, gamma=0.99, seed=1),
        Loop("cliff", rate="1/N(s)", epsilon_decay=0.99, bug="missing-old-value"),
        Loop("cliff", rate="1/N^0.7", epsilon_step=0.998, bug="missing-old-value", variant=1),
        Loop("lake", rate="1/N^0.7", epsilon_decay=0.99, bug="missing-old-value", variant=2),
        Loop("cliff", rate="1/N^0.7", epsilon_decay=0.99, bug="wrong-gamma"),
    ],
)
def test_expected_sarsa_whose_epsilon_and_rate_both_decay(loop):
    loop.rule = "expected-sarsa"
    report = loop.run()
    assert [each.name for each in report.bugs] == [loop.bug] * bool(loop.bug)
    assert is_recognised(loop, report)
    assert report.decay.endswith("visits to s" if loop.rate == "1/N(s)" else "visits to (s, a)")


@pytest.mark.parametrize(
    ("seed", "bug"),
    [
        (23014, "state-for-next-state"),  # Expected SARSA, with only 41 updates within episodes
        (23047, "state-for-next-state"),  # and one that bootstraps at their ends too
        (23096, "state-for-next-state"),  # and one whose rate falls with time
        (24078, "missing-old-value"),  # TD(0), whose other updates show only α times γ
    ],
)
def test_the_ends_of_episodes_show_the_rate_where_only_the_goal_pays(seed, bug):
    report = (loop := drawn(seed, bug)).run()
    assert [each.name for each in report.bugs] == [bug]
    assert is_recognised(loop, report)


def test_a_rate_of_one_is_not_a_missing_old_value():
    loop = Loop("taxi", "expected-sarsa", rate="one", first="random", gamma=0.99, late=True)
    loop.seed, loop.steps, loop.epsilon_step = 7003, 50, 0.99
    assert loop.run().bugs == []


@pytest.mark.parametrize("rate", ["1/N^0.7", "step"])
@pytest.mark.parametrize(("world", "steps"), [("cliff", 30), ("taxi", 60), ("lake", 250)])
def test_a_short_run_of_expected_sarsa_is_not_accused(world, steps, rate):
    loop = Loop(world, "expected-sarsa", rate=rate, epsilon_step=0.99, seed=1, steps=steps)
    assert loop.run().bugs == []
