"""What `train` and `pretrain` share: the run's folder, and the report at the end."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import tyro

from qcade.cli import output
from qcade.cli.options import Count, Flag, Folder, Number, World
from qcade.cli.reporting import ScoringOptions, show_report
from qcade.cli.worlds import WorldCommand, short_name
from qcade.runs.folders import reserved


@dataclass
class LearningOptions:
    gamma: Number = None
    """The discount γ, from 0 to 1. Default: 0.99, or 0.95 for a network in a scrolling game."""
    seed: Count = None
    """The random seed. The same seed gives the same run. Default: 0."""
    device: Annotated[str, tyro.conf.arg(metavar="NAME")] = "auto"
    """Where a network runs: cpu, cuda, or auto for a CUDA card if there is one."""


@dataclass
class SavingOptions:
    out: Folder = None
    """The folder to save the run in. Default: a new one under runs/."""
    overwrite: Flag = False
    """Replace the run that is already in --out."""
    resume: Flag = False
    """Continue the run in --out, with the settings that it was started with."""


@dataclass
class RunCommand(WorldCommand):
    world: World
    """A name from `qcade list`, any Gymnasium id, or a map file."""
    learning: LearningOptions
    saving: SavingOptions
    scoring: ScoringOptions
    json: Flag = False
    """Print the report as JSON."""

    @contextlib.contextmanager
    def reserved_folder(self, agent: str) -> Iterator[Path]:
        """Taken before learning, so that no work is lost to a folder that cannot hold it."""
        out, overwrite, resume = self.saving.out, self.saving.overwrite, self.saving.resume
        if resume and out is None:
            raise ValueError("--resume needs the run's folder: give it as --out")
        if resume and out and not out.expanduser().exists():
            raise FileNotFoundError(f"there is no run folder at {out}")
        seed = self.learning.seed or 0
        name = re.sub(r"[^\w.-]+", "_", f"{short_name(self.world)}-{agent}-seed{seed}")
        folders = output.numbered(f"runs/{name}") if out is None else [out.expanduser()]
        with contextlib.ExitStack() as stack:
            for folder in folders:
                try:
                    stack.enter_context(reserved(folder, overwrite or resume))
                    break
                except FileExistsError:
                    if out is not None or overwrite:
                        raise
            yield folder

    def report(
        self, agent: Any, env: gym.Env, folder: Path, checks: Sequence[tuple[int, float]] = ()
    ) -> None:
        from qcade.plots.runs import leave_plots

        if not self.json:
            output.say(f"saved to {folder}\n")
        show_report(agent, env, self.json, {"run": str(folder)}, optimum=self.scoring.finds_optimum)
        leave_plots(agent, env, folder, checks)


def refuse_changes(**settings: tuple[Any, Any]) -> None:
    for name, (asked, own) in settings.items():
        if asked is not None and asked != own:
            option = name.replace("_", "-")
            raise ValueError(f"--resume keeps the run's own {option}, {own}. Leave out --{option}")
