"""Folders of level files: `qcade check`, and a run's score on each level."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import gymnasium as gym
import tyro

from qcade.cli import output
from qcade.cli.options import Flag, shown_as
from qcade.cli.worlds import WorldCommand, game_of
from qcade.envs.layout import OutOfReach, read_text, refuse_empty
from qcade.evaluation.evaluator import evaluate
from qcade.evaluation.optimal import OptimalPolicy

Row = dict[str, Any]
_OUT_OF_REACH, _FAILED = "cannot be finished", "error"


@dataclass
class Check(WorldCommand):
    """Say of each level whether it can be finished, where it cannot, and its optimum."""

    levels: Annotated[list[Path], tyro.conf.Positional, shown_as("LEVEL ...")]
    """Level files, or folders of them."""
    json: Flag = False
    """Print each level's result as one line of JSON."""

    def run(self) -> int:
        if not self.levels:
            raise ValueError("name at least one level file, or a folder of them")
        files = [file for path in self.levels for file in level_files(path)]
        rows = show_rows(files, lambda file: _solve(self.make(str(file))), self.json)
        if not self.json:
            finished = sum(row["status"] == "can be finished" for row in rows)
            output.say(f"{finished} of {len(rows)} can be finished", "bold")
        return int(any_failed(rows))


def _solve(env: gym.Env) -> Row:
    report = evaluate(OptimalPolicy(env, 1.0), env)
    status = "can be finished" if report.success_rate else "the best play does not finish it"
    return {"status": status, "optimal_return": report.optimal_return}


def level_files(path: Path) -> list[Path]:
    """A file itself, or the levels in a folder and below it."""
    path = path.expanduser()
    if not path.is_dir():
        return [path]
    shown = (f for f in path.rglob("*") if not any(p[0] == "." for p in f.relative_to(path).parts))
    files = sorted(f for f in shown if f.is_file() and (f.suffix == ".txt" or _is_level(f)))
    if not files:
        raise FileNotFoundError(f"there are no level files in {path}")
    return files


def _is_level(file: Path) -> bool:
    return file.is_file() and game_of(str(file.absolute())) is not None


def _require_level(file: Path) -> None:
    if _is_level(file):
        return
    if not file.exists():
        raise ValueError(f"{file} does not exist")
    if file.is_file():  # reading a pipe could wait for ever
        refuse_empty(*read_text(file))
    raise ValueError(f"{file} is not a level: it needs one character a tile, and mostly - for air")


def evaluate_on_files(
    run: Path, files: Sequence[Path], play: Callable[[Path], Row], json: bool
) -> list[Row]:
    """A row for each level, and their total. Those that nobody can finish do not count."""
    if not json:
        output.say(run, "bold")

    def scored(file: Path) -> Row:
        figures = play(file)
        rate = figures["success_rate"]
        status = {0: "not cleared", 1: "cleared"}.get(rate) or f"cleared {rate:.0%} of the time"
        return {"run": str(run), "status": status, **figures}

    rows = show_rows(files, scored, json)
    if played := [row for row in rows if "success_rate" in row]:
        total: Row = {"run": str(run), "level": "total", "levels": len(played)}
        for name in ("success_rate", "mean_return", "optimal_return", "regret"):
            if None not in (values := [row.get(name) for row in played]):
                total[name] = fmean(values)  # type: ignore[arg-type]
        rate = total["success_rate"]
        total["status"] = f"cleared {rate * len(played):g} of {len(played)} ({rate:.0%})"
        _show(total, max(len(str(file)) for file in files), json)
        rows.append(total)
    return rows


def any_failed(rows: Iterable[Row]) -> bool:
    return any(row["status"] == _FAILED for row in rows)


def show_rows(files: Sequence[Path], row_of: Callable[[Path], Row], json: bool) -> list[Row]:
    """Whatever one file holds, the others get their rows."""
    rows, width = [], max(len(str(file)) for file in files)
    for file in files:
        try:
            _require_level(file)
            row = row_of(file)
        except OutOfReach as error:
            row = {"status": _OUT_OF_REACH, "column": error.column}
        except (ValueError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            row = {"status": _FAILED, "error": str(error)}
        rows.append({"level": str(file), **row})
        _show(rows[-1], width, json)
    return rows


def _show(row: Row, width: int, json: bool) -> None:
    if json:
        return output.show_json(row)
    labels = {
        "column": "no way leads past column {}",
        "error": "{}",
        "mean_return": "return {:.3f}",
        "optimal_return": "optimum {:.3f}",
        "regret": "regret {:.3f}",
    }
    parts = [label.format(row[key]) for key, label in labels.items() if row.get(key) is not None]
    output.say(f"{row['level']:{width}}  {row['status']:{len(_OUT_OF_REACH)}}  {', '.join(parts)}")
