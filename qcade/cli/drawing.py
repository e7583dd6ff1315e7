"""A policy as arrows in the terminal, where the world is a grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.text import Text

from qcade.envs.finite.mushrooms import Mushrooms
from qcade.evaluation.atlas import Grid, grid_of, kind_of, world_of
from qcade.evaluation.evaluator import player_for
from qcade.evaluation.inspection import EnvFacts
from qcade.mdp.core import MDP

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
    grid, draw = grid_of(facts), _DRAWERS.get(kind_of(facts))
    if not (grid or draw) or facts.mdp is None:
        return
    rows, columns = grid.cells.shape if grid else (0, 0)
    if 3 * columns > width or rows > MOST_ROWS:
        yield Text(f"The policy is not drawn: {rows} × {columns} cells do not fit the terminal.")
        return
    if (policy := player_for(agent, facts, 0).table(facts)) is None:
        return
    panels = list(_grid(grid, facts.mdp, policy) if grid else draw(world_of(facts), policy))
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


def _grid(grid: Grid, mdp: MDP, policy: np.ndarray) -> Iterator[Panel]:
    """One panel for each set of taken coins that the policy comes to."""
    for layer in grid.layers_met(mdp, policy)[: MOST_PANELS + 1]:
        turns = grid.directions[grid.of(policy, layer)]
        rows = [
            [s if s in "#HG" else s.strip(".") + "↑→↓←"[turn] for s, turn in zip(*row, strict=True)]
            for row in zip(grid.symbols(layer).tolist(), turns, strict=True)
        ]
        yield Panel(grid.title(layer) or "policy", rows)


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


_DRAWERS: Any = {"Mushrooms": _mushrooms, "TaxiEnv": _taxi}
