"""How people speak of a world's states and actions, and where they lie if it is a grid."""

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from qcade.envs.finite.gridworld import CoinGrid
from qcade.envs.finite.mushrooms import MushroomForest
from qcade.evaluation.inspection import EnvFacts
from qcade.mdp.core import MDP
from qcade.mdp.graph import reachable
from qcade.mdp.model import follow, model_of

_CLOCKWISE = ("up", "right", "down", "left")
_ACTIONS = {
    "CoinGrid": _CLOCKWISE,
    "CliffWalkingEnv": _CLOCKWISE,
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "TaxiEnv": ("down", "up", "right", "left", "pick up", "drop off"),
    "Mushrooms": ("pick", "move"),
    "MushroomForest": ("pick", "clockwise", "back"),
    "RiverSwim": ("left", "right"),
    "Levels": ("nothing", "right", "right+jump", "run", "run+jump", "jump", "left"),
}


@dataclass
class Grid:
    """The state is `layer * cells + row * columns + column`. Bit i of a layer is coin i, taken."""

    cells: np.ndarray  # [rows, columns] of CoinGrid's symbols
    directions: np.ndarray  # for each action, its quarter turns clockwise from up
    coins: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    @property
    def layers(self) -> int:
        return 1 << len(self.coins)

    def symbols(self, layer: int) -> np.ndarray:
        cells = self.cells.copy()
        cells.flat[self.coins[layer >> np.arange(len(self.coins)) & 1 == 1]] = "."
        return cells

    def standing(self, layer: int) -> np.ndarray:
        """The cells in which an agent can have a choice to make."""
        return np.isin(self.symbols(layer), [".", "S"])

    def of(self, values: np.ndarray, layer: int) -> np.ndarray:
        """From [S, ...] to a layer's [rows, columns, ...]."""
        return values.reshape(-1, *self.cells.shape, *values.shape[1:])[layer]

    def title(self, layer: int) -> str:
        count = len(self.coins)
        title = f"{layer.bit_count()} of {count} coins taken" if count else ""
        if 0 < layer.bit_count() < count:  # which, in reading order
            title += f" ({' '.join(str(i + 1) for i in range(count) if layer >> i & 1)})"
        return title

    def layers_met(self, mdp: MDP, policy: np.ndarray) -> list[int]:
        states = reachable(follow(model_of(mdp), policy), mdp.start)
        return sorted(np.unique(states // self.cells.size).tolist(), key=int.bit_count)


_grids: WeakKeyDictionary[EnvFacts, Grid | None] = WeakKeyDictionary()


def world_of(facts: EnvFacts) -> Any:
    return getattr(facts.base, "world", facts.base)


def kind_of(facts: EnvFacts) -> str | None:
    """The name of the world's class, or of the nearest base class that is known here."""
    return next((c.__name__ for c in type(world_of(facts)).__mro__ if c.__name__ in _ACTIONS), None)


def action_names(facts: EnvFacts) -> tuple[str, ...]:
    if (kind := kind_of(facts)) and not facts.altered:
        return _ACTIONS[kind]
    return tuple(f"action {action}" for action in range(facts.env.action_space.n))  # type: ignore[attr-defined]


def grid_of(facts: EnvFacts) -> Grid | None:
    if facts not in _grids:
        _grids[facts] = _build_grid(facts)
    return _grids[facts]


def _build_grid(facts: EnvFacts) -> Grid | None:
    world, kind = world_of(facts), kind_of(facts)
    if facts.no_table or kind not in ("CoinGrid", "FrozenLakeEnv", "CliffWalkingEnv"):
        return None
    directions = np.array([_CLOCKWISE.index(name) for name in _ACTIONS[kind]])
    if isinstance(world, CoinGrid):
        return Grid(np.array(world.rows).view("U1").reshape(world.shape), directions, world.coins)
    if kind == "FrozenLakeEnv":
        return Grid(np.where(world.desc == b"F", ".", world.desc.astype(str)), directions)
    cells = np.full(world.shape, ".")
    cells[-1] = ["S", *"H" * (world.shape[1] - 2), "G"]
    return Grid(cells, directions)


def state_name(facts: EnvFacts, state: int) -> str:
    world, kind = world_of(facts), kind_of(facts)
    if grid := grid_of(facts):
        layer, row, column = np.unravel_index(state, (grid.layers, *grid.cells.shape))
        return f"row {row}, column {column}, {grid.title(int(layer))}".removesuffix(", ")
    if isinstance(world, MushroomForest):
        here, fullness = world.look(state)
        ripe = " ".join(str(patch) for patch, share in enumerate(fullness) if share)
        return f"patch {here}, with {ripe or 'none'} ripe"
    if kind == "TaxiEnv":
        row, column, passenger, goal = world.decode(state)
        errand = f"fetching {'RGYB'[passenger]}" if passenger < 4 else "carrying"
        return f"row {row}, column {column}, {errand} for {'RGYB'[goal]}"
    return f"{'patch' if kind == 'Mushrooms' else 'state'} {state}"
