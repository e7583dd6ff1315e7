"""The Gymnasium env of a scrolling game."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from qcade import checks, rng
from qcade.envs.scrolling import games, solver, views
from qcade.envs.scrolling.description import ScrollingDescription
from qcade.envs.scrolling.games import ANY_LEVEL, Games
from qcade.envs.scrolling.levels import SETS
from qcade.envs.scrolling.observations import STACK, check_histories
from qcade.envs.scrolling.physics import NUM_ACTIONS
from qcade.envs.scrolling.practice import SecondChances
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.search import TooLarge
from qcade.envs.scrolling.state import OUTCOME_SHIFT, WON
from qcade.envs.scrolling.tiles import NOTES
from qcade.envs.scrolling.values import LevelValues, q_values
from qcade.envs.solvable import Arrays, SolvableEnv, either, not_reset
from qcade.jit import specialised
from qcade.mdp.core import MDP


@dataclass(frozen=True)
class Snapshot:
    """A moment of an episode, from `get_state`."""

    world: dict[str, Any]
    record: bytes
    stream: int


class ScrollingEnv(rng.SeededOnFirstUse, SolvableEnv):
    """`arguments` are those of its `Levels`. `reset(options={"level": n})` picks a level."""

    metadata = {**SolvableEnv.metadata, "render_fps": 12}
    splits, tabular_arguments, pictures_per_step = SETS, {"obs": "index"}, 5
    games_class: ClassVar[type[Games]]
    description = ScrollingDescription()
    state_size = 1 + STACK + 1

    def __init__(
        self, obs: str | None = None, render_mode: str | None = None,
        look: str | int | None = None, **arguments: Any,
    ) -> None:  # fmt: skip
        super().__init__(render_mode)
        self.games = self.games_class(1, obs, look, arguments)
        self.world = world = self.games.world
        obs = self.games.kind
        self.levels, self.steps_to_goal = world.numbers, world.steps_to_goal
        self.arguments = {**world.arguments, "obs": obs, "look": self.games.looks.argument}
        self.stacks_frames = obs != "index" and self.games.views[obs].stacks_frames
        self.observation_space = self.games.space
        self.action_space = gym.spaces.Discrete(NUM_ACTIONS)
        self._started = False
        self._step: Any = None
        self._restart_kernel: Any = None

    def _seed(self, seed: int) -> None:
        self._streams, self.games.records["turn"] = rng.seeded(seed), -1

    @property
    def tabular(self) -> bool:
        return self.games.kind == "index"

    @property
    def deterministic(self) -> bool:
        return not (self.world.slip or self.world.sticky)

    def state(self) -> np.ndarray:
        self._record()
        return self.games.states()[0]

    def mdp_of(self, level: int) -> MDP:
        return self.world.enumerate(level).mdp

    def index(self, states: np.ndarray) -> np.ndarray:
        return self.world.enumerate(int(states.flat[0])).index(states[..., STACK], states[..., -1])

    def states_at(self, level: int, indices: Any) -> np.ndarray:
        enumeration = self.world.enumerate(level)
        keys, previous = enumeration.keys[indices], enumeration.previous(indices)
        return np.stack([np.full(np.shape(keys), level), *[keys] * STACK, previous], axis=-1)

    def successes(self, level: int) -> np.ndarray:
        return self.world.enumerate(level).keys >> OUTCOME_SHIFT == WON

    def optimal_return(self, level: int, limit: int) -> float | None:
        world = self.world
        return _optimum(world.rules, world.level(level).tobytes(), limit, world.slip, world.sticky)

    def solve_level(self, level: int, gamma: float, noise: float = 0.0) -> LevelValues:
        world, slip = self.world, either(self.world.slip, noise)
        return solver.solve_level(world.rules, world.level(level), gamma, slip, world.sticky)

    def action_values(self, solved: Sequence[LevelValues], states: np.ndarray) -> np.ndarray:
        return q_values(solved, states[:, STACK], states[:, -1] if self.world.sticky else None)

    def level_after(self, level: int) -> int | None:
        levels = self.levels
        return levels[(levels.index(level) + 1) % len(levels)] if level in levels else None

    def observe(self, states: np.ndarray) -> np.ndarray:
        if self.tabular:
            return self.index(states)
        return self.observe_packed(self.pack(states), np.arange(len(states)))

    def pack(self, states: np.ndarray) -> Arrays:
        """With the levels' tiles, so that drawing needs no generator."""
        numbers, places = np.unique(states[:, 0], return_inverse=True)
        tiles = self.world.stacked(numbers.tolist())
        packed = {"tiles": tiles, "levels": places.astype(np.int32), "keys": states[:, 1:-1].copy()}
        return packed | ({"numbers": numbers} if self.games.looks.fixed is None else {})

    def observe_packed(
        self, packed: Arrays, rows: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        levels, keys = packed["levels"][rows], packed["keys"][rows]
        numbers = packed["numbers"] if self.games.looks.fixed is None else None
        return self.games.observer.of_histories(packed["tiles"], levels, numbers, keys, out)

    def check_packed(self, packed: Arrays) -> None:
        checks.choice("obs", self.games.kind, self.games.views)
        check_histories(self.world.rules, packed["tiles"], packed["levels"], packed["keys"])
        if self.games.looks.fixed is None and packed["numbers"].shape != packed["tiles"].shape[:1]:
            raise ValueError("each level must have its number")

    def for_practice(self, envs: Any, rng: np.random.Generator) -> Any:
        if self.endless and self.games.looks.fixed is None and not self.tabular:
            training = self.splits["train"]  # a level is dear to solve, and a look costs nothing
            numbers = rng.integers(training[0], training[-1], size=envs.num_envs)
            envs.unwrapped.games.observer.keep_looks(numbers)
        return SecondChances(envs, rng)

    def picture_of(self, state: np.ndarray) -> np.ndarray:
        return views.still(self.games, state)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        asked = (options or {}).get("level")
        number = ANY_LEVEL if asked is None else self.games.checked_number(asked)
        if seed is not None:
            super().reset(seed=checks.integer("seed", seed))
            self._seed(seed)
        self._restart(number)
        return self._present()

    def _restart(self, number: int) -> None:
        arguments = self.games.batch, 0, number, self._streams
        if self._restart_kernel is None:
            self._restart_kernel = specialised(games.restart, *arguments)
        self._restart_kernel(*arguments)
        self._started = True

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if type(action) is not int or not 0 <= action < NUM_ACTIONS:
            action = checks.action(action, NUM_ACTIONS)
        if self._step is None:
            self._record()
            self._step = specialised(games.step, self.games.batch, 0, action, self._streams)
        reward, terminated = self._step(self.games.batch, 0, action, self._streams)
        observation, info = self._present()
        return observation, reward, terminated, False, info

    def get_state(self) -> Snapshot:
        stream = int(self._streams[0])  # first, since seeding changes the record
        return Snapshot(self.world.arguments, self._record().tobytes(), stream)

    def set_state(self, snapshot: Snapshot) -> tuple[Any, dict[str, Any]]:
        """Go back to a moment, and return its observation and info. Wrappers are not rewound."""
        if not isinstance(snapshot, Snapshot) or snapshot.world != self.world.arguments:
            raise ValueError("set_state takes what get_state gave, in an env with these arguments")
        record = np.frombuffer(snapshot.record, games.GAME)
        self._restart(int(record["level"][0]))
        self.games.restore(slice(None), record)
        self._streams[0] = snapshot.stream
        return self._present()

    def picture(self, moment: float = 1.0) -> np.ndarray:
        return views.picture(self.games, self.games.level(0), self._record(), moment)

    def text(self) -> str:
        return views.text(self.world.rules, self.games.level(0), self._record())

    @cached_property
    def _info(self) -> np.ndarray:
        return self.games.records[["level", "x_pos", "coins", "won"]]

    def _record(self) -> np.void:
        if not self._started:
            raise not_reset()
        return self.games.records[0]

    def _present(self) -> tuple[Any, dict[str, Any]]:
        level, x_pos, coins, won = self._info.item(0)
        if self.render_mode == "human":
            for shown in range(1, self.pictures_per_step + 1):
                fps = self.metadata["render_fps"] * self.pictures_per_step
                self._show(self.picture(shown / self.pictures_per_step), fps)
        info = {"level": level, "x_pos": x_pos, "coins": coins, "flag_get": won, "is_success": won}
        return self.games.observe()[0], info

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), "_step": None, "_restart_kernel": None}
        state.pop("_info", None)  # a view, which a copy would cut loose
        return state


@lru_cache(maxsize=2000)
def _optimum(rules: Rules, tiles: bytes, limit: int, slip: float, sticky: float) -> float | None:
    level = np.frombuffer(tiles, np.uint8).reshape(-1, rules.rows + NOTES).copy()
    try:
        return solver.optimal_return(rules, level, limit, slip, sticky)
    except TooLarge:
        return None
