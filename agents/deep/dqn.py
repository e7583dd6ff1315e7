"""Stable-Baselines3's DQN, with the usual improvements and less work in each step."""

from functools import partial
from typing import Any, Self

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3.common.type_aliases import ReplayBufferSamples, RolloutReturn
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.dqn.policies import CnnPolicy, DQNPolicy, MultiInputPolicy
from torch import Tensor
from torch.nn import functional

from qcade.agents.deep import descent, devices
from qcade.agents.deep.adapter import VecEnvAdapter, facts_of
from qcade.agents.deep.anchor import Anchor
from qcade.agents.deep.defaults import default_network, default_settings
from qcade.agents.deep.graphs import Graphed
from qcade.agents.deep.networks import DuelingPolicy
from qcade.agents.deep.q_function import QFunction
from qcade.agents.deep.replay import FrameReplay
from qcade.agents.inspection import inspect_env, limited
from qcade.envs import checks

_OURS = ("double_q", "dueling", "mixed_precision", "exploration_steps")
_LEAST = {
    "buffer_size": 1, "batch_size": 1, "n_steps": 1, "target_update_interval": 1,
    "learning_starts": 0, "gradient_steps": -1,
}  # fmt: skip
_BATCH_FIELDS = len(ReplayBufferSamples._fields)


class DQN(stable_baselines3.DQN):
    """Takes SB3's arguments. Those that are left out get values that suit the world.

    `env` may also be a vector env from `gym.make_vec`. `double_q` lets the online network choose
    the action that the target network values. `dueling` splits the last layer into a value and
    advantages. `mixed_precision` trains image layers in bfloat16 where the hardware has it.

    ε falls over `exploration_steps`, counted across all calls to `learn`. Give
    `exploration_fraction` instead for SB3's schedule, which starts again with each call.
    """

    def __init__(
        self,
        policy: str | type[DQNPolicy],
        env: Any,
        *,
        double_q: bool = True,
        dueling: bool = False,
        mixed_precision: bool = True,
        exploration_steps: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        **settings: Any,
    ) -> None:
        checks.keywords("DQN", stable_baselines3.DQN, settings, *_OURS)
        super().__init__(
            policy, env, device=devices.resolve(device), _init_setup_model=False, **settings
        )
        self.double_q, self.dueling, self.mixed_precision = double_q, dueling, mixed_precision
        self.exploration_steps = exploration_steps
        self.lifetime_steps = 0
        self.anchor: dict[str, Any] | None = None  # plain data, so that stock SB3 can load the zip
        self.pretraining: dict[str, Any] | None = None
        if _init_setup_model:  # otherwise `load` is about to fill everything in
            self._choose_defaults(policy, settings)
            self._setup_model()

    def _choose_defaults(self, policy: Any, given: dict[str, Any]) -> None:
        facts = facts_of(self)
        defaults = default_settings(facts, self.observation_space)
        between = defaults.pop("steps_per_update")
        if not {"train_freq", "gradient_steps"} & given.keys():
            defaults["train_freq"] = max(1, between // self.n_envs)
            defaults["gradient_steps"] = max(1, self.n_envs // between)
        if "exploration_fraction" in given or self.exploration_steps is not None:
            del defaults["exploration_steps"]
        if self.replay_buffer_class is not None:
            del defaults["n_steps"]
        vars(self).update({name: value for name, value in defaults.items() if name not in given})
        if given.get("policy_kwargs") is None:
            self.policy_kwargs = default_network(facts, self.observation_space, policy)
        if self.dueling:
            if self.policy_class not in (DQNPolicy, CnnPolicy, MultiInputPolicy):
                raise ValueError("dueling needs MlpPolicy, CnnPolicy or MultiInputPolicy")
            extractor = checks.default_of(self.policy_class, "features_extractor_class")
            self.policy_kwargs = {"features_extractor_class": extractor, **self.policy_kwargs}
            self.policy_class = DuelingPolicy

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        env = VecEnvAdapter(env) if isinstance(env, VectorEnv) else env
        if isinstance(env, gym.Env) and not inspect_env(env).no_table:
            env = limited(env)
        return stable_baselines3.DQN._wrap_env(env, verbose, monitor_wrapper)

    def _setup_model(self) -> None:
        self.gamma = checks.probability("gamma", self.gamma)
        for name, least in _LEAST.items():
            setattr(self, name, checks.integer(name, getattr(self, name), least))
        if self.exploration_steps is not None:
            self.exploration_steps = checks.integer("exploration_steps", self.exploration_steps, 1)
        if not callable(self.learning_rate):
            checks.number("learning_rate", self.learning_rate, 0)
        chosen = self.replay_buffer_class is not None or self.replay_buffer_kwargs
        if not chosen and not isinstance(self.observation_space, spaces.Dict):
            self.replay_buffer = FrameReplay(
                self.buffer_size, self.observation_space, self.action_space, self.device,
                self.n_envs, n_steps=self.n_steps, gamma=self.gamma,
            )  # fmt: skip
            super()._setup_model()
            self.replay_buffer_class, self.replay_buffer_kwargs = None, {}  # SB3 filled in its own
        else:
            super()._setup_model()
        self._prepare()

    def _prepare(self) -> None:
        """Build what is derived from the networks and never saved."""
        self._online = QFunction(self.q_net, self.mixed_precision)
        self._target = QFunction(self.q_net_target, self.mixed_precision)
        self._exact = QFunction(self.q_net, mixed_precision=False)  # the same on every machine
        self._gradients = Graphed(
            self._loss_and_gradients, self.q_net, self.q_net_target, type(self)
        )
        self._anchor = None if self.anchor is None else Anchor(self.anchor, self)
        self._loss: Tensor | None = None
        # Switching a network's mode takes as long as running it, and only a few layers care.
        modal = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._NormBase)
        ours = ("torch.nn", "stable_baselines3", "qcade")
        self._has_modes = any(
            isinstance(layer, (*modal, torch.nn.RReLU))
            or not type(layer).__module__.startswith(ours)
            for layer in self.q_net.modules()
        )
        vars(self.policy).pop("set_training_mode", None)
        if not self._has_modes:  # SB3 asks before every rollout
            vars(self.policy)["set_training_mode"] = partial(_switch_mode, self.policy)

    def _excluded_save_params(self) -> list[str]:
        derived = ["_online", "_target", "_exact", "_gradients", "_anchor", "_loss"]
        return [*super()._excluded_save_params(), *derived]

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        self._prepare()
        if isinstance(self.replay_buffer, FrameReplay):
            self.replay_buffer.gamma, self.replay_buffer.n_steps = self.gamma, self.n_steps
        self._update_exploration()
        descent.fuse_adam(self.policy.optimizer)
        return super()._setup_learn(*args, **kwargs)

    def learn(self, total_timesteps: int, *args: Any, **kwargs: Any) -> Self:
        steps = checks.integer("total_timesteps", total_timesteps)
        with devices.threads_for(self.q_net, self.batch_size):
            return super().learn(steps, *args, **kwargs)

    def collect_rollouts(self, *args: Any, **kwargs: Any) -> RolloutReturn:
        rollout = super().collect_rollouts(*args, **kwargs)
        # SB3 would wait out `learning_starts` in every call to `learn`, so short ones never train.
        if (
            rollout.continue_training
            and self.num_timesteps <= self.learning_starts < self.lifetime_steps
        ):
            count = self.gradient_steps if self.gradient_steps >= 0 else rollout.episode_timesteps
            self.train(count, self.batch_size)
        return rollout

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:  # fmt: skip
        """As SB3's, but each env of a batch explores by a coin of its own."""
        if self.policy.training:
            self.policy.set_training_mode(False)
        if isinstance(self.observation_space, spaces.Discrete):
            first, count = self.observation_space.start, self.observation_space.n
            checks.indices("observations", np.asarray(observation) - first, int(count))
        tensor, is_batch = self.policy.obs_to_tensor(observation)
        actions = self._exact.greedy(tensor)
        if not deterministic:
            actions = self._explore(actions, np.random.random(len(actions)) < self.exploration_rate)  # noqa: NPY002
        return (actions if is_batch else actions.squeeze(0)), state

    def _explore(self, actions: np.ndarray, explores: np.ndarray) -> np.ndarray:
        if count := np.count_nonzero(explores):
            actions[explores] = np.random.randint(self.action_space.n, size=count)  # type: ignore[attr-defined]  # noqa: NPY002
        return actions

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        warming_up = self.lifetime_steps < learning_starts and self.pretraining is None
        explores = np.random.random(n_envs) < (1 if warming_up else self.exploration_rate)  # noqa: NPY002
        if np.count_nonzero(explores) == n_envs:
            actions = np.empty(n_envs, np.int64)
        elif isinstance(self._last_obs, np.ndarray):
            # For a few observations, casting the weights would cost more than it saves.
            network = self._online if n_envs >= 8 else self._exact
            actions = network.greedy(self._last_obs)
        else:
            actions, _ = self.predict(self._last_obs, deterministic=True)
        actions = self._explore(actions, explores)
        return actions, actions

    def _store_transition(
        self, replay_buffer: Any, buffer_action: Any, new_obs: Any, reward: Any, dones: Any,
        infos: Any,
    ) -> None:  # fmt: skip
        """SB3 copies each observation, which only the end of an episode needs."""
        if dones.any() or self._vec_normalize_env or not isinstance(replay_buffer, FrameReplay):
            super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)
            return
        before: Any = self._last_obs
        replay_buffer.add(before, new_obs, buffer_action, reward, dones, infos)
        self._last_original_obs, self._last_obs = before, new_obs

    def _on_step(self) -> None:
        self.lifetime_steps += self.n_envs
        super()._on_step()
        self._update_exploration()

    def _update_exploration(self) -> None:
        if self.exploration_steps is not None:
            left = max(0, 1 - self.lifetime_steps / self.exploration_steps)
            span = self.exploration_initial_eps - self.exploration_final_eps
            self.exploration_rate = self.exploration_final_eps + left * span

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """Nothing here reads a value back from the device."""
        assert self.replay_buffer is not None
        held = self.replay_buffer.size() * self.n_envs
        if held < self.learning_starts and not self.replay_buffer.full:
            return  # after a load, the replay fills again first
        if self._has_modes:
            self.policy.set_training_mode(True)
        optimizer = self.policy.optimizer
        self._update_learning_rate(optimizer)
        for _ in range(gradient_steps):
            batch = self.replay_buffer.sample(batch_size, env=self._vec_normalize_env)
            drawn = () if self._anchor is None else self._anchor.draw(batch_size, self._n_updates)
            settings = self.gamma, self.double_q, self.max_grad_norm  # a graph holds only for these
            fields = [getattr(batch, name) for name in ReplayBufferSamples._fields]
            self._loss, gradients = self._gradients(settings, *fields, *drawn)
            self._gradients.set_gradients(gradients)
            descent.step(optimizer)
            self._n_updates += 1
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def _loss_and_gradients(
        self, weights: list[Tensor], _settings: object, *tensors: Any
    ) -> tuple[Tensor, list[Tensor]]:
        batch, drawn = ReplayBufferSamples(*tensors[:_BATCH_FIELDS]), tensors[_BATCH_FIELDS:]
        q = self._online.forward(batch.observations)
        loss = functional.smooth_l1_loss(q.gather(1, batch.actions.long()), self._targets(batch))
        if drawn and self._anchor is not None:
            loss = loss + self._anchor.loss(self._online, batch.observations, q, *drawn)
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        return loss.detach(), descent.clipped(gradients, self.max_grad_norm)

    def _targets(self, batch: ReplayBufferSamples) -> Tensor:
        with torch.no_grad():
            values = self._target.forward(batch.next_observations)
            if self.double_q:
                choice = self._online.forward(batch.next_observations).argmax(dim=1, keepdim=True)
                ahead = values.gather(1, choice)
            else:
                ahead = values.amax(dim=1, keepdim=True)
            discounts = self.gamma if batch.discounts is None else batch.discounts
            return torch.addcmul(batch.rewards, 1 - batch.dones, ahead * discounts)

    def dump_logs(self) -> None:
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
        if self._loss is not None:
            self.logger.record("train/loss", self._loss.item())
        super().dump_logs()


def _switch_mode(policy: DQNPolicy, training: bool) -> None:
    if policy.training != training:
        type(policy).set_training_mode(policy, training)
