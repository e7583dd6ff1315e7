"""Our DQN and stock SB3's agents as entries."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import stable_baselines3
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space

from qcade.agents.pretraining.pretrain import pretrain
from qcade.agents.registry import LEARNERS
from qcade.benchmarks.leaderboard.entrants import Entrant
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.runs.saving import SHIPPED, OtherWorld, load

# rl-zoo's Atari settings, for one env. Stock PPO's ten epochs would take hours on a CPU.
_PIXEL_PPO: dict[str, Any] = {
    "n_steps": 1024, "n_epochs": 4, "batch_size": 256, "learning_rate": 2.5e-4, "clip_range": 0.1,
    "ent_coef": 0.01,
}  # fmt: skip


# A setting that is one in so many of the budget's steps. Atari's warm-up is a hundredth, too.
_PIXEL_SHARES = {"dqn": ("exploration_steps", 5), "sb3-dqn": ("learning_starts", 100)}


def build(entrant: Entrant, task: Task, env: gym.Env, seed: int) -> tuple[Any, str | None]:
    """The agent, learning on `env`, and what it was given beyond that."""
    # A worker for each core would share one card, and could run out of its memory.
    settings: dict[str, Any] = {"seed": seed, "device": "cpu", **entrant.settings}
    if entrant.agent == "sb3-ppo":
        if is_image_space(env.observation_space):
            return stable_baselines3.PPO("CnnPolicy", env, **_PIXEL_PPO | settings), None
        return stable_baselines3.PPO("MlpPolicy", env, **settings), None

    # It is built on the task's own env, whose kind picks its defaults, and never steps that one.
    own_env, given = task.make(), None
    model, pretrained = None, entrant.agent == "pretrained-dqn"
    if pretrained and task.pixels:
        with contextlib.suppress(OtherWorld):
            model = load(SHIPPED["pretrained"], own_env, settings["device"])
            given = "exact Q* of 360 normal training levels; one network for all seeds"
    if model is not None and entrant.settings.keys() - {"device"}:
        raise ValueError("the pretrained platformer network takes no setting but device")
    if model is None:
        name = entrant.agent.removeprefix("pretrained-")
        if task.pixels and name in _PIXEL_SHARES:
            setting, share = _PIXEL_SHARES[name]
            settings = {setting: max(1, task.steps // share), **settings}
        model = LEARNERS[name].make(own_env, many_envs=False, **settings)
        if pretrained:
            given = "exact Q* of the task, as it begins"
            pretrain(model, progress=False)
    model.set_env(env)
    model.set_random_seed(seed)
    return model, given


def learn_as_one_run(model: Any, budget: int, slices: Iterator[int]) -> None:
    """SB3's `learn` starts its schedules again with each call, and overshoots to end a rollout."""
    with contextlib.suppress(StopIteration):
        model.learn(budget, callback=_WithinSlices(slices))
    for _ in slices:  # what is left of them is still scored
        pass


class _WithinSlices(BaseCallback):
    """Takes slices of steps until the next rollout fits. With none left, StopIteration ends it."""

    def __init__(self, slices: Iterator[int]) -> None:
        super().__init__()
        self._slices, self._allowed = slices, next(slices)

    def _on_rollout_start(self) -> None:
        model: Any = self.model
        on_policy = isinstance(model, OnPolicyAlgorithm)
        rollout = model.n_envs * (model.n_steps if on_policy else model.train_freq.frequency)
        while model.num_timesteps + rollout > self._allowed:
            self._allowed += next(self._slices)

    def _on_step(self) -> bool:
        return True
