"""A whole training run of a DQN: its envs and settings, validation, and checkpoints."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import stable_baselines3
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.preprocessing import is_image_space

from qcade.agents.deep import devices, zoo
from qcade.agents.deep.dqn import DQN
from qcade.agents.evaluation import Report, evaluate
from qcade.agents.storage import load, save
from qcade.agents.storage.folders import MANIFEST
from qcade.agents.storage.runs import CHECKPOINT
from qcade.agents.tables import EnvFacts, inspect_env, other_levels

_PLATFORMER_ENVS, _REFILL = 32, 5000
_CHECKS, _MOST_STEPS_UNCHECKED, _CHECKPOINT_SECONDS = 20, 50_000, 60


def default_steps(facts: EnvFacts) -> int:
    return 400_000 if facts.is_platformer else 150_000


def training_envs(env: gym.Env, agent: str) -> Any:
    """Our DQN plays many levels at once, since its network is cheaper in batches."""
    facts = inspect_env(env)
    if agent != "dqn" or not facts.sees_levels or facts.altered or facts.watched:
        return env
    limit = facts.limit or -1
    return gym.make_vec(
        facts.base.spec.id, _PLATFORMER_ENVS, max_episode_steps=limit, **facts.base.arguments
    )


def new_model(
    agent: str, env: gym.Env, device: str = "auto", many_envs: bool = True, **settings: Any
) -> stable_baselines3.DQN:
    """ "dqn" or "sb3-dqn", with the policy that suits the env's observations."""
    space, facts = env.observation_space, inspect_env(env)
    if not isinstance(env.action_space, gym.spaces.Discrete) or env.action_space.start:
        raise ValueError(f"a DQN needs Discrete actions, numbered from 0, not {env.action_space}")
    if isinstance(space, gym.spaces.Tuple):
        raise ValueError(
            "SB3 takes no Tuple observations. Use a tabular agent, or FlattenObservation"
        )
    policy = "CnnPolicy" if is_image_space(space) else "MlpPolicy"
    policy = "MultiInputPolicy" if isinstance(space, gym.spaces.Dict) else policy
    if agent == "dqn":
        return DQN(
            policy, training_envs(env, agent) if many_envs else env, device=device, **settings
        )
    tuned = (
        zoo.ATARI
        if policy == "CnnPolicy"
        else zoo.hyperparams.get(facts.base.spec and facts.base.spec.id, {})
    )
    tuned = {name: value for name, value in tuned.items() if name not in ("policy", "n_timesteps")}
    return stable_baselines3.DQN(
        policy, env, device=devices.resolve(device), **{**tuned, **settings}
    )


def refill(model: stable_baselines3.DQN, most: int) -> int:
    """Let a loaded stock DQN play before it trains, as ours does by itself. Returns the steps."""
    if isinstance(model, DQN) or model.num_timesteps < model.learning_starts:
        return 0
    before, updates = model.num_timesteps, model.gradient_steps
    try:
        model.gradient_steps = 0
        model.learn(min(_REFILL, most // 2), reset_num_timesteps=False)
    finally:
        model.gradient_steps = updates
    return model.num_timesteps - before


def latest(folder: Path) -> Path:
    return folder / CHECKPOINT if (folder / CHECKPOINT / MANIFEST).exists() else folder


class Keeper(BaseCallback):
    """Keeps the best network by validation in the folder, and the latest as its checkpoint.

    A DQN can lose most of its skill between two checks, so the last network is seldom the best.
    `env` must not be the one that the model learns on. With `resumed`, the folder's run competes.
    """

    def __init__(
        self, folder: Path, env: gym.Env, resumed: bool, overwrite: bool = False,
        show: Callable[[int, Report], object] | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self._folder, self._env, self._show = folder, other_levels(env, "validation"), show
        self._overwrite = overwrite or resumed
        self.best = self._judge(load(folder, env, "cpu")) if resumed else None
        self.checks: list[tuple[int, float]] = []  # steps and returns
        self._checked_at, self._saved_at = 0, -math.inf

    def _on_training_start(self) -> None:
        self.check()

    def _on_rollout_start(self) -> None:
        steps = self.model.num_timesteps
        planned = self.model._total_timesteps - self.model._num_timesteps_at_start
        span = min(planned // _CHECKS, _MOST_STEPS_UNCHECKED)
        if steps - self._checked_at >= max(span, 1):
            self.check()
        elif time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS:
            self.checkpoint()

    def _on_step(self) -> bool:
        if self._show is not None and self.best is not None:
            self._show(self.model.num_timesteps, self.best)
        return True

    def _on_training_end(self) -> None:
        self.check()

    def check(self) -> None:
        report, self._checked_at = self._judge(self.model), self.model.num_timesteps
        self.checks.append((self._checked_at, report.mean_return))
        if self.best is None or report.mean_return >= self.best.mean_return:
            save(self.model, self._folder, self._overwrite or self.best is not None)
            self.best = report
        self.checkpoint()

    def checkpoint(self) -> None:
        save(self.model, self._folder / CHECKPOINT, overwrite=True)
        self._saved_at = time.monotonic()

    def _judge(self, model: Any) -> Report:
        facts = inspect_env(self._env)
        return evaluate(model, self._env, episodes=None if facts.is_platformer else 20, seed=2**31)
