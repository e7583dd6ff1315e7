"""`qcade evaluate`"""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import tyro

from qcade import checks
from qcade.cli import output
from qcade.cli.reporting import show_report
from qcade.cli.worlds import WorldOptions, game_of, identify
from qcade.evaluation.inspection import held_out, training_facts
from qcade.runs.csv_files import begin_csv
from qcade.runs.saving import OtherWorld, SavedRun
from qcade.runs.stopping import on_stop, under_way, uninterrupted

_COLUMNS = (
    "run", "status", "agent", "mean_return", "optimal_return", "regret", "score", "success_rate",
    "exact", "claimed_steps", "claimed_pretraining", "notes",
)  # fmt: skip
_GRADED = "graded"


@dataclass
class Evaluate(WorldOptions):
    """Recompute what saved runs earn, or grade a class's. No code in a run is ever executed."""

    runs: Annotated[list[Path], tyro.conf.Positional, tyro.conf.arg(metavar="RUN ...")]
    """Run folders."""
    world: str | None = None
    """The world that the runs must be for. By default each rebuilds its own."""
    csv: Path | None = None
    """Write a row for each run to this file. With --world and several runs, the default is a new
    grades.csv."""
    explain: bool = False
    """Name the decisions that cost most, and the likely cause."""
    episodes: int | None = None
    """How many episodes to play where the return cannot be computed. The default is 1,000."""
    seed: int = 0
    """The seed of those episodes."""
    optimum: bool = False
    """Solve each level for the regret, even after --no-optimum. That is the default."""
    no_optimum: bool = False
    """On a set of levels, leave out the regret, which takes seconds under slip or sticky."""
    json: bool = False
    """Print each report as one line of JSON."""

    def run(self) -> int:
        if not self.runs:
            raise ValueError("name at least one run folder")
        if (self.set or self.level is not None) and self.world is None:
            raise ValueError("--set and --level need --world")
        checks.integer("seed", self.seed)
        checks.integer("episodes", 1 if self.episodes is None else self.episodes, 1, 10_000_000)
        worlds = functools.cache(self._teachers_world)
        if self.world is not None:
            # A fault in the teacher's world is not the runs'.
            worlds(False, None)
        path, graded = self._new_csv(), 0

        def tell() -> None:
            if path is not None:
                output.show_note(f"graded {graded} of {len(self.runs)} runs, and wrote {path}")

        # Each row reaches the file at once, so that stopping loses none.
        with on_stop(tell), open(path or os.devnull, "w", 1, "utf-8", "replace") as file:
            write = begin_csv(file, _COLUMNS)
            for folder in self.runs:
                row = self._row(folder, worlds)
                with uninterrupted():
                    write(row)
                    graded += row["status"] == _GRADED
        tell()
        return int(graded < len(self.runs))

    def _row(self, folder: Path, worlds: Any) -> dict[str, Any]:
        try:
            return self._grade(folder, worlds)
        except Exception as error:  # whatever one run holds, the others are graded
            if isinstance(error, BrokenPipeError) or under_way():
                raise
            output.show_error(error)
            status = "damaged" if isinstance(error, output.USER_ERRORS) else "qcade failed"
            status = "another world" if isinstance(error, OtherWorld) else status
            return {"run": str(folder), "status": status, "notes": str(error)}

    def _grade(self, folder: Path, worlds: Any) -> dict[str, Any]:
        run, env, notes = SavedRun(folder), None, []
        name = run.agent_name
        if self.world is not None:
            try:
                env = worlds(run.learner.tabular, run.observation_kind)
            except ValueError as error:  # as a table on a set of levels
                raise OtherWorld(f"the run in {folder} does not fit the world: {error}") from None
        agent = run.agent(env)
        if env is not None and (changes := run.other_settings(env, "levels", "obs")):
            notes.append(f"it was made with {', '.join(changes)}")
        steps = agent.steps if run.learner.tabular else agent.num_timesteps
        taught = bool(getattr(agent, "pretraining", None))
        if not self.json:
            output.say(f"{folder}: {name}{', pretrained' * taught}, {steps:,} steps", "bold")
        env = env or held_out(training_facts(agent).env, "test")
        figures = show_report(
            agent, env, self.json, {"run": str(folder)}, draw=len(self.runs) == 1, notes=notes,
            explain=folder.resolve().name if self.explain else None,
            max_episode_steps=self.max_episode_steps, episodes=self.episodes, seed=self.seed,
            optimum=self.optimum or not self.no_optimum,
        )  # fmt: skip
        claims = {"claimed_steps": steps, "claimed_pretraining": taught}
        about = {"run": str(folder), "status": _GRADED, "agent": name}
        return {**figures, **claims, **about, "notes": "; ".join(figures["notes"])}

    def _teachers_world(self, tabular: bool, obs: str | None) -> gym.Env:
        """It shows what the run was trained to see, where the world has such a choice."""
        assert self.world is not None
        ours = game_of(self.world) or identify(self.world)[0].startswith("qcade/")
        return self.make(self.world, "test", tabular, {"obs": obs} if obs and ours else None)

    def _new_csv(self) -> Path | None:
        if self.csv is None:
            wanted = self.world is not None and len(self.runs) > 1
            return output.new_file("grades", ".csv") if wanted else None
        path = self.csv.expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:  # it may hold the teacher's own remarks by now
            raise FileExistsError(f"{path} exists. Choose another file, or delete it") from None
        return path
