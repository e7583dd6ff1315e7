"""Rows of text, with or without a title, a header and an index, as an array or a dict."""

import contextlib
import re
import reprlib
from collections import Counter
from typing import Any

import numpy as np

from qcade.evaluation import tables
from qcade.evaluation.grading.files import Line, Sheet
from qcade.evaluation.grading.layout import Layout

_INDEX = re.compile(
    r"|(unnamed.*|level_.|state.*|obs.*|index|idx|id|s|row|col|column|#)", re.IGNORECASE
)
_STATE_LABEL = re.compile(r"^(s|state)[ _]?(?=\d+$)", re.IGNORECASE)
_ACTION_LABEL = re.compile(r"(best.?|greedy.?)?action|policy|pi", re.IGNORECASE)


def read_sheet(sheet: Sheet, layout: Layout, remarks: list[str]) -> Any:
    """`remarks` gains what was set aside or rearranged."""
    header, lines = _split_header(sheet, layout)
    width = len(lines[0].cells)
    for number, row in lines:
        if len(row) != width:
            first = f"line {lines[0].number} has {width}"
            raise ValueError(f"line {number} has {len(row)} cells, but {first}")
    if header is not None:
        remarks.append("with a header")
        header = [""] * (width - len(header)) + header if 0 <= width - len(header) <= 1 else None
    if header and (column := _policy_column(header, lines)):
        remarks.append(f"by its column {header[column]!r}")
        header, lines = ["state", ""], [Line(n, [row[0], row[column]]) for n, row in lines]
    keys = _index_width(header, lines, layout)
    remarks += ["with an index"] * bool(keys)
    labels, index = header and header[keys:], _index(header, lines, keys)
    cells = np.array([line.cells[keys:] for line in lines], object)
    numbers = np.repeat([[line.number] for line in lines], cells.shape[1], axis=1)
    across = cells.shape[1] not in (1, layout.actions) and cells.shape != layout.grid
    if len(cells) == layout.actions and across and (index or labels):
        remarks.append("transposed")
        cells, numbers = cells.T, numbers.T
        labels, index = index and [*map(str, index)], labels and [*map(_key, labels)]
    if labels and cells.shape != layout.grid and (order := layout.order_of(labels)):
        names_all = len(order) == len(labels) or not _is_number(labels[order[0]])
        if names_all and order != [*range(len(labels))]:
            cells, numbers = cells[:, order], numbers[:, order]
            remarks.append("with the actions' columns taken by their names")
    body = _values(cells, numbers, layout, remarks)
    counts = [[*range(first, first + len(body))] for first in (0, 1)]
    whole = len(body) == layout.states or body.shape == layout.grid
    if not index or (whole and index in counts):
        return body
    if (twice := Counter(index).most_common(1)[0])[1] > 1:
        raise ValueError(f"its first column has {twice[0]!r} more than once")
    return dict(zip(index, (body[:, 0] if body.shape[1] == 1 else body).tolist(), strict=True))


def _split_header(lines: list[Line], layout: Layout) -> tuple[list[str] | None, list[Line]]:
    """Any lines of text above the header are a title."""
    header, top = None, 0
    while top < len(lines) and _is_text(lines[top].cells, lines[-1].cells, layout):
        is_rule = header and not "".join(lines[top].cells).strip("-:=+")  # as Markdown has below it
        header, top = header if is_rule else lines[top].cells, top + 1
    if top == len(lines):
        raise ValueError("it has no line of numbers or actions")
    first, below = lines[top].cells, lines[top + 1 :]
    # pandas numbers the columns where they have no names.
    counts = [[str(n + i) for i in range(len(first))] for n in (0, 1)]
    sizes = layout.states, layout.actions, *(layout.grid or ())[:1]
    fits = len(below) in sizes and (len(below) + 1, len(first)) != layout.grid
    fits &= len(below) + 1 != layout.states
    numbered = first in counts and fits
    numbered |= len(first) > 2 and first == counts[0] and any(map(_has_fractions, below))
    has_corner = not first[0] and len(first) > 1 and not _has_fractions(lines[top])
    if below and (numbered or (has_corner and below[0].cells[0])):
        return first, below
    if header:  # np.savetxt puts a # before it
        header = [cell for cell in [header[0].lstrip("# ")] if cell or not header[0]] + header[1:]
    return header, lines[top:]


def _is_text(cells: list[str], last: list[str], layout: Layout) -> bool:
    words = [cell for cell in cells[len(cells) > 1 :] if cell and not _is_number(cell)]
    if not any(map(_is_number, cells)) and all(map(_is_number, last[len(last) > 1 :])):
        return True
    unknown = [word for word in [*words, *cells[:1]] if not _is_entry(word, layout)]
    return bool(unknown) and (not _is_number(cells[0]) and not any(map(_is_fraction, cells)))


def _is_entry(cell: str, layout: Layout) -> bool:
    """A number, an action, a state's key, or a map's symbol."""
    is_key = not isinstance(_key(cell), str)
    return len(cell) < 2 or is_key or _is_number(cell) or layout.action_named(cell) is not None


def _policy_column(header: list[str], lines: list[Line]) -> int | None:
    """Where each state has one line, with its value and its action."""
    once_each = len({line.cells[0] for line in lines}) == len(lines) > 1
    if len(header) == 3 and _INDEX.fullmatch(header[0]) and once_each:
        named = [i for i in (1, 2) if _ACTION_LABEL.fullmatch(header[i])]
        if len(named) == 1 and not _INDEX.fullmatch(header[3 - named[0]]):
            return named[0]
    return None


def _index_width(header: list[str] | None, lines: list[Line], layout: Layout) -> int:
    """How many columns on the left say which state, and perhaps which action, a line is about."""
    shape = rows, width = len(lines), len(lines[0].cells)
    if width == 1 or shape in (layout.grid, (layout.states, layout.actions)):
        return int(width > 1 and bool(header and header[0].lower() in ("", "state")))
    if header and (order := layout.order_of(header)) and not _is_number(header[order[0]]):
        return min(order)
    if header:
        named = next((i for i, name in enumerate(header) if not _INDEX.fullmatch(name)), width - 1)
        is_long = named == width - 2 and header[named].lower() in ("action", "a")
        if named := named + (is_long and named > 0):
            return min(named, width - 1)
    columns = [[_key(line.cells[i]) for line in lines] for i in range(min(width - 1, 2))]
    if rows in (1, layout.actions) and width == layout.states:
        return 0
    if width == 3 and len(set(zip(*columns, strict=True))) == rows > len(set(columns[0])):
        return 2 * all(isinstance(key, int) for key in columns[0])
    widths = 1, layout.actions, layout.states, *(layout.grid or ())[1:]
    is_key = all(isinstance(key, int | tuple | str) for key in columns[0])
    return int(width - 1 in widths and is_key and len(set(columns[0])) == rows)


def _index(header: list[str] | None, lines: list[Line], keys: int) -> list[Any] | None:
    # pandas' own numbers may come before a column of states.
    skipped = bool(header and keys > 1 and header[0][:7].lower() in ("", "unnamed") and header[1])
    parts = [tuple(map(_key, line.cells[skipped:keys])) for line in lines]
    return [part if len(part) > 1 else part[0] for part in parts] if keys else None


def _values(cells: np.ndarray, lines: np.ndarray, layout: Layout, remarks: list[str]) -> np.ndarray:
    """Floats, or the text itself where it names actions. `lines` has each cell's line number."""
    numbers = np.vectorize(_number, [float])(cells)
    unread = np.isnan(numbers)
    named = sum(layout.action_named(cell) is not None for cell in cells[unread])
    if 2 * named > np.count_nonzero(~unread):
        return cells
    for line, cell in zip(lines[unread], cells[unread], strict=True):
        if len(cell) > 1 and cell.lower() not in ("nan", "none", "null", "wall"):
            raise ValueError(f"line {line} has {reprlib.repr(cell)}, which is no number")
    if "," in (text := "".join(cells.ravel())):
        if "." in text:
            raise ValueError("its numbers have both points and commas. Use one decimal mark")
        remarks.append("with decimal commas")
    return numbers


def _number(cell: str) -> float:
    with contextlib.suppress(ValueError):
        return float(tables.without_numpy(cell).replace(",", ".").replace("−", "-"))
    return np.nan


def _is_number(cell: str) -> bool:
    return cell.lower() == "nan" or not np.isnan(_number(cell))


def _is_fraction(cell: str) -> bool:
    return _is_number(cell) and not cell.lstrip("-").isdigit()


def _has_fractions(line: Line) -> bool:
    return any(map(_is_fraction, line.cells))


def _key(cell: str) -> Any:
    """np.savetxt writes the state 3 as 3.000e+00, and people as s3."""
    key = tables.parsed(_STATE_LABEL.sub("", cell))
    if isinstance(key, float) and key.is_integer():
        return int(key)
    return key if isinstance(key, int | float | str) or _is_plain_tuple(key) else cell


def _is_plain_tuple(key: Any) -> bool:
    return isinstance(key, tuple) and all(
        isinstance(k, int | str) or _is_plain_tuple(k) for k in key
    )
