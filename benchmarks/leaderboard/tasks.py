"""What agents are set to learn: a versioned env, a budget of steps, and where it is evaluated."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import gymnasium as gym

from qcade.evaluation.inspection import inspect_env, limited

FINITE_STEPS, PIXEL_STEPS = 500_000, 2_000_000
TIME_LIMIT = 300.0
_TEST_LEVELS = 200  # the first so many
_UNSEEN = {"levels": list(range(_TEST_LEVELS))}
# Shares of the budget after which an agent is scored. A Q-table learns most at first.
_FINITE_CHECKS = (0.002, 0.005, 0.01, 0.02, 0.035, *(n / 20 for n in range(1, 21)))
_PIXEL_CHECKS = (0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1)


@dataclass(frozen=True)
class Task:
    """`later` are arguments that change halfway, and `evaluation` those of the evaluation env."""

    name: str
    env_id: str
    arguments: dict[str, Any] = field(default_factory=dict)
    steps: int = FINITE_STEPS
    later: dict[str, Any] = field(default_factory=dict)
    evaluation: dict[str, Any] = field(default_factory=dict)
    pixels: bool = False
    any_view: bool = False  # whether an entry may choose another `obs` that is a picture
    time_limit: float = TIME_LIMIT  # processor seconds in which a seed that is not compiled learns

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that results depend on: also the MDP and the limit that the id now stands for."""
        facts = inspect_env(self.make())
        mdp = None if self.pixels else facts.require_mdp().fingerprint
        return {**asdict(self), "name": None, "limit": facts.limit, "mdp": mdp}

    def __hash__(self) -> int:
        return hash(json.dumps(self.identity))

    @property
    def phases(self) -> set[bool]:
        """The values that `has_changed` takes."""
        return {False, bool(self.later)}

    @property
    def checkpoints(self) -> list[int]:
        shares: tuple[float, ...] = _PIXEL_CHECKS if self.pixels else _FINITE_CHECKS
        if self.later:  # and again after the change
            shares = (*shares, *(0.5 + share for share in shares[:5]))
        return sorted({round(share * self.steps) for share in shares} - {0})

    def has_changed(self, checkpoint: int) -> bool:
        """Whether the slice that ends at the checkpoint is after the change."""
        return bool(self.later) and checkpoint > round(self.steps / 2)

    def seen_as(self, view: str | None) -> "Task":
        """With the `obs` that an entry asks for, where the task leaves that to the entry."""
        if view is None or not self.any_view:
            return self
        task = replace(self, arguments={**self.arguments, "obs": view})
        space = task.make().observation_space
        if not (
            isinstance(space, gym.spaces.Box) and len(space.shape) == 3 and space.high.max() == 255
        ):
            raise ValueError(
                f"{self.name} is learned from pixels, which obs={view!r} does not show"
            )
        return task

    def make(self, changed: bool = False, evaluation: bool = False) -> gym.Env:
        arguments = self.arguments | (self.later if changed else {})
        return limited(gym.make(self.env_id, **arguments | (self.evaluation if evaluation else {})))


def task_for(name: str, env_id: str, arguments: dict[str, Any]) -> Task:
    """A task on any env that has an answer key. It holds a map as text, and not its file."""
    facts = inspect_env(Task(name, env_id, arguments).make())
    own = facts.require_key().arguments or {}
    view = {k: v for k, v in facts.settings.network_arguments.items() if k not in arguments}
    arguments = {**arguments, **own, "max_episode_steps": facts.limit}
    if facts.tabular:
        task = Task(name, env_id, arguments)
        if facts.require_mdp().fingerprint != task.identity["mdp"]:
            raise ValueError(f"{name} is another world each time it is made. Give it a fixed map")
        return task
    key = facts.require_key()
    evaluation = {"levels": list(key.splits["test"][:_TEST_LEVELS])} if key.endless else {}
    return Task(
        name, env_id, arguments | view, PIXEL_STEPS,
        evaluation=evaluation, pixels=True, any_view="obs" in view,
    )  # fmt: skip


def _platformer(name: str, steps: int, evaluation: dict[str, Any], **arguments: Any) -> Task:
    return Task(
        name, "qcade/Platformer-v0", {**arguments, "obs": "local"}, steps,
        evaluation=evaluation, pixels=True, any_view=True,
    )  # fmt: skip


TRACKS = {
    "finite": [
        Task("CoinGrid-v0", "qcade/CoinGrid-v0"),
        Task("Mushrooms-v0", "qcade/Mushrooms-v0"),
        Task("MushroomForest-v0", "qcade/MushroomForest-v0"),
        Task("FrozenLake-v1", "FrozenLake-v1"),
        Task("CliffWalking-v1", "CliffWalking-v1"),
        Task("Taxi-v4", "Taxi-v4"),
        Task("RiverSwim-v0", "qcade/RiverSwim-v0"),
        Task(
            "MushroomSwitch-v0",
            "qcade/Mushrooms-v0",
            {"pick_chances": [0.7, 0.3]},
            later={"pick_chances": [0.3, 0.7]},
        ),
    ],
    "pixel": [
        _platformer("OneLevel-v1", PIXEL_STEPS // 2, {}, levels=[0], difficulty="easy"),
        _platformer("UnseenEasy-v1", PIXEL_STEPS // 2, _UNSEEN, difficulty="easy"),
        _platformer("UnseenNormal-v1", PIXEL_STEPS, _UNSEEN, difficulty="normal"),
        _platformer("UnseenHard-v1", PIXEL_STEPS, _UNSEEN, difficulty="hard"),
        Task(
            "UnseenOverworld-v0", "qcade/Overworld-v0", {"obs": "local", "look": "varied"},
            PIXEL_STEPS, evaluation=_UNSEEN, pixels=True, any_view=True,
        ),
    ],
}  # fmt: skip
