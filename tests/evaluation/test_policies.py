"""Every caller takes the same forms of a policy, and the same forms of an env."""

import json
import random
from collections import defaultdict
from functools import partial, wraps

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import qcade

NAMES = ["left", "down", "right", "up"]
LAKE = gym.make("FrozenLake-v1")
BEST = qcade.solve(LAKE)
LIVE = [0, 1, 2, 3, 4, 6, 8, 9, 10, 13, 14]
TAKEN = {s: BEST.policy[s] for s in LIVE}


def linear(q):
    layer = torch.nn.Linear(*q.shape, bias=False)
    layer.weight.data = torch.tensor(q.T, dtype=torch.float32)
    return layer


def through_json(value):
    return json.loads(json.dumps(value))


FORMS = {
    "actions": BEST.policy,
    "names": [NAMES[action].title() for action in BEST.policy],
    "q": BEST.q,
    "tensor": torch.tensor(BEST.q),
    "one-hot with blank ends": np.eye(4)[BEST.policy] * np.isin(range(16), LIVE)[:, None],
    "dict of actions": {s: BEST.policy[s] for s in LIVE},
    "dict of names": through_json({s: NAMES[BEST.policy[s]] for s in LIVE}),
    "dict of digits": through_json({s: str(BEST.policy[s]) for s in LIVE}),
    "dict of rows": through_json(dict(enumerate(BEST.q.tolist()))),
    "dict of dicts": through_json({s: dict(enumerate(BEST.q[s])) for s in LIVE}),
    "dict of named dicts": {s: dict(zip(NAMES, BEST.q[s], strict=True)) for s in LIVE},
    "dict of pairs": {str((s, a)): BEST.q[s, a] for s in LIVE for a in range(4)},
    "dict of named pairs": {(s, NAMES[a]): BEST.q[s, a] for s in LIVE for a in range(4)},
    "None at the ends": [action if s in LIVE else None for s, action in enumerate(BEST.policy)],
    "defaultdict of actions": defaultdict(lambda: 3, {s: a for s, a in TAKEN.items() if a != 3}),
    "defaultdict of pairs": defaultdict(lambda: -2, dict.fromkeys(TAKEN.items(), -1)),
    "defaultdicts of values": {s: defaultdict(lambda: -2, {a: -1}) for s, a in TAKEN.items()},
    "defaultdict of rows": defaultdict(
        lambda: [0, 0, 0, 2], {s: BEST.q[s] for s, a in TAKEN.items() if a != 3}
    ),
    "function over a dict": lambda state: TAKEN[state],
    "function": lambda state: int(BEST.policy[state]),
    "function of values": lambda state: BEST.q[state],
    "method": BEST.predict,
    "module": linear(BEST.q),
    "embedding": torch.nn.Embedding.from_pretrained(torch.tensor(BEST.q)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_the_same_policy(form):
    report = qcade.evaluate(FORMS[form], LAKE)
    assert (report.exact, round(report.mean_return, 4)) == (True, 0.7402)
    assert qcade.explain(FORMS[form], LAKE).regret == pytest.approx(report.regret)
    np.testing.assert_array_equal(
        qcade.record(FORMS[form], LAKE, 5).returns, qcade.record(BEST, LAKE, 5).returns
    )


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({0: "north"}, "entry for 0.*'north'"),
        ({"start": 1}, "entry for 'start'"),
        ({16: 1}, "entry for 16"),
        ({0: 0.53}, "entry for 0"),
        ({(0, 1): [1, 2, 3, 4]}, r"entry for \(0, 1\)"),
        ({0: [1, 2]}, "each of 4 actions"),
        ({0: 1, 1: [0, 0, 0, 1]}, "others have a row"),
        ({0: 1}, "no action for state 1"),
        ({0: [0.5, 0.5, 0, 0]}, "no action for state 1"),
        ([[0.25] * 4] * 2 + [[0.25, 0.25, 0.25, 0.15]] + [[0.25] * 4] * 13, "state 2"),
    ],
)
def test_what_cannot_be_read_is_named(policy, cause):
    for function in (qcade.evaluate, qcade.explain):
        with pytest.raises(ValueError, match=cause):
            function(policy, LAKE)


def test_probabilities_are_explained_as_they_are_evaluated():
    chances = 0.6 * np.eye(4)[BEST.policy] + 0.1
    explanation = qcade.explain(chances, LAKE)
    assert explanation.regret == pytest.approx(qcade.evaluate(chances, LAKE).regret)
    assert explanation.cause is not None


def test_rounded_probabilities_are_probabilities():
    thirds = np.tile([1, 1, 1, 0], (16, 1))
    assert qcade.evaluate(0.33 * thirds, LAKE).mean_return == pytest.approx(
        qcade.evaluate(thirds / 3, LAKE).mean_return
    )


def test_a_functions_rounded_probabilities_are_drawn_from():
    env = gym.make("qcade/Mushrooms-v0")
    report = qcade.evaluate(lambda state: [0.5, 0.49], env, episodes=200)
    assert not report.exact
    assert report.mean_return == pytest.approx(100 * (0.505 * 0.5 - 0.495), abs=2)


def test_a_functions_rounded_values_are_not_drawn_from():
    q = BEST.q.round(3)
    q[4] = [0.4, 0.2, 0.2, 0.19]  # left is still the best
    assert qcade.evaluate(lambda state: q[state], LAKE).mean_return == pytest.approx(0.7402, 1e-3)


def test_chance_is_seen_behind_a_librarys_name():
    env, rng = gym.make("qcade/CoinGrid-v0"), np.random.default_rng(0)
    agent, network = qcade.QLearning(env, seed=0).learn(2000), torch.nn.Linear(70, 4)
    assert not qcade.evaluate(partial(agent.predict, deterministic=False), env, episodes=2).exact
    agent.predict = wraps(agent.predict)(lambda state, **_: (rng.integers(4), None))
    assert not qcade.evaluate(agent, env, episodes=2).exact
    network.register_forward_hook(lambda _, __, values: values + torch.randn_like(values))
    assert not qcade.evaluate(network, env, episodes=2).exact


@pytest.mark.parametrize("draw", [lambda _: random.random(), lambda net: net.rng.random()])
def test_a_module_that_seldom_explores_is_sampled(draw):
    class Exploring(torch.nn.Embedding):
        def forward(self, states):
            return super().forward(states) * (-1 if draw(self) < 0.001 else 1)

    random.seed(0)
    for seed in range(5):
        network = Exploring.from_pretrained(torch.tensor(BEST.q))
        network.rng = np.random.default_rng(seed)
        assert not qcade.evaluate(network, LAKE, episodes=2).exact


def test_a_models_method_is_shown_what_the_model_is():
    env = gym.make("qcade/CoinGrid-v0", obs="features")
    envs = VecNormalize(make_vec_env(lambda: gym.make("qcade/CoinGrid-v0", obs="features")))
    model = PPO("MlpPolicy", envs, n_steps=64, seed=0).learn(64)
    raw, normalised = (qcade.evaluate(each, env).mean_return for each in (model.policy, model))
    assert qcade.evaluate(model.predict, env).mean_return == normalised != raw


def test_a_policy_that_looks_at_the_env_is_played_in_it():
    env = gym.make("FrozenLake-v1")
    report = qcade.evaluate(lambda _: BEST.policy[env.unwrapped.s], env, episodes=300)
    assert (report.exact, report.mean_return) == (False, pytest.approx(0.7402, abs=0.08))

    level = gym.make("qcade/Platformer-v0", layout="S.......G\n####..###")
    best = qcade.solve(level, 1).policy
    report = qcade.evaluate(lambda _: best[level.unwrapped.s], level, episodes=2)
    assert report.regret == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "qcade/FourByThree-v0"])
def test_an_exact_evaluation_leaves_the_episode_alone(env_id):
    env, twin = gym.make(env_id), gym.make(env_id)
    env.reset(seed=1), twin.reset(seed=1)
    assert qcade.evaluate(lambda state: 1, env).exact
    assert [env.step(3)[0] for _ in range(20)] == [twin.step(3)[0] for _ in range(20)]


def test_a_q_table_with_one_update_is_no_list_of_probabilities():
    q = np.zeros((16, 4))
    q[14, 2] = 1
    assert qcade.evaluate(q, LAKE).mean_return == qcade.evaluate(q.argmax(axis=1), LAKE).mean_return


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make_vec("qcade/CoinGrid-v0", 3, slip=0.1),
        lambda: gym.make_vec("qcade/CoinGrid-v0", 2, "sync", slip=0.1),
        lambda: gym.wrappers.vector.RecordEpisodeStatistics(
            gym.make_vec("qcade/CoinGrid-v0", 2, slip=0.1)
        ),
        lambda: make_vec_env(lambda: gym.make("qcade/CoinGrid-v0", slip=0.1), 2),
        lambda: qcade.VecEnvAdapter(gym.make_vec("qcade/CoinGrid-v0", 2, slip=0.1)),
    ],
)
def test_a_batch_stands_for_one_of_its_envs(make):
    env = gym.make("qcade/CoinGrid-v0", slip=0.1)
    best = qcade.solve(make())
    assert qcade.evaluate(best, make()).to_dict() == qcade.evaluate(best, env).to_dict()


def test_a_batch_with_other_rewards_is_refused():
    envs = gym.wrappers.vector.ClipReward(gym.make_vec("qcade/CoinGrid-v0", 2), -1, 1)
    with pytest.raises(ValueError, match="ClipReward"):
        qcade.evaluate(lambda state: 0, envs)


class OneHot(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 1, (16,))

    def observation(self, state):
        return np.eye(16, dtype=np.float32)[state]


class Peeking(OneHot):
    def observation(self, state):
        return super().observation(self.unwrapped.s)


class Flickering(OneHot):
    def observation(self, state):
        return super().observation(state) * (self.np_random.random() > 0.002)


@pytest.mark.parametrize(
    ("wrap", "exact"),
    [
        (gym.wrappers.FlattenObservation, True),
        (OneHot, True),
        (Peeking, False),
        (Flickering, False),
    ],
)
def test_an_observation_wrapper_keeps_the_optimum(wrap, exact):
    report = qcade.evaluate(linear(BEST.q), wrap(gym.make("FrozenLake-v1")), episodes=300)
    assert report.exact == exact
    assert report.optimal_return == qcade.evaluate(BEST, LAKE).optimal_return
    assert report.mean_return == pytest.approx(0.7402, abs=1e-4 if exact else 0.08)


def test_wrapped_levels_keep_the_regret():
    env = gym.make("qcade/Platformer-v0", levels=[400, 401], obs="rgb")
    gray = gym.wrappers.GrayscaleObservation(env)
    expected = qcade.evaluate(lambda seen: 4, env).regret
    for wrapped in (gray, gym.wrappers.FrameStackObservation(gray, 4)):
        assert qcade.evaluate(lambda seen: 4, wrapped, episodes=2).regret == pytest.approx(expected)


def test_only_predict_gets_deterministic_through_its_kwargs():
    def decorated(*arguments, **keywords):
        return (lambda _: 1)(*arguments, **keywords)

    def named(_, deterministic=False):
        return int(deterministic)

    class Agent:
        def predict(self, _, **keywords):
            return int(keywords["deterministic"]), None

    bandit = qcade.MDP.from_arrays([[[1]], [[1]]], [[0, 3]])
    for policy in (decorated, named, Agent(), Agent().predict):
        assert qcade.evaluate(policy, bandit, max_episode_steps=2).mean_return == 2 * 3
