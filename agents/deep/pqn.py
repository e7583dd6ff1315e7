"""PQN (Gallici and others, 2025): Q(λ) on many envs, with no replay and no target network.

Many envs decorrelate the samples as a replay would, and LayerNorm keeps bootstrapping stable as a
target network would.
"""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor
from torch.nn import functional

from qcade.agents.deep.optimizer import clip_gradients
from qcade.agents.deep.pqn_setup import PQNSetup
from qcade.agents.deep.rollout import Rollout


def lambda_returns(
    rewards: np.ndarray, next_values: np.ndarray, terminated: np.ndarray, truncated: np.ndarray,
    gamma: float, trace_decay: float,
) -> np.ndarray:  # fmt: skip
    """Peng's Q(λ): G[t] = r[t] + γ ((1 - λ) max Q(s[t + 1]) + λ G[t + 1]).

    All arrays are [time, env]. Nothing follows a termination. After a timeout, and after the last
    step, only the value of the next state does.
    """
    returns, later = np.empty_like(rewards), next_values[-1]
    for t in reversed(range(len(rewards))):
        blend = (1 - trace_decay) * next_values[t] + trace_decay * later
        bootstrap = np.where(truncated[t], next_values[t], blend)
        later = returns[t] = rewards[t] + gamma * np.where(terminated[t], 0, bootstrap)
    return returns


class PQN(PQNSetup):
    """Q(λ) with a network, on many envs at once. It alternates `collect_rollouts` and `train`.

    Args:
        policy: "MlpPolicy", "CnnPolicy", or "MultiInputPolicy" for Dict and Tuple observations.
        env: A Gymnasium vector env, an SB3 VecEnv or one env, with Discrete actions. From an id it
            makes as many envs as suit.
        device: "auto" takes a CUDA card if there is one. An absent device is an error.
        mixed_precision: Train stock image layers in bfloat16, where the hardware has it.
        **settings: `gamma`, `trace_decay` (λ), `learning_rate`, `n_steps` (of each env in a
            rollout), `batch_size`, `n_epochs`, `max_grad_norm`, `max_td_error`,
            `exploration_fraction`, `exploration_initial_eps`, `exploration_final_eps`,
            `reward_clip` and `reward_clip_doubling`, whose defaults suit the env and are listed in
            docs/pqn.md. Also SB3's `policy_kwargs`, `seed`, `verbose`, `tensorboard_log` and
            `stats_window_size`.
    """

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        """Play so many ε-greedy steps in each env. False if a callback says to stop."""
        callback.on_rollout_start()
        self.policy.set_training_mode(False)
        self._update_exploration()
        rollout: Rollout = rollout_buffer
        network = self._online
        q = network.values(rollout.observe(0, self._last_obs, self._last_episode_starts))
        for t in range(n_rollout_steps):
            actions = self._explore(q.argmax(axis=1))
            new_obs, rewards, dones, infos = env.step(actions + self._first_action)
            self._last_obs, self._last_episode_starts = new_obs, dones
            self.num_timesteps += env.num_envs
            self.lifetime_steps += env.num_envs
            self._update_info_buffer(infos, dones)
            callback.update_locals(locals())
            if not callback.on_step():
                return False

            q = network.values(rollout.observe(t + 1, new_obs, dones))
            next_values, truncated = q.max(axis=1), np.zeros_like(dones)
            for i in dones.nonzero()[0]:
                if infos[i].get("TimeLimit.truncated"):  # `new_obs` is already of the next episode
                    last = self.policy.obs_to_tensor(infos[i]["terminal_observation"])[0]
                    next_values[i], truncated[i] = network.values(last).max(), True
            rewards = self._learned_rewards(rewards)
            rollout.record(t, actions, rewards, next_values, dones & ~truncated, truncated)
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        """Regress Q(s, a) on the rollout's λ-returns, in shuffled batches."""
        rollout, optimizer = self.rollout_buffer, self.policy.optimizer
        returns = lambda_returns(
            rollout.rewards, rollout.next_values, rollout.terminated, rollout.truncated,
            self.gamma, self.trace_decay,
        )  # fmt: skip
        self.policy.set_training_mode(True)
        self._update_learning_rate(optimizer)
        backward = self._graphed(self._loss_and_gradients, self._online.is_stock(), self._online)
        losses = []
        for batch in rollout.batches(returns, self.batch_size, self.n_epochs):
            drawn = self._anchor.draw(self.batch_size, self._n_updates) if self._anchor else ()
            loss, gradients = backward((self.max_grad_norm, self.max_td_error), *batch, *drawn)
            backward.set_gradients(gradients)
            optimizer.step()
            losses.append(loss.clone())  # a CUDA graph's next run overwrites it
            self._n_updates += 1
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        if losses:
            self.logger.record("train/loss", torch.stack(losses).mean().item())

    def _loss_and_gradients(
        self, weights: list[Tensor], limits: tuple[Any, Any], observations: Any, actions: Tensor,
        returns: Tensor, *drawn: Tensor,
    ) -> tuple[Tensor, list[Tensor]]:  # fmt: skip
        online, (max_grad_norm, max_td_error) = self._online.as_inspected, limits
        q = online(observations)
        chosen = q.gather(1, actions[:, None])[:, 0]
        if max_td_error is not None:  # a windfall that the view hid would drown out the rest
            returns = returns.minimum(chosen.detach() + max_td_error)
        loss = functional.mse_loss(chosen, returns) / 2
        if drawn and self._anchor:  # after pretraining, hold on to what was taught
            loss = loss + self._anchor.loss(online, observations, q, *drawn)
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        return loss.detach(), clip_gradients(gradients, max_grad_norm)
