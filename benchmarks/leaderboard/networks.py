"""Our networks and stock SB3's agents as entries."""

import contextlib
from typing import Any

import stable_baselines3
from stable_baselines3.common.preprocessing import is_image_space

from qcade.agents.deep.adapter import VecEnvAdapter
from qcade.agents.deep.learner import training_envs
from qcade.agents.pretraining.pretrain import pretrain
from qcade.agents.registry import LEARNERS
from qcade.benchmarks.leaderboard.budget import SeedBudget
from qcade.benchmarks.leaderboard.counting import counted_env, counted_envs
from qcade.benchmarks.leaderboard.entrants import Entrant
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.runs.saving import SHIPPED, OtherWorld, SavedRun

# rl-zoo's Atari settings. Stock PPO's ten epochs would take hours on a CPU.
PIXEL_PPO: dict[str, Any] = {
    "num_envs": 8, "n_steps": 128, "n_epochs": 4, "batch_size": 256, "learning_rate": 2.5e-4,
    "clip_range": 0.1, "ent_coef": 0.01,
}  # fmt: skip
_WARM_UP_SHARE = 100  # stock DQN acts at random for one in so many of the steps, as on Atari


def view_of(entrant: Entrant, task: Task) -> str | None:
    """The network that comes with qcade keeps the view that it was taught on."""
    if entrant.agent == "pretrained-dqn" and task.any_view:
        shipped = SavedRun(SHIPPED["pretrained"])
        with contextlib.suppress(ValueError):  # the task is another game
            shipped.agent(task.seen_as(shipped.observation_kind).make(), "cpu")
            return shipped.observation_kind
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
        images = is_image_space(task.make().observation_space)
        settings = (PIXEL_PPO if images else {}) | settings
        envs = counted(settings.pop("num_envs", 1))
        return stable_baselines3.PPO("CnnPolicy" if images else "MlpPolicy", envs, **settings), None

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
    if task.pixels:
        with contextlib.suppress(OtherWorld):
            model = SavedRun(SHIPPED["pretrained"]).agent(training_envs(env), settings["device"])
            if entrant.settings.keys() - {"device"}:
                raise ValueError("the pretrained platformer network takes no setting but device")
            return model, "exact Q* of training levels; one network for all seeds"
    model = LEARNERS["dqn"].make(env, **settings)
    pretrain(model, progress=False)
    return model, "exact Q* of the task, as it begins"
