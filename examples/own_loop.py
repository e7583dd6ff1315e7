"""A DQN of your own on a vector env, with the answer key looking over its shoulder.

The learning uses only observations and rewards. The key measures it: how far the network's values
stand above the true ones, and exactly how much its greedy policy loses.
"""

import copy

import gymnasium as gym
import numpy as np
import torch
from matplotlib.figure import Figure
from torch import nn

import qcade

WORLD = {"id": "qcade/CoinGrid-v0", "obs": "features", "slip": 0.1}
GAMMA, NUM_ENVS, BATCH_SIZE, CHECK_EVERY, TARGET_EVERY = 0.99, 32, 256, 100, 50


def train(steps: int = 4000, seed: int = 0) -> np.ndarray:
    """A row for each check: the transitions so far, the overestimation and the regret."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    envs = qcade.with_answer_key(gym.make_vec(num_envs=NUM_ENVS, **WORLD), gamma=GAMMA)
    [size], num_actions = envs.single_observation_space.shape, envs.single_action_space.n
    network = nn.Sequential(
        nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, num_actions)
    )
    target, optimizer = copy.deepcopy(network), torch.optim.Adam(network.parameters(), 2e-3)
    replay, stored = torch.empty(steps * NUM_ENVS, 2 * size + 3), 0

    observations, info = envs.reset(seed=seed)
    acting, excess, checks = np.ones(NUM_ENVS, bool), [], []
    for step in range(1, steps + 1):
        with torch.no_grad():
            q = network(torch.as_tensor(observations)).numpy()
        excess.extend((q.max(axis=1) - info["q_star"].max(axis=1))[acting])
        explores = rng.random(NUM_ENVS) < max(0.1, 1 - 2 * step / steps)
        actions = np.where(explores, rng.integers(num_actions, size=NUM_ENVS), q.argmax(axis=1))
        following, rewards, terminated, truncated, info = envs.step(actions)

        rows = np.column_stack([observations, following, actions, rewards, terminated])[acting]
        replay[stored : stored + len(rows)] = torch.as_tensor(rows)
        stored += len(rows)
        # The step after an episode's end only resets its env, and is no transition.
        observations, acting = following, ~(terminated | truncated)

        batch = replay[torch.randint(stored, (BATCH_SIZE,))]
        before, after, action, reward, ended = batch.split([size, size, 1, 1, 1], dim=1)
        with torch.no_grad():
            wanted = reward + GAMMA * (1 - ended) * target(after).amax(dim=1, keepdim=True)
        optimizer.zero_grad()
        nn.functional.mse_loss(network(before).gather(1, action.long()), wanted).backward()
        optimizer.param_groups[0]["lr"] = 2e-3 * min(1, 2 - 2 * step / steps)
        optimizer.step()

        if step % TARGET_EVERY == 0:
            target.load_state_dict(network.state_dict())
        if step % CHECK_EVERY == 0:
            checks.append((stored, np.mean(excess), qcade.evaluate(network, envs).regret))
            excess = []
    return np.array(checks)


def plot(checks: np.ndarray, path: str) -> None:
    figure = Figure((9, 3.4), layout="constrained")
    titles = "overestimation: max Q − V*, where it has been", "exact regret of the greedy policy"
    for axes, title, values in zip(figure.subplots(1, 2), titles, checks.T[1:], strict=True):
        axes.axhline(0, color="gray", linewidth=1)
        axes.plot(checks[:, 0] / 1000, values)
        axes.set(title=title, xlabel="thousands of transitions")
    figure.axes[1].set_yscale("symlog", linthresh=1)
    figure.savefig(path)


if __name__ == "__main__":
    torch.set_num_threads(1)  # a network this small is slowed by more
    checks = train()
    plot(checks, "own_loop.png")
    print(f"overestimation {checks[-1, 1]:.2f}, regret {checks[-1, 2]:.2f}: see own_loop.png")
