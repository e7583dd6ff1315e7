"""Our DQN and stock SB3's agents as entries."""

import contextlib
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import stable_baselines3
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

    # It is built on the world itself, whose kind picks its defaults, and never steps that one.
    world, given = task.make(), None
    model, pretrained = None, entrant.agent == "pretrained-dqn"
    if pretrained and task.pixels:
        with contextlib.suppress(OtherWorld):
            model = load(SHIPPED["pretrained"], world, settings["device"])
            given = "exact Q* of 360 normal training levels; one network for all seeds"
    if model is not None and entrant.settings.keys() - {"device"}:
        raise ValueError("the pretrained platformer network takes no setting but device")
    if model is None:
        name = entrant.agent.removeprefix("pretrained-")
        if task.pixels and name in _PIXEL_SHARES:
            setting, share = _PIXEL_SHARES[name]
            settings = {setting: max(1, task.steps // share), **settings}
        model = LEARNERS[name].make(world, many_envs=False, **settings)
        if pretrained:
            given = "exact Q* of the task, as it begins"
            pretrain(model, progress=False)
    model.set_env(env)
    model.set_random_seed(seed)
    return model, given


def as_one_run(model: Any, budget: int) -> Callable[[int], None]:
    """SB3's `learn` starts its schedules again with each call, and overshoots to end a rollout."""
    start, update = model.num_timesteps, model._update_current_progress_remaining
    model._update_current_progress_remaining = lambda *_: update(
        model.num_timesteps - start, budget
    )
    on_policy = isinstance(model, OnPolicyAlgorithm)
    rollout = model.n_envs * (model.n_steps if on_policy else model.train_freq.frequency)

    owed = 0

    def learn(steps: int) -> None:
        nonlocal owed
        rollouts, owed = divmod(owed + steps, rollout)
        if rollouts:
            model.learn(rollouts * rollout, reset_num_timesteps=False)

    return learn
