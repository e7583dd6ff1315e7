"""PQN: its returns, what it learns, and SB3's conventions."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize

import qcade
from qcade.agents.deep import models
from qcade.agents.deep.frames import FrameSender
from qcade.agents.deep.networks import Patches
from qcade.agents.deep.patch_layer import PatchEmbedding
from qcade.agents.deep.pqn import lambda_returns
from qcade.agents.deep.rollout import Rollout
from qcade.cli import main

PLATFORMER = "qcade/Platformer-v0"


def weights(model):
    return torch.cat([weight.detach().flatten() for weight in model.q_net.parameters()])


def test_lambda_returns_by_hand():
    """γ = λ = 1/2. Step 1 terminates and step 3 times out, so from the end:

    G5 = 6 + 60/2 = 36               G4 = 5 + (50/2 + 36/2)/2 = 26.5
    G3 = 4 + 40/2 = 24               G2 = 3 + (30/2 + 24/2)/2 = 16.5
    G1 = 2                           G0 = 1 + (10/2 + 2/2)/2 = 4
    """
    steps = np.arange(6)[:, None]
    rewards = steps + 1.0
    returns = lambda_returns(rewards, 10 * rewards, steps == 1, steps == 3, 0.5, 0.5)
    assert returns.ravel().tolist() == [4, 2, 16.5, 24, 26.5, 36]


class Counter(gym.Env):
    """Shows its step and pays it. Even episodes terminate after 2 steps; odd ones are cut at 3."""

    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(1, start=5)
    episode = -1

    def reset(self, *, seed=None, options=None):
        self.now, self.episode = 0, self.episode + 1
        return 0, {}

    def step(self, action):
        assert action == 5
        self.now += 1
        return self.now, self.now, self.now == 2 and self.episode % 2 == 0, self.now == 3, {}


def test_a_rollout_bootstraps_from_the_last_observation_of_a_timeout_only(monkeypatch):
    """Q(s) = 10 (s + 1), and γ = λ = 1/2. The rewards are 1 2 | 1 2 3 | 1, so from the end:

    1 + 20/2 = 11;  3 + 40/2 = 23;  2 + (30/2 + 23/2)/2 = 15.25;  1 + (20/2 + 15.25/2)/2 = 9.8125;
    2;  1 + (20/2 + 2/2)/2 = 6.5
    """
    settings = {"gamma": 0.5, "trace_decay": 0.5, "n_steps": 6, "policy_kwargs": {"net_arch": []}}
    model, seen = qcade.PQN("MlpPolicy", Counter(), **settings), []
    with torch.no_grad():
        model.q_net.q_net[0].weight[:] = torch.tensor([10.0, 20, 30, 40])
        model.q_net.q_net[0].bias[:] = 0
    monkeypatch.setattr(Rollout, "batches", lambda _, returns, *__: seen.append(returns) or [])
    model.learn(6)
    assert seen[0].ravel().tolist() == [6.5, 2, 9.8125, 15.25, 23, 11]
    assert model.predict(0)[0] == 5


def test_it_learns_the_values_of_a_small_mdp():
    """Staying pays 1 for ever, which is worth 2 at γ = 1/2. Leaving pays 1.5 once."""
    mdp = qcade.MDP.from_table([[[(1, 0, 1, False)], [(1, 0, 1.5, True)]]])
    envs = gym.make_vec("qcade/MDP-v0", 8, mdp=mdp, max_episode_steps=5)
    settings = {"gamma": 0.5, "trace_decay": 0, "n_steps": 16, "batch_size": 32, "seed": 0}
    model = qcade.PQN("MlpPolicy", envs, **settings).learn(8000)
    q = model.q_net(torch.tensor([0])).detach().cpu().numpy()
    assert q[0] == pytest.approx([2, 1.5], abs=0.05)


def test_the_step_in_which_another_vector_env_resets_is_not_learned_from():
    model = qcade.PQN("MlpPolicy", gym.make_vec("CartPole-v1", 4), n_steps=64, n_epochs=1, seed=0)
    rollout = model.learn(256).rollout_buffer
    paid = torch.cat([batch[2] for batch in rollout.batches(rollout.rewards, 50, 1)])
    assert (rollout.rewards == 0).sum() >= 4  # CartPole pays 1 for every real step
    assert paid.tolist() == [1] * int(rollout.rewards.sum())
    assert all(episode["r"] == episode["l"] for episode in model.ep_info_buffer)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("Blackjack-v1"),
        lambda: gym.make("CartPole-v1"),
        lambda: gym.make("CliffWalking-v1"),
        lambda: gym.make(PLATFORMER, obs="local", levels=[0], max_episode_steps=9),
        lambda: gym.make(PLATFORMER, obs="rgb", levels=[0], max_episode_steps=9),
    ],
)
def test_it_learns_saves_and_loads_on_each_kind_of_observation(make, tmp_path):
    model = qcade.PQN(models._policy_for(make()), make(), n_steps=24, seed=0, device="cpu")
    before = weights(model)
    assert not torch.equal(weights(model.learn(48)), before)
    model.save(tmp_path / "zip")
    qcade.save(model, tmp_path / "run")
    returns = qcade.evaluate(model, make(), episodes=3).mean_return
    for loaded in (
        qcade.load(tmp_path / "run", device="cpu"),
        qcade.PQN.load(tmp_path / "zip", make()),
    ):
        assert torch.equal(weights(loaded).cpu(), weights(model))
        assert qcade.evaluate(loaded, make(), episodes=3).mean_return == returns
        assert loaded.learn(24, reset_num_timesteps=False).num_timesteps == 72


def test_dict_observations_and_vec_normalize():
    def make():
        env = gym.make("CartPole-v1", max_episode_steps=5)
        space = gym.spaces.Dict({"x": env.observation_space})
        return gym.wrappers.TransformObservation(env, lambda x: {"x": x}, space)

    model = qcade.PQN("MultiInputPolicy", VecNormalize(make_vec_env(make, 2)), n_steps=16).learn(64)
    assert model.predict({"x": np.zeros((3, 4), np.float32)})[0].shape == (3,)
    assert [episode["l"] for episode in model.ep_info_buffer] == [5] * 12


def test_a_seed_gives_one_result():
    one, same, other = (
        weights(qcade.PQN("MlpPolicy", "qcade/CoinGrid-v0", seed=seed).learn(2000))
        for seed in (1, 1, 2)
    )
    assert torch.equal(one, same)
    assert not torch.equal(one, other)


def test_callbacks_and_the_logger(tmp_path):
    class Stop(BaseCallback):
        def _on_step(self):
            return self.num_timesteps < 4000

    model = qcade.PQN("MlpPolicy", "qcade/CoinGrid-v0", seed=0)
    model.set_logger(configure(str(tmp_path), ["json"]))
    key = qcade.AnswerKeyCallback(every=1024)
    other = qcade.VecEnvAdapter(gym.make_vec("qcade/CoinGrid-v0", 1))
    check = EvalCallback(other, n_eval_episodes=1, eval_freq=100, verbose=0)
    model.learn(100_000, [Stop(), key, check], log_interval=1)
    model.logger.close()
    assert model.num_timesteps == 4000
    assert len(key.history) == 4
    lines = (tmp_path / "progress.json").read_text().splitlines()
    logged = {name for line in lines for name in json.loads(line)}
    assert {"train/loss", "rollout/ep_rew_mean", "eval/mean_reward", "time/fps"} <= logged


def test_a_second_call_to_learn_does_not_play_at_random_again():
    model = qcade.PQN("MlpPolicy", "qcade/CoinGrid-v0", exploration_final_eps=0.1).learn(3000)
    assert model.learn(1).exploration_rate == 0.1


@pytest.mark.parametrize(("reset", "rate"), [(True, 1e-3), (False, 1e-3 * 10 / 26)])
def test_calls_of_one_rollout_each_learn(reset, rate):
    """The second call plans 10 steps, after none or after 16."""
    model = qcade.PQN("MlpPolicy", gym.make("CartPole-v1"), n_steps=16, seed=0)
    assert model.learn(0).exploration_rate == 1
    before = weights(model.learn(10))
    assert model.exploration_rate == 0.05
    assert not torch.equal(weights(model.learn(10, reset_num_timesteps=reset)), before)
    assert model.policy.optimizer.param_groups[0]["lr"] == pytest.approx(rate)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("Taxi-v4"),
        lambda: gym.make("CliffWalking-v1"),
        lambda: gym.make("FrozenLake-v1", desc=["SF", "HG"]),
    ],
)
def test_a_world_that_cannot_be_made_again_is_copied(make):
    model = models.pqn(make(), n_steps=2, seed=0).learn(64)
    assert (model.n_envs, model.observation_space) == (32, make().observation_space)


def test_an_image_too_small_for_the_convolutions_gets_a_plain_network():
    def network(*shape):
        space = gym.spaces.Box(0, 255, shape, np.uint8)
        env = gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda _: seen, space)
        seen = space.sample()
        model = qcade.PQN(models._policy_for(env), env, n_steps=4).learn(4)
        return type(model.q_net.features_extractor).__name__

    assert (network(35, 40, 3), network(3, 36, 37)) == ("FlattenExtractor", "NatureCNN")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"pretraining": 5}, "damaged"),
        ({"pretraining": {"updates": 1, "loss": "x"}}, "loss in pretraining"),
        ({"learning_rate": {"start": 1, "end": -5, "end_fraction": 1}}, "learning rate's end"),
    ],
)
def test_damage_is_found_on_loading(damage, cause, tmp_path):
    manifest = qcade.save(qcade.PQN("MlpPolicy", gym.make("CartPole-v1")), tmp_path) / "run.json"
    run = json.loads(manifest.read_text())
    manifest.write_text(json.dumps(run | {"agent": run["agent"] | damage}))
    with pytest.raises(ValueError, match=cause):
        qcade.load(tmp_path)


def test_it_has_layer_norm_and_no_target_network():
    model = qcade.PQN("MlpPolicy", gym.make("CartPole-v1"), policy_kwargs={"net_arch": [8, 8]})
    kinds = [type(layer).__name__ for layer in model.q_net.q_net]
    assert kinds == ["Linear", "LayerNorm", "ReLU"] * 2 + ["Linear"]
    assert len([*model.policy.parameters()]) == len([*model.q_net.parameters()])


@pytest.mark.parametrize("env_id", [PLATFORMER, "qcade/Overworld-v0"])
def test_sending_only_the_newest_frame_changes_nothing(env_id, monkeypatch):
    """As on a card, in PQN's rollouts and in pretraining."""

    def learned():
        envs = gym.make_vec(env_id, 3, obs="local", max_episode_steps=7)
        model = qcade.PQN("CnnPolicy", envs, n_steps=20, seed=0, device="cpu").learn(120)
        if env_id == PLATFORMER:
            qcade.pretrain(model, updates=2, levels=2, progress=False)
        return weights(model)

    whole, build = learned(), FrameSender.__init__

    def as_on_a_card(sender, *arguments):
        build(sender, *arguments)
        sender._newest_only = True

    monkeypatch.setattr(FrameSender, "__init__", as_on_a_card)
    assert torch.equal(learned(), whole)


def test_the_bound_on_rewards_doubles_with_the_steps_of_a_lifetime():
    """Counter pays 1 2 | 1 2 3 | 1, and the bound is 0.1 × 2 to the power of the steps."""
    settings = {"reward_clip": 0.1, "reward_clip_doubling": 1}
    model = qcade.PQN("MlpPolicy", Counter(), n_steps=3, **settings).learn(3)
    assert model.rollout_buffer.rewards.ravel() == pytest.approx([0.2, 0.4, 0.8])
    assert model.learn(3).rollout_buffer.rewards.ravel() == pytest.approx([1, 2, 1])
    dqn = qcade.DQN("MlpPolicy", "CartPole-v1", seed=0, **settings).learn(4)
    assert dqn.replay_buffer.rewards[:4].ravel() == pytest.approx([0.1, 0.2, 0.4, 0.8])


@pytest.mark.parametrize(("target", "error"), [(10, 0.5), (0.3, 0.3), (-10, 10)])
def test_only_good_surprises_are_capped(target, error):
    model = qcade.PQN("MlpPolicy", Counter(), policy_kwargs={"net_arch": []}, device="cpu")
    for weight in model.q_net.parameters():
        weight.detach().zero_()
    batch = torch.tensor([0]), torch.tensor([0]), torch.tensor([float(target)])
    loss, _ = model._loss_and_gradients([*model.q_net.parameters()], (10, 0.5), *batch)
    assert loss.item() == pytest.approx(error**2 / 2)


@pytest.mark.parametrize("channels", [16, 5])  # the first has a kernel
def test_the_patch_layer_is_a_strided_convolution_of_one_hot_shades(channels):
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(256, (5, 3, 8, 24), generator=generator, dtype=torch.uint8)
    images[:, :, :, 4:16], images[0], images[1, :, 4:] = 80, 0, 255  # runs of equal patches
    images[2, 2, 7, 11] = 81  # which one pixel breaks
    layer = PatchEmbedding(3, channels)
    torch.nn.init.normal_(layer.bias, generator=generator)
    one_hot = torch.nn.functional.one_hot(images.long() // 16, 16)[..., 1:].movedim(-1, 2).float()
    kernels = 6 * layer.weight.view(channels, 3, 4, 4, 15).movedim(-1, 2).flatten(1, 2)
    convolved = torch.nn.functional.conv2d(one_hot.flatten(1, 2), kernels, layer.bias, stride=4)
    errors = torch.randn((5, 12 * channels), generator=generator)
    results = [
        [outputs, *torch.autograd.grad(outputs, [*layer.parameters()], errors)]
        for outputs in (layer(images), convolved.relu().movedim(1, -1).flatten(1))
    ]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("frames", "kind"), [(2, torch.uint8), (8, torch.uint8), (3, torch.int64)])
def test_patches_refuses_images_that_do_not_fit_its_weights(frames, kind):
    network = Patches(gym.spaces.Box(0, 255, (3, 8, 12), np.uint8))
    with pytest.raises(ValueError, match="3 channels of uint8"):
        network(torch.ones((1, frames, 8, 12), dtype=kind))


def test_a_hook_on_the_patch_layer_is_called():
    model, shapes = qcade.PQN("CnnPolicy", gym.make(PLATFORMER, obs="local")), []
    layer = model.q_net.features_extractor.patches
    layer.register_forward_hook(lambda *call: shapes.append(tuple(call[-1].shape)))
    model.predict(model.env.reset())
    assert shapes == [(1, 12 * 12 * 16)]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_patches_gives_the_same_for_bytes_for_floats_and_once_exported():
    network = Patches(gym.spaces.Box(0, 255, (3, 8, 12), np.uint8), 16)
    images = torch.randint(256, (2, 6, 3, 8, 12), generator=torch.Generator().manual_seed(0))
    expected = network(images[1].to(torch.uint8))
    exported = torch.export.export(network, (images[0] / 255,)).module()
    for each in (network, exported):
        assert torch.allclose(each(images[1] / 255), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        ("Pendulum-v1", {}, "Discrete actions"),
        ("Blackjack-v1", {}, "MultiInputPolicy"),
        ("CartPole-v1", {"trace_decay": 2}, "trace_decay"),
        ("CartPole-v1", {"n_steps": 0}, "n_steps"),
        ("CartPole-v1", {"buffer_size": 10}, "buffer_size"),
    ],
)
def test_bad_arguments_are_named(env, settings, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        qcade.PQN("MlpPolicy", gym.make(env), **settings)


@pytest.mark.parametrize(
    ("first", "agent", "view"),
    [("", "pqn", "local"), ("--agent dqn --set obs=gray", "dqn", "gray")],
)
def test_resuming_takes_the_agent_and_the_view_from_the_run(first, agent, view, tmp_path, capsys):
    train = f"train Platformer --level 0 --max-episode-steps 9 --steps 64 --json --out {tmp_path}/a"
    for more in first, "--resume":
        with pytest.raises(SystemExit) as stopped:
            main(f"{train} {more}".split())
        assert stopped.value.code == 0, capsys.readouterr().err
    run = json.loads((tmp_path / "a/checkpoint/run.json").read_text())
    assert (run["agent"]["name"], run["world"]["arguments"]["obs"]) == (agent, view)
    assert run["agent"]["counters"]["num_timesteps"] >= 128
