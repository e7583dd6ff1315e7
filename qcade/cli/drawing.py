"""A policy as text in the terminal, where the env can describe one."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from rich.text import Text

from qcade.evaluation.policy import Policy
from qcade.mdp.returns import visited_states

MOST_PANELS, MOST_ROWS = 8, 100
_STYLES = {"#": "bright_black", "|": "bright_black", "H": "red", "G": "bold green", "C": "yellow"}
_STYLES |= {"-": _STYLES["H"], "+": _STYLES["G"]}


@dataclass
class Panel:
    title: str
    rows: list[list[str]]  # a cell is its own symbol and the action's, or what an exit pays

    @cached_property
    def cell_widths(self) -> list[int]:
        return [max(2, *map(len, column)) for column in zip(*self.rows, strict=True)]

    @property
    def width(self) -> int:
        return max(len(self.title), sum(self.cell_widths) + len(self.cell_widths))

    def line(self, index: int) -> Text:
        line = Text(self.title, "bold") if index < 0 else Text()
        for column, cell in enumerate(self.rows[index] if index >= 0 else []):
            line.append(f"{cell:>{self.cell_widths[column]}} ", _STYLES.get(cell.strip()[0], ""))
        line.pad_right(self.width + 3 - len(line))
        return line


def draw_policy(policy: Policy, width: int) -> Iterator[Text]:
    facts, grid = policy.facts, policy.facts.description.grid
    if not facts.tabular or facts.require_key().splits:
        return
    rows, columns = grid.cells.shape if grid else (0, 0)
    if 3 * columns > width or rows > MOST_ROWS:
        yield Text(f"The policy is not drawn: {rows} × {columns} cells do not fit the terminal.")
        return
    if policy.table is None or policy.table.ndim > 1:
        return
    visited = visited_states(facts.require_mdp(), policy.table)
    drawn = facts.description.policy_panels(policy.table, visited)
    if not (panels := [Panel(*each) for each in itertools.islice(drawn, MOST_PANELS + 1)]):
        return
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
