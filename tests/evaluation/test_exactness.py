"""A return is called exact only for a policy that is known, or thoroughly checked, to be one."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

import qcade
from qcade.mdp.returns import visited_states

WORLDS = ["qcade/CoinGrid-v0", "qcade/Mushrooms-v0", "FrozenLake-v1", "Taxi-v4"]
SHORT = "S.....G\n#######"


class Table:
    def __init__(self, env, seed=0):
        self.actions, self.count = qcade.solve(env).policy, env.action_space.n
        self.rng, self.calls, self.last = np.random.default_rng(seed), 0, None

    def predict(self, observation, deterministic=True):
        return self.actions[observation], None


class Exploring(Table):
    """One coin serves a whole batch, as in SB3."""

    epsilon = 0.001

    def predict(self, observation, deterministic=True):
        if self.rng.random() < self.epsilon:
            return self.rng.integers(self.count, size=np.shape(observation)), None
        return self.actions[observation], None


class Tied(Table):
    def predict(self, observation, deterministic=True):
        other = (observation == self.state) * self.rng.integers(2, size=np.shape(observation))
        return (self.actions[observation] + other) % self.count, None


class Counting(Table):
    def predict(self, observation, deterministic=True):
        self.calls += 1
        return (self.actions[observation] + (self.calls % 997 == 0)) % self.count, None


class Turning(Table):
    def predict(self, observation, deterministic=True):
        stuck, self.last = np.array_equal(observation, self.last), observation
        return (self.actions[observation] + stuck) % self.count, None


@settings(max_examples=60)
@given(
    st.sampled_from(WORLDS),
    st.sampled_from([Exploring, Tied, Counting, Turning]),
    st.integers(0, 10**6),
)
def test_chance_and_hidden_memory_are_never_exact(world, kind, seed):
    env = gym.make(world)
    agent = kind(env, seed)
    agent.state = agent.rng.choice(visited_states(qcade.MDP.from_table(
        env.unwrapped.P, env.unwrapped.initial_state_distrib), agent.actions))  # fmt: skip
    assert not qcade.evaluate(agent, env, episodes=2).exact


@pytest.mark.parametrize("world", WORLDS)
def test_an_ordinary_agent_is_exact(world):
    env = gym.make(world)
    report = qcade.evaluate(agent := Table(env), env)
    assert (report.exact, report.mean_return) == (
        True,
        qcade.evaluate(agent.actions, env).mean_return,
    )


def test_an_exploring_agent_earns_what_its_probabilities_do():
    env = gym.make("qcade/CoinGrid-v0")
    agent = Exploring(env)
    agent.epsilon = 0.01
    expected = qcade.evaluate(0.99 * np.eye(4)[agent.actions] + 0.01 / 4, env).mean_return
    low, high = qcade.evaluate(agent, env, episodes=3000).interval
    assert low < expected < high


def test_a_subclass_of_ours_with_its_own_predict_is_checked():
    class Careless(qcade.QLearning):
        def predict(self, observation, deterministic=True):
            return super().predict(observation, deterministic=False)

    env = gym.make("qcade/Mushrooms-v0")
    assert not qcade.evaluate(Careless(env, seed=0).learn(1000), env, episodes=2).exact


def test_a_network_that_draws_noise_is_not_exact():
    class Noisy(torch.nn.Module):
        def forward(self, features):
            return torch.tensor([1.0, 0]) + 2 * (torch.rand(len(features), 2) < 0.002)

    torch.manual_seed(0)
    assert not qcade.evaluate(
        Noisy(), gym.make("qcade/Mushrooms-v0", obs="features"), episodes=2
    ).exact


def test_a_near_greedy_softmax_on_a_level_is_not_exact():
    rng, chances = np.random.default_rng(0), [0.001, 0, 0, 0.999, 0, 0, 0]
    env = gym.make("qcade/Platformer-v0", layout=SHORT, obs="tiles")
    assert not qcade.evaluate(lambda seen: rng.choice(7, np.shape(seen)[:-1], p=chances), env).exact
    assert qcade.evaluate(lambda seen: np.full(np.shape(seen)[:-1], 3), env).exact


def test_hidden_memory_on_levels_is_played_one_episode_at_a_time():
    class Patient:
        waited = 0

        def predict(self, observation, episode_start, deterministic):
            self.waited = 0 if episode_start[0] else self.waited + 1
            return np.full(np.shape(observation)[:-1], 3 * (self.waited >= 40)), None

    env = gym.make("qcade/Platformer-v0", layout=SHORT, obs="tiles")
    report = qcade.evaluate(Patient(), env, episodes=3)
    assert (report.exact, report.success_rate) == (False, 1)
    assert report.mean_return == pytest.approx(qcade.evaluate(lambda _: 3, env).mean_return - 0.4)


def test_the_same_episodes_again_add_no_certainty():
    class Recurrent:
        def predict(self, observation, state=None, deterministic=True):
            return 3 + (state or 0) % 2, (state or 0) + 1

    env = gym.make("qcade/Platformer-v0", levels=[400, 401, 402, 403], obs="tiles")
    once, often = (qcade.evaluate(Recurrent(), env, episodes=count) for count in (4, 40))
    assert (often.exact, often.episodes, often.interval) == (False, 4, once.interval)


def by_hand(model, envs, steps):
    """The first episode's return, in the model's own VecEnv."""
    observations, total = envs.reset(), 0
    for _ in range(steps):
        observations, rewards, dones, _ = envs.step(
            model.predict(observations, deterministic=True)[0]
        )
        total += rewards[0]
        if dones[0]:
            break
    return total


def test_a_model_under_vec_normalize_gets_the_observations_that_it_learned_on():
    env = gym.make("qcade/FourByThree-v0", obs="features")
    envs = VecNormalize(DummyVecEnv([lambda: gym.make("qcade/FourByThree-v0", obs="features")]))
    envs.obs_rms.mean[:], envs.obs_rms.var[:] = [0.6, 0.3], 0.01
    model = DQN("MlpPolicy", envs, buffer_size=1, seed=0)
    best, shown = qcade.solve(env), envs.normalize_obs(env.unwrapped.observer.many(np.arange(12)))
    labels = 10 * np.eye(4)[best.policy]
    adam = torch.optim.Adam(model.q_net.parameters(), 0.01)
    qcade.fit(
        model.q_net, shown, labels, optimizer=adam, epochs=400, batch_size=None, progress=False
    )
    by_user = gym.wrappers.TransformObservation(env, envs.normalize_obs, envs.observation_space)
    for given_env in (env, envs, by_user):
        report = qcade.evaluate(model, given_env)
        assert (report.exact, round(report.mean_return, 3)) == (True, 0.705)  # Russell and Norvig's
    assert qcade.explain(model, env).cause is None
    assert envs.obs_rms.mean.tolist() == [0.6, 0.3]


@pytest.mark.parametrize("seed", range(3))
def test_a_model_under_vec_frame_stack_gets_its_stack(seed):
    def make():
        return gym.make(
            "qcade/CoinGrid-v0", obs="features", layout="C...\n.S..\n...G", max_episode_steps=9
        )

    envs = VecFrameStack(DummyVecEnv([make]), 3)
    model = PPO("MlpPolicy", envs, seed=seed, device="cpu")
    report = qcade.evaluate(model, make(), episodes=2)
    assert (report.exact, report.mean_return) == (False, by_hand(model, envs, 9))
    assert report.optimal_return == 13  # two steps to the coin, and five more to the goal


def test_nan_is_an_error():
    env = gym.make("qcade/CoinGrid-v0")
    model, agent = DQN("MlpPolicy", env, buffer_size=1), qcade.QLearning(env)
    model.q_net.q_net[0].weight.data[:] = torch.nan
    agent.q[:] = np.nan
    for policy in (model, agent, agent.q, lambda state: np.full(4, np.nan)):
        for judge in (qcade.evaluate, qcade.explain):
            with pytest.raises(ValueError, match="NaN"):
                judge(policy, env)


def test_learning_on_the_evaluated_levels_is_said(tmp_path):
    def game(levels):
        return gym.make("qcade/Platformer-v0", 20, levels=levels, obs="tiles")

    def said(agent, levels):
        return any("learned on" in note for note in qcade.evaluate(agent, game(levels)).notes)

    model = DQN("MlpPolicy", game(range(100)), buffer_size=10).learn(5)
    loaded = qcade.load(qcade.save(model, tmp_path / "run"), game([400, 401]))
    for agent in (model, loaded):
        assert (said(agent, [99, 100]), said(agent, [400, 401])) == (True, False)


class OwnClock(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, length=600):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, 1.0, False, self.steps == self.length, {}


def test_an_env_with_its_own_clock_plays_whole_episodes():
    assert qcade.evaluate([0], OwnClock(), episodes=2).mean_return == 600
    assert qcade.record([0], OwnClock(), 1).returns.tolist() == [600]
    assert qcade.QLearning(OwnClock()).learn(1200).episode_returns.tolist() == [600, 600]


def test_an_env_that_never_ends_is_cut_far_later_and_that_is_said():
    report = qcade.evaluate(lambda _: 0, OwnClock(None))
    assert (report.mean_return, report.episodes) == (200_000, 3)
    assert "cut at 200,000 steps" in str(report)


def test_a_reward_wrapper_adds_no_clock():
    env = gym.wrappers.ClipReward(gym.make("CliffWalking-v1"), -1, 1)
    assert qcade.evaluate([0] * 48, env, episodes=1).mean_return == -200
