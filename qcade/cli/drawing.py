"""A policy as text in the terminal, where the env can describe one."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from rich.text import Text

from qcade.evaluation.policy import Policy
from qcade.mdp.returns import visited_states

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
