"""A board as tables of text, which the terminal, Markdown and the page all show."""

from typing import Any, NamedTuple

from qcade.benchmarks.leaderboard.standings import Board, Row
from qcade.benchmarks.leaderboard.statistics import LEAST_SEEDS

OVERALL = ("Rank", "Entry", "Score", "95% interval", "IQM", "Seeds")
ON_A_TASK = (
    "Rank", "Entry", "Regret", "95% interval", "Score", "Area", "Earned", "Solved", "Steps",
    "Seconds",
)  # fmt: skip
LEGEND = (
    "Score: 1 is optimal, and 0 is the better of random play and a constant action, or worse. "
    "IQM: the mean of the middle half of all scores. Rank: 1 plus the entries that are "
    "significantly better. Area: the mean score during learning. Earned: the mean return of a "
    "training episode. Solved: the share of seeds that end solved, and Steps: the median from "
    "which they stay so. Seconds: of learning, for each seed. With fewer than ten seeds there is "
    "no rank or interval, and the range and each seed are shown."
)


class Cell(NamedTuple):
    text: str
    value: float | None = None  # to sort by


class Table(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: list[list[Cell]]
    references: list[list[Cell]]
    notes: list[str]
    task: Row | None = None


def tables_of(board: Board) -> list[Table]:
    tables = []
    for title, rows in _classes("All tasks", board["entries"]):
        cells = [_overall(row) for row in rows]
        references = [
            [Cell(""), Cell(name), *[_number(score, ".3f"), Cell("")] * 2]
            for name, score in (("optimal play", 1), ("random play", 0))
        ]
        notes = [f"{row['name']} was given {row['given']}." for row in rows if row["given"]]
        notes += [f"{row['name']}: failed runs count as 0." for row in rows if row["failed"]]
        tables.append(Table(title, OVERALL, cells, references, notes))
    for task in board["tasks"]:
        heading = f"{task['name']}, {task['steps']:,} steps"
        for title, rows in _classes(heading, task["entries"]):
            optimum, solved = task["optimum"], task["solved"]
            notes = [f"The optimum is {optimum:,.5g}. Solved is {solved:,.5g} or more."]
            notes += [f"{row['name']} failed: {why}" for row in rows for why in row["failures"]]
            notes += [f"{row['name']}: {note}." for row in rows for note in row["notes"]]
            baselines = {"optimal play": optimum, "random play": task["random"]}
            references = [_reference(name, earned, task) for name, earned in baselines.items()]
            cells, charted = [_on_a_task(row) for row in rows], {**task, "entries": rows}
            tables.append(Table(title, ON_A_TASK, cells, references, notes, charted))
    return tables


def _classes(title: str, rows: list[Row]) -> list[tuple[str, list[Row]]]:
    classes = (
        (title, [row for row in rows if not row["given"]]),
        (f"{title}: given labels or demonstrations", [row for row in rows if row["given"]]),
    )
    return [each for each in classes if each[1]]


def _overall(row: Row) -> list[Cell]:
    failed = f" ({row['failed']} runs failed)" if row["failed"] else ""
    return [
        _rank(row),
        Cell(row["name"]),
        _number(row["score"], ".3f"),
        _spread(row["interval"], row["scores"] or [], ".3f"),
        _number(row["interquartile_mean"], ".3f"),
        Cell(f"{row['seeds']}{failed}", row["seeds"]),
    ]


def _on_a_task(row: Row) -> list[Cell]:
    failed = Cell(f"{row['failed']} of {row['seeds']} failed")
    return [
        _rank(row),
        Cell(row["name"]),
        _number(row["regret"]),
        failed if row["failed"] else _spread(row["regret_interval"], row["regrets"]),
        _number(row["score"], ".3f"),
        _number(row["area"], ".3f"),
        _number(row["earned"]),
        _number(row["solved"], ".0%"),
        _number(row["steps_to_solve"], ",.0f"),
        _number(row["seconds"]),
    ]


def _reference(name: str, earned: float, task: Row) -> list[Cell]:
    score = None if task["zero"] is None else _number(earned == task["optimum"], ".3f")
    cells = [Cell(""), Cell(name), _number(task["optimum"] - earned), Cell(""), score or Cell("–")]
    return [*cells, Cell(""), _number(earned), *[Cell("")] * 3]


def _rank(row: Row) -> Cell:
    return Cell("failed") if row["failed"] else _number(row["rank"], "d")


def _spread(interval: list[float] | None, each: list[float], style: str = "") -> Cell:
    if interval:
        return Cell(" to ".join(_number(end, style).text for end in interval), interval[0])
    if not 0 < len(each) < LEAST_SEEDS:
        return Cell("–")
    low, high, *seeds = (_number(value, style).text for value in (min(each), max(each), *each))
    return Cell(f"range {low} to {high}; seeds {', '.join(seeds)}", min(each))


def _number(value: Any, style: str = "") -> Cell:
    if value is None:
        return Cell("–")
    style = style or (",.0f" if abs(value) >= 999.5 else ".3g")
    return Cell(format(value + 0, style), float(value))
