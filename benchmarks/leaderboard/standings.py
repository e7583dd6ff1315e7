"""From each seed's returns to the board: plain data, which is also the JSON file."""

import datetime
import json
import os
import platform
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import qcade
from qcade.benchmarks.leaderboard import statistics
from qcade.benchmarks.leaderboard.entrants import Entrant
from qcade.benchmarks.leaderboard.jobs import Result, mean_or_none
from qcade.benchmarks.leaderboard.references import Reference
from qcade.benchmarks.leaderboard.sweep import Results, Sweep
from qcade.benchmarks.leaderboard.tasks import Task
from qcade.evaluation.report import regret_of

FORMAT, VERSION = "qcade-leaderboard", 1
TITLE = "qcade leaderboard"

Board = dict[str, Any]
Row = dict[str, Any]
References = dict[str, dict[bool, Reference]]  # by the task's name, before and after any change


def standings(
    sweep: Sweep, results: Results, references: References, command: str, title: str = TITLE
) -> Board:
    given = {entrant.name: _given(entrant.name, results) for entrant in sweep.entrants}
    tasks, scores = [], dict[tuple[str, str], np.ndarray]()  # the final ones, as results are kept
    for task in sweep.tasks:
        along = [references[task.name][task.has_changed(steps)] for steps in task.checkpoints]
        rows, means = [], []
        for name in (name for name in given if (task.name, name) in results):
            row, finals = _row(task, along, results[task.name, name])
            rows.append({"name": name, "given": given[name], **row})
            means.append(None if row["failed"] else statistics.Mean([-np.array(row["regrets"])]))
            if along[-1].zero is not None:
                scores[task.name, name] = finals
        for row, mean in zip(rows, means, strict=True):
            interval = mean and mean.interval
            row["regret_interval"] = interval and [0 - interval[1], 0 - interval[0]]
        _rank(rows, means)
        about = {key: getattr(task, key) for key in ("name", "env_id", "steps", "checkpoints")}
        tasks.append({**about, **asdict(along[-1]), "entries": rows})

    def across(names: tuple[str, ...], entrants: list[Entrant]) -> list[Row]:
        """An entry that lacks one of the tasks has no score across them."""
        rows, means = [], []
        for entrant in entrants:
            pairs = [(name, entrant.name) for name in names]
            lacks = [pair[0] for pair in pairs if pair not in results]
            finals = [] if lacks else [scores[pair] for pair in pairs if pair in scores]
            means.append(mean := statistics.Mean(finals) if finals else None)
            rows.append({
                "name": entrant.name,
                "agent": entrant.agent,
                "settings": entrant.settings,
                "given": given[entrant.name],
                "seeds": len(sweep.seeds_of(entrant)),
                "failed": sum("failed" in r for pair in pairs for r in results.get(pair, [])),
                "lacks": lacks,
                "score": mean and mean.value,
                "interval": mean and mean.interval,
                "scores": mean and np.mean(finals, axis=0).tolist(),
                "interquartile_mean": mean and statistics.interquartile_mean(finals),
            })  # fmt: skip
        _rank(rows, means)
        return rows

    everything = tuple(task.name for task in sweep.tasks)
    ran = [tuple(task.name for task in sweep.tasks_of(entrant)) for entrant in sweep.entrants]
    subsets = []
    for names in dict.fromkeys(names for names in ran if 1 < len(names) < len(everything)):
        entrants = [
            each for each, own in zip(sweep.entrants, ran, strict=True) if {*names} <= {*own}
        ]
        subsets.append({"tasks": list(names), "entries": across(names, entrants)})
    return {
        "format": FORMAT,
        "version": VERSION,
        "qcade": qcade.__version__,
        "title": title,
        "date": datetime.date.today().isoformat(),
        "command": command,
        "hardware": _hardware(),
        "entries": across(everything, sweep.entrants),
        "subsets": subsets,
        "tasks": tasks,
    }


def raw_returns(sweep: Sweep, results: Results, references: References) -> Iterator[Row]:
    """Each time that a seed was scored. One that was stopped has no rows after that."""
    for task in sweep.tasks:
        checkpoints = task.checkpoints
        optima = [references[task.name][task.has_changed(each)].optimum for each in checkpoints]
        for entrant in sweep.entrants:
            for seed, result in enumerate(results.get((task.name, entrant.name), [])):
                who = {"task": task.name, "name": entrant.name, "seed": seed}
                scored = zip(
                    result.get("steps", checkpoints),
                    optima,
                    result.get("returns", []),
                    strict=False,
                )
                for (steps, optimum), earned in {(n, best): r for n, best, r in scored}.items():
                    if earned is not None:
                        yield {**who, "steps": steps, "return": earned, "optimum": optimum}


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
    return _filled_in(board)


def _filled_in(board: Board) -> Board:
    """With what release 0.1.0 did not write. Its curves of regret end where a score is 0."""
    for row in board["entries"]:
        row.setdefault("lacks", [])
    for task in board["tasks"]:
        for row in task["entries"]:
            regrets = None
            if "regret_curve" not in row and row["curve"]:
                regrets = (1 - np.array(row["curve"][::-1])) * (task["optimum"] - task["zero"])
            row.setdefault("regret_curve", None if regrets is None else regrets.tolist())
            row.setdefault("steps_taken", None)
            row.setdefault("cleared", None)
    return {"title": TITLE, "date": None, "subsets": [], **board}


def _row(task: Task, along: list[Reference], seeds: list[Result]) -> tuple[Row, np.ndarray]:
    """An entry on a task, and each seed's final score: clipped at 0, and 0 if the seed failed."""
    finished = np.array(["failed" not in result for result in seeds])
    done = [result for result in seeds if "failed" not in result]
    steps, optima = np.array(task.checkpoints), np.array([each.optimum for each in along])
    returns = np.array([r["returns"] for r in done], float).reshape(len(done), len(steps))
    # Until an entry has a policy to show, it counts as random play.
    returns = np.where(np.isnan(returns), [each.random for each in along], returns)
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
        notes.add("it learned on the levels that it is evaluated on")
    scored = along[-1].zero is not None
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
        "cleared": mean_or_none([r["cleared"] for r in done if r.get("cleared") is not None]),
        "steps_taken": mean_or_none([result.get("steps", [task.steps])[-1] for result in done]),
        "seconds": mean_or_none([result["seconds"] for result in done]),
        "curve": _curve(scores) if scored else None,
        "regret_curve": _curve(regrets) if done else None,
    }
    return row, scores[:, -1]


def _curve(seeds: np.ndarray) -> list[list[float]]:
    """The band's lower edge, the mean and the upper edge, at each checkpoint."""
    low, high = statistics.band(seeds)
    return np.round([low, seeds.mean(axis=0), high], 4).tolist()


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
