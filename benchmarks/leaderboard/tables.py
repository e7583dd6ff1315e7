"""A board as tables of text, which the terminal, Markdown and the page all show."""

from typing import Any, NamedTuple

from qcade.benchmarks.leaderboard.standings import Board, Row
from qcade.benchmarks.leaderboard.statistics import LEAST_SEEDS

OVERALL = ("Rank", "Entry", "Score", "95% interval", "IQM", "Seeds")
ON_A_TASK = (
    "Rank", "Entry", "Regret", "95% interval", "Score", "Area", "Earned", "Solved", "Solved at",
    "Seconds",
)  # fmt: skip
_MEANINGS = {
    "Rank": "1 plus the number of entries that are significantly better, and never better than "
    "the rank above. With fewer than ten seeds there is none.",
    "Regret": "How much less the final policy earns in an episode than optimal play. 0 is best.",
    "Score": "1 is optimal, and 0 is the better of random play and a constant action, or worse. "
    "Where random play loses heavily, a poor policy still scores near 1, so read the regret too.",
    "95% interval": "Of the mean to its left. With fewer than ten seeds, each seed's own figure.",
    "IQM": "The mean of the middle half of all scores.",
    "Seeds": "How many times the entry learned each task afresh.",
    "Area": "The mean score during learning, so quick learners have more.",
    "Earned": "The mean return of a training episode, exploration included.",
    "Solved": "The share of seeds whose final policy earns what counts as solved.",
    "Solved at": "The step from which those seeds stay solved, as a median.",
    "Seconds": "Of learning, for each seed.",
    "Cleared": "The share of the levels in which the final policy reaches the goal.",
    "Steps taken": "Of the budget, as a mean over seeds. A slow entry is scored where it stopped.",
}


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


def origin_of(board: Board) -> str:
    date = f"{board['date']}. " if board["date"] else ""
    return f"{date}From {board['command']}, on {board['hardware']}."


def explained(tables: list[Table]) -> dict[str, str]:
    """What each of their columns means."""
    shown = {column for table in tables for column in table.header}
    return {column: meaning for column, meaning in _MEANINGS.items() if column in shown}


def tables_of(board: Board) -> list[Table]:
    summaries = {"All tasks": board["entries"]}
    summaries |= {" and ".join(each["tasks"]): each["entries"] for each in board["subsets"]}
    return [
        *(_summary(*each) for pair in summaries.items() for each in _classes(*pair)),
        *(
            _task_table(title, {**task, "entries": rows})
            for task in board["tasks"]
            for title, rows in _classes(f"{task['name']}, {task['steps']:,} steps", task["entries"])
        ),
    ]


def _summary(title: str, rows: list[Row]) -> Table:
    references = [
        [Cell(""), Cell(name), *[_number(score, ".3f"), Cell("")] * 2]
        for name, score in (("optimal play", 1), ("random play", 0))
    ]
    notes = [f"{row['name']} was given {row['given']}." for row in rows if row["given"]]
    for row in filter(lambda row: row["lacks"], rows):
        notes.append(f"{row['name']} has no score here: it did not run {', '.join(row['lacks'])}.")
    if any(row["failed"] for row in rows):
        notes.append("Failed runs count as 0. The tasks' tables give the causes.")
    return Table(title, OVERALL, [_overall(row) for row in rows], references, notes)


def _task_table(title: str, task: Row) -> Table:
    rows, optimum = task["entries"], task["optimum"]
    notes = [f"The optimum is {optimum:,.5g}. Solved is {task['solved']:,.5g} or more."]
    notes += [f"{row['name']} failed: {why}" for row in rows for why in row["failures"]]
    notes += [f"{row['name']}: {note}." for row in rows for note in row["notes"]]
    baselines = {"optimal play": optimum, "random play": task["random"]}
    references = [_reference(name, earned, task) for name, earned in baselines.items()]
    more = {}  # the columns that only some tables need
    if any(row["cleared"] is not None for row in rows):
        more["Cleared"] = "cleared", ".0%"
    if any(row["steps_taken"] not in (None, task["steps"]) for row in rows):
        more["Steps taken"] = "steps_taken", ",.0f"
    cells = [
        [*_on_a_task(row), *(_number(row[key], style) for key, style in more.values())]
        for row in rows
    ]
    references = [[*row, *[Cell("")] * len(more)] for row in references]
    return Table(title, (*ON_A_TASK, *more), cells, references, notes, task)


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
    return Cell(f"seeds: {', '.join(_number(value, style).text for value in each)}", min(each))


def _number(value: Any, style: str = "") -> Cell:
    if value is None:
        return Cell("–")
    style = style or (",.0f" if abs(value) >= 999.5 else ".3g")
    return Cell(format(value + 0, style), float(value))
