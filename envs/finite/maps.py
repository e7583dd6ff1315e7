"""A grid map from text: the usual symbols, the user's own, and numbers for exits."""

import csv
import functools
import re
import reprlib
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from qcade import checks
from qcade.envs.description import EXIT
from qcade.envs.finite.legend import Meaning, listing, read_legend, read_number, with_usual_symbols
from qcade.envs.layout import (
    NO_FILE,
    PADDING,
    Layout,
    Source,
    parse_layout,
    read_text,
    unknown_symbol,
)
from qcade.mdp.core import check_size

Rows = list[tuple[int, list[str]]]  # each row's line number and cells

_SEPARATED = re.compile(r"\S(?:[^\S\r\n]++|[,;])\S")
_ONE_CELL = re.compile(r"[^\s,;]*|[^\s,;]?[0-9]*,[0-9]+")  # the second has a decimal comma
_WITHOUT_PADDING = str.maketrans("", "", PADDING)


class _SeparatedLayout(Layout):
    def error(self, row: int, column: int, problem: str) -> ValueError:
        return _error(self.origin, self.lines[row][0], column, problem)


def read_map(
    source: Source, legend: Mapping[Any, Any] | str | None = None
) -> tuple[Layout, dict[int, float]]:
    """The map in the usual symbols, and what each exit pays, by its cell."""
    own, (origin, text) = read_legend(legend), read_text(source)
    meanings = with_usual_symbols(own, text)
    if _needs_separators(text, meanings):
        return _read_cells(origin, text, meanings, own)
    if " " in own:
        text = _spaces_as_cells(text)
    usual = {ord(s): m for s, m in meanings.items() if len(s) == 1 and isinstance(m, str)}
    return parse_layout(origin, text.translate(usual), listing(own)), {}


def read_wind(wind: Any, columns: int) -> tuple[int, ...]:
    """From a list, or from text such as `0 0 1 2`."""
    if wind is None:
        return ()
    if isinstance(wind, str):
        words = wind.strip("[]()").replace(",", " ").split()
        wind = [word if (number := read_number(word)) is None else number for word in words]
    if np.array(wind, object).shape != (columns,):
        raise ValueError(
            f"wind needs one whole number for each of the map's {columns} columns, "
            f"not {reprlib.repr(wind)}"
        )
    return tuple(checks.integer("wind", strength, -10_000, 10_000) for strength in wind)


def _needs_separators(text: str, meanings: dict[str, Meaning]) -> bool:
    """Whether a cell may be longer than one character, or an exit."""
    if any((len(s) > 1 or not isinstance(m, str)) and s in text for s, m in meanings.items()):
        return True
    digits = {digit for digit in "0123456789" if digit in text}
    if digits <= meanings.keys():  # as in a maze of 0 and 1
        return bool(digits and " " not in meanings and _SEPARATED.search(text))
    return True


def _spaces_as_cells(text: str) -> str:
    """With the spaces that editors cut from the ends of lines, and no indentation of code."""
    lines, indent = text.removeprefix("\ufeff").rstrip("\r\n").splitlines(), 0
    if text.startswith("\n"):  # as between triple quotes
        lines = text.rstrip().splitlines()
        indent = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    width = max(map(len, lines), default=0) - indent
    check_size(width * len(lines), 0, f"a map of {len(lines):,} × {width:,} cells")
    first = next((i for i, line in enumerate(lines) if line), 0)
    # Tabs keep each cell's position for the errors.
    return "\n" * first + "\n".join("\t" * indent + s[indent:].ljust(width) for s in lines[first:])


def _read_cells(
    origin: str, text: str, meanings: dict[str, Meaning], own: dict[str, Meaning]
) -> tuple[Layout, dict[int, float]]:
    @functools.cache
    def meaning_of(cell: str) -> Meaning:
        if not cell or cell in meanings:
            return meanings.get(cell, ".")
        if (pay := read_number(cell)) is not None:
            return pay
        unknown = re.search(r"[^-+−\d]", "".join(c for c in cell if c not in meanings))
        if len(cell) > 1 and not unknown:
            raise ValueError(
                f"{reprlib.repr(cell)} is not one cell. A number is an exit, and a map with exits "
                "needs spaces, commas, semicolons or tabs between its cells"
            )
        raise ValueError(unknown_symbol(cell, listing(own), origin, text))

    floors = {symbol for symbol, meaning in meanings.items() if meaning == "."}
    rows = _without_margins(origin, _split(text), floors)
    symbols, exits, (first, top) = bytearray(), {}, rows[0]
    for number, cells in rows:
        for column, cell in enumerate(cells):
            try:
                meaning = meaning_of(cell)
            except ValueError as error:
                raise _error(origin, number, column, str(error)) from None
            if not isinstance(meaning, str):
                exits[len(symbols)], meaning = meaning, EXIT
            symbols.append(ord(meaning))
        if len(cells) != len(top):
            problem = f"ragged row: it has {len(cells)} cells, but line {first} has {len(top)}"
            raise _error(origin, number, min(len(cells), len(top)), problem)
    grid = np.frombuffer(symbols, np.uint8).reshape(len(rows), -1)
    return _SeparatedLayout(grid, [(number, "") for number, _ in rows], origin), exits


def _split(text: str) -> Rows:
    """At the first of a spreadsheet's separators that leaves single cells, or else at spaces."""
    size = max(map(text.count, ",;\t\n"))
    check_size(max(size, text.count(" ") // 2), 0, "a map of this size")
    numbered = enumerate(text.replace("\ufeff", "").splitlines(), 1)
    lines = [(number, line) for number, line in numbered if line.strip(" ")]
    for separator in (each for each in ";\t," if each in text):
        try:
            rows = [(n, _fields(s, separator)) for n, s in lines if s.strip() or separator in s]
        except csv.Error:  # a field of great length
            continue
        if all(_ONE_CELL.fullmatch(cell) for cell in {c for _, cells in rows for c in cells}):
            return rows
    words = [(n, line.translate(_WITHOUT_PADDING).split()) for n, line in lines]
    return [(n, [c for word in row if (c := word.strip(",;"))]) for n, row in words if row]


def _fields(line: str, separator: str) -> list[str]:
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [field.translate(_WITHOUT_PADDING).strip() for field in fields]


def _without_margins(origin: str, rows: Rows, floors: set[str]) -> Rows:
    """Empty cells are floor. But where floor has a symbol, those around the map are no part."""
    spans = [[i for i, cell in enumerate(cells) if cell] for _, cells in rows]
    left, right = min(s[0] for s in spans if s), max(s[-1] for s in spans if s) + 1
    if any(not floors.isdisjoint(cells) for _, cells in rows):
        return [(n, cells[left:right]) for n, cells in rows if any(cells)]
    if origin == NO_FILE:
        return rows
    # A spreadsheet saves from its first cell, but what follows the last symbol is rarely meant.
    if not spans[-1] or right < len(rows[-1][1]):
        problem = (
            "the map ends in an empty row or column. Delete it, or write . in the floor's cells"
        )
        raise _error(origin, rows[-1][0], right if spans[-1] else 0, problem)
    if left or not spans[0]:
        warnings.warn(
            f"{origin} begins with an empty row or column, which is read as floor. "
            "If it is only a margin, write . in the floor's cells",
            checks.QcadeWarning,
            stacklevel=2,
        )
    return rows


def _error(origin: str, line: int, column: int, problem: str) -> ValueError:
    return ValueError(f"{origin}, line {line}, cell {column + 1}: {problem}")
