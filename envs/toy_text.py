"""Gymnasium's FrozenLake, CliffWalking, Taxi and Blackjack as solvable envs."""

import contextlib
import copy
import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from qcade.envs.blackjack import Blackjack
from qcade.envs.description import CLOCKWISE, Controls, Description, Grid, Panel
from qcade.envs.solvable import SolvableEnv
from qcade.mdp.core import MDP
from qcade.mdp.returns import steps_to


class _Lake(Description):
    action_names = ("left", "down", "right", "up")

    def __init__(self, env: Any) -> None:
        self._cells = np.where(env.desc == b"F", ".", env.desc.astype(str))

    @property
    def grid(self) -> Grid:
        return Grid(self._cells, self.action_names)


class _Cliff(_Lake):
    action_names = CLOCKWISE

    def __init__(self, env: Any) -> None:
        self._cells = np.full(env.shape, ".")
        self._cells[-1] = ["S", *"H" * (env.shape[1] - 2), "G"]


class _Taxi(Description):
    action_names = ("down", "up", "right", "left", "pick up", "drop off")
    controls = Controls(
        "arrows drive, P picks up, D drops off", [(key,) for key in (*action_names[:4], "p", "d")]
    )

    def __init__(self, env: Any) -> None:
        self._env = env

    def state_name(self, state: int) -> str:
        row, column, passenger, goal = self._env.decode(state)
        errand = f"fetching {'RGYB'[passenger]}" if passenger < 4 else "carrying"
        return f"row {row}, column {column}, {errand} for {'RGYB'[goal]}"

    def policy_panels(self, policy: np.ndarray, visited: np.ndarray) -> Iterator[Panel]:
        """A fetch from each stand and a drive to each. P picks up, and D drops off."""
        walls, stands = np.strings.strip(self._env.desc.astype(str)[1:-1, :-1:2], ":"), "RGYB"
        trips = [(f"fetch {stands[i]}, for {stands[i - 1]}", i, (i - 1) % 4) for i in range(4)]
        for title, passenger, goal in trips + [(f"carry to {stands[i]}", 4, i) for i in range(4)]:
            marks = np.array([*"↓↑→←PD"])[policy.reshape(5, 5, 5, 4)[:, :, passenger, goal]]
            yield title, np.strings.add(walls, marks).tolist()


class ToyText(SolvableEnv):
    """A view of such an env, with `P` as it stands when the model is first asked for."""

    state_attributes = ("s",)  # of the env, which `state_from` takes

    def __init__(self, env: gym.Env, description: Description) -> None:
        super().__init__()
        self._env: Any = env
        self._built_from: Any = None
        self.description, self.spec = description, env.spec
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def state(self) -> np.ndarray:
        return self.state_from(self._env.s)

    def state_from(self, s: int) -> np.ndarray:
        return np.array([0, s])

    def mdp_of(self, level: int) -> MDP:
        return self._mdp

    def observe(self, states: np.ndarray) -> np.ndarray:
        return states[:, 1].copy()

    def picture_of(self, state: np.ndarray) -> np.ndarray:
        self._twin.s = int(state[1])
        return np.asarray(self._twin.render())

    def stored_as(self) -> tuple[dict[str, Any] | None, bool]:
        """Other people's ids change, and their maps may be random."""
        return self.spec.kwargs if self.spec else None, True

    def follow_edits(self) -> None:
        """Comparing with what the model was built from is far quicker than building it again."""
        env = self._env
        with contextlib.suppress(ValueError):  # arrays inside P do not compare as one value
            if self._built_from == (env.P, np.asarray(env.initial_state_distrib).tolist()):
                return
        for name in ("_mdp", "steps_to_goal"):
            vars(self).pop(name, None)
        self._built_from, actions = None, range(self._mdp.num_actions)
        outcomes = {s: {a: [*map(tuple, env.P[s][a])] for a in actions} for s in range(len(env.P))}
        self._built_from = outcomes, np.asarray(env.initial_state_distrib).tolist()

    @cached_property
    def steps_to_goal(self) -> float | None:  # type: ignore[override]
        grid = self.description.grid
        if grid is None or "G" not in grid.cells:
            return None
        return steps_to(self._mdp, grid.cells.ravel() == "G") or math.inf

    @cached_property
    def _mdp(self) -> MDP:
        return MDP.from_table(self._env.P, self._env.initial_state_distrib)

    @cached_property
    def _twin(self) -> Any:
        """To draw any state without moving the env."""
        twin = copy.copy(self._env)
        twin.render_mode, twin.window_surface, twin.window = "rgb_array", None, None
        twin.np_random = np.random.default_rng(0)
        twin.reset()
        return twin


ADAPTERS: dict[str, Callable[[gym.Env], SolvableEnv]] = {
    "gymnasium.envs.toy_text.blackjack.BlackjackEnv": Blackjack,
    "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv": lambda env: ToyText(env, _Cliff(env)),
    "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv": lambda env: ToyText(env, _Lake(env)),
    "gymnasium.envs.toy_text.taxi.TaxiEnv": lambda env: ToyText(env, _Taxi(env)),
}
