"""A board as one HTML page that needs no network: sortable tables, and curves with bands."""

import itertools
import math
from html import escape
from importlib import resources
from string import Template

from qcade.benchmarks.leaderboard.standings import Board, Row
from qcade.benchmarks.leaderboard.tables import LEGEND, Cell, Table, tables_of
from qcade.envs.render.colours import LINES

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 500, 10, 240
_DASHES = ("none", "7 3", "2 3")

Strokes = dict[str, str]  # SVG attributes, by the entry's name


def page(board: Board) -> str:
    styles = itertools.cycle(itertools.product(_DASHES, LINES))
    strokes = {
        row["name"]: f'color="{colour}" stroke-dasharray="{dash}"'
        for row, (dash, colour) in zip(board["entries"], styles, strict=False)
    }
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return Template(template).substitute(
        command=escape(board["command"]),
        hardware=escape(board["hardware"]),
        legend=escape(LEGEND),
        sections="\n".join(_section(table, strokes) for table in tables_of(board)),
    )


def _section(table: Table, strokes: Strokes) -> str:
    header = "".join(f"<th><button>{escape(name)}</button></th>" for name in table.header)
    body = "".join(_row(row, strokes if table.task else {}) for row in table.rows)
    foot = "".join(_row(row, {}) for row in table.references)
    notes = "".join(f"<p>{escape(note)}</p>" for note in table.notes)
    chart = _chart(table.task, strokes) if table.task and table.task["zero"] is not None else ""
    return (
        f"<section><h2>{escape(table.title)}</h2><div><table><thead><tr>{header}</tr></thead>"
        f"<tbody>{body}</tbody><tfoot>{foot}</tfoot></table>{notes}</div>{chart}</section>"
    )


def _row(cells: list[Cell], strokes: Strokes) -> str:
    parts = [escape(cell.text) for cell in cells]
    if stroke := strokes.get(cells[1].text):
        parts[1] = f'<svg class="key" {stroke}><path class="line" d="M0 5H24"/></svg>{parts[1]}'
    values = ["" if cell.value is None else f' data-value="{cell.value:.12g}"' for cell in cells]
    return f"<tr>{''.join(map('<td{}>{}</td>'.format, values, parts))}</tr>"


def _chart(task: Row, strokes: Strokes) -> str:
    steps = task["checkpoints"]
    first, last = math.log10(steps[0]), math.log10(max(steps[-1], 2 * steps[0]))

    def across(step: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (math.log10(step) - first) / (last - first)

    def points(scores: list[float]) -> list[str]:
        heights = (_BOTTOM - (_BOTTOM - _TOP) * min(score, 1) for score in scores)
        return [f"{across(step):.1f},{y:.1f}" for step, y in zip(steps, heights, strict=True)]

    parts = []
    for score in (0, 0.25, 0.5, 0.75, 1):
        y = _BOTTOM - (_BOTTOM - _TOP) * score
        parts.append(f'<path class="grid" d="M{_LEFT} {y}H{_RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{score:g}</text>')
    powers = (10**n for n in range(math.ceil(first + 0.2), math.floor(last - 0.3) + 1))
    for step in sorted({steps[0], *powers, steps[-1]}):
        parts.append(f'<text x="{across(step):.1f}" y="{_BOTTOM + 16}">{step:,}</text>')
    parts.append(f'<text x="272" y="{_BOTTOM + 34}">score against steps, on a log scale</text>')
    for row in reversed(task["entries"]):
        low, mean, high = map(points, row["curve"])
        parts.append(
            f"<g {strokes[row['name']]}><title>{escape(row['name'])}</title>"
            f'<polygon points="{" ".join(low + high[::-1])}"/>'
            f'<polyline class="line" points="{" ".join(mean)}"/></g>'
        )
    frame = 'viewBox="0 0 530 282" text-anchor="middle" role="img" aria-label="Learning curves"'
    return f'<svg class="chart" {frame}>{"".join(parts)}</svg>'
