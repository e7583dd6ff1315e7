"""Any number of games in progress. The single env is one of them, and the vector env many."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces

from qcade import checks
from qcade.envs.scrolling import physics
from qcade.envs.scrolling.glyphs import Glyphs
from qcade.envs.scrolling.levels import Levels, generate
from qcade.envs.scrolling.looks import Looks
from qcade.envs.scrolling.observations import STACK, Observer, View, own_row
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.state import OUTCOME_SHIFT, PLAYING, UNITS, WON, unpack
from qcade.envs.scrolling.tiles import LEFT_MARGIN
from qcade.envs.vector import ENDED, all_valid, tick
from qcade.jit import inlined, kernel
from qcade.mdp.sampling import noisy_action
from qcade.rng import below, uniform

ANY_LEVEL = -2

GAME = np.dtype(
    [
        ("level", "i8"),
        ("x_pos", "i8"),
        ("coins", "i8"),
        ("won", "?"),
        ("score", "f8"),
        ("steps", "i8"),
        ("keys", "i8", STACK),  # the last states, newest last
        ("previous", "i8"),  # the last action that was executed, if actions stick
        ("farthest", "i8", 2),  # the hero's rightmost place, before the last step and after it
        ("drawn", "i8"),  # the step up to which any kept frames are fresh
        ("sky", "i8", STACK),  # how many of the first pixels of each kept frame are blank
        ("turn", "i8"),  # the level's place in the set; -1 after a new seed
    ],
    align=True,
)


class Batch(NamedTuple):
    """What compiled code needs to run the games."""

    games: np.ndarray
    levels: np.ndarray  # one for each game, or one drawn level for all
    listed: np.ndarray  # the set's numbers, or only its first if it is a range
    set_size: int
    rules: Rules
    recipe: Any
    generated: bool
    slip: float
    sticky: float


class Games:
    """A game names its levels, its views, and how its things are drawn in them."""

    world_class: ClassVar[type[Levels]]
    views: ClassVar[Mapping[str, View]]
    glyphs: ClassVar[Glyphs]
    default_obs: ClassVar[str]
    default_look: ClassVar[str]

    def __init__(self, count: int, obs: str | None, look: Any, arguments: dict[str, Any]) -> None:
        kind = self.world_class
        shared = "obs", "look", "render_mode", "max_episode_steps"
        checks.keywords(kind.name, kind, arguments, *shared)
        obs = self.default_obs if obs is None else obs
        self.kind = checks.choice("obs", obs, (*self.views, "index"))
        self.world = world = kind(**arguments)
        self.looks = Looks(self.default_look if look is None else look, world, self.glyphs)
        self.space = self._space()
        self.records = np.zeros(count, GAME)
        self.records["turn"] = -1
        self.batch = Batch(
            self.records,
            world.blank(count) if world.drawn is None else world.drawn[None],
            np.array(world.numbers[:1] if isinstance(world.numbers, range) else world.numbers),
            len(world.numbers),
            world.rules,
            world.recipe,
            world.drawn is None,
            world.slip,
            world.sticky,
        )
        if self.kind != "index":
            self.observer = Observer(world.rules, self.views[self.kind], self.looks, count)

    def _space(self) -> spaces.Space:
        if self.kind == "index":
            if len(self.world.numbers) > 1:
                raise ValueError(
                    'obs="index" numbers one level\'s states. Choose one level, as in levels=[0]'
                )
            return spaces.Discrete(len(self.world.enumeration.keys))
        return self.views[self.kind].space

    def checked_number(self, number: Any) -> int:
        """A level that `reset` was asked for. State indices hold for the env's own level only."""
        number = self.world.checked_number(number)
        if len(self.world.numbers) == 1 and number != self.world.numbers[0]:
            raise ValueError(f"this env has the one level {self.world.numbers[0]}, not {number}")
        return number

    def level(self, index: int) -> np.ndarray:
        return self.batch.levels[index % len(self.batch.levels)]

    def restore(self, chosen: Any, records: np.ndarray) -> None:
        """Put earlier records back. The frames that are kept for those games are then stale."""
        self.records[chosen] = records
        self.records["drawn"][chosen] -= STACK

    def states(self) -> np.ndarray:
        """For each game: its level, the packed states of its four frames, and its last action."""
        records, states = self.records, np.empty((len(self.records), STACK + 2), np.int64)
        states[:, 0], states[:, 1:-1], states[:, -1] = (
            records["level"],
            records["keys"],
            records["previous"],
        )
        return states

    def observe(self) -> np.ndarray:
        """A fresh observation of each game."""
        if self.kind == "index":
            return self.world.enumeration.index(
                self.records["keys"][:, -1], self.records["previous"]
            )
        return self.observer.of_games(self.records, self.batch.levels)


@kernel
def restart(batch: Batch, i: int, number: int, streams: np.ndarray) -> None:
    """Start game i on a level, or on the set's next. A seed picks where in the set it begins."""
    game = batch.games[i]
    if number == ANY_LEVEL:
        if game.turn < 0:
            streams[i], game.turn = below(streams[i], batch.set_size)
        else:
            game.turn = (game.turn + 1) % batch.set_size
        ranged = len(batch.listed) < batch.set_size
        number = batch.listed[0] + game.turn if ranged else batch.listed[game.turn]
    if batch.generated and (number != game.level or game.keys[0] == 0):
        generate(batch.recipe, batch.levels[i], number)
    key = physics.start_of(batch.rules, batch.levels[own_row(batch.levels, i)])
    for age in range(STACK):
        game.keys[age] = key
    game.level, game.coins, game.score, game.steps, game.drawn = number, 0, 0.0, 0, -STACK
    game.farthest[1], game.previous = 0, physics.NOTHING
    _note(game, key)
    game.farthest[0] = game.farthest[1]


@kernel
def step(batch: Batch, i: int, action: int, streams: np.ndarray) -> tuple[float, bool]:
    """The reward, and whether the episode terminated."""
    game = batch.games[i]
    streams[i], action = noisy_action(action, physics.NUM_ACTIONS, batch.slip, streams[i])
    if batch.sticky > 0:
        streams[i], draw = uniform(streams[i])
        game.previous = action = game.previous if draw < batch.sticky else action
    key, reward, coins = physics.advance(
        batch.rules, batch.levels[own_row(batch.levels, i)], game.keys[STACK - 1], action
    )
    for age in range(STACK - 1):
        game.keys[age] = game.keys[age + 1]
    game.keys[STACK - 1] = key
    game.coins += coins
    game.score += reward
    game.steps += 1
    _note(game, key)
    return reward, key >> OUTCOME_SHIFT != PLAYING


@inlined
def _note(game: Any, key: int) -> None:
    state = unpack(key)
    x = state.camera * UNITS + state.offset
    game.x_pos = 2 * (x - LEFT_MARGIN * UNITS)
    game.farthest[0], game.farthest[1] = game.farthest[1], max(game.farthest[1], x)
    game.won = state.outcome == WON


@kernel
def step_all(
    batch: Batch, limit: int, actions: np.ndarray, elapsed: np.ndarray, streams: np.ndarray,
    rewards: np.ndarray, terminated: np.ndarray, truncated: np.ndarray,
) -> bool:  # fmt: skip
    if not all_valid(actions, physics.NUM_ACTIONS):
        return False
    for i in range(len(actions)):
        if elapsed[i] == ENDED:
            restart(batch, i, ANY_LEVEL, streams)
            rewards[i], terminated[i], elapsed[i], truncated[i] = 0.0, False, 0, False
        else:
            rewards[i], terminated[i] = step(batch, i, actions[i], streams)
            elapsed[i], truncated[i] = tick(elapsed[i], limit, terminated[i])
    return True


@kernel
def restart_some(batch: Batch, mask: np.ndarray, numbers: np.ndarray, streams: np.ndarray) -> None:
    for i in range(len(mask)):
        if mask[i]:
            restart(batch, i, numbers[i], streams)
