"""Deep learning, ours and the peers', on whatever device PyTorch picks."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch

import qcade
from qcade.agents.deep import devices
from qcade.agents.deep.datasets import PackedExamples
from qcade.agents.deep.q_function import QFunction
from qcade.envs.solvable import states_of
from qcade.evaluation.inspection import inspect_env

from . import timing

# SB3's defaults, but for a buffer that fits and an ε that stays where most of a run has it.
_EQUAL: dict[str, Any] = {
    "learning_rate": 1e-4, "buffer_size": 10_000, "learning_starts": 100, "batch_size": 32,
    "train_freq": 4, "gradient_steps": 1, "target_update_interval": 10_000, "seed": 0,
    "exploration_fraction": 0.1, "exploration_initial_eps": 0.05, "exploration_final_eps": 0.05,
}  # fmt: skip
_SAMPLES, _BATCH = 4096, 256


def _model(library: str, policy: str, **extras: Any) -> Any:
    env = gym.make("qcade/CoinGrid-v0" if policy == "MlpPolicy" else "qcade/Platformer-v0")
    if library == "sbx":
        import sbx

        settings = {name: value for name, value in _EQUAL.items() if name != "gradient_steps"}
        return sbx.DQN(policy, env, policy_kwargs={"net_arch": [64, 64]}, **settings)
    if library == "sb3":
        return stable_baselines3.DQN(policy, env, **_EQUAL)
    return qcade.DQN(
        policy,
        env,
        double_q=False,
        n_steps=1,
        gamma=0.99,
        reward_clip=None,
        policy_kwargs={},
        **{**_EQUAL, **extras},
    )


def learn(library: str, policy: str, mixed_precision: bool = True) -> float:
    model = _model(library, policy, mixed_precision=mixed_precision).learn(120)
    steps = 2000 if policy == "MlpPolicy" else 200
    return steps / timing.seconds(lambda: model.learn(steps, reset_num_timesteps=False))


def replay_bytes(library: str) -> float:
    """For each transition, once the buffer has wrapped around."""
    model = _model(library, "CnnPolicy")
    model.learning_starts = 10**9
    replay = model.learn(15_000).replay_buffer
    own = sum(value.nbytes for value in vars(replay).values() if isinstance(value, np.ndarray))
    return getattr(replay, "nbytes", own) / _EQUAL["buffer_size"]


def supervised(library: str) -> float:
    """Samples a second, fitting NatureCNN to action values by squared error and Adam."""
    network, device = _model("sb3", "CnnPolicy").q_net, devices.resolve("auto")
    rng = np.random.default_rng(0)
    key = inspect_env(gym.make("qcade/Platformer-v0")).require_key()
    envs, states = key.make_vec(_BATCH, 260), []
    envs.reset(seed=0)
    for _ in range(_SAMPLES * (16 if device.type == "cuda" else 1) // _BATCH):
        states.append(states_of(envs))
        envs.step(rng.integers(7, size=_BATCH))
    labels = rng.random((len(states) * _BATCH, 7), np.float32)
    examples = PackedExamples(labels, key, key.pack(np.concatenate(states)))
    if library == "qcade":
        optimizer = torch.optim.Adam(network.parameters(), 1e-4, fused=True)
        inputs = partial(examples.inputs, space=network.observation_space, device=device)
        epoch = partial(
            qcade.fit, QFunction(network, True), inputs, examples.q,
            optimizer=optimizer, epochs=1, batch_size=_BATCH, progress=False,
        )  # fmt: skip
        return len(examples.q) / timing.seconds(epoch)

    stored = torch.from_numpy(examples.observations(np.arange(len(examples.q))))
    data = torch.utils.data.TensorDataset(stored, torch.from_numpy(examples.q))
    loader = torch.utils.data.DataLoader(data, _BATCH, shuffle=True)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)

    def plain_epoch() -> float:
        for stacks, labels in loader:
            loss = torch.nn.functional.mse_loss(network(stacks.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item()

    return len(examples.q) / timing.seconds(plain_epoch)


if __name__ == "__main__":
    timing.serve(globals())
