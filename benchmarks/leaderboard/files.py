"""A board as JSON, CSV, Markdown and a page. Names stay text in all of them."""

import json
import re
from pathlib import Path

from qcade.benchmarks.leaderboard.page import page
from qcade.benchmarks.leaderboard.standings import Board
from qcade.benchmarks.leaderboard.tables import LEGEND, tables_of
from qcade.runs.csv_files import csv_text, write_whole
from qcade.runs.folders import locked
from qcade.runs.stopping import uninterrupted

ALL_TASKS = "(all tasks)"
_COLUMNS = (
    "task", "name", "given", "rank", "seeds", "failed", "score", "score_low", "score_high",
    "interquartile_mean", "regret", "regret_low", "regret_high", "area", "earned", "solved",
    "steps_to_solve", "seconds", "failures", "notes",
)  # fmt: skip


def write_all(board: Board, folder: Path, name: str) -> list[Path]:
    texts = {
        "json": json.dumps(board, allow_nan=False) + "\n",
        "csv": as_csv(board),
        "md": as_markdown(board),
        "html": page(board),
    }
    with uninterrupted(), locked(folder):  # so that all four are of one sweep
        return [write_whole(folder / f"{name}.{kind}", text) for kind, text in texts.items()]


def as_csv(board: Board) -> str:
    rows = []
    for row in board["entries"]:
        low, high = row["interval"] or (None, None)
        rows.append({**row, "task": ALL_TASKS, "score_low": low, "score_high": high})
    for task in board["tasks"]:
        for row in task["entries"]:
            low, high = row["regret_interval"] or (None, None)
            extras = {
                "regret_low": low,
                "regret_high": high,
                "failures": "; ".join(row["failures"]),
                "notes": "; ".join(row["notes"]),
            }
            rows.append({**row, "task": task["name"], **extras})
        for name, worth in (("optimal play", task["optimum"]), ("random play", task["random"])):
            figures = {"regret": task["optimum"] - worth, "earned": worth}
            rows.append({"task": task["name"], "name": name, **figures})
    return csv_text(_COLUMNS, rows)


def as_markdown(board: Board) -> str:
    lines = [
        "# qcade leaderboard",
        "",
        f"From {_plain(board['command'])}, on {_plain(board['hardware'])}.",
    ]
    for table in tables_of(board):
        lines += [
            "",
            f"## {_plain(table.title)}",
            "",
            _line(table.header),
            "|---" * len(table.header) + "|",
        ]
        lines += [
            _line([_plain(cell.text) for cell in row]) for row in table.rows + table.references
        ]
        lines += [part for note in table.notes for part in ("", _plain(note))]
    return "\n".join([*lines, "", LEGEND, ""])


def _line(cells: list[str] | tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


def _plain(text: str) -> str:
    """With a backslash before whatever could begin markup or a link, here or on GitHub."""
    markup = r"[\\`*_\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.|^[-+=](?!\d)|(?<=\d)[.)](?= )"
    return re.sub(markup, lambda found: "\\" + found[0], " ".join(text.split()))
