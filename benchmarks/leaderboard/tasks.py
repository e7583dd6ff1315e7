"""What agents are set to learn: a versioned world, a budget of steps, and where it is judged."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import gymnasium as gym

from qcade.evaluation.inspection import inspect_env, limited

FINITE_STEPS, PIXEL_STEPS = 500_000, 10_000
_PLATFORMER = "qcade/Platformer-v0"
_TEST_LEVELS = 50  # the first so many
_UNSEEN = {"levels": list(range(_TEST_LEVELS))}
# Shares of the budget after which an agent is scored. A table learns most in its first steps.
_FINITE_CHECKS = (0.002, 0.005, 0.01, 0.02, 0.035, *(n / 20 for n in range(1, 21)))
_PIXEL_CHECKS = (0.25, 0.5, 0.75, 1)


@dataclass(frozen=True)
class Task:
    """`later` are arguments that change halfway, and `judged` those that differ in scoring."""

    name: str
    env_id: str
    arguments: dict[str, Any] = field(default_factory=dict)
    steps: int = FINITE_STEPS
    later: dict[str, Any] = field(default_factory=dict)
    judged: dict[str, Any] = field(default_factory=dict)
    pixels: bool = False

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that results depend on: also the table and the limit that the id now stands for."""
        facts = inspect_env(self.make())
        table = None if self.pixels else facts.require_mdp().fingerprint
        return {**asdict(self), "name": None, "limit": facts.limit, "table": table}

    @property
    def checkpoints(self) -> list[int]:
        shares: tuple[float, ...] = _PIXEL_CHECKS if self.pixels else _FINITE_CHECKS
        if self.later:  # and again after the change
            shares = (*shares, *(0.5 + share for share in shares[:5]))
        return sorted({round(share * self.steps) for share in shares} - {0})

    def has_changed(self, checkpoint: int) -> bool:
        """Whether the slice that ends at the checkpoint is after the change."""
        return bool(self.later) and checkpoint > round(self.steps / 2)

    def make(self, changed: bool = False, judged: bool = False) -> gym.Env:
        arguments = self.arguments | (self.later if changed else {})
        return limited(gym.make(self.env_id, **arguments | (self.judged if judged else {})))


def task_for(name: str, env_id: str, arguments: dict[str, Any]) -> Task:
    """A task on any world that has an answer key. It holds a map as text, and not its file."""
    facts = inspect_env(Task(name, env_id, arguments).make())
    own = facts.require_key().arguments or {}
    arguments = {**arguments, **own, "max_episode_steps": facts.limit}
    if facts.tabular:
        task = Task(name, env_id, arguments)
        if facts.require_mdp().fingerprint != task.identity["table"]:
            raise ValueError(f"{name} is another world each time it is made. Give it a fixed map")
        return task
    key = facts.require_key()
    judged = {"levels": list(key.splits["test"][:_TEST_LEVELS])} if key.endless else {}
    return Task(name, env_id, arguments, PIXEL_STEPS, judged=judged, pixels=True)


def _unseen(difficulty: str) -> Task:
    arguments = {"difficulty": difficulty}
    name = f"Unseen{difficulty.title()}-v0"
    return Task(name, _PLATFORMER, arguments, PIXEL_STEPS, judged=_UNSEEN, pixels=True)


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
        Task(
            "OneLevel-v0",
            _PLATFORMER,
            {"levels": [0], "difficulty": "easy"},
            PIXEL_STEPS,
            pixels=True,
        ),
        *map(_unseen, ("easy", "normal", "hard")),
    ],
}
