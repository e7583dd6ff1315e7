"""Observation wrappers keep the optimum, the regret and pretraining from the answer key."""

import dataclasses
import threading

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import wrappers
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecNormalize,
    VecTransposeImage,
)

import qcade
from qcade.agents.pretraining import pool, sources
from qcade.agents.pretraining.dagger import DAgger
from qcade.agents.pretraining.level_stream import Group
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.networks import sb3_values

BEST = 17  # right, right onto the coin, and down onto the goal: -1 + 9 + 9
LEVEL = "....C....\nS.....U.G\n###..####"


def grid(obs="features"):
    return gym.make("qcade:qcade/CoinGrid-v0", layout="S.C\n.HG", max_episode_steps=20, obs=obs)


def game(**arguments):
    return gym.make("qcade/Platformer-v0", 40, **{"layout": LEVEL, "obs": "tiles", **arguments})


class Noisy(gym.ObservationWrapper):
    def observation(self, observation):
        return (observation + self.np_random.normal(0, 0.02, observation.shape)).astype("float32")


class Fading(gym.ObservationWrapper):
    def reset(self, **how):
        self.trace = 0
        return super().reset(**how)

    def observation(self, observation):
        self.trace = 0.7 * observation + 0.3 * self.trace
        return self.trace


def locked(env):
    env.lock = threading.Lock()  # so that it cannot be copied
    return env


def doubled(env):
    return wrappers.TransformObservation(env, lambda seen: 2 * seen, None)


def native():
    return gym.make_vec(grid().spec.id, 2, layout="S.C\n.HG", max_episode_steps=20, obs="features")


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    monkeypatch.setattr(sources, "USUAL", dataclasses.replace(sources.USUAL, played=1500))


ENVS = {
    "stack": lambda: wrappers.FrameStackObservation(grid(), 3),
    "noise": lambda: Noisy(grid()),
    "memory": lambda: Fading(grid()),
    "no copies": lambda: locked(Noisy(grid())),
    "time": lambda: wrappers.TimeAwareObservation(grid(), normalize_time=True),
    "normalize": lambda: wrappers.NormalizeObservation(grid()),
    "VecNormalize": lambda: VecNormalize(make_vec_env(grid, 2, 0)),
    "VecFrameStack": lambda: VecFrameStack(make_vec_env(grid, 2, 0), 2),
    "both": lambda: VecNormalize(VecFrameStack(make_vec_env(grid, 2, 0), 2)),
    "vector": lambda: wrappers.vector.RescaleObservation(native(), -1, 1),
    "vector function": lambda: wrappers.vector.TransformObservation(native(), np.negative),
    "sync": lambda: gym.vector.SyncVectorEnv([lambda: wrappers.NormalizeObservation(grid())] * 2),
}


@pytest.mark.parametrize("name", ENVS)
def test_a_finite_world_is_learned_and_kept(name):
    env = ENVS[name]()
    model = qcade.DQN("MlpPolicy", env, seed=0, learning_starts=50, policy_kwargs={})
    before = qcade.evaluate(qcade.pretrain(model, updates=400), env, episodes=10)
    after = qcade.evaluate(model.learn(400), env, episodes=10)
    assert (before.optimal_return, before.regret, after.regret) == (BEST, 0, 0)


@pytest.mark.parametrize("algorithm", [qcade.DQN, sb3.DQN])
def test_normalization_stays_as_the_network_was_fitted_to_it(algorithm):
    envs = VecNormalize(make_vec_env(grid, 1, 0), clip_reward=1)
    model = qcade.pretrain(algorithm("MlpPolicy", envs, seed=0, learning_starts=50), updates=500)
    first = envs.reset()
    model.learn(500)
    np.testing.assert_array_equal(envs.reset(), first)
    assert envs.step([1])[1] + envs.step([1])[1] == -1 + 9
    assert sb3_values(model, first).max() == pytest.approx(-1 + 0.99 * 9 + 0.99**2 * 9, rel=0.1)
    report = qcade.evaluate(model, grid())
    assert (report.exact, report.regret) == (True, 0)


def test_what_never_varied_is_not_magnified():
    env = wrappers.NormalizeObservation(game())
    qcade.pretrain(qcade.DQN("MlpPolicy", env, buffer_size=100), updates=1)
    assert np.abs(env.observation(np.ones(env.observation_space.shape))).max() <= 4


def test_recorded_episodes_are_refused_under_vec_normalize():
    model = qcade.DQN("MlpPolicy", VecNormalize(make_vec_env(grid)))
    with pytest.raises(ValueError, match="under VecNormalize"):
        qcade.pretrain(model, demonstrations=qcade.record([1] * 12, grid("index"), 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda: wrappers.FrameStackObservation(game(), 2),
        lambda: VecNormalize(VecFrameStack(DummyVecEnv([lambda: Fading(game())]), 2)),
    ],
)
def test_a_level_is_learned_and_kept(make):
    env = make()
    model = qcade.DQN("MlpPolicy", env, seed=0, learning_starts=100, buffer_size=1000)
    report = qcade.evaluate(qcade.pretrain(model, updates=300).learn(500), env, episodes=3)
    assert report.success_rate == 1
    assert report.optimal_return == qcade.evaluate(lambda _: 0, game()).optimal_return


def player(env, levels, label):
    facts = inspect_env(env)
    group = Group(facts.require_key(), levels, label)
    return DAgger(facts, lambda: group, env.observation_space, torch.device("cpu"), 0)


def test_stored_observations_keep_their_labels_as_the_oldest_make_way(monkeypatch):
    monkeypatch.setattr(pool, "_MOST_EXAMPLES", 100)
    env = wrappers.FrameStackObservation(gym.make("FrozenLake-v1"), 2)
    exact, dagger = qcade.solve(env).q, player(env, [0], qcade.AnswerKey(env).q)
    examples = pool.Pool(dagger.play(1), 10**6, keeps_states=False)
    for count in (40, 70, 300):
        examples.add(dagger.play(count))
        newest = examples.observations(np.arange(len(examples.q)))[:, -1]
        np.testing.assert_allclose(examples.q, exact[newest], atol=1e-6)
    assert len(examples.q) == 100


def test_only_the_chosen_levels_are_played():
    env, met = wrappers.FrameStackObservation(game(layout=None), 2), set()

    def label(states):
        met.update(states[:, 0].tolist())
        return np.eye(7)[[3] * len(states)]

    player(env, [400, 401, 402], label).play(2000)
    assert met == {400, 401, 402}


@pytest.mark.slow
def test_envs_in_other_processes(tmp_path, monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)  # workers import the wrappers here

    class Own(gym.ObservationWrapper):  # which plain pickle cannot send, nor `doubled`'s lambda
        def observation(self, observation):
            return observation + self.np_random.normal(0, 0.02, observation.shape)

    envs = make_vec_env(
        grid, 2, 0, monitor_dir=str(tmp_path), vec_env_cls=SubprocVecEnv,
        wrapper_class=lambda env: wrappers.NormalizeObservation(Own(doubled(env))),
    )  # fmt: skip
    stacked = VecNormalize(VecFrameStack(envs, 2))
    model = qcade.DQN("MlpPolicy", stacked, seed=0, learning_starts=50, policy_kwargs={})
    callback = qcade.AnswerKeyCallback()
    qcade.pretrain(model, updates=400).learn(400, callback)
    report = qcade.evaluate(model, stacked, episodes=10)
    envs.close()
    assert (report.optimal_return, report.regret) == (BEST, 0)
    assert callback.history[0]["greedy_regret"] < 0.5  # so the workers normalize as the copies did


def test_pictures_that_are_turned_and_then_stacked():
    envs = VecFrameStack(VecTransposeImage(make_vec_env(lambda: game(obs="rgb"))), 2)
    single = inspect_env(envs).env
    np.testing.assert_array_equal(single.reset()[0], envs.reset()[0])


@pytest.mark.parametrize("way", ["steps", "moves", "reseeds"])
def test_a_reset_that_does_more_than_clear_its_memory_loses_the_key(way):
    class Own(gym.ObservationWrapper):
        def reset(self, *, seed=None, options=None):
            result = super().reset(seed=0 if way == "reseeds" else seed, options=options)
            if way == "steps" and self.np_random.random() < 0.2:
                self.env.step(0)
            if way == "moves":
                self.unwrapped.s = 14
            return result

        def observation(self, observation):
            return observation

    with pytest.raises(ValueError, match="the wrapper Own"):
        qcade.AnswerKey(Own(gym.make("FrozenLake-v1")))


def test_asking_about_a_policy_leaves_the_episode_alone():
    env = doubled(grid())
    key = qcade.AnswerKey(env, gamma=0.5)
    env.reset(seed=0)
    env.step(1)
    before = key.state()
    key.q(policy=sb3.DQN("MlpPolicy", doubled(grid())))
    np.testing.assert_array_equal(key.state(), before)
    assert env.step(1)[1] == 9
