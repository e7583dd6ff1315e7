"""With its extras off, `qcade.DQN` learns beside stock SB3's from one seed, and nothing differs."""

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common import callbacks
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn
from torch.nn.utils import parametrizations

import qcade

SETTINGS = {
    "learning_rate": 1e-3, "buffer_size": 120, "learning_starts": 30, "batch_size": 16,
    "train_freq": 4, "gradient_steps": 2, "target_update_interval": 40, "n_steps": 1,
    "exploration_fraction": 0.5, "exploration_final_eps": 0.1, "policy_kwargs": {}, "seed": 3,
    "device": "cpu",
}  # fmt: skip


class Masking(DQNPolicy):
    def _predict(self, obs, deterministic=True):
        return self.q_net(obs)[:, 1:].argmax(dim=1) + 1


class Noisy(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 8)
        self.layers = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.2))

    def forward(self, observations):
        return self.layers(observations)


class Spy(callbacks.BaseCallback):
    """Reads the logger at each step, and changes the model at step 61."""

    def __init__(self, change=None):
        super().__init__()
        self.change, self.logs = change, []

    def _on_step(self):
        logged = self.logger.name_to_value
        self.logs.append({**logged, "ε": self.model.exploration_rate})
        if self.change and self.n_calls == 61:
            self.change(self.model)
        return True


def both(policy="MlpPolicy", env=lambda: "CartPole-v1", **settings):
    """One at a time, since they share the global generators."""
    extras_off = {"double_q": False, "mixed_precision": False}
    yield sb3.DQN(policy, env(), **{**SETTINGS, **settings})
    yield qcade.DQN(policy, env(), **{**SETTINGS, **settings}, **extras_off)


def learned(model, change=None, steps=150, **how):
    model.learn(steps, spy := Spy(change), **how)
    return model, spy.logs


def assert_alike(results):
    (stock, stock_logs), (ours, our_logs) = results
    for name in ("actions", "rewards", "dones", "timeouts", "observations", "next_observations"):
        np.testing.assert_array_equal(*(getattr(m.replay_buffer, name) for m in (ours, stock)))
    torch.testing.assert_close(ours.policy.state_dict(), stock.policy.state_dict())
    assert any("train/loss" in logs for logs in stock_logs)
    assert our_logs == [pytest.approx(logs, rel=1e-3) for logs in stock_logs]
    assert ours.q_net.training == stock.q_net.training
    assert vars(stock).keys() <= vars(ours).keys()
    for name, value in vars(stock).items():
        if isinstance(value, int | float) and name != "start_time":
            assert getattr(ours, name) == value, name


def normalized():
    return VecNormalize(make_vec_env("CartPole-v1", 3), clip_reward=0.3)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"env": lambda: gym.make("Taxi-v4", max_episode_steps=20), "max_grad_norm": 0.1},
        {"env": normalized},
        {"env": normalized, "n_steps": 3},
        {"policy": Masking},
        {"policy_kwargs": {"net_arch": []}},
        {"policy_kwargs": {"features_extractor_class": Noisy}},
        {"policy_kwargs": {"activation_fn": nn.Tanh, "optimizer_class": torch.optim.RMSprop}},
    ],
)
def test_policies_extractors_and_envs(how):
    assert_alike(map(learned, both(**how)))


def parametrise(model):
    for network in (model.q_net, model.q_net_target):
        parametrizations.spectral_norm(network.q_net[0])


def replace_heads(model):
    model.q_net.q_net, model.q_net_target.q_net = nn.Linear(4, 2), nn.Linear(4, 2)


def replace_weights(model):
    vector = nn.utils.parameters_to_vector(model.q_net.parameters())
    nn.utils.vector_to_parameters(-vector.detach(), model.q_net.parameters())


CHANGES = {
    "hook": lambda m: m.q_net.q_net[2].register_forward_hook(lambda _, x, y: -y),
    "target's hook": lambda m: m.q_net_target.q_net.register_forward_hook(lambda _, x, y: y + 1),
    "gradient's hook": lambda m: m.q_net.q_net[0].weight.register_hook(torch.neg),
    "parametrisation": parametrise,
    "new layer": lambda m: m.q_net.q_net.__setitem__(1, nn.Tanh()),
    "new head": replace_heads,
    "new weights": replace_weights,
    "frozen layer": lambda m: m.q_net.q_net[0].requires_grad_(False),
    "patched policy": lambda m: setattr(m.policy, "_predict", lambda x, **_: x[:, 2].gt(0).long()),
    "compiled": lambda m: setattr(m, "policy", torch.compile(m.policy, backend="eager")),
    "new gamma": lambda m: setattr(m, "gamma", 0.5),
}


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("when", ["before", "between", "during"])
def test_a_change_counts_whenever_it_is_made(name, when):
    def run(model):
        if when == "during":
            return learned(model, CHANGES[name])
        CHANGES[name](model.learn(60) if when == "between" else model)
        return learned(model, steps=90)

    assert_alike(map(run, both()))


def test_the_usual_callbacks(tmp_path):
    scores = []

    def run(model):
        envs = make_vec_env("CartPole-v1", seed=1)
        evaluation = callbacks.EvalCallback(envs, eval_freq=50, deterministic=False, verbose=0)
        others = [
            callbacks.CheckpointCallback(70, tmp_path, save_replay_buffer=True),
            callbacks.StopTrainingOnMaxEpisodes(9),
        ]
        model.learn(400, [evaluation, *others, spy := Spy()])
        scores.append((evaluation.best_mean_reward, evaluation.last_mean_reward))
        return model, spy.logs

    assert_alike(map(run, both()))
    assert scores[0] == scores[1]


def test_double_q_honours_a_hook_and_a_mask():
    model = qcade.DQN(Masking, "Taxi-v4", learning_starts=20, seed=0)
    model.q_net.q_net[0].register_forward_hook(lambda _, x, y: y * 0)
    before = [layer.bias.detach().clone() for layer in model.q_net.q_net[::4]]
    model.learn(60).q_net.q_net[-1].bias.data[0] += 100
    assert torch.equal(model.q_net.q_net[0].bias, before[0])
    assert not torch.equal(model.q_net.q_net[4].bias[1:], before[1][1:])
    assert model.predict(np.arange(500), deterministic=True)[0].min() > 0


def test_the_logger_has_the_epsilon_in_use():
    model = qcade.DQN("MlpPolicy", "CartPole-v1", exploration_steps=1000, exploration_final_eps=0)
    assert learned(model, steps=100)[1][-1]["rollout/exploration_rate"] == pytest.approx(0.901)


def test_optimize_memory_usage_and_a_second_learn():
    model = qcade.DQN("MlpPolicy", "CartPole-v1", optimize_memory_usage=True).learn(40)
    with pytest.warns(UserWarning, match="last trajectory"):
        assert model.learn(40).replay_buffer.dones[39] == 1
