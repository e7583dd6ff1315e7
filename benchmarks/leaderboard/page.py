"""A board as one HTML page that needs no network: sortable tables, and curves with bands."""

import math
from collections.abc import Callable, Iterable
from html import escape
from importlib import resources
from string import Template

from qcade.benchmarks.leaderboard import curves
from qcade.benchmarks.leaderboard.standings import Board, Row
from qcade.benchmarks.leaderboard.tables import Cell, Table, explained, origin_of, tables_of

_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 400, 24, 240
_ON_A_PHONE = {"Rank", "Entry", "Regret", "Score"}  # the columns that a narrow screen begins with

Strokes = dict[str, str]  # SVG attributes, by the entry's name
Axis = tuple[Callable[[float], float], list[float]]  # a value's place from 0 to 1, and the ticks


def page(board: Board) -> str:
    strokes = {}
    for number, (name, (colour, dashes)) in enumerate(curves.styles_of(board).items()):
        pattern = " ".join(f"{2 * length:g}" for length in dashes) or "none"
        strokes[name] = f'data-entry="{number}" color="{colour}" stroke-dasharray="{pattern}"'
    tables = tables_of(board)
    meanings = explained(tables)
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return Template(template).substitute(
        title=escape(board["title"]),
        date=escape(board["date"] or ""),
        origin=escape(origin_of({**board, "date": None})),
        meanings="".join(f"<dt>{escape(k)}</dt><dd>{escape(v)}</dd>" for k, v in meanings.items()),
        sections="\n".join(_section(table, strokes, meanings) for table in tables),
    )


def _section(table: Table, strokes: Strokes, meanings: dict[str, str]) -> str:
    kinds = ["" if name in _ON_A_PHONE else ' class="more"' for name in table.header]
    header = "".join(
        f'<th{kind} title="{escape(meanings.get(name, ""))}"><button>{escape(name)}</button></th>'
        for name, kind in zip(table.header, kinds, strict=True)
    )
    shown = curves.curves_of(table.task) if table.task else []
    keys = {curve.name: strokes[curve.name] for curve in shown}
    body = "".join(_row(row, kinds, keys) for row in table.rows)
    foot = "".join(_row(row, kinds, {}) for row in table.references)
    notes = "".join(f"<p>{escape(note)}</p>" for note in table.notes)
    chart = _chart(table.task, shown, strokes) if table.task and shown else ""
    return (
        f'<section><h2>{escape(table.title)}</h2><div class="figures"><div class="scroll"><table>'
        f"<thead><tr>{header}</tr></thead><tbody>{body}</tbody><tfoot>{foot}</tfoot></table></div>"
        f"{notes}</div>{chart}</section>"
    )


def _row(cells: list[Cell], kinds: list[str], strokes: Strokes) -> str:
    parts = [escape(cell.text) for cell in cells]
    if stroke := strokes.get(cells[1].text):
        parts[1] = f'<svg class="key" {stroke}><path class="line" d="M0 5H24"/></svg>{parts[1]}'
    values = ["" if cell.value is None else f' data-value="{cell.value:.12g}"' for cell in cells]
    return f"<tr>{''.join(map('<td{}{}>{}</td>'.format, kinds, values, parts))}</tr>"


def _chart(task: Row, shown: list[curves.Curve], strokes: Strokes) -> str:
    (along, step_ticks), (up, regret_ticks) = _steps_axis(task), _regret_axis(task, shown)

    def x(steps: float) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * along(steps):.1f}"

    def y(regret: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * up(regret):.1f}"

    def points(steps: Iterable[float], regrets: Iterable[float]) -> list[str]:
        return [f"{x(step)},{y(regret)}" for step, regret in zip(steps, regrets, strict=True)]

    parts = [
        '<text x="0" y="12" text-anchor="start">regret (0 is optimal)</text>',
        f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 36}">steps</text>',
    ]
    for regret in regret_ticks:
        parts.append(f'<path class="grid" d="M{_LEFT} {y(regret)}H{_RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y(regret)}" dy="4" text-anchor="end">')
        parts.append(f"{_brief(regret)}</text>")
    parts += [f'<text x="{x(n)}" y="{_BOTTOM + 18}">{_brief(n)}</text>' for n in step_ticks]
    for name, steps, low, mean, high in reversed(shown):
        band = points(steps, low) + points(steps, high)[::-1]
        parts.append(
            f"<g {strokes[name]}><title>{escape(name)}</title>"
            f'<polygon points="{" ".join(band)}"/>'
            f'<polyline class="line" points="{" ".join(points(steps, mean))}"/>'
            f'<circle cx="{x(steps[-1])}" cy="{y(mean[-1])}" r="3"/></g>'
        )
    kind = "chart crowded" if len(shown) > curves.MOST_BANDS else "chart"
    frame = 'viewBox="0 0 420 284" text-anchor="middle" role="img" aria-label="Regret by steps"'
    return f'<svg class="{kind}" {frame}>{"".join(parts)}</svg>'


def _steps_axis(task: Row) -> Axis:
    first, last = task["checkpoints"][0], task["steps"]
    if not curves.has_log_steps(task):
        return (lambda steps: steps / last), [last * n / 4 for n in range(5)]
    low, high = math.log10(first), math.log10(last)
    powers = [10.0**n for n in range(math.ceil(low + 0.3), math.floor(high - 0.3) + 1)]
    return (lambda steps: (math.log10(steps) - low) / (high - low)), [first, *powers, last]


def _regret_axis(task: Row, shown: list[curves.Curve]) -> Axis:
    most = max(max(curve.high) for curve in shown) or 1
    if (linear := curves.linear_up_to(task, shown)) is None:
        power = 10.0 ** math.floor(math.log10(most / 5))
        gap = next(power * n for n in (1, 2, 5, 10) if 5 * power * n >= most)
        count = math.ceil(most / gap)
        return (lambda regret: regret / gap / count), [gap * n for n in range(count + 1)]

    def decades(regret: float) -> float:
        return regret / linear if regret < linear else 1 + math.log10(regret / linear)

    ticks = [0, *(linear * 10**n for n in range(math.floor(decades(most))))]
    return (lambda regret: decades(regret) / decades(most)), ticks


def _brief(value: float) -> str:
    size, letter = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    return f"{value / size:.4g}{letter}"
