"""`qcade figures`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from qcade import checks
from qcade.cli import output


@dataclass
class Figures:
    """Draw the textbook's cliff, wind, maximisation bias, Dyna maze, random walk and Blackjack."""

    seeds: Annotated[int, tyro.conf.arg(metavar="N")] = 100
    """How many seeds to average over. Maximisation bias takes ten times as many."""
    out: Annotated[Path, tyro.conf.arg(metavar="FOLDER")] = Path("figures")
    """The folder for the six pictures."""

    def run(self) -> None:
        from qcade.plots.textbook import textbook_figures

        seeds, folder = checks.integer("seeds", self.seeds, 1, 10_000), self.out.expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        for name, figure in textbook_figures(seeds):
            figure.savefig(folder / f"{name}.png", dpi=130)
            output.say(f"wrote {folder / name}.png")
