"""`qcade evaluate`"""

import functools
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import tyro

from qcade import checks
from qcade.cli import level_files, output
from qcade.cli.options import Count, File, Flag, Number, Seed, shown_as
from qcade.cli.reporting import ScoringOptions, show_report
from qcade.cli.worlds import WorldCommand, has_views, is_folder
from qcade.evaluation.diagnosis.explanation import explain
from qcade.evaluation.diagnosis.values import value_error
from qcade.evaluation.evaluator import evaluate
from qcade.evaluation.grading.layout import DoesNotFit
from qcade.evaluation.grading.saved_table import SavedTable, read_saved_table
from qcade.evaluation.inspection import held_out, inspect_env, training_facts
from qcade.evaluation.policies import Policy, as_policy
from qcade.evaluation.thresholds import GAMMAS
from qcade.runs.csv_files import begin_csv
from qcade.runs.folders import MANIFEST, is_clutter
from qcade.runs.saving import OtherWorld, SavedRun
from qcade.runs.stopping import on_stop, under_way, uninterrupted

_COLUMNS = (
    "run", "status", "agent", "mean_return", "optimal_return", "regret", "score", "success_rate",
    "exact", "claimed_steps", "claimed_pretraining", "notes", "read_as", "gamma", "value_error",
    "cause", "advice",
)  # fmt: skip
_GRADED = "graded"
_DEEPEST = 4  # folders within folders

Worlds = Callable[[bool, str | None], gym.Env]  # for a tabular agent or not, and with which `obs`


@dataclass
class _Entry:
    """A run or a plain table, ready to be graded."""

    agent: Any
    env: gym.Env
    title: str
    notes: list[str] = field(default_factory=list)
    claims: dict[str, Any] = field(default_factory=dict)
    table: SavedTable | None = None


@dataclass
class EvaluationOptions(ScoringOptions):
    gamma: Number = None
    """The discount γ at which values are compared with V*. Default: the run's own, or 0.99."""
    episodes: Count = None
    """How many episodes to play where the return cannot be computed exactly. Default: 1,000."""
    seed: Seed = 0
    """The random seed of those episodes."""


@dataclass
class Evaluate(WorldCommand):
    """Recompute the returns of saved agents, or grade a class's. No code in them is ever run."""

    runs: Annotated[list[Path], tyro.conf.Positional, shown_as("RUN ...")]
    """Run folders, Q-tables or policies saved as .npy, .csv or .json, or folders of those."""
    scoring: EvaluationOptions
    world: Annotated[str | None, shown_as("WORLD")] = None
    """The environment to grade on, which Q-tables and policies need. Default: each run's own.
    A folder of level files gives a row for each level, and a total."""
    explain: Flag = False
    """Show the decisions that lose the most return, and the likely cause."""
    csv: File = None
    """Write a row for each run to this new file.
    Default: grades.csv, when several runs are graded on one --world."""
    json: Flag = False
    """Print each report as one line of JSON."""

    def run(self) -> int:
        if not self.runs:
            raise ValueError("name at least one run folder or table")
        if (self.environment.set or self.environment.level is not None) and self.world is None:
            raise ValueError("--set and --level need --world")
        checks.integer("seed", self.scoring.seed)
        if self.scoring.episodes is not None:
            checks.integer("episodes", self.scoring.episodes, 1, 10_000_000)
        checks.probability("gamma", self.scoring.gamma or 0)
        self.runs = [found for path in self.runs for found in _submissions(path.expanduser())]
        if self.world is not None and is_folder(self.world):
            return self._on_level_files(level_files.level_files(Path(self.world)))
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
                row = self._row(folder, worlds, for_csv=path is not None)
                with uninterrupted():
                    write(row)
                    graded += row["status"] == _GRADED
        tell()
        return int(graded < len(self.runs))

    def _on_level_files(self, files: list[Path]) -> int:
        if self.explain:
            raise ValueError("--explain is for one world, not for a folder of levels")
        runs, failed = {folder: SavedRun(folder) for folder in self.runs}, False
        with open(self._new_csv() or os.devnull, "w", 1, "utf-8", "replace") as file:
            write = begin_csv(file, ("run", "level", *_COLUMNS[1:9], "column", "error"))
            for folder, run in runs.items():
                play = functools.partial(self._play_file, run)
                rows = level_files.evaluate_on_files(folder, files, play, self.json)
                failed |= level_files.any_failed(rows)
                for row in rows:
                    write({"run": str(folder), "agent": run.agent_name, **row})
        return int(failed)

    def _play_file(self, run: SavedRun, file: Path) -> dict[str, Any]:
        env = self.make(str(file), tabular=run.learner.tabular, defaults=dict(run.view))
        report = evaluate(
            run.agent(env), env, episodes=self.scoring.episodes, seed=self.scoring.seed
        )
        if not self.scoring.finds_optimum:
            report.find_optima = None
        if not (self.json or self.csv or len(self.runs) > 1):  # only those show a score
            report.find_baselines = None
        return report.to_dict()

    def _row(self, path: Path, worlds: Worlds, for_csv: bool) -> dict[str, Any]:
        try:
            is_table = path.is_file() and path.name != MANIFEST
            entry = self._table(path, worlds) if is_table else self._run(path, worlds)
            return self._grade(path, entry, for_csv)
        except Exception as error:  # whatever one run holds, the others are graded
            if isinstance(error, BrokenPipeError) or under_way():
                raise
            output.show_error(error)
            status = "damaged" if isinstance(error, output.USER_ERRORS) else "qcade failed"
            status = "another world" if isinstance(error, OtherWorld | DoesNotFit) else status
            return {"run": str(path), "status": status, "notes": str(error)}

    def _table(self, path: Path, worlds: Worlds) -> _Entry:
        if self.world is None:
            raise ValueError(f"{path} is no run folder. To grade a table, name its --world")
        env = worlds(True, None)
        table = read_saved_table(path, inspect_env(env), self._gamma_of(None))
        return _Entry(table.policy, env, f"read as {table.read_as}", table=table)

    def _run(self, folder: Path, worlds: Worlds) -> _Entry:
        run, env, notes = SavedRun(folder), None, []
        if self.world is not None:
            try:
                env = worlds(run.learner.tabular, run.view.get("obs"))
            except ValueError as error:  # as a table on a set of levels
                raise OtherWorld(f"the run in {folder} does not fit the world: {error}") from None
        agent = run.agent(env)
        if env is not None and (changes := run.other_settings(env, "levels", "obs")):
            notes.append(f"it was made with {', '.join(changes)}")
        steps = agent.steps if run.learner.tabular else agent.num_timesteps
        taught = bool(getattr(agent, "pretraining", None))
        title = f"{run.agent_name}{', pretrained' * taught}, {steps:,} steps"
        claims = {"agent": run.agent_name, "claimed_steps": steps, "claimed_pretraining": taught}
        env = env or held_out(training_facts(agent).env, "test")
        return _Entry(agent, env, title, notes, claims)

    def _grade(self, path: Path, entry: _Entry, for_csv: bool) -> dict[str, Any]:
        if not self.json:
            output.say(f"{path}: {entry.title}", "bold")
        extras: dict[str, Any] = {"run": str(path)}
        extras |= {"read_as": entry.table.read_as} if entry.table else {}
        if for_csv or entry.table or self.scoring.gamma is not None:
            extras |= self._value_error(entry)
        figures = show_report(
            entry.agent, entry.env, self.json, extras, draw=len(self.runs) == 1, notes=entry.notes,
            explain=path.resolve().name if self.explain else None, gamma=self.scoring.gamma,
            max_episode_steps=self.environment.max_episode_steps,
            episodes=self.scoring.episodes, seed=self.scoring.seed,
            optimum=self.scoring.finds_optimum,
        )  # fmt: skip
        if for_csv and not self.explain and inspect_env(entry.env).tabular:
            figures |= self._diagnosis(entry, figures)
        row = {**figures, **figures.get("explanation", {}), **extras, **entry.claims}
        return {**row, "status": _GRADED, "notes": "; ".join(figures["notes"])}

    def _value_error(self, entry: _Entry) -> dict[str, float]:
        policy = as_policy(entry.agent, entry.env)
        if not (policy.has_values and policy.facts.mdp):
            return {}
        gamma = self._gamma_of(policy)
        limit = policy.facts.episode_limit(self.environment.max_episode_steps)
        try:
            error = value_error(policy, gamma, limit, entry.table.v if entry.table else None)
        except ValueError as cause:  # the return still stands
            entry.notes.append(f"no value error: {cause}")
            return {}
        if not math.isfinite(error):
            entry.notes.append("its values are infinite")
            return {}
        return {"gamma": gamma, "value_error": error}

    def _diagnosis(self, entry: _Entry, figures: dict[str, Any]) -> dict[str, Any]:
        try:
            found = explain(
                entry.agent, entry.env, self.scoring.gamma, self.environment.max_episode_steps
            )
        except ValueError as cause:
            return {"notes": [*figures["notes"], f"no explanation: {cause}"]}
        return {"explanation": found.to_dict()}

    def _gamma_of(self, policy: Policy | None) -> float:
        choices = self.scoring.gamma, policy and policy.gamma, GAMMAS[0]
        return next(gamma for gamma in choices if isinstance(gamma, float | int))

    def _teachers_world(self, tabular: bool, obs: str | None) -> gym.Env:
        """With the run's kind of observation, where there is a choice. All get the same look."""
        assert self.world is not None
        view = {"obs": obs} if obs and has_views(self.world) else None
        return self.make(self.world, "test", tabular, view)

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


def _submissions(path: Path, depth: int = _DEEPEST) -> list[Path]:
    """A folder that is no run stands for what it holds."""
    if (
        not (depth and path.is_dir())
        or (path / MANIFEST).exists()
        or any(path.glob("*.safetensors"))
    ):
        return [path]
    shown = (each for each in path.iterdir() if not each.name.startswith((".", "__")))
    inside = sorted(each for each in shown if not is_clutter(each))
    return [found for each in inside for found in _submissions(each, depth - 1)] or [path]
