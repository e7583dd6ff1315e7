import copy
import json
import subprocess
import sys
import time
import zipfile
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.buffers import NStepReplayBuffer
from stable_baselines3.common.utils import LinearSchedule

import qcade
from qcade.runs.callbacks import KeepBest
from qcade.runs.saving import SHIPPED

WALK = gym.make("qcade/MDP-v0").unwrapped.mdp
MODELS = {
    "dueling": lambda: qcade.DQN(
        "MlpPolicy", gym.make_vec("qcade/CoinGrid-v0", 1, obs="features"), dueling=True,
        learning_starts=20, learning_rate=LinearSchedule(1e-3, 1e-4, 1),
    ),
    "table": lambda: qcade.DQN(
        "MlpPolicy", gym.make("qcade/MDP-v0", mdp=WALK, obs="features"), learning_starts=20
    ),
    "stock": lambda: sb3.DQN(
        "MlpPolicy", "CartPole-v1", learning_starts=20, n_steps=2,
        policy_kwargs={"net_arch": [8], "activation_fn": torch.nn.Tanh},
    ),
    "pixels": lambda: qcade.DQN(
        "CnnPolicy", "qcade/Platformer-v0", learning_starts=20, buffer_size=99
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", MODELS)
def test_a_run_keeps_weights_optimizer_and_schedules(name, tmp_path):
    model = MODELS[name]().learn(96)
    run = qcade.save(model, tmp_path / "run")
    before, draws = (run / "run.json").read_text(), np.random.get_state()  # noqa: NPY002
    for _ in range(3):
        qcade.save(loaded := qcade.load(run), run, overwrite=True)
    assert (run / "run.json").read_text() == before
    np.testing.assert_equal(np.random.get_state(), draws)  # noqa: NPY002
    assert (type(loaded), loaded.exploration_rate) == (type(model), model.exploration_rate)
    torch.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict())
    states = [each.policy.optimizer.state_dict()["state"] for each in (loaded, model)]
    torch.testing.assert_close(*states)
    assert loaded.learn(96, reset_num_timesteps=False)._n_updates > model._n_updates


def test_resuming_twice_gives_the_same_weights_unless_it_is_seeded_anew(tmp_path):
    model = qcade.DQN("MlpPolicy", "CartPole-v1", learning_starts=20, seed=1).learn(60)
    run, weights = qcade.save(model, tmp_path / "run"), []
    for seed in (None, None, 7):
        loaded = qcade.load(run)
        loaded.set_random_seed(seed)
        weights.append(loaded.learn(80, reset_num_timesteps=False).q_net.q_net[0].weight)
    assert [torch.equal(weights[0], other) for other in weights[1:]] == [True, False]


@pytest.mark.parametrize("kind", [qcade.DQN, sb3.DQN])
@pytest.mark.parametrize(
    "replay",
    [
        {"replay_buffer_kwargs": {"handle_timeout_termination": False},
         "optimize_memory_usage": True},
        {"replay_buffer_kwargs": {"n_steps": 5}, "replay_buffer_class": NStepReplayBuffer},
    ],
)  # fmt: skip
def test_a_run_keeps_its_replays_settings(kind, replay, tmp_path):
    model = kind("MlpPolicy", "CartPole-v1", buffer_size=99, **replay)
    loaded = qcade.load(qcade.save(model, tmp_path / "run"))
    assert {name: getattr(loaded, name) for name in replay} == replay
    assert replay["replay_buffer_kwargs"].items() <= vars(loaded.replay_buffer).items()


def test_a_parametrised_network_is_refused_when_it_is_saved(tmp_path):
    model = qcade.DQN("MlpPolicy", "CartPole-v1")
    torch.nn.utils.parametrizations.spectral_norm(model.q_net.q_net[0])
    with pytest.raises(ValueError, match="cannot hold a parametrised"):
        qcade.save(model, tmp_path / "run")


def test_what_has_no_name_is_refused_on_both_sides(tmp_path):
    with pytest.raises(ValueError, match="holds no code"):
        qcade.save(qcade.DQN("MlpPolicy", "CartPole-v1", learning_rate=abs), tmp_path / "a")
    run = qcade.save(MODELS["stock"](), tmp_path / "run")
    manifest = json.loads((run / "run.json").read_text())
    for network, cause in (
        ({"activation_fn": "os.system"}, "unknown"),
        ({"net_arch": [10**9]}, "fit"),
    ):
        manifest["agent"]["network"] = network
        (run / "run.json").write_text(json.dumps(manifest))
        with pytest.raises(ValueError, match=f"damaged: .*{cause}"):
            qcade.load(run)


def test_the_best_network_is_kept_and_the_latest_beside_it(tmp_path):
    env = gym.make("qcade/Mushrooms-v0")
    model = qcade.pretrain(qcade.DQN("MlpPolicy", env, seed=0), updates=300)
    keep_best = KeepBest(tmp_path / "run", gym.make("qcade/Mushrooms-v0"), resumed=False)
    model.learn(8, keep_best)
    model.q_net.q_net[-1].bias.data[1] += 100  # now it only ever moves
    keep_best.check()
    regrets = [
        qcade.evaluate(qcade.load(tmp_path / run), env).regret for run in ("run", "run/checkpoint")
    ]
    assert regrets == [0, pytest.approx(167.875)]


@pytest.mark.slow
def test_training_resumes_after_a_kill(tmp_path):
    command = [sys.executable, "-m", "qcade", "train", "Mushrooms", "--out", "run", "--json"]
    manifest = tmp_path / "run" / "checkpoint" / "run.json"

    def steps():
        try:
            return json.loads(manifest.read_text())["agent"]["counters"]["num_timesteps"]
        except FileNotFoundError:
            return 0

    with subprocess.Popen([*command, "--agent", "dqn", "--steps", "8000"], cwd=tmp_path) as process:
        while steps() < 2000 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert steps() < 8000
    report = json.loads(subprocess.check_output([*command, "--resume"], cwd=tmp_path))
    assert (steps(), report["regret"]) == (8000, 0)


@pytest.mark.slow
def test_the_shipped_network_clears_unseen_levels():
    assert sum(path.stat().st_size for path in SHIPPED["pretrained"].iterdir()) < 3_000_000
    report = qcade.evaluate(
        qcade.load("pretrained"), gym.make("qcade/Platformer-v0", levels="test")
    )
    assert report.success_rate >= 0.95


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *product([qcade.PQN], ["n_steps", "n_envs"]),
        *product([qcade.DQN, sb3.DQN], ["n_steps", "n_envs", "batch_size", "buffer_size"]),
    ],
)
def test_a_size_past_memory_is_refused_by_name(kind, name, tmp_path):
    run = qcade.save(kind("MlpPolicy", gym.make("CartPole-v1")), tmp_path / "run")
    manifest = json.loads((run / "run.json").read_text())
    agent = manifest["agent"]
    (agent if name in agent else agent["settings"])[name] = 10**13
    (run / "run.json").write_text(json.dumps(manifest))
    cause = f"needs more memory than there is: .*10,000,000,000,000.* Lower {name}$"
    with pytest.raises(ValueError, match=cause):
        qcade.load(run)


@pytest.mark.parametrize("name", ["learning_starts", "tau", "gamma", "exploration_fraction"])
def test_a_stock_dqns_setting_that_is_no_number_is_refused_by_name(name, tmp_path):
    run = qcade.save(sb3.DQN("MlpPolicy", gym.make("CartPole-v1")), tmp_path / "run")
    manifest = json.loads((run / "run.json").read_text())
    manifest["agent"]["settings"][name] = {}
    (run / "run.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match=f"is damaged: {name} must be a finite number"):
        qcade.load(run)


def test_a_new_rollout_past_memory_is_refused():
    # A step holds four float32s and 48 bytes besides.
    with pytest.raises(ValueError, match=r"would take 640,000\.0 GB.* Lower n_steps"):
        qcade.PQN("MlpPolicy", gym.make("CartPole-v1"), n_steps=10**13)


@pytest.mark.parametrize(("steps", "first_update"), [(100, 50), (30, 20)])
def test_a_loaded_stock_dqn_refills_its_replay_first(steps, first_update, tmp_path):
    model = sb3.DQN("MlpPolicy", "CartPole-v1", learning_starts=20, train_freq=1).learn(24)
    loaded = qcade.load(qcade.save(model, tmp_path / "run"))
    loaded.save(tmp_path / "model.zip")
    assert b"qcade" not in zipfile.ZipFile(tmp_path / "model.zip").read("data")
    for each in (copy.deepcopy(loaded), loaded):
        each.learn(steps, reset_num_timesteps=False)
        assert each._n_updates == 4 + len(range(first_update, steps + 1))
    assert loaded.learn(7, reset_num_timesteps=False)._n_updates == 4 + steps - first_update + 8
