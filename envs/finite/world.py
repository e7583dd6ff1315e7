"""A finite world: a transition model, and how its states look."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qcade.envs.description import Description
from qcade.mdp.core import MDP
from qcade.mdp.reachable import show

if TYPE_CHECKING:
    from qcade.envs.finite.drawing.scene import Scene


class World(Description):
    """Any MDP, with plain looks. A builder subclasses it and overrides the looks it wants."""

    default_limit: int | None = None  # for worlds whose limit depends on their arguments
    steps_to_goal: int | None = None  # the fewest from the farthest start, where there is a goal

    def __init__(self, mdp: MDP) -> None:
        if not isinstance(mdp, MDP):
            raise ValueError(f"mdp must be a qcade.MDP, not {type(mdp).__name__}")
        self.mdp = mdp
        # Plain data that rebuilds the world; None means that only its MDP can.
        self.arguments: dict[str, Any] | None = None

    def built_from(self, **arguments: Any) -> Self:
        """For a builder to record its own arguments, as plain data."""
        self.arguments = {name: np.asarray(value).tolist() for name, value in arguments.items()}
        return self

    def features(self, states: np.ndarray) -> np.ndarray:
        """[len(states), features] as float32, each from 0 to 1."""
        return one_hot(states, self.mdp.num_states)

    def state_name(self, state: int) -> str:
        if self.grid is not None:
            return super().state_name(state)
        return f"state {show(self.mdp.states[state])}"

    def text(self, state: int) -> str:
        return f"state {state} of {self.mdp.num_states}\n"

    def build_scene(self) -> "Scene":
        from qcade.envs.finite.drawing.graph import GraphScene

        return GraphScene(self.mdp)

    @cached_property
    def scene(self) -> "Scene":
        return self.build_scene()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "scene"}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # a world never changes; the episode lives in the env


def one_hot(indices: np.ndarray, count: int) -> np.ndarray:
    rows = np.zeros((len(indices), count), np.float32)
    rows[np.arange(len(indices)), indices] = 1
    return rows


def bits(masks: np.ndarray, count: int) -> np.ndarray:
    """[len(masks), count]: the low bits of each mask."""
    return (masks[:, None] >> np.arange(count)) & 1


def given_mdp(mdp: MDP | None = None) -> World:
    """The user's own MDP. Without one, a five-state walk whose right end pays 1."""
    if mdp is None:
        left, right = np.eye(5, k=-1), np.eye(5, k=1)
        P = np.array([0.9 * left + 0.1 * right, 0.1 * left + 0.9 * right])
        R = np.zeros_like(P)
        R[:, 3, 4] = 1
        mdp = MDP.from_arrays(P, R, start=2, terminal=[0, 4])
    return World(mdp)
