"""How people speak of an env's states and actions, and which keys they play it with."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

UP, DOWN, LEFT, RIGHT = ("up", "w"), ("down", "s"), ("left", "a"), ("right", "d")
CLOCKWISE = ("up", "right", "down", "left")
_ARROW_KEYS = {"up": UP, "right": RIGHT, "down": DOWN, "left": LEFT}

EXIT = "E"  # in a grid, a cell in which any action pays its number and ends the episode

Panel = tuple[str, list[list[str]]]  # a title, and rows of short cells


@dataclass(frozen=True)
class Controls:
    """`keys` holds pygame's key names for each action. An action's number works too."""

    hint: str
    keys: Sequence[tuple[str, ...]] = ()
    real_time: bool = False  # whether the game goes on while no key is pressed

    def action(self, pressed: Sequence[str], held: Collection[str]) -> int | None:
        """From the keys that went down since the last step, and those that are down now."""
        for action, names in enumerate(self.keys):
            if {*pressed} & {*names, str(action), f"[{action}]"}:
                return action
        return None


@dataclass
class Grid:
    """The state is `layer * cells + row * columns + column`. Bit i of a layer is coin i, taken."""

    cells: np.ndarray  # [rows, columns] of CoinGrid's symbols
    action_names: Sequence[str] = CLOCKWISE
    coins: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    exits: dict[int, float] = field(default_factory=dict)  # what each pays, by its cell
    wind: Sequence[int] = ()  # how many cells each column blows a move upwards

    def summary(self) -> str:
        """By which a user sees that a map was read as it was meant."""
        holes = int(np.count_nonzero(self.cells == "H"))
        parts = ["×".join(map(str, self.cells.shape)), _count(len(self.coins), "coin")]
        parts.append(_count(holes, "hole"))
        if pays := sorted({*self.exits.values()}, reverse=True):
            listed = [*map(pay_text, pays[:4]), *["…"] * (len(pays) > 4)]
            parts.append(f"{_count(len(self.exits), 'exit')} ({', '.join(listed)})")
        if any(self.wind):
            parts.append(f"wind in {_count(sum(map(bool, self.wind)), 'column')}")
        return ", ".join(parts)

    def exit_labels(self) -> Iterator[tuple[int, int, str]]:
        """Each exit's row, column and pay."""
        for cell, pay in self.exits.items():
            row, column = divmod(cell, self.cells.shape[1])
            yield row, column, pay_text(pay)

    @property
    def directions(self) -> np.ndarray:
        """For each action, its quarter turns clockwise from up."""
        return np.array([CLOCKWISE.index(name) for name in self.action_names])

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

    def layers_of(self, states: np.ndarray) -> list[int]:
        """The layers that hold those states, with the fewest coins taken first."""
        return sorted(np.unique(states // self.cells.size).tolist(), key=int.bit_count)


class Description:
    """Names for an env's actions and states. A subclass overrides what it can say better."""

    action_names: Sequence[str] = ()  # by default they go by their numbers

    def __init__(self, action_names: Sequence[str] = ()) -> None:
        if action_names:
            self.action_names = action_names

    @property
    def grid(self) -> Grid | None:
        """Where the states lie, if they are cells."""
        return None

    @property
    def controls(self) -> Controls | None:
        """None leaves the actions' numbers."""
        if self.action_names and {*self.action_names} <= _ARROW_KEYS.keys():
            return Controls("arrows move", [_ARROW_KEYS[name] for name in self.action_names])
        return None

    def state_name(self, state: int) -> str:
        if (grid := self.grid) is None:
            return f"state {state}"
        layer, row, column = np.unravel_index(state, (grid.layers, *grid.cells.shape))
        return f"row {row}, column {column}, {grid.title(int(layer))}".removesuffix(", ")

    def policy_panels(self, policy: np.ndarray, visited: np.ndarray) -> Iterator[Panel]:
        """Actions [S] as text. A grid has a panel for each layer with `visited` states."""
        if (grid := self.grid) is None:
            return
        for layer in grid.layers_of(visited):
            symbols = grid.symbols(layer)
            arrows = np.array([*"↑→↓←"])[grid.directions[grid.of(policy, layer)]]
            cells = np.strings.add(np.strings.strip(symbols, "."), arrows)
            rows = np.where(np.isin(symbols, [*"#HG"]), symbols, cells).tolist()
            for row, column, pay in grid.exit_labels():
                rows[row][column] = pay
            yield grid.title(layer) or "policy", rows

    def landmarks(self, state: int) -> list[tuple[int, float, float]]:
        """States whose values belong in this state's picture, each with x and y from its centre."""
        return []


def pay_text(pay: float) -> str:
    return f"{pay:+g}" if pay else "0"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number > 1)}" if number else f"no {noun}s"
