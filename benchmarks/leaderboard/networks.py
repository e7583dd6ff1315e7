"""Our networks and stock SB3's agents as entries."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import stable_baselines3
from gymnasium.vector import VectorEnv
from gymnasium.wrappers.vector import ClipReward
from stable_baselines3.common.preprocessing import is_image_space

from qcade.agents.deep.adapter import VecEnvAdapter
from qcade.agents.deep.learner import training_envs
from qcade.agents.deep.networks import Patches
from qcade.agents.pretraining.pretrain import pretrain
from qcade.agents.registry import LEARNERS
from qcade.benchmarks.leaderboard.budget import SeedBudget
from qcade.benchmarks.leaderboard.counting import counted_env, counted_envs
from qcade.benchmarks.leaderboard.entrants import Entrant
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.runs.saving import SHIPPED, OtherWorld, SavedRun

# The best of six tries on the Platformer, where it did no better with NatureCNN or VecNormalize.
PIXEL_PPO: dict[str, Any] = {
    "num_envs": 64, "n_steps": 32, "n_epochs": 3, "batch_size": 256, "learning_rate": 1e-3,
    "gamma": 0.9, "gae_lambda": 0.8, "ent_coef": 0.03, "vf_coef": 2, "max_grad_norm": 5,
    "policy_kwargs": {
        "features_extractor_class": Patches, "net_arch": [],
        "features_extractor_kwargs": {"features_dim": 128},
    },
}  # fmt: skip
_PPO_REWARDS = (-0.5, 1)
_WARM_UP_SHARE = 100  # stock DQN acts at random for one in so many of the steps, as on Atari


def pixel_ppo(make_envs: Callable[[int], VectorEnv], **settings: Any) -> stable_baselines3.PPO:
    settings = PIXEL_PPO | settings
    envs = ClipReward(make_envs(settings.pop("num_envs")), *_PPO_REWARDS)
    return stable_baselines3.PPO("CnnPolicy", VecEnvAdapter(envs), **settings)


def view_of(entrant: Entrant, task: Task) -> str | None:
    """A network that comes with qcade keeps the view that it was taught on."""
    if entrant.agent == "pretrained-dqn" and task.any_view:
        for shipped in map(SavedRun, SHIPPED.values()):
            with contextlib.suppress(ValueError):  # the task is another game
                shipped.agent(task.seen_as(shipped.view["obs"]).make(), "cpu")
                return shipped.view["obs"]
    return None


def build(entrant: Entrant, task: Task, budget: SeedBudget, seed: int) -> tuple[Any, str | None]:
    """The agent, learning on counted envs, and what it was given beyond those."""

    def counted(num_envs: int) -> Any:
        if num_envs == 1:
            return counted_env(task, budget, seed)
        return VecEnvAdapter(counted_envs(task, budget, seed, num_envs))

    # A worker for each core would share one card, and could run out of its memory.
    settings: dict[str, Any] = {"seed": seed, "device": "cpu", **entrant.settings}
    if entrant.agent == "sb3-ppo":
        if is_image_space(task.make().observation_space):
            return pixel_ppo(partial(counted_envs, task, budget, seed), **settings), None
        return stable_baselines3.PPO(
            "MlpPolicy", counted(settings.pop("num_envs", 1)), **settings
        ), None

    # It is built on the task's own env, whose kind picks its defaults, and never steps that one.
    if entrant.agent == "pretrained-dqn":
        model, given = _pretrained(task, settings, entrant)
    else:
        if task.pixels and entrant.agent == "sb3-dqn":
            settings = {"learning_starts": max(1, task.steps // _WARM_UP_SHARE), **settings}
        model, given = LEARNERS[entrant.agent].make(task.make(), **settings), None
    model.set_env(counted(model.n_envs))
    model.set_random_seed(seed)
    return model, given


def _pretrained(task: Task, settings: dict[str, Any], entrant: Entrant) -> tuple[Any, str]:
    env = task.make()
    for folder in SHIPPED.values() if task.pixels else ():
        with contextlib.suppress(OtherWorld):
            model = SavedRun(folder).agent(training_envs(env), settings["device"])
            if entrant.settings.keys() - {"device"}:
                raise ValueError("a network that comes with qcade takes no setting but device")
            return model, "exact Q* of training levels; one network for all seeds"
    model = LEARNERS["dqn"].make(env, **settings)
    pretrain(model, progress=False)
    return model, "exact Q* of the task, as it begins"
