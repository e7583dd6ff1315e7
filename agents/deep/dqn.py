"""Stable-Baselines3's DQN, with the usual improvements and less work in each step."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import ReplayBufferSamples, RolloutReturn
from stable_baselines3.dqn.policies import CnnPolicy, DQNPolicy, MultiInputPolicy
from torch import Tensor
from torch.nn import functional

from qcade import checks
from qcade.agents.deep import devices, memory
from qcade.agents.deep.defaults import default_settings, network_settings
from qcade.agents.deep.learner import CLIPPING, QLearner, check_states
from qcade.agents.deep.networks import DuelingPolicy
from qcade.agents.deep.optimizer import clip_gradients, fuse_adam
from qcade.agents.deep.q_function import QFunction
from qcade.agents.deep.replay import FrameReplay, refuse_scalar
from qcade.agents.deep.stock import is_library_code
from qcade.evaluation.inspection import training_facts

OWN_SETTINGS = ("double_q", "dueling", "mixed_precision", "exploration_steps", *CLIPPING)
_LEAST = {
    "buffer_size": 1, "batch_size": 1, "n_steps": 1, "target_update_interval": 1,
    "learning_starts": 0, "gradient_steps": -1,
}  # fmt: skip
_BATCH_FIELDS = len(ReplayBufferSamples._fields)

Network = Callable[[Any], Tensor]


class DQN(QLearner, stable_baselines3.DQN):
    """SB3's DQN, with defaults that suit the env, Double DQN and a compact replay.

    Args:
        policy: "MlpPolicy", "CnnPolicy", "MultiInputPolicy" or a `DQNPolicy` class.
        env: An id, an env, a Gymnasium vector env or an SB3 VecEnv, with Discrete actions.
        double_q: The online network picks the action that the target network values.
        dueling: Split the last layer into a value and advantages.
        mixed_precision: Train stock image layers in bfloat16, where the hardware has it.
        exploration_steps: ε falls over so many steps, counted across all calls to `learn`. By
            default it suits the env. Give `exploration_fraction` instead to explore as SB3 does.
        reward_clip, reward_clip_doubling: Rewards are learned within ± `reward_clip`, a bound that
            doubles every so many steps. By default only the scrolling games have one.
        device: "auto" takes a CUDA card if there is one. An absent device is an error.
        **settings: Any other argument of `stable_baselines3.DQN`. docs/dqn.md lists the defaults.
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
        checks.keywords("DQN", stable_baselines3.DQN, settings, *OWN_SETTINGS)
        of_sb3 = {name: value for name, value in settings.items() if name not in CLIPPING}
        super().__init__(
            policy, env, device=devices.resolve(device), _init_setup_model=False, **of_sb3
        )
        self.double_q, self.dueling, self.mixed_precision = double_q, dueling, mixed_precision
        self.exploration_steps = exploration_steps
        vars(self).update({name: settings[name] for name in CLIPPING if name in settings})
        self.anchor = self.pretraining = None
        if _init_setup_model:  # otherwise `load` is about to fill everything in
            self._choose_defaults(policy, settings)
            self._setup_model()

    def _choose_defaults(self, policy: Any, given: dict[str, Any]) -> None:
        facts = training_facts(self)
        defaults = default_settings(facts, self.observation_space)
        between = defaults.pop("steps_per_update")
        if not {"train_freq", "gradient_steps"} & given.keys():
            defaults["train_freq"] = max(1, between // self.n_envs)
            defaults["gradient_steps"] = max(1, self.n_envs // between)
        if "exploration_fraction" in given or self.exploration_steps is not None:
            del defaults["exploration_steps"]
        if self.replay_buffer_class is not None or self.replay_buffer_kwargs:
            del defaults["n_steps"]
        self._take_defaults(defaults, given)
        network = given.get("policy_kwargs")
        self.policy_kwargs = network_settings(facts, self.observation_space, policy, network)
        if self.dueling:
            if self.policy_class not in (DQNPolicy, CnnPolicy, MultiInputPolicy):
                raise ValueError("dueling needs MlpPolicy, CnnPolicy or MultiInputPolicy")
            extractor = checks.default_of(self.policy_class, "features_extractor_class")
            self.policy_kwargs = {"features_extractor_class": extractor, **self.policy_kwargs}
            self.policy_class = DuelingPolicy

    def _setup_model(self) -> None:
        self.gamma = checks.probability("gamma", self.gamma)
        for name, least in _LEAST.items():
            setattr(self, name, checks.integer(name, getattr(self, name), least))
        if self.exploration_steps is not None:
            self.exploration_steps = checks.integer("exploration_steps", self.exploration_steps, 1)
        self._check_shared_settings()
        memory.check_batch(self.batch_size, self.n_steps, self.observation_space)
        if self._vec_normalize_env is not None:
            refuse_scalar(self.observation_space, "a DQN under VecNormalize")
        chosen = self.replay_buffer_class is not None or self.replay_buffer_kwargs
        if not chosen and not isinstance(self.observation_space, spaces.Dict):
            self.replay_buffer = FrameReplay(
                self.buffer_size, self.observation_space, self.action_space, self.device,
                self.n_envs, n_steps=self.n_steps, gamma=self.gamma,
            )  # fmt: skip
            super()._setup_model()
            self.replay_buffer_class, self.replay_buffer_kwargs = None, {}  # SB3 filled in its own
        else:
            if self.replay_buffer_class is None:
                refuse_scalar(self.observation_space, "SB3's replay buffer, which this DQN needs,")
                copies = 1 if self.optimize_memory_usage else 2
                memory.check_replay(self.buffer_size, self.observation_space, copies)
            super()._setup_model()
        self._prepare()

    def _prepare(self) -> None:
        super()._prepare()
        self._target = QFunction(self.q_net_target, self.mixed_precision)

    def _is_stock(self, *networks: QFunction) -> bool:
        """Whether shortcuts may stand in for the policy and for these networks, as they are now."""
        return (
            type(self).predict is DQN.predict
            and "predict" not in vars(self)
            and is_library_code(self.policy)
            and self.policy.q_net is self.q_net is self._online.network
            and all(map(QFunction.is_stock, networks))
        )

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_target"]

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        self._reseed_if_loaded()
        self._prepare()
        self._update_exploration()
        if self._is_stock(self._online):
            fuse_adam(self.policy.optimizer)
        return super()._setup_learn(*args, **kwargs)

    def learn(self, total_timesteps: int, *args: Any, **kwargs: Any) -> Self:
        """Learn for `total_timesteps` transitions over all envs, with SB3's other arguments."""
        steps = checks.integer("total_timesteps", total_timesteps)
        with devices.threads_for(self.q_net, self.batch_size):
            return super().learn(steps, *args, **kwargs)

    def collect_rollouts(self, *args: Any, **kwargs: Any) -> RolloutReturn:
        rollout = super().collect_rollouts(*args, **kwargs)
        # SB3 would wait out `learning_starts` in every call to `learn`, so short ones never train.
        count = self.gradient_steps if self.gradient_steps >= 0 else rollout.episode_timesteps
        skipped = self.num_timesteps <= self.learning_starts < self._steps_explored
        if rollout.continue_training and skipped and count:
            self.train(count, self.batch_size)
        return rollout

    @property
    def _steps_explored(self) -> int:
        return self.num_timesteps if self.exploration_steps is None else self.lifetime_steps

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:  # fmt: skip
        """The action [] for one observation, or actions [N] for a batch, and the policy's `state`.

        Args:
            observation: As the env gives it, or a batch of them.
            state, episode_start: For a recurrent policy, as in SB3.
            deterministic: Act greedily. Otherwise each env of the batch explores with chance ε.
        """
        check_states(self.observation_space, observation)
        if not self._is_stock(self._exact):
            if self.exploration_steps is None:
                return super().predict(observation, state, episode_start, deterministic)
            actions, state = self.policy.predict(observation, state, episode_start, deterministic)
        else:
            if self.policy.training:
                self.policy.set_training_mode(False)
            tensor, is_batch = self.policy.obs_to_tensor(observation)
            actions = self._exact.greedy(tensor).reshape(-1 if is_batch else ())
        if not deterministic:
            actions = self._explore(actions, self._coins(actions.size).reshape(actions.shape))
        return actions, state

    def _coins(self, count: int) -> np.ndarray:
        """Which envs explore. SB3 flips one coin for them all."""
        if self.exploration_steps is None:
            return np.array([np.random.random() < self.exploration_rate] * count)  # noqa: NPY002
        return np.random.random(count) < self.exploration_rate  # noqa: NPY002

    def _explore(self, actions: np.ndarray, explores: np.ndarray) -> np.ndarray:
        space: Any = self.action_space
        if count := np.count_nonzero(explores):  # what so many calls to `sample` would draw
            actions[explores] = space.np_random.integers(space.n, size=count)
        return actions

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        # For a few observations, casting the weights would cost more than it saves.
        network = self._online if n_envs >= 8 else self._exact
        if self._steps_explored < learning_starts and self.pretraining is None:
            actions = self._explore(np.empty(n_envs, np.int64), np.ones(n_envs, bool))
        elif isinstance(self._last_obs, np.ndarray) and self._is_stock(network):
            explores = self._coins(n_envs)
            greedy = np.count_nonzero(explores) < n_envs
            actions = network.greedy(self._last_obs) if greedy else np.empty(n_envs, np.int64)
            actions = self._explore(actions, explores)
        else:
            actions, _ = self.predict(self._last_obs)
        return actions, actions

    def _store_transition(
        self, replay_buffer: Any, buffer_action: Any, new_obs: Any, reward: Any, dones: Any,
        infos: Any,
    ) -> None:  # fmt: skip
        reward, normalizer = self._clipped(reward), self._vec_normalize_env
        if normalizer is not None:  # SB3 stores the env's rewards, which it takes from there
            unclipped = normalizer.old_reward
            normalizer.old_reward = self._clipped(unclipped)
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)
        if normalizer is not None:
            normalizer.old_reward = unclipped

    def _on_step(self) -> None:
        self.lifetime_steps += self.n_envs
        super()._on_step()
        self._update_exploration()
        self.logger.record("rollout/exploration_rate", self.exploration_rate)

    def _update_exploration(self) -> None:
        if self.exploration_steps is not None:
            left = max(0, 1 - self.lifetime_steps / self.exploration_steps)
            span = self.exploration_initial_eps - self.exploration_final_eps
            self.exploration_rate = self.exploration_final_eps + left * span

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        replay, optimizer = self.replay_buffer, self.policy.optimizer
        assert replay is not None
        if replay.size() * self.n_envs < self.learning_starts and not replay.full:
            return  # after a load, the replay fills again first
        if isinstance(replay, FrameReplay):
            replay.gamma, replay.n_steps = self.gamma, self.n_steps
        stock = (
            self._is_stock(self._online, self._target) and self.q_net_target is self._target.network
        )
        if not (stock or self.double_q or self._anchor):
            super().train(gradient_steps, batch_size)
            return
        # Stock layers do the same in either mode, so it matters only how `learn` leaves them.
        if not stock or self.num_timesteps >= self._total_timesteps:
            self.policy.set_training_mode(True)
        self._update_learning_rate(optimizer)
        losses = []
        for _ in range(gradient_steps):
            batch = replay.sample(batch_size, env=self._vec_normalize_env)
            drawn = () if self._anchor is None else self._anchor.draw(batch_size, self._n_updates)
            losses.append((self._stock_backward if stock else self._backward)(batch, drawn))
            optimizer.step()
            self._n_updates += 1
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        if losses:  # the one wait for the device
            self.logger.record("train/loss", sum(map(Tensor.item, losses)) / len(losses))

    def _backward(self, batch: ReplayBufferSamples, drawn: tuple[Tensor, ...]) -> Tensor:
        loss = self._loss(self.q_net, self.q_net_target, batch, drawn)
        self.policy.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        return loss.detach()

    def _stock_backward(self, batch: ReplayBufferSamples, drawn: tuple[Tensor, ...]) -> Tensor:
        """As `_backward`, through the shortcuts, and on a card as a graph."""
        settings = self.gamma, self.double_q, self.max_grad_norm  # a graph holds only for these
        backward = self._graphed(self._loss_and_gradients, True, self._online, self._target)
        fields = [getattr(batch, name) for name in ReplayBufferSamples._fields]
        loss, gradients = backward(settings, *fields, *drawn)
        backward.set_gradients(gradients)
        return loss.clone() if loss.is_cuda else loss  # the next replay overwrites it

    def _loss_and_gradients(
        self, weights: list[Tensor], _settings: object, *tensors: Any
    ) -> tuple[Tensor, list[Tensor]]:
        batch, drawn = ReplayBufferSamples(*tensors[:_BATCH_FIELDS]), tensors[_BATCH_FIELDS:]
        online, target = self._online.shortcut, self._target.shortcut
        if drawn or not self._online.has_vjp:
            loss = self._loss(online, target, batch, drawn)
            gradients: Any = torch.autograd.grad(loss, weights, materialize_grads=True)
        else:
            with torch.no_grad():
                q, backpropagate = self._online.vjp(batch.observations)
                actions, targets = batch.actions.long(), self._targets(online, target, batch)
                chosen = q.gather(1, actions)
                loss = functional.smooth_l1_loss(chosen, targets)
                slope = (chosen - targets).clamp_(-1, 1) / len(q)  # of Huber's loss
                gradients = backpropagate(torch.zeros_like(q).scatter_(1, actions, slope))
        return loss.detach(), clip_gradients(gradients, self.max_grad_norm)

    def _loss(
        self, online: Network, target: Network, batch: ReplayBufferSamples, drawn: tuple[Any, ...]
    ) -> Tensor:
        """Huber's, of Q(s, a) against its target, with the anchor's for what that has drawn."""
        targets, q = self._targets(online, target, batch), online(batch.observations)
        loss = functional.smooth_l1_loss(q.gather(1, batch.actions.long()), targets)
        if drawn and self._anchor is not None:
            loss = loss + self._anchor.loss(online, batch.observations, q, *drawn)
        return loss

    def _targets(self, online: Network, target: Network, batch: ReplayBufferSamples) -> Tensor:
        with torch.no_grad():
            next_q = target(batch.next_observations)
            if self.double_q:
                next_value = next_q.gather(1, online(batch.next_observations).argmax(1, True))
            else:
                next_value = next_q.amax(dim=1, keepdim=True)
            discounts = self.gamma if batch.discounts is None else batch.discounts
            return torch.addcmul(batch.rewards, 1 - batch.dones, next_value * discounts)
