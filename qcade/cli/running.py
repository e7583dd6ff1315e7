"""What `train` and `pretrain` share: the run's folder, and the report at the end."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym

from qcade.cli import output
from qcade.cli.reporting import show_report
from qcade.cli.worlds import World, WorldOptions, short_name
from qcade.runs.folders import reserved


@dataclass
class RunOptions(WorldOptions):
    world: World
    """A short name, a Gymnasium id or a map file."""
    seed: int | None = None
    """The same seed gives the same run. The default is 0."""
    out: Path | None = None
    """The run folder. By default it is a new one under runs/."""
    overwrite: bool = False
    """Replace the run in --out."""
    gamma: float | None = None
    """The discount, from 0 to 1. The default is 0.99, and 0.95 to train a game's network."""
    device: str = "auto"
    """Where a network runs: auto, cpu or cuda."""
    optimum: bool = False
    """Solve each level for the regret, even after --no-optimum. That is the default."""
    no_optimum: bool = False
    """On a set of levels, leave out the regret, which takes seconds under slip or sticky."""
    json: bool = False
    """Print the report as JSON."""

    @contextlib.contextmanager
    def reserved_folder(self, agent: str, resume: bool = False) -> Iterator[Path]:
        """Taken before learning, so that no work is lost to a folder that cannot hold it."""
        if resume and self.out is None:
            raise ValueError("--resume needs the run's folder: give it as --out")
        if resume and self.out and not self.out.expanduser().exists():
            raise FileNotFoundError(f"there is no run folder at {self.out}")
        name = re.sub(r"[^\w.-]+", "_", f"{short_name(self.world)}-{agent}-seed{self.seed or 0}")
        folders = output.numbered(f"runs/{name}") if self.out is None else [self.out.expanduser()]
        with contextlib.ExitStack() as stack:
            for folder in folders:
                try:
                    stack.enter_context(reserved(folder, self.overwrite or resume))
                    break
                except FileExistsError:
                    if self.out is not None or self.overwrite:
                        raise
            yield folder

    def report(
        self, agent: Any, env: gym.Env, folder: Path, checks: Sequence[tuple[int, float]] = ()
    ) -> None:
        from qcade.plots.runs import leave_plots

        if not self.json:
            output.say(f"saved to {folder}\n")
        show_report(
            agent, env, self.json, {"run": str(folder)}, optimum=self.optimum or not self.no_optimum
        )
        leave_plots(agent, env, folder, checks)


def refuse_changes(**settings: tuple[Any, Any]) -> None:
    for name, (asked, own) in settings.items():
        if asked is not None and asked != own:
            option = name.replace("_", "-")
            raise ValueError(f"--resume keeps the run's own {option}, {own}. Leave out --{option}")
