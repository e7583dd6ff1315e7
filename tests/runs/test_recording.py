import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import qcade

GAME = "qcade/Platformer-v0"
FEW = {"levels": [4, 9, 2], "max_episode_steps": 12}


def joined(shown, name):
    return np.concatenate([getattr(episode, name) for episode in shown.episodes])


class Halved(gym.ObservationWrapper):
    def observation(self, observation):
        return observation // 2


@pytest.mark.parametrize(
    "wrap", [lambda env: env, Halved, lambda env: gym.wrappers.FrameStackObservation(env, 2)]
)
def test_each_step_is_what_a_single_env_shows_and_is_labelled_with_its_values(wrap):
    shown = qcade.record(
        None, wrap(gym.make(GAME, **FEW)), steps=80, epsilon=0.3, labels=True, gamma=0.9
    )
    assert shown.steps == 80
    assert {episode.level for episode in shown.episodes[:3]} == {4, 9, 2}
    env = qcade.with_answer_key(wrap(gym.make(GAME, **FEW)), 0.9)
    for episode in shown.episodes:
        first, steps = (
            env.reset(options={"level": episode.level}),
            [*map(env.step, episode.actions)],
        )
        np.testing.assert_array_equal(episode.observations, [step[0] for step in [first, *steps]])
        np.testing.assert_array_equal(episode.q_star, [s[-1]["q_star"] for s in [first, *steps]])
        assert episode.rewards.tolist() == [step[1] for step in steps]
        assert (episode.terminated, episode.gamma) == (steps[-1][2], 0.9)


@pytest.mark.parametrize("amount", [{"episodes": 3}, {"steps": 600}])
@pytest.mark.parametrize("gamma", [0.99, 1])
def test_the_key_clears_every_level(amount, gamma):
    env = gym.make(GAME, levels="validation")
    shown = qcade.record(qcade.AnswerKey(env, gamma), env, **amount)
    for episode in shown.episodes[:3]:
        env.reset(options={"level": episode.level})
        assert [*map(env.step, episode.actions)][-1][-1]["is_success"]


def test_a_noisy_key_chooses_and_the_labels_are_the_envs_own():
    env = gym.make("CliffWalking-v1")
    [episode] = qcade.record(qcade.AnswerKey(env, 1, noise=0.2), env, 1, labels=True).episodes
    assert episode.q_star[0].max() == pytest.approx(-13)
    assert len(episode.actions) > 13  # it keeps away from the edge


@pytest.mark.parametrize("amount", [{"episodes": 300}, {"steps": 3000}])
@pytest.mark.parametrize("epsilon", [0, 0.4, 1])
def test_epsilon_is_the_share_of_random_actions(amount, epsilon):
    env = gym.make("qcade/CoinGrid-v0", 10)
    actions = joined(qcade.record([0] * 70, env, epsilon=epsilon, **amount), "actions")
    expected = epsilon / 4 + (1 - epsilon) * np.eye(4)[0]
    np.testing.assert_allclose(
        np.bincount(actions, minlength=4) / len(actions), expected, atol=0.035
    )


def test_batches_do_not_favour_short_episodes():
    """Each step ends a random walk with chance 1/4, so its first episode has 4 steps on average."""
    env = gym.make("qcade/CoinGrid-v0", layout="SG")
    firsts = [qcade.record(None, env, 1, seed, steps=200, epsilon=1).steps for seed in range(100)]
    assert np.mean(firsts) == pytest.approx(4, abs=1)
    shown = qcade.record(None, env, steps=4000, epsilon=1)
    assert all(episode.terminated for episode in shown.episodes[:-1])
    assert len(shown.episodes) == pytest.approx(1000, abs=85)


def test_the_seed_fixes_the_dataset():
    env = gym.make("qcade/CoinGrid-v0", slip=0.3)
    first, again, other = (
        joined(qcade.record(None, env, seed=seed, steps=200, epsilon=0.1), "observations").tolist()
        for seed in (0, 0, 1)
    )
    assert first == again != other


def test_episodes_are_those_of_a_plain_loop():
    env, seen = gym.make("FrozenLake-v1"), []
    for episode in range(5):
        seen.append(env.reset(seed=None if episode else 3)[0])
        while not any((step := env.step(1))[2:4]):
            seen.append(step[0])
        seen.append(step[0])
    assert joined(qcade.record([1] * 16, env, 5, 3, labels=True), "observations").tolist() == seen


def test_a_network_is_asked_in_batches():
    env, sizes = gym.make("qcade/CoinGrid-v0", 10), []
    network = torch.nn.Linear(70, 4)
    network.register_forward_hook(lambda _, given, __: sizes.append(len(given[0])))
    shown = qcade.record(network, env, steps=2000)
    assert sum(size for size in sizes if size > 1) > 1900
    for episode in shown.episodes[:3]:
        assert (
            network(torch.eye(70)).argmax(1)[episode.observations[:-1]].numpy() == episode.actions
        ).all()


def test_a_function_with_a_memory_plays_one_episode_at_a_time():
    turns = iter([0, 3] * 50)
    shown = qcade.record(lambda _: next(turns), gym.make("qcade/CoinGrid-v0", 4), steps=100)
    assert joined(shown, "actions").tolist() == [0, 3] * 50


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make_vec("qcade/CoinGrid-v0", 3),
        lambda: gym.make_vec("FrozenLake-v1", 2),
        lambda: make_vec_env("qcade/CoinGrid-v0", 2),
        lambda: gym.make("qcade/CoinGrid-v0").unwrapped.mdp,
    ],
)
def test_any_env_object_is_labelled(make):
    shown, q = qcade.record(None, make(), steps=60, epsilon=0.5, labels=True), qcade.solve(make()).q
    np.testing.assert_array_equal(joined(shown, "q_star"), q[joined(shown, "observations")])


@pytest.mark.parametrize("amount", [{"episodes": 2}, {"steps": 40}])
def test_a_model_sees_through_its_own_normaliser_and_the_env_is_recorded(amount):
    envs = VecNormalize(make_vec_env("qcade/CoinGrid-v0", env_kwargs={"obs": "features"}))
    model = DQN("MlpPolicy", envs, seed=0, buffer_size=100).learn(50)
    env = gym.make("qcade/CoinGrid-v0", 10, obs="features")
    for episode in qcade.record(model, env, **amount).episodes:
        seen = episode.observations[:-1]
        assert all(each in env.observation_space for each in seen)
        chosen = model.predict(envs.normalize_obs(seen), deterministic=True)[0]
        np.testing.assert_array_equal(episode.actions, chosen)


@pytest.mark.parametrize(
    ("env", "arguments", "cause"),
    [
        ("FrozenLake-v1", {}, "give episodes or steps"),
        ("FrozenLake-v1", {"steps": 0}, "steps must be a whole number"),
        ("FrozenLake-v1", {"steps": 9, "epsilon": 2}, "epsilon must be"),
        ("FrozenLake-v1", {"steps": 9, "gamma": -1}, "gamma must be"),
        ("CartPole-v1", {"steps": 9}, "cannot be solved exactly"),
        ("CartPole-v1", {"steps": 9, "epsilon": 1, "labels": True}, "cannot be solved exactly"),
    ],
)
def test_bad_input_is_refused(env, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        qcade.record(None, gym.make(env), **arguments)


def test_the_key_of_another_world_is_refused():
    with pytest.raises(ValueError, match="different world"):
        qcade.record(qcade.AnswerKey(gym.make(GAME, slip=0.1)), gym.make(GAME), 1)
