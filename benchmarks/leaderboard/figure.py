"""A board's curves as one figure for a paper: a panel for each task, and one legend."""

import math
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator, StrMethodFormatter

from qcade.benchmarks.leaderboard import curves
from qcade.benchmarks.leaderboard.standings import Board, Row

_WIDTH, _PANEL_HEIGHT = 7.0, 1.8  # inches: the text of a page with two columns
_STYLE = {
    "font.size": 8, "axes.titlesize": 8, "axes.spines.top": False, "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # names stay text
}  # fmt: skip


def draw(board: Board, path: Path) -> Path:
    tasks, styles = board["tasks"], curves.styles_of(board)
    columns, legend_columns = min(len(tasks), 4), 4 if max(map(len, styles)) < 25 else 2
    rows, legend_rows = math.ceil(len(tasks) / columns), math.ceil(len(styles) / legend_columns)
    size = _WIDTH if columns > 1 else _WIDTH * 0.75, _PANEL_HEIGHT * rows + 0.3 + 0.16 * legend_rows
    with mpl.rc_context(_STYLE):
        figure, lines = Figure(size, layout="constrained"), dict[str, Any]()
        for place, task in enumerate(tasks):
            axes = figure.add_subplot(rows, columns, place + 1, title=task["name"], xlabel="steps")
            axes.set_ylabel("" if place % columns else "regret")
            lines |= _draw_task(axes, task, styles)
        helped = {row["name"] for row in board["entries"] if row["given"]}
        names = [name for name in styles if name in lines]
        figure.legend(
            [lines[name] for name in names],
            [name + " (given labels)" * (name in helped) for name in names],
            loc="outside lower center", ncols=legend_columns, frameon=False,
        )  # fmt: skip
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=200)
    return path


def _draw_task(axes: Axes, task: Row, styles: dict[str, curves.Style]) -> dict[str, Any]:
    shown, lines = curves.curves_of(task), {}
    for name, steps, low, mean, high in reversed(shown):  # the best on top
        colour, dashes = styles[name]
        [lines[name]] = axes.plot(
            steps, mean, color=colour, linestyle=(0, dashes), linewidth=1.2, clip_on=False,
            marker="o", markersize=2.5, markevery=[-1],
        )  # fmt: skip
        if len(shown) <= curves.MOST_BANDS:
            axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
    if shown and (linear := curves.linear_up_to(task, shown)):
        axes.set_yscale("symlog", linthresh=linear)
    axes.set_xscale("log" if curves.has_log_steps(task) else "linear")
    axes.set_xlim(task["checkpoints"][0] * curves.has_log_steps(task), task["steps"])
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    return lines
