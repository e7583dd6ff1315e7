"""A board as JSON, CSV, Markdown and a page. Names stay text in all of them."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from qcade.benchmarks.leaderboard.page import page
from qcade.benchmarks.leaderboard.standings import Board, Row
from qcade.benchmarks.leaderboard.tables import explained, origin_of, tables_of
from qcade.runs.csv_files import csv_text, write_whole
from qcade.runs.folders import locked
from qcade.runs.stopping import uninterrupted

ALL_TASKS = "(all tasks)"
_COLUMNS = (
    "task", "name", "given", "rank", "seeds", "failed", "score", "score_low", "score_high",
    "interquartile_mean", "regret", "regret_low", "regret_high", "area", "earned", "solved",
    "steps_to_solve", "seconds", "failures", "notes", "cleared", "steps_taken",
)  # fmt: skip
_RETURNS = ("task", "name", "seed", "steps", "return", "optimum")


def write_all(board: Board, returns: Iterable[Row], folder: Path, name: str) -> list[Path]:
    texts = {
        ".json": json.dumps(board, allow_nan=False) + "\n",
        ".csv": as_csv(board),
        ".md": as_markdown(board),
        ".html": page(board),
        "-returns.csv": csv_text(_RETURNS, returns),
    }
    with uninterrupted(), locked(folder):  # so that all are of one sweep
        return [write_whole(folder / f"{name}{ending}", text) for ending, text in texts.items()]


def as_csv(board: Board) -> str:
    summaries = {ALL_TASKS: board["entries"]}
    summaries |= {f"({', '.join(each['tasks'])})": each["entries"] for each in board["subsets"]}
    rows = [
        row | _ends("score", row["interval"]) | {"task": tasks}
        for tasks, entries in summaries.items()
        for row in entries
    ]
    for task in board["tasks"]:
        for row in task["entries"]:
            texts = {column: "; ".join(row[column]) for column in ("failures", "notes")}
            ends = _ends("regret", row["regret_interval"])
            rows.append(row | texts | ends | {"task": task["name"]})
        for name, earned in (("optimal play", task["optimum"]), ("random play", task["random"])):
            figures = {"regret": task["optimum"] - earned, "earned": earned}
            rows.append({"task": task["name"], "name": name, **figures})
    return csv_text(_COLUMNS, rows)


def _ends(column: str, interval: list[float] | None) -> dict[str, float]:
    return {f"{column}_low": interval[0], f"{column}_high": interval[1]} if interval else {}


def as_markdown(board: Board) -> str:
    paragraphs, tables = [f"# {_plain(board['title'])}", _plain(origin_of(board))], tables_of(board)
    for table in tables:
        lines = [_line(table.header), "|---" * len(table.header) + "|"]
        for row in table.rows + table.references:
            lines.append(_line([_plain(cell.text) for cell in row]))
        paragraphs += [f"## {_plain(table.title)}", "\n".join(lines), *map(_plain, table.notes)]
    legend = "\n".join(
        f"- **{column}**: {meaning}" for column, meaning in explained(tables).items()
    )
    return "\n\n".join([*paragraphs, "## The columns", legend]) + "\n"


def _line(cells: list[str] | tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


def _plain(text: str) -> str:
    """With a backslash before whatever could begin markup or a link, here or on GitHub."""
    markup = r"[\\`*_\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.|^[-+=](?!\d)|(?<=\d)[.)](?= )"
    return re.sub(markup, lambda found: "\\" + found[0], " ".join(text.split()))
