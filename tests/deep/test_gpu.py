"""`pytest -m gpu` checks the CUDA path."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch

import qcade
from qcade.agents.deep import cuda_graphs

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card"),
]
LEVEL = "....C....\nS.....U.G\n###..####"


@pytest.mark.parametrize(
    ("policy", "env_id"), [("MlpPolicy", "Taxi-v4"), ("CnnPolicy", "qcade/Platformer-v0")]
)
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_a_gradient_step_waits_for_the_card_only_to_log_its_loss(policy, env_id, monkeypatch):
    model = qcade.DQN(policy, env_id, learning_starts=64, buffer_size=1000)
    qcade.pretrain(model, updates=10, levels=1).learn(256)
    assert model.device.type == "cuda"
    before, losses = model._n_updates, []
    monkeypatch.setattr(torch.Tensor, "item", lambda loss: losses.append(loss) or 0.0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        model.train(5, 32)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert (model._n_updates, len(losses)) == (before + 5, 5)


def test_a_network_trained_on_the_card_plays_and_learns_on_either_device(tmp_path):
    env = gym.make("qcade/Platformer-v0", layout=LEVEL)
    model = qcade.DQN(
        "CnnPolicy", env, seed=0, device="cuda", learning_starts=100, buffer_size=2000
    )
    run = qcade.save(qcade.pretrain(model, updates=500).learn(500), tmp_path / "run")
    for device in ("cpu", "cuda"):
        assert qcade.evaluate(qcade.load(run, device=device).learn(300), env).success_rate == 1


def test_the_trainer_gives_the_cpus_result():
    x = np.random.default_rng(0).random((500, 3))
    losses = []
    for device, inputs in (
        ("cpu", x),
        ("cuda", x),
        ("cuda", lambda rows: x[rows].astype(np.float32)),
    ):
        torch.manual_seed(0)
        losses.append(
            qcade.fit(torch.nn.Linear(3, 1), inputs, x.sum(axis=1), device=device).training_loss
        )
    np.testing.assert_allclose(losses[1:], [losses[0]] * 2, rtol=1e-3)


def weights_of(module):
    return torch.nn.utils.parameters_to_vector(module.parameters()).detach().cpu().numpy()


def replays(monkeypatch):
    """A list that grows with each replay of a graph."""
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: seen.append(1) or replay(g))
    return seen


@pytest.mark.parametrize(
    ("policy", "env_id", "anchor", "network"),
    [
        ("MlpPolicy", "Taxi-v4", "sample", {"dueling": True}),
        ("MlpPolicy", "CartPole-v1", None, {}),
        ("CnnPolicy", "qcade/Platformer-v0", "sample", {}),
        ("CnnPolicy", "qcade/Platformer-v0", "copy", {"policy_kwargs": {}}),
    ],
)
def test_graphs_learn_exactly_what_plain_calls_do(policy, env_id, anchor, network, monkeypatch):
    def learned():
        settings = {"learning_starts": 64, "buffer_size": 1000, "target_update_interval": 100}
        model = qcade.DQN(policy, env_id, seed=0, exploration_steps=100, **settings, **network)
        if anchor:
            qcade.pretrain(model, updates=20, levels=1, anchor=anchor)
            model.anchor["half_life"] = 5
        held = model.q_net(model.policy.obs_to_tensor(model.env.reset())[0])
        model.learn(600)
        assert held.grad_fn is not None
        copy.deepcopy(model._exact)
        return weights_of(model.q_net)

    seen = replays(monkeypatch)
    graphed = learned()
    assert len(seen) > 300
    seen.clear()
    monkeypatch.setattr(cuda_graphs, "_MOST_GRAPHS", 0)
    np.testing.assert_array_equal(graphed, learned())
    assert not seen


def test_a_module_or_loss_with_python_of_its_own_is_never_replayed(monkeypatch):
    class Own(torch.nn.Linear):
        pass

    x, hooked = np.random.default_rng(0).random((100, 3)), torch.nn.Linear(3, 1)
    hooked.register_forward_hook(lambda *_: None)
    seen = replays(monkeypatch)
    qcade.fit(Own(3, 1), x, x[:, 0])
    qcade.fit(hooked, x, x[:, 0])
    qcade.fit(torch.nn.Linear(3, 1), x, x[:, 0], lambda a, b: (a - b).abs().mean())
    qcade.fit(torch.nn.LazyLinear(1), x, x[:, 0])
    qcade.fit(torch.nn.Sequential(*[torch.nn.Linear(3, 3)] * 2), x, x)
    assert not seen
    qcade.fit(torch.nn.Linear(3, 1), x, x[:, 0], torch.nn.L1Loss())
    assert seen


def test_a_hook_that_is_added_midway_is_called():
    model, calls = qcade.DQN("MlpPolicy", "Taxi-v4", learning_starts=64).learn(500), []
    model.q_net.q_net[-1].bias.register_hook(lambda gradient: calls.append(1))
    model.train(3, model.batch_size)
    assert len(calls) == 3


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_pretraining_waits_for_the_card_only_once_a_round(monkeypatch):
    from qcade.agents.pretraining import rounds, sources, students

    model = qcade.DQN("CnnPolicy", gym.make("qcade/Platformer-v0", obs="local"), seed=0)
    student = students.ModelStudent(model)
    source = sources.from_answer_key(student, 4, None, (), 0)
    trainer = rounds.Trainer(student, source, 0, range(100))
    trainer._learn(10)  # which records the graph
    seen = replays(monkeypatch)
    monkeypatch.setattr(rounds, "finite_loss", lambda _: 0.0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer._learn(5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(seen) == 5
    assert source.examples._seen.is_cuda


def test_a_stream_of_levels_gives_the_same_network_twice_on_the_card():
    def taught():
        model = qcade.PQN("CnnPolicy", gym.make("qcade/Platformer-v0", obs="local"), seed=0)
        return weights_of(qcade.pretrain(model, updates=150).q_net)

    np.testing.assert_array_equal(taught(), taught())


def test_pqns_graphs_learn_exactly_what_plain_calls_do(monkeypatch):
    def learned():
        envs = gym.make_vec("qcade/Platformer-v0", 64, obs="local")
        return weights_of(qcade.PQN("CnnPolicy", envs, seed=0).learn(10_000).q_net)

    seen = replays(monkeypatch)
    graphed = learned()
    assert len(seen) > 100
    monkeypatch.setattr(cuda_graphs, "_MOST_GRAPHS", 0)
    np.testing.assert_array_equal(graphed, learned())
