"""What makes PQN an SB3 algorithm: its settings, its network, `predict` and `save`."""

from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from qcade import checks
from qcade.agents.deep import devices, memory, pqn_policies
from qcade.agents.deep.adapter import VecEnvAdapter
from qcade.agents.deep.defaults import network_settings, pqn_settings
from qcade.agents.deep.learner import CLIPPING, QLearner, check_states, training_envs
from qcade.agents.deep.optimizer import fuse_adam
from qcade.agents.deep.rollout import Rollout
from qcade.evaluation.inspection import training_facts

_SHARES = (
    "gamma", "trace_decay", "exploration_fraction", "exploration_initial_eps",
    "exploration_final_eps",
)  # fmt: skip
_COUNTS = ("n_steps", "batch_size", "n_epochs")
SETTINGS = (*_SHARES, *_COUNTS, *CLIPPING, "max_grad_norm", "max_td_error")
LEAST_STEPS = 16  # of each env in a rollout, or λ would have little to work on


class PQNSetup(QLearner, OnPolicyAlgorithm):
    policy_aliases: ClassVar[dict[str, Any]] = {
        "MlpPolicy": pqn_policies.PQNPolicy,
        "CnnPolicy": pqn_policies.PQNCnnPolicy,
        "MultiInputPolicy": pqn_policies.PQNMultiInputPolicy,
    }
    options = ("trace_decay",)  # the command line's, that not every learner has
    policy: Any
    rollout_buffer: Any
    _last_obs: Any
    trace_decay: float
    batch_size: int
    n_epochs: int
    max_td_error: float | None
    exploration_fraction: float
    exploration_initial_eps: float
    exploration_final_eps: float

    def __init__(
        self,
        policy: Any,
        env: Any,
        *,
        device: torch.device | str = "auto",
        mixed_precision: bool = True,
        policy_kwargs: dict[str, Any] | None = None,
        seed: int | None = None,
        verbose: int = 0,
        tensorboard_log: str | None = None,
        stats_window_size: int = 100,
        _init_setup_model: bool = True,
        **settings: Any,
    ) -> None:
        checks.keywords("PQN", PQNSetup, settings, *SETTINGS, "learning_rate")
        env = training_envs(gym.make(env), "pqn") if isinstance(env, str) else env
        super().__init__(
            policy, env, learning_rate=0, n_steps=1, gamma=0, gae_lambda=0, ent_coef=0, vf_coef=0,
            max_grad_norm=0, use_sde=False, sde_sample_freq=-1, policy_kwargs=policy_kwargs,
            stats_window_size=stats_window_size, tensorboard_log=tensorboard_log, verbose=verbose,
            seed=seed, device=devices.resolve(device), _init_setup_model=False,
        )  # fmt: skip
        self.mixed_precision = mixed_precision
        self.anchor = self.pretraining = None
        if _init_setup_model:  # otherwise `load` is about to fill everything in
            self._choose_defaults(policy, policy_kwargs, settings)
            self._setup_model()

    def _choose_defaults(self, policy: Any, network: Any, given: dict[str, Any]) -> None:
        if self.env is None:
            raise ValueError("PQN needs an env")
        if not isinstance(self.action_space, spaces.Discrete):
            raise ValueError(f"PQN needs Discrete actions, not {self.action_space}")
        if isinstance(self.observation_space, spaces.Tuple) and policy in (
            "MlpPolicy",
            "CnnPolicy",
        ):
            raise ValueError(f"Tuple observations need MultiInputPolicy, not {policy}")
        facts = training_facts(self)
        defaults = pqn_settings(facts, self.observation_space)
        defaults["n_steps"] = max(defaults.pop("rollout_size") // self.n_envs, LEAST_STEPS)
        vars(self).update(given)
        self._take_defaults(defaults, given)
        self.exploration_rate = self.exploration_initial_eps
        self.policy_kwargs = network_settings(facts, self.observation_space, policy, network)

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        env = VecEnvAdapter(env, idle_steps=True) if isinstance(env, VectorEnv) else env
        return QLearner._wrap_env(env, verbose, monitor_wrapper)

    def _setup_model(self) -> None:
        for name in _SHARES:
            setattr(self, name, checks.probability(name, getattr(self, name)))
        for name in _COUNTS:
            setattr(self, name, checks.integer(name, getattr(self, name), 1))
        self.max_grad_norm = checks.number("max_grad_norm", self.max_grad_norm, 0)
        if self.max_td_error is not None:
            self.max_td_error = checks.number("max_td_error", self.max_td_error, 0)
        self._check_shared_settings()
        memory.check_rollout(self.n_steps, self.n_envs, self.observation_space)
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        arguments: Any = self.observation_space, self.action_space, self.lr_schedule
        self.policy = self.policy_class(*arguments, **self.policy_kwargs).to(self.device)
        actions: Any = self.action_space
        self._first_action, self._num_actions = int(actions.start), int(actions.n)
        self._prepare()

    @property
    def q_net(self) -> Any:
        return self.policy.q_net

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []

    def learn(
        self, total_timesteps: int, callback: Any = None, log_interval: int = 10,
        tb_log_name: str = "PQN", reset_num_timesteps: bool = True, progress_bar: bool = False,
    ) -> Self:  # fmt: skip
        """Learn for `total_timesteps` transitions over all envs, rounded up to a whole rollout.

        The other arguments are SB3's. `log_interval` counts rollouts.
        """
        steps = checks.integer("total_timesteps", total_timesteps)
        self._reseed_if_loaded()
        self._prepare()
        self.rollout_buffer = Rollout(self)
        if self._online.is_stock():
            fuse_adam(self.policy.optimizer)
        with devices.threads_for(self.q_net, self.batch_size):
            super().learn(
                steps, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
            )
        if steps:  # or calls of one rollout each would play at random for ever
            self._update_exploration()
        return self

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        """As of the rollout's start. At its end, as in SB3, the last would train at a rate of 0."""
        start = num_timesteps - self.n_steps * self.n_envs
        super()._update_current_progress_remaining(start, total_timesteps)

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:  # fmt: skip
        """The action [] for one observation, or actions [N] for a batch, and `state` as it came.

        Args:
            observation: As the env gives it, or a batch of them.
            state, episode_start: Unused, as in SB3's DQN.
            deterministic: Act greedily. Otherwise each env of the batch explores with chance ε.
        """
        check_states(self.observation_space, observation)
        if self.policy.training:
            self.policy.set_training_mode(False)
        if self._exact.network is not self.q_net:
            self._prepare()
        tensor, is_batch = self.policy.obs_to_tensor(observation)
        with torch.no_grad():
            greedy = self._exact(tensor).argmax(dim=1).cpu().numpy()
        actions = greedy if deterministic else self._explore(greedy)
        return (actions + self._first_action).reshape(-1 if is_batch else ()), state

    def _learned_rewards(self, rewards: np.ndarray) -> np.ndarray:
        """The bound is in the env's own units, so it comes before a `VecNormalize`'s scaling."""
        if (normalizer := self._vec_normalize_env) is None:
            return self._clipped(rewards)
        own = normalizer.get_original_reward()
        clipped = self._clipped(own)
        return np.where(clipped == own, rewards, normalizer.normalize_reward(clipped))

    def _explore(self, greedy: np.ndarray) -> np.ndarray:
        explores = np.random.random(len(greedy)) < self.exploration_rate  # noqa: NPY002
        return np.where(explores, np.random.randint(self._num_actions, size=len(greedy)), greedy)  # noqa: NPY002

    def _update_exploration(self) -> None:
        """It never rises, so that a second call to `learn` does not begin with random play."""
        start, end = self.exploration_initial_eps, self.exploration_final_eps
        schedule = LinearSchedule(start, end, self.exploration_fraction or 1e-12)
        now = schedule(1 - self.num_timesteps / self._total_timesteps)
        self.exploration_rate = max(min(self.exploration_rate, now), end)
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
