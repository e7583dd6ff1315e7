"""The interface behind the answer key: an env that is a family of MDPs, one for each level.

A finite world is a family of one. A state is a row of integers: the level, and then whatever fixes
the env's future and its observation. By default that is the state's index in the level's MDP.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from qcade import checks
from qcade.envs.description import Description
from qcade.envs.settings import Settings
from qcade.mdp import read_only
from qcade.mdp.core import MDP
from qcade.mdp.returns import exact_optimum
from qcade.mdp.solver import solve_mdp

if TYPE_CHECKING:
    from qcade.envs.render.window import Window

Arrays = dict[str, np.ndarray]


class SolvableEnv(gym.Env):
    """A game supplies `reset`, `step`, `state`, `mdp_of`, `observe` and `picture_of`.

    If it has levels, it names its `splits`, takes `levels=` (a split's name or a list of numbers),
    and starts the level in `reset(options={"level": n})`. All else here has a default.
    """

    metadata = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 6}
    splits: ClassVar[Mapping[str, Sequence[int]]] = {}  # "train", "validation" and "test"
    tabular_arguments: ClassVar[Mapping[str, Any]] = {}  # with which one level shows its states
    small_levels = True  # whether `qcade solve` can afford a level's whole MDP
    pictures_per_step = 1  # in a window, for smooth motion

    levels: Sequence[int] = (0,)  # those that this env plays
    arguments: dict[str, Any] | None = None  # plain data from which `gym.make` builds it again
    description = Description()
    state_size = 2
    # Whether an observation is the last few frames, newest last, and at first copies of one.
    stacks_frames = False
    # For each state, its observation's row in a Q-table, where that is not the state's own index.
    rows: np.ndarray | None = None
    partially_observed = False  # whether the optimum may need more than the agent sees
    steps_to_goal: float | None = None  # the fewest from the farthest start, if that is known

    def __init__(self, render_mode: str | None = None) -> None:
        if render_mode is not None:
            checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self._window: Window | None = None

    def state(self) -> np.ndarray:
        """Where the env is now, as a row of int64."""
        raise NotImplementedError

    def mdp_of(self, level: int) -> MDP:
        """The transition model that `reset` and `step` follow on that level."""
        raise NotImplementedError

    def observe(self, states: np.ndarray) -> Any:
        """The observation in each of a batch of states: an array, or a list if they have parts."""
        raise NotImplementedError

    def picture_of(self, state: np.ndarray) -> np.ndarray:
        """One state as an RGB array, for people."""
        raise NotImplementedError

    @property
    def settings(self) -> Settings:
        return Settings() if self.tabular else Settings(agent="dqn")

    # Levels

    @property
    def tabular(self) -> bool:
        """Whether an agent here belongs to one MDP, and can be asked about each of its states."""
        return not self.splits

    @property
    def deterministic(self) -> bool:
        """Whether the level and the actions fix an episode."""
        mdp = self.mdp_of(self.levels[0])
        return mdp.deterministic and not mdp.noise and np.count_nonzero(mdp.start) == 1

    @property
    def endless(self) -> bool:
        """Whether it plays the whole training split."""
        return self.levels == self.splits.get("train")

    def shares_levels_with(self, arguments: Mapping[str, Any]) -> bool:
        """Whether an env of this kind with those arguments plays any of this one's levels."""
        if not self.splits or (levels := arguments.get("levels")) is None:
            return False
        levels = self.splits.get(levels, ()) if isinstance(levels, str) else levels
        few, many = sorted([levels, self.levels], key=len)
        many = many if isinstance(many, range) else set(many)
        return any(level in many for level in few)

    # Exact values

    @property
    def mdp(self) -> MDP:
        """The transition model of an env with one level."""
        if len(self.levels) > 1:
            raise ValueError("each level is an MDP of its own. Choose one level, as in levels=[0]")
        return self.mdp_of(self.levels[0])

    def follow_edits(self) -> None:
        """Bring the model up to date, in an env whose `P` a user may change."""

    @property
    def P(self) -> Any:
        """`P[state][action]` lists (probability, next state, reward, terminated)."""
        return self.mdp.P

    @P.setter
    def P(self, value: Any) -> None:
        read_only.refuse()

    @property
    def initial_state_distrib(self) -> np.ndarray:
        return self.mdp.start.view(read_only.Start)

    @initial_state_distrib.setter
    def initial_state_distrib(self, value: Any) -> None:
        read_only.refuse()

    @property
    def s(self) -> int:
        """The present state's index in its level's MDP, as in Gymnasium's toy_text."""
        return int(self.index(self.state()))

    def index(self, states: np.ndarray) -> np.ndarray:
        """Where states of one level stand in its MDP."""
        return states[..., 1]

    def states_at(self, level: int, indices: Any) -> np.ndarray:
        """The inverse of `index`."""
        return np.stack([np.full(np.shape(indices), level), indices], axis=-1).astype(np.int64)

    def successes(self, level: int) -> np.ndarray | None:
        """A mask of the MDP's states in which `info["is_success"]` is true, if it reports that."""
        return None

    def optimal_return(self, level: int, limit: int) -> float | None:
        """The most that any policy can expect within the limit. None if it is too large."""
        return exact_optimum(self.mdp_of(level), limit)

    def solve_level(self, level: int, gamma: float, noise: float = 0.0) -> Any:
        """Q*, if with a further chance `noise` an action were random, in any form with `nbytes`."""
        mdp = self.mdp_of(level)
        return solve_mdp(mdp.with_noise(either(mdp.noise, noise)) if noise else mdp, gamma).q

    def action_values(self, solved: Sequence[Any], states: np.ndarray) -> np.ndarray:
        """[N, A], from what `solve_level` gave for each state's level, or for the one of all."""
        if len(solved) > 1:
            return np.concatenate(
                [self.action_values([q], row[None]) for q, row in zip(solved, states, strict=True)]
            )
        return solved[0][checks.indices("states", self.index(states), len(solved[0]))]

    def level_after(self, level: int) -> int | None:
        """The level of the next episode, if that is known, so that it can be solved in time."""
        return None

    # Copies and batches

    def remake(self, limit: int | None, **changes: Any) -> gym.Env:
        """As `gym.make` builds this env with that time limit, and some other arguments."""
        return gym.make(self._registered(), limit or -1, **{**(self.arguments or {}), **changes})

    def make_vec(
        self, num_envs: int, limit: int | None, autoreset_mode: str = "NextStep", **changes: Any
    ) -> VectorEnv:
        """A batch whose `reset` takes a level for each env. `states_of` tells its states."""
        if self._registered().vector_entry_point is None:
            make = [lambda: self.remake(limit, **changes)] * num_envs
            return _LevelBatch(make, autoreset_mode=AutoresetMode(autoreset_mode))
        arguments = {**(self.arguments or {}), **changes, "autoreset_mode": autoreset_mode}
        arguments["max_episode_steps"] = limit or -1
        return gym.make_vec(self._registered(), num_envs, **arguments)

    def for_practice(self, envs: VectorEnv, rng: np.random.Generator) -> VectorEnv:
        """A new batch from `make_vec`, changed in any way that helps pretraining to teach."""
        return envs

    def _registered(self) -> Any:
        if self.spec is None or self.arguments is None:
            raise ValueError(
                f"{type(self).__name__} must come from gym.make, and tell its arguments"
            )
        return gym.registry.get(self.spec.id, self.spec)

    def stored_as(self) -> tuple[dict[str, Any] | None, bool]:
        """Arguments that rebuild it from its id, and whether a run must hold its MDP as well."""
        return self.arguments, False

    # Stored states, from which a dataset draws its observations when it needs them

    def pack(self, states: np.ndarray) -> Arrays:
        return {"states": states}

    def observe_packed(
        self, packed: Arrays, rows: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """`out` is room that it may use for the result."""
        return self.observe(packed["states"][rows])

    def check_packed(self, packed: Arrays) -> None:
        """Refuse arrays from a file that it would be unsafe to draw."""

    # Rendering

    def picture(self, moment: float = 1.0) -> np.ndarray:
        """The game as it is now. `moment` runs from 0, before the last step, to 1, after it."""
        return self.picture_of(self.state())

    def text(self) -> str:
        return self.description.state_name(self.s) + "\n"

    def render(self) -> Any:
        if self.render_mode == "rgb_array":
            return self.picture()
        if self.render_mode == "ansi":
            return self.text()
        if self.render_mode == "human":
            self._show(self.picture(), self.metadata["render_fps"])
        return None

    def _show(self, picture: np.ndarray, fps: float) -> None:
        if self._window is None:
            from qcade.envs.render.window import Window  # pygame is slow to import

            self._window = Window(self.spec.id if self.spec else "qcade", takes_events=False)
        self._window.show(picture, fps)

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_window": None}


class _LevelBatch(SyncVectorEnv):
    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        result = super().reset(seed=seed, options=None if "level" in (options or {}) else options)
        if options and "level" in options:
            for i, level in enumerate(options["level"]):
                own = {"level": int(level), "reset_mask": np.arange(self.num_envs) == i}
                result = super().reset(options=own)
        return result


def states_of(envs: VectorEnv) -> np.ndarray:
    """The state of each env in a batch of solvable envs."""
    inner: Any = envs.unwrapped
    return np.stack(inner.call("state")) if hasattr(inner, "call") else inner.state()


def either(chance: float, other: float) -> float:
    """The chance that at least one of two independent things happens."""
    return chance + other * (1 - chance)


def not_reset() -> Exception:
    return gym.error.ResetNeeded("call reset() before step() or render()")
