"""From each seed's returns to the board: plain data, which is also the JSON file."""

import json
import os
import platform
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import qcade
from qcade.benchmarks.leaderboard import statistics
from qcade.benchmarks.leaderboard.jobs import Result, mean_or_none
from qcade.benchmarks.leaderboard.references import Reference
from qcade.benchmarks.leaderboard.sweep import Results, Sweep
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.evaluation.report import regret_of

FORMAT, VERSION = "qcade-leaderboard", 1

Board = dict[str, Any]
Row = dict[str, Any]
References = dict[str, dict[bool, Reference]]  # by the task's name, before and after any change


def standings(sweep: Sweep, results: Results, references: References, command: str) -> Board:
    given = {entrant.name: _given(entrant.name, results) for entrant in sweep.entrants}
    tasks, scores = [], {name: list[np.ndarray]() for name in given}
    for task in sweep.tasks:
        along = [references[task.name][task.has_changed(steps)] for steps in task.checkpoints]
        rows, means = [], []
        for name in given:
            row, finals = _row(task, along, results[task.name, name])
            rows.append({"name": name, "given": given[name], **row})
            means.append(None if row["failed"] else statistics.Mean([-np.array(row["regrets"])]))
            if along[-1].zero is not None:
                scores[name].append(finals)
        for row, mean in zip(rows, means, strict=True):
            interval = mean and mean.interval
            row["regret_interval"] = interval and [0 - interval[1], 0 - interval[0]]
        _rank(rows, means)
        about = {key: getattr(task, key) for key in ("name", "env_id", "steps", "checkpoints")}
        tasks.append({**about, **asdict(along[-1]), "entries": rows})

    overall = [statistics.Mean(each) if each else None for each in scores.values()]
    rows = [
        {
            "name": entrant.name,
            "agent": entrant.agent,
            "settings": entrant.settings,
            "given": given[entrant.name],
            "seeds": len(sweep.seeds_of(entrant)),
            "failed": sum(
                "failed" in r for t in sweep.tasks for r in results[t.name, entrant.name]
            ),
            "score": mean and mean.value,
            "interval": mean and mean.interval,
            "scores": mean and np.mean(scores[entrant.name], axis=0).tolist(),
            "interquartile_mean": mean and statistics.interquartile_mean(scores[entrant.name]),
        }
        for entrant, mean in zip(sweep.entrants, overall, strict=True)
    ]
    _rank(rows, overall)
    return {
        "format": FORMAT,
        "version": VERSION,
        "qcade": qcade.__version__,
        "command": command,
        "hardware": _hardware(),
        "entries": rows,
        "tasks": tasks,
    }


def read(path: Path) -> Board:
    try:
        board = json.loads(path.read_bytes())
        kind, version = board["format"], board["version"]
    except (ValueError, LookupError, TypeError, RecursionError):
        kind = version = None
    if kind != FORMAT:
        raise ValueError(f"{path} is not a leaderboard's JSON file")
    if version != VERSION:
        raise ValueError(f"{path} has format version {version!r}. Upgrade qcade")
    return board


def _row(task: Task, along: list[Reference], seeds: list[Result]) -> tuple[Row, np.ndarray]:
    """An entry on a task, and each seed's final score: clipped at 0, and 0 if the seed failed."""
    finished = np.array(["failed" not in result for result in seeds])
    done = [result for result in seeds if "failed" not in result]
    steps, optima = np.array(task.checkpoints), np.array([each.optimum for each in along])
    returns = np.array([result["returns"] for result in done]).reshape(len(done), len(steps))
    regrets = regret_of(returns, optima)
    spans = optima - np.array([each.zero for each in along], float)  # NaN where there is no score
    scores = np.zeros((len(seeds), len(steps)))
    scores[finished] = np.nan_to_num(1 - regrets / spans).clip(0, 1)

    # The checkpoint from which a seed stays solved to the end, and after any change.
    solved = returns >= [each.solved for each in along]
    solved &= [task.has_changed(each) == task.has_changed(task.steps) for each in steps]
    stays = np.logical_and.accumulate(solved[:, ::-1], axis=1).sum(axis=1)
    notes = {note for result in done for note in result.get("notes", [])}
    if task.pixels and not task.evaluation:
        notes.add("it learned on the levels that it is judged on")
    scored, (low, high) = along[-1].zero is not None, statistics.band(scores)
    row = {
        "seeds": len(seeds),
        "failed": len(seeds) - len(done),
        "failures": list(dict.fromkeys(result["failed"] for result in seeds if "failed" in result)),
        "notes": sorted(notes),
        "regret": mean_or_none(regrets[:, -1]),
        "regrets": regrets[:, -1].tolist(),
        "score": scores[:, -1].mean() if scored else None,
        "area": scores.mean(axis=0) @ np.diff(steps, prepend=0) / task.steps if scored else None,
        "earned": mean_or_none([r["earned"] for r in done if r["earned"] is not None]),
        "solved": np.count_nonzero(stays) / len(seeds),
        "steps_to_solve": float(np.median(steps[-stays[stays > 0]])) if stays.any() else None,
        "seconds": mean_or_none([result["seconds"] for result in done]),
        "curve": np.round([low, scores.mean(axis=0), high], 4).tolist() if scored else None,
    }
    return row, scores[:, -1]


def _given(name: str, results: Results) -> str | None:
    notes = (r.get("given") for pair, seeds in results.items() if pair[1] == name for r in seeds)
    return "; ".join(dict.fromkeys(filter(None, notes))) or None


def _rank(rows: list[Row], means: list[statistics.Mean | None]) -> None:
    """Within each class. The rows are left in order, best first."""
    ranked = {row["name"]: mean for row, mean in zip(rows, means, strict=True) if mean}
    ranks: dict[str, int | None] = {}
    for helped in (False, True):
        names = [r["name"] for r in rows if r["name"] in ranked and bool(r["given"]) == helped]
        ranks.update(zip(names, statistics.ranks([ranked[name] for name in names]), strict=True))
    for row in rows:
        row["rank"] = ranks.get(row["name"])
    values = {name: mean.value for name, mean in ranked.items()}
    rows.sort(key=lambda row: (bool(row["given"]), -values.get(row["name"], -np.inf)))


def _hardware() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.machine())}, {os.cpu_count()} cores"
