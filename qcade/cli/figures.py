"""`qcade figures`"""

from dataclasses import dataclass
from pathlib import Path

from qcade import checks
from qcade.cli import output


@dataclass
class Figures:
    """Draw the textbook's cliff, wind, maximisation bias, Dyna maze, random walk and Blackjack."""

    seeds: int = 100
    """How many seeds. Maximisation bias takes ten times as many."""
    out: Path = Path("figures")
    """The folder for the six pictures."""

    def run(self) -> None:
        from qcade.plots.textbook import textbook_figures

        seeds, folder = checks.integer("seeds", self.seeds, 1, 10_000), self.out.expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        for name, figure in textbook_figures(seeds):
            figure.savefig(folder / f"{name}.png", dpi=130)
            output.say(f"wrote {folder / name}.png")
