import copy
import pickle
import random
import threading
from math import comb

import gymnasium as gym
import numpy as np
import pygame
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import FlattenObservation, TimeLimit, TransformReward
from minigrid.envs import DoorKeyEnv

import qcade
from qcade.envs.tabulated.draws import Enumeration
from qcade.envs.tabulated.walk import hashable
from qcade.evaluation.indexing import Indexer


class Chase(gym.Env):
    """The task of Gymnasium's tutorial: reach a target that never starts under the agent."""

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 4}

    def __init__(self, size=3, render_mode=None):
        self.size, self.render_mode, self.canvas = size, render_mode, pygame.Surface((size, size))
        self.clock = pygame.time.Clock()
        cell = spaces.Box(0, size - 1, (2,), int)
        self.observation_space = spaces.Dict({"agent": cell, "target": cell})
        self.action_space = spaces.Discrete(4)

    def look(self):
        return {"agent": self.agent, "target": self.target}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.agent = self.target = self.np_random.integers(0, self.size, size=2, dtype=int)
        while np.array_equal(self.agent, self.target):
            self.target = self.np_random.integers(0, self.size, size=2, dtype=int)
        return self.look(), {}

    def step(self, action):
        move = [(1, 0), (0, 1), (-1, 0), (0, -1)][action]
        self.agent = np.clip(self.agent + move, 0, self.size - 1)
        arrived = np.array_equal(self.agent, self.target)
        return self.look(), int(arrived), arrived, False, {}

    def render(self):
        self.canvas.fill("white")
        self.canvas.set_at(self.target, "red")
        self.canvas.set_at(self.agent, "blue")
        return pygame.surfarray.array3d(self.canvas).swapaxes(0, 1)


class Corridor(gym.Env):
    """Cells 0 to 4. Action 1 goes right, and the last cell pays 1. Tests replace its parts."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(2)

    def __init__(self, **parts):
        vars(self).update(parts)

    stride = staticmethod(lambda env: 1)
    prize = staticmethod(lambda env: 1)
    cut = staticmethod(lambda env: False)
    begin = staticmethod(lambda env: None)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.time = 0
        self.hidden = self.begin(self)
        return 0, {}

    def step(self, action):
        self.time += 1
        self.x += int(action and self.stride(self))
        return self.x, self.prize(self) if self.x == 4 else 0, self.x == 4, self.cut(self), {}


class TwoDoors(gym.Env):
    """The prize is behind a door that the agent is not told of."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.door = self.np_random.choice(2, p=[0.25, 0.75])
        return 0, {}

    def step(self, action):
        return 0, float(action == self.door), True, False, {}


def tabulate(env, key=None, **settings):
    return qcade.tabulate(env, key, **{"check_steps": 1000, **settings})


def slip(env):
    return env.np_random.choice([0, 1], p=[0.2, 0.8])


@pytest.fixture(scope="module")
def chase():
    return tabulate(TimeLimit(Chase(render_mode="rgb_array"), 20))


def test_the_tutorials_env_is_solved():
    env = tabulate(Chase(5))
    best, mdp = qcade.solve(env, 0.9), env.unwrapped.mdp
    assert np.sort(mdp.start) == pytest.approx([0] * 25 + [1 / 600] * 600, abs=1e-15)
    for state, ((_, agent), (_, target)) in enumerate(mdp.states):
        distance = np.abs(np.subtract(agent, target)).sum()
        assert best.v[state] == pytest.approx(0.9 ** (distance - 1) if distance else 0)
    observation = {"agent": np.array([0, 3]), "target": np.array([4, 3])}
    assert best.predict(observation) == (0, None)


def test_spaces_frames_and_the_limit_are_kept(chase):
    real = Chase()
    assert (chase.observation_space, chase.action_space) == (
        real.observation_space,
        real.action_space,
    )
    assert qcade.evaluate(qcade.solve(chase), chase).max_episode_steps == 20
    for twin in (chase, copy.deepcopy(chase), pickle.loads(pickle.dumps(chase))):
        twin.reset(seed=3)
        observation = twin.step(0)[0]
        real.agent, real.target = observation["agent"], observation["target"]
        np.testing.assert_array_equal(twin.render(), real.render())
        observation["agent"] += 9  # which must not reach the env's own
    check_env(chase.unwrapped, skip_render_check=True)


def test_a_tabular_agent_learns_the_solutions_own_table(chase, tmp_path):
    agent, best = qcade.QLearning(chase, 0.9, seed=0).learn(100_000), qcade.solve(chase, 0.9)
    assert agent.compiled
    np.testing.assert_allclose(agent.q.max(axis=1), best.v, atol=0.01)
    assert qcade.evaluate(agent, chase).regret == 0
    assert qcade.explain(np.zeros(81, int), chase).decisions[0].cost > 0
    qcade.plot_errors(agent, chase).savefig(tmp_path / "errors.png")
    qcade.watch(agent, chase, 0, tmp_path / "episode.gif")
    np.testing.assert_array_equal(qcade.load(qcade.save(agent, tmp_path / "run"), chase).q, agent.q)


@pytest.mark.slow
def test_networks_learn_from_it(chase, tmp_path):
    model = qcade.DQN("MultiInputPolicy", chase, seed=0).learn(300)
    assert qcade.evaluate(model, chase).exact
    qcade.watch(model, chase, 0, tmp_path / "episode.gif")
    flat = FlattenObservation(chase)
    model = qcade.DQN("MlpPolicy", flat, gamma=0.9, seed=0)
    qcade.pretrain(model, updates=500, progress=False)
    assert qcade.evaluate(model, flat).score > 0.9
    assert qcade.record(qcade.solve(flat), flat, episodes=5).returns.tolist() == [1] * 5


def test_chance_in_a_step_and_a_time_limit():
    env = tabulate(TimeLimit(Corridor(stride=slip), 5))
    assert qcade.evaluate([1] * 5, env).optimal_return == pytest.approx(0.8**4 * (1 + 4 * 0.2))


def test_a_sample_of_its_action_space_is_followed():
    env = tabulate(Corridor(stride=lambda env: env.action_space.sample()))
    assert env.unwrapped.P[0][1] == [(0.5, 0, 0, False), (0.5, 1, 0, False)]
    assert Corridor.action_space.sample() in (0, 1)


def test_an_envs_own_step_counter_becomes_the_limit():
    for key in (None, lambda env: (env.x, env.time)):
        env = tabulate(Corridor(cut=lambda env: env.time >= 30), key)
        report = qcade.evaluate([0] * 5, env)
        assert (report.max_episode_steps, report.regret) == (30, 1)


def test_wrappers_and_ezpickle_are_walked_and_the_env_is_left_alone():
    class Pickled(Corridor, gym.utils.EzPickle):
        def __init__(self):
            gym.utils.EzPickle.__init__(self)

    spec = gym.envs.registration.EnvSpec("Pickled-v0", Pickled, max_episode_steps=9)
    real = gym.wrappers.RecordEpisodeStatistics(TransformReward(gym.make(spec), lambda r: r - 1))
    real.reset(seed=0)
    real.step(1)
    env = pickle.loads(pickle.dumps(tabulate(real)))
    assert qcade.evaluate([0] * 5, env).to_dict()["regret"] == 9 - 3
    assert (real.unwrapped.x, real.episode_count) == (1, 0)


def test_a_key_with_more_than_the_agent_sees_gives_an_upper_bound():
    env = tabulate(TwoDoors(), lambda env: env.door)
    agent = qcade.QLearning(env, seed=0).learn(20_000, evaluate_every=20_000)
    report = qcade.evaluate(agent, env)
    assert agent.q == pytest.approx(np.array([[0.25, 0.75]]), abs=0.1)
    assert (report.mean_return, report.optimal_return, agent.curve.returns[0]) == (0.75, 1, 0.75)
    assert "upper bound" in str(report)
    assert qcade.evaluate(qcade.solve(env), env, sample=True).mean_return == 1
    with pytest.raises(ValueError, match="differ in their optimal action"):
        qcade.solve(env).predict(0)
    assert "upper bound" not in str(qcade.evaluate([1] * 5, tabulate(Corridor(), lambda e: -e.x)))


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"stride": lambda env: env.np_random.random() < 0.9}, r"np_random\.random.*choice"),
        ({"stride": lambda env: random.random() < 0.999}, "global generator"),
        ({"stride": lambda env: np.random.rand() < 0.999}, "global generator"),  # noqa: NPY002
        ({"stride": lambda env: env.own.random() < 0.9, "own": random.Random(0)}, "at step"),
        ({"prize": lambda env: 1 / env.time}, "reward 0.*not state 4 with reward 0.25"),
        ({"stride": lambda env: env.time < 100}, "at step"),
        ({"stride": lambda env: env.np_random.integers(1 + env.time) < 1}, "at step"),
        ({"begin": slip, "prize": lambda env: env.hidden}, "at step"),
        ({"cut": lambda env: env.x == 2}, "truncates one episode"),
        ({"begin": lambda env: gym.Env.reset(env, seed=1)}, "seeds its own"),
        ({"begin": lambda env: env.np_random.permutation(52)}, "200,000 random outcomes"),
        ({"lock": threading.Lock()}, "cannot be copied"),
        ({"action_space": spaces.Box(0, 1)}, "Discrete actions"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_the_cause(parts, cause):
    with pytest.raises(ValueError, match=cause):
        tabulate(Corridor(**parts), check_steps=4000)


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        (lambda env: (env.x, env.time), "more than 50 states"),
        (lambda env: env.x // 2, "all that the agent sees"),
        (lambda env: env, "cannot hold a Corridor"),
    ],
)
def test_a_wrong_key_is_refused(key, cause):
    with pytest.raises(ValueError, match=cause):
        tabulate(Corridor(), key, max_states=50)


def rejecting(rng, tries=10**9):
    for _ in range(tries):
        if (roll := rng.integers(6)) < 2:
            return int(roll)
    return -1


def until_heads(rng):
    count = 0
    while rng.choice(2, p=[0.9, 0.1]):
        count += 1
    return count


def two_distinct(rng):
    drawn = []
    while len(drawn) < 2:
        drawn = list(dict.fromkeys([*drawn, int(rng.integers(3))]))
    return tuple(drawn)


def shuffled(rng):
    rng.shuffle(cards := [0, 0, 1])
    return tuple(cards)


@pytest.mark.parametrize(
    ("run", "chances"),
    [
        (rejecting, {0: 0.5, 1: 0.5}),
        (lambda rng: rejecting(rng, 3), {0: 19 / 54, 1: 19 / 54, -1: 8 / 27}),
        (until_heads, {n: 0.9 * 0.1**n for n in range(10)}),
        (two_distinct, {(a, b): 1 / 6 for a in range(3) for b in range(3) if a != b}),
        (shuffled, {(0, 0, 1): 1 / 3, (0, 1, 0): 1 / 3, (1, 0, 0): 1 / 3}),
        (lambda rng: rng.integers(2, size=8).sum(), {n: comb(8, n) / 256 for n in range(9)}),
        (lambda rng: all([rng.integers(2) for _ in range(6)]), {1: 1 / 64, 0: 63 / 64}),  # noqa: C419
        (lambda rng: rng.integers([1, 5], [1, 6], endpoint=True).sum(), {6: 0.5, 7: 0.5}),
        (
            lambda rng: "".join(rng.choice(["a", "b", "c"], 2, False, [0.75, 0.25, 0])),
            {"ab": 0.75, "ba": 0.25},
        ),
    ],
)
def test_draws_have_their_exact_distribution(run, chances):
    found = Enumeration(run).chances
    for result in {*found, *chances}:
        assert found.get(result, 0) == pytest.approx(chances.get(result, 0), abs=2e-9)


@pytest.mark.slow
def test_minigrid_is_solved_if_its_reward_ignores_the_clock():
    def key(env):
        inner = env.unwrapped
        return inner.agent_pos, inner.agent_dir, inner.grid.encode(), inner.carrying is not None

    real = TransformReward(DoorKeyEnv(size=5), lambda reward: float(reward > 0))
    env = tabulate(real, key, check_steps=2000)
    best, mdp = qcade.solve(env, 0.9), env.unwrapped.mdp
    # Three cells and four directions for the agent, two doors, and two cells left for the key.
    assert mdp.start[mdp.start > 0] == pytest.approx([1 / 48] * 48)
    report = qcade.evaluate(best, env)
    assert report.mean_return == pytest.approx(1)
    assert (report.regret, report.max_episode_steps) == (0, 250)
    for seed in range(5):
        real.reset(seed=seed)
        value, reward, steps = best.v[mdp.states.index(hashable(key(real)))], 0, 0
        while not reward:
            reward = real.step(best.policy[mdp.states.index(hashable(key(real)))])[1]
            steps += 1
        assert value == pytest.approx(0.9 ** (steps - 1))
    with pytest.raises(ValueError, match="such as a counter"):
        tabulate(DoorKeyEnv(size=5), key)


def test_integer_boxes_are_numbered():
    indexer = Indexer(spaces.Box(np.array([-128, 2]), np.array([127, 4]), dtype=np.int8))
    assert indexer.size == 256 * 3
    assert indexer.many(np.array([[-128, 2], [127, 4], [0, 3]], np.int8)).tolist() == [0, 767, 385]
    agent = qcade.QLearning(Chase(), 0.9, seed=0).learn(5000)
    assert agent.predict({"agent": np.array([1, 1]), "target": np.array([1, 2])})[0] == 1
    for space, cause in [
        (spaces.Box(0, 255, (1, 1, 3), np.uint8), "no image"),
        (spaces.Box(0, np.inf, (1,), int), "bounded integers"),
        (spaces.Box(0, 9, (84, 84), int), "more than 100,000,000 values"),
        (spaces.Dict({name: spaces.Box(0, 999, (2,), int) for name in "ab"}), "more than"),
    ]:
        assert Indexer.of(space) is None
        with pytest.raises(ValueError, match=cause):
            qcade.QLearning(Corridor(observation_space=space))
