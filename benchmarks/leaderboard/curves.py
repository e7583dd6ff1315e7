"""A task's curves of regret and the scales that suit them, for the page and the figure alike."""

import bisect
import itertools
import math
from typing import NamedTuple

from qcade.benchmarks.leaderboard.standings import Board, Row
from qcade.envs.render.colours import LINES

MOST_BANDS = 8  # more would hide the lines
_DASHES = ((), (3.5, 1.5), (1, 1.5), (5, 1.5, 1, 1.5), (1.5, 3))  # in widths of the line


class Curve(NamedTuple):
    name: str
    steps: list[float]
    low: list[float]
    mean: list[float]
    high: list[float]


class Style(NamedTuple):
    colour: str
    dashes: tuple[float, ...]


def styles_of(board: Board) -> dict[str, Style]:
    """By the entry's name, so that it looks the same on every task."""
    styles = (Style(colour, dashes) for dashes, colour in itertools.product(_DASHES, LINES))
    return dict(
        zip((row["name"] for row in board["entries"]), itertools.cycle(styles), strict=False)
    )


def curves_of(task: Row) -> list[Curve]:
    """The curve of an entry that stopped short ends where it did."""
    curves, checkpoints = [], task["checkpoints"]
    for row in filter(lambda row: row["regret_curve"], task["entries"]):
        end = max(row["steps_taken"] or task["steps"], checkpoints[0])
        count = bisect.bisect_left(checkpoints, end)
        edges = ([*edge[:count], edge[-1]] for edge in row["regret_curve"])
        curves.append(Curve(row["name"], [*checkpoints[:count], end], *edges))
    return curves


def has_log_steps(task: Row) -> bool:
    return task["steps"] >= 100 * task["checkpoints"][0]


def linear_up_to(task: Row, curves: list[Curve]) -> float | None:
    """Where early losses dwarf the optimum, regret has a log scale above this power of ten."""
    most, size = max(max(curve.high) for curve in curves), abs(task["optimum"])
    if most <= 3 * size:
        return None
    return 10.0 ** math.floor(math.log10(max(size / 10, most / 10_000)))
