"""`pytest -m gpu` checks the CUDA path."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import qcade

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card"),
]
LEVEL = "....C....\nS.....U.G\n###..####"


@pytest.mark.parametrize(
    ("policy", "env_id"), [("MlpPolicy", "Taxi-v4"), ("CnnPolicy", "qcade/Platformer-v0")]
)
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_a_gradient_step_never_waits_for_the_card(policy, env_id):
    model = qcade.DQN(policy, env_id, learning_starts=64, buffer_size=1000)
    qcade.pretrain(model, updates=10, levels=1).learn(256)
    assert model.device.type == "cuda"
    before = model._n_updates
    torch.cuda.set_sync_debug_mode("error")
    try:
        model.train(5, 32)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert model._n_updates == before + 5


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
