"""A policy as arrows in the terminal, where the world is a grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.text import Text

from qcade.agents.evaluation.judge import player_for
from qcade.agents.planning.graph import reachable
from qcade.agents.planning.model import follow, model_of
from qcade.agents.tables import EnvFacts
from qcade.envs.finite.gridworld import CoinGrid
from qcade.envs.finite.mushrooms import Mushrooms

MOST_PANELS, MOST_ROWS = 8, 100
_STYLES = {"#": "bright_black", "|": "bright_black", "H": "red", "G": "bold green", "C": "yellow"}


@dataclass
class Panel:
    title: str
    rows: list[list[str]]  # each cell is two characters: its own symbol and the action's

    @property
    def width(self) -> int:
        return max(len(self.title), 3 * len(self.rows[0]))

    def line(self, index: int) -> Text:
        line = Text(self.title, "bold") if index < 0 else Text()
        for cell in self.rows[index] if index >= 0 else []:
            line.append(f"{cell:>2} ", _STYLES.get(cell.strip()[0], ""))
        line.pad_right(self.width + 3 - len(line))
        return line


def draw_policy(agent: Any, facts: EnvFacts, width: int) -> Iterator[Text]:
    world = getattr(facts.base, "world", facts.base)
    draw = next((_DRAWERS[c.__name__] for c in type(world).__mro__ if c.__name__ in _DRAWERS), None)
    if draw is None or facts.mdp is None:
        return
    rows, columns = getattr(world, "shape", None) or np.shape(getattr(world, "desc", [[]]))
    if 3 * columns > width or rows > MOST_ROWS:
        yield Text(f"The policy is not drawn: {rows} × {columns} cells do not fit the terminal.")
        return
    if (policy := player_for(agent, facts, 0).table(facts)) is None:
        return
    panels = list(draw(world, policy))
    shown = panels[:MOST_PANELS]
    abreast = max(1, width // (max(panel.width for panel in shown) + 3))
    for start in range(0, len(shown), abreast):
        group = shown[start : start + abreast]
        lines = [Text().join(p.line(i) for p in group) for i in range(-1, len(group[0].rows))]
        for line in lines:
            line.rstrip()
        yield Text("\n").join(lines)
    if len(panels) > MOST_PANELS:
        yield Text("Further coin states are not drawn.")


def _cells(symbols: Any, actions: np.ndarray, arrows: str) -> list[list[str]]:
    chosen = actions.reshape(len(symbols), -1)
    return [
        [
            symbol if symbol in "#HG" else symbol.strip(".F") + arrows[action]
            for symbol, action in zip(row, chosen[index], strict=True)
        ]
        for index, row in enumerate(symbols)
    ]


def _coin_grid(world: CoinGrid, policy: np.ndarray) -> Iterator[Panel]:
    """One panel for each set of taken coins that the policy comes to."""
    states = reachable(follow(model_of(world.mdp), policy), world.mdp.start)
    layers = np.unique(states // world.num_cells).tolist()
    for taken in sorted(layers, key=int.bit_count)[: MOST_PANELS + 1]:
        title = f"{taken.bit_count()} of {len(world.coins)} coins taken"
        actions = policy.reshape(-1, world.num_cells)[taken]
        yield Panel(
            title if len(world.coins) else "policy", _cells(world.symbols(taken), actions, "↑→↓←")
        )


def _frozen_lake(world: Any, policy: np.ndarray) -> Iterator[Panel]:
    yield Panel("policy", _cells(world.desc.astype(str), policy, "←↓→↑"))


def _cliff(world: Any, policy: np.ndarray) -> Iterator[Panel]:
    rows, columns = world.shape
    symbols = [*["." * columns] * (rows - 1), "S" + "H" * (columns - 2) + "G"]
    yield Panel("policy", _cells(symbols, policy, "↑→↓←"))


def _taxi(world: Any, policy: np.ndarray) -> Iterator[Panel]:
    """A fetch from each stand and a drive to each. P picks up, and D drops off."""
    walls, stands = world.desc.astype(str)[1:-1, :-1:2], "RGYB"
    trips = [(f"fetch {stands[i]}, for {stands[i - 1]}", i, (i - 1) % 4) for i in range(4)]
    for title, passenger, goal in trips + [(f"carry to {stands[i]}", 4, i) for i in range(4)]:
        actions = policy.reshape(5, 5, 5, 4)[:, :, passenger, goal]
        rows = [
            [wall.strip(":") + "↓↑→←PD"[action] for wall, action in zip(*row, strict=True)]
            for row in zip(walls, actions, strict=True)
        ]
        yield Panel(title, rows)


def _mushrooms(world: Mushrooms, policy: np.ndarray) -> Iterator[Panel]:
    choices = (
        f"{('pick', 'move')[action]} in patch {patch}" for patch, action in enumerate(policy)
    )
    yield Panel("policy", [[", ".join(choices)]])


_DRAWERS: dict[str, Any] = {
    "CoinGrid": _coin_grid,
    "Mushrooms": _mushrooms,
    "FrozenLakeEnv": _frozen_lake,
    "CliffWalkingEnv": _cliff,
    "TaxiEnv": _taxi,
}
