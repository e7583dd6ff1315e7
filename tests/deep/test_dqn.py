import copy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.common.vec_env import VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import qcade
from qcade.agents.deep import models, zoo
from qcade.agents.deep.networks import Fovea
from qcade.envs.registration import SUMMARIES


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.q_net.parameters()).detach().cpu()


@pytest.mark.parametrize(
    ("policy", "env_id"),
    [("MlpPolicy", "CartPole-v1"), ("MlpPolicy", "Taxi-v4"), ("CnnPolicy", "qcade/Platformer-v0")],
)
@pytest.mark.parametrize("most_norm", [10, 0.01])
def test_with_its_extras_off_an_update_equals_sb3s(policy, env_id, most_norm):
    shared = {
        "buffer_size": 100, "learning_starts": 60, "learning_rate": 0.1, "max_grad_norm": most_norm,
        "policy_kwargs": {"optimizer_class": torch.optim.SGD}, "n_steps": 1, "device": "cpu",
        "gamma": 0.99,
    }  # fmt: skip
    stock = sb3.DQN(policy, gym.make(env_id), seed=0, **shared).learn(60)
    ours = qcade.DQN(
        policy, gym.make(env_id), double_q=False, mixed_precision=False, **shared
    ).learn(60)
    stock.q_net_target.q_net[-1].weight.data.normal_()
    ours.policy.load_state_dict(stock.policy.state_dict())
    before, batch = weights(stock), stock.replay_buffer.sample(32)
    for model in (stock, ours):
        model.replay_buffer.sample = lambda *_, **__: batch
        model.train(1)
    assert (weights(stock) - before).norm() > 1e-4
    torch.testing.assert_close(
        weights(ours) - before, weights(stock) - before, atol=1e-6, rtol=1e-3
    )


@pytest.mark.parametrize(("double_q", "ahead"), [(True, 1), (False, 5)])
def test_the_target_by_hand(double_q, ahead):
    model = qcade.DQN("MlpPolicy", "qcade/Mushrooms-v0", double_q=double_q, gamma=0.5, n_steps=2)
    for network, values in ((model.q_net, [9.0, 0]), (model.q_net_target, [1.0, 5])):
        network.q_net[-1].weight.data.zero_()
        network.q_net[-1].bias.data.copy_(torch.tensor(values))
    for reward in (2, 4):
        model.replay_buffer.add(*(np.array([value]) for value in (0, 0, 0, reward, False)), [{}])
    batch = model.replay_buffer._get_samples(np.array([0]))
    target = model._targets(model.q_net, model.q_net_target, batch)
    assert target.item() == 2 + 0.5 * 4 + 0.25 * ahead


@pytest.mark.slow
@pytest.mark.parametrize("extras", [{}, {"dueling": True}, {"n_steps": 3}])
def test_it_learns(extras):
    layout = {"layout": "S.C\n.#G", "edges": "wall", "max_episode_steps": 20}
    envs = gym.make_vec("qcade/CoinGrid-v0", 8, **layout)
    model = qcade.DQN("MlpPolicy", envs, seed=0, exploration_steps=5000, **extras).learn(12_000)
    assert qcade.evaluate(model, gym.make("qcade/CoinGrid-v0", **layout)).regret == 0


def test_a_timeout_bootstraps_from_the_true_last_observation():
    table = qcade.MDP.from_table([[[(1, 1, 1, False)]], [[(1, 1, 0, True)]]], 0)
    envs = gym.make_vec("qcade/MDP-v0", 2, mdp=table, max_episode_steps=1)
    sample = qcade.DQN("MlpPolicy", envs).learn(10).replay_buffer.sample(20)
    assert (sample.next_observations == 1).all()
    assert not sample.dones.any()


def test_sb3s_tools_keep_working(tmp_path):
    model = qcade.DQN("MlpPolicy", "CartPole-v1", learning_starts=50, tensorboard_log=str(tmp_path))
    callback = EvalCallback(Monitor(gym.make("CartPole-v1")), eval_freq=200, verbose=0)
    model.learn(600, callback=callback)
    assert isinstance(model, sb3.DQN)
    assert callback.last_mean_reward > 5
    assert evaluate_policy(model, model.get_env())[0] > 5
    logged = EventAccumulator(str(tmp_path / "DQN_1")).Reload().Tags()["scalars"]
    assert {"train/loss", "rollout/ep_rew_mean", "rollout/exploration_rate"} <= set(logged)


def test_dict_observations_and_vec_normalize():
    space = gym.spaces.Dict(state=gym.make("CartPole-v1").observation_space)
    keyed = gym.wrappers.TransformObservation(
        gym.make("CartPole-v1"), lambda x: {"state": x}, space
    )
    for policy, env in (
        ("MultiInputPolicy", keyed),
        ("MlpPolicy", VecNormalize(make_vec_env("CartPole-v1", 2))),
    ):
        model = qcade.DQN(policy, env, learning_starts=20, dueling=True)
        before = weights(model)
        assert not torch.equal(weights(model.learn(100)), before)


def test_short_calls_to_learn_add_up():
    model = qcade.DQN("MlpPolicy", "CartPole-v1", learning_starts=100, train_freq=4)
    for _ in range(5):
        model.learn(40)
    assert model._n_updates == 100 // 4


def test_an_endless_world_is_cut_as_it_is_judged():
    endless = gym.make("qcade/MDP-v0", mdp=qcade.MDP.from_table([[[(1, 0, 1, False)]]]))
    assert [
        episode["l"] for episode in qcade.DQN("MlpPolicy", endless).learn(400).ep_info_buffer
    ] == [200, 200]


def test_exploration_goes_on_across_calls_and_differs_between_envs():
    model = qcade.DQN(
        "MlpPolicy", "CartPole-v1", exploration_steps=200, exploration_final_eps=0, seed=0
    )
    assert model.learn(60).learn(40).exploration_rate == 0.5
    batch = np.zeros((4000, 4), np.float32)
    changed = model.predict(batch)[0] != model.predict(batch, deterministic=True)[0]
    assert changed.mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Taxi-v4"])
def test_it_acts_by_the_network_that_it_trains(env_id):
    model = qcade.DQN("MlpPolicy", env_id, learning_starts=10, seed=0).learn(200)
    seen = np.array([model.observation_space.sample() for _ in range(64)])
    if env_id == "CartPole-v1":
        seen = np.random.default_rng(0).normal(size=seen.shape)
    acted = np.concatenate([model._exact.greedy(one[None]) for one in seen])
    np.testing.assert_array_equal(acted, model.policy.predict(seen, deterministic=True)[0])


def test_the_fovea_follows_the_hero_and_takes_both_forms():
    fovea = Fovea(gym.make("qcade/Platformer-v0").observation_space)
    fovea.place.weight.data.zero_()
    stacks = torch.from_numpy(gym.make_vec("qcade/Platformer-v0", 4).reset(seed=0)[0])
    higher = torch.cat([stacks[:, :, 6:], stacks[:, :, -1:].repeat(1, 1, 6, 1)], dim=2)
    torch.testing.assert_close(fovea(higher), fovea(stacks))
    torch.testing.assert_close(fovea(stacks / 255), fovea(stacks))
    assert not torch.equal(fovea(stacks[:1]), fovea(stacks[1:2]))


@pytest.mark.slow
def test_its_zip_loads_in_stock_sb3_without_qcade(tmp_path):
    model = qcade.DQN("MlpPolicy", "FrozenLake-v1", n_steps=3, learning_starts=10)
    qcade.pretrain(model, updates=20, progress=False).learn(40).save(tmp_path / "a.zip")
    network = {"features_extractor_class": NatureCNN}
    pixels = qcade.DQN("CnnPolicy", "qcade/Platformer-v0", policy_kwargs=network, buffer_size=50)
    pixels.learn(8).save(tmp_path / "b.zip")
    script = """
import sys; sys.modules["qcade"] = None
import gymnasium, numpy, stable_baselines3 as sb3
sb3.DQN.load("b.zip")
model = sb3.DQN.load("a.zip", gymnasium.make("FrozenLake-v1"))
print(model.predict(numpy.arange(16), deterministic=True)[0].tolist())
model.learn(50)
"""
    printed = subprocess.check_output(
        [sys.executable, "-W", "error::UserWarning", "-c", script], cwd=tmp_path, text=True
    )
    assert printed.strip() == str(model.predict(np.arange(16), deterministic=True)[0].tolist())


@pytest.mark.parametrize("env_id", SUMMARIES)
def test_the_zoo_settings_suit_stock_dqn(env_id):
    settings = copy.copy(zoo.hyperparams[env_id])
    assert settings.pop("n_timesteps") > settings["learning_starts"]
    assert sb3.DQN(env=env_id, **settings).learn(16).num_timesteps == 16


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"gama": 0.9}, TypeError, "Did you mean 'gamma'"),
        ({"gamma": 1.5}, ValueError, "gamma must be"),
        ({"n_steps": 0}, ValueError, "n_steps must be"),
        ({"device": "cuda:99"}, ValueError, "finds no such GPU"),
        ({"device": "mps:99"}, ValueError, "finds no such GPU"),
        ({"device": "xpu:99"}, ValueError, "finds no such GPU"),
        ({"buffer_size": 10**12}, ValueError, "would take [0-9,.]+ GB"),
        ({"device": "gpu"}, ValueError, "unknown device"),
    ],
)
def test_bad_settings_are_refused(settings, error, cause):
    with pytest.raises(error, match=cause):
        qcade.DQN("MlpPolicy", "CartPole-v1", **settings)


def test_a_layer_learns_only_while_it_is_not_frozen():
    model = qcade.DQN("MlpPolicy", "Taxi-v4", learning_starts=64, seed=0).learn(300)
    layer = model.q_net.q_net[0]
    for learns in (False, True):
        before = layer.requires_grad_(learns).weight.detach().clone()
        model.train(8, model.batch_size)
        assert torch.equal(layer.weight, before) != learns


@pytest.mark.parametrize("kind", [qcade.DQN, qcade.PQN])
def test_rewards_are_clipped_before_they_are_normalized(kind):
    envs = VecNormalize(make_vec_env("CartPole-v1"), training=False)
    envs.ret_rms.var = np.array(4.0)
    model = kind("MlpPolicy", envs, reward_clip=0.1, reward_clip_doubling=10**9, n_steps=1).learn(8)
    replay = getattr(model, "replay_buffer", None)
    learned = replay.sample(8, envs).rewards.cpu() if replay else model.rollout_buffer.rewards
    np.testing.assert_allclose(learned, 0.1 / 4**0.5, rtol=1e-5)
    assert envs.get_original_reward() == [1]


@pytest.mark.parametrize("kind", [qcade.DQN, qcade.PQN])
@pytest.mark.parametrize(
    ("given", "extractor", "widths"),
    [
        (None, Fovea, [192, 192]),
        ({}, NatureCNN, []),
        ({"net_arch": [8]}, NatureCNN, [8]),
        ({"features_extractor_class": Fovea, "net_arch": [8]}, Fovea, [8]),
    ],
)
def test_policy_kwargs_replace_the_default_network(kind, given, extractor, widths, tmp_path):
    model = kind("CnnPolicy", gym.make("qcade/Platformer-v0"), policy_kwargs=given)
    for each in (model, qcade.load(qcade.save(model, tmp_path / "run"))):
        assert (type(each.q_net.features_extractor), each.q_net.net_arch) == (extractor, widths)


class Sign(gym.Env):
    """Shows ±1 as a Box of shape (), and pays 1 for naming the sign."""

    observation_space, action_space = gym.spaces.Box(-1, 1, ()), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = np.array(self.np_random.choice([-1, 1]), np.float32)
        return self.shown, {}

    def step(self, action):
        return self.shown, float(action == (self.shown > 0)), True, False, {}


def in_a_dict(env):
    space = gym.spaces.Dict(sign=env.observation_space, other=gym.spaces.Discrete(2))
    return gym.wrappers.TransformObservation(env, lambda x: {"sign": x, "other": 0}, space)


@pytest.mark.parametrize(
    ("make", "wrap"), [(models.dqn, Monitor), (models.pqn, Monitor), (models.pqn, in_a_dict)]
)
def test_it_learns_from_a_box_of_no_axes(make, wrap, tmp_path):
    early = {} if make is models.pqn else {"learning_starts": 32}
    model = make(wrap(Sign()), seed=0, learning_rate=0.01, **early).learn(200)
    loaded = qcade.load(qcade.save(model, tmp_path / "run"), wrap(Sign()))
    assert qcade.evaluate(loaded, wrap(Sign()), episodes=20).mean_return == 1


def test_a_box_of_no_axes_is_refused_where_sb3_cannot_store_it():
    for make in (
        lambda: models.stock_dqn(Sign()),
        lambda: models.dqn(in_a_dict(Sign())),
        lambda: qcade.DQN("MlpPolicy", VecNormalize(make_vec_env(Sign))),
    ):
        with pytest.raises(ValueError, match=r"cannot store a Box of shape \(\)"):
            make()
