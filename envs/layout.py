"""Maps and levels written as text, read the way people save and type them."""

import numbers
import os
import re
import reprlib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qcade.checks import QcadeWarning

Source = str | os.PathLike[str] | Iterable[str] | Iterable[Iterable[Any]]

MAX_CHARACTERS = 100_000_000

NO_FILE = "the layout"
PADDING = "\ufeff\u200b\"'"  # byte-order marks, and the quotes that spreadsheets add
_CELL = re.compile(rf"[^\s,;{PADDING}]")
_NOT_CELLS = re.compile(rf"[\s,;{PADDING}]+")
_SPACE = rf"(?:[^\S\t]|[{PADDING}])"
_EMPTY_CELL = re.compile(rf"[,;](?=[\s{PADDING}]*+[,;])|\t(?={_SPACE}*+\t)")
_LEAD = re.compile(rf"[\s,;{PADDING}]*+")
_WIDE_GAP = re.compile(rf"{_CELL.pattern}  +{_CELL.pattern}")
_GAP = re.compile(rf"{_CELL.pattern} +{_CELL.pattern}")
_TOUCHING = re.compile(_CELL.pattern * 2)


class OutOfReach(ValueError):
    """A level whose flag cannot be reached. `column`, from 1, is about as far as the hero gets."""

    def __init__(self, message: str, column: int = 0) -> None:
        super().__init__(message)
        self.column = column


@dataclass(frozen=True)
class Layout:
    """A rectangle of symbols that remembers where each one stood in its text."""

    cells: np.ndarray  # [rows, columns] of upper-case bytes
    lines: list[tuple[int, str]]  # each row's line number and text
    origin: str

    @property
    def rows(self) -> list[str]:
        return [row.tobytes().decode() for row in self.cells]

    def find(self, symbols: str) -> np.ndarray:
        """A mask of the cells that hold one of the symbols."""
        wanted = np.zeros(256, bool)
        wanted[list(symbols.encode())] = True
        return wanted[self.cells]

    def error(self, row: int, column: int, problem: str) -> ValueError:
        number, line = self.lines[row]
        return _error(self.origin, number, _position(line, column), problem)

    def error_at(self, cell: int, problem: str) -> ValueError:
        """For a cell counted along the rows."""
        return self.error(cell // self.cells.shape[1], cell % self.cells.shape[1], problem)


def read_layout(source: Source, legend: dict[str, str]) -> Layout:
    """Read text, rows or a file. `legend` maps each allowed symbol to its meaning."""
    return parse_layout(*read_text(source), legend)


def parse_layout(origin: str, text: str, legend: dict[str, str]) -> Layout:
    """Each character is a cell, unless it is a separator."""
    refuse_empty(origin, text)
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if _CELL.search(line)]
    symbols = "".join(symbol for symbol in legend if len(symbol) == 1)
    unknown = re.compile(f"[^{re.escape(symbols + symbols.lower())}]")
    margin = min(_leading_cells(line) for _, line in lines)  # a spreadsheet's empty first columns
    spaces = f"Spaces only separate cells: write . for {legend['.']}"
    rows: list[str] = []
    for number, line in lines:
        row = _NOT_CELLS.sub("", line)
        if stranger := unknown.search(row):
            problem = unknown_symbol(stranger[0], legend, origin, text)
            raise _error(origin, number, _position(line, stranger.start()), problem)
        if (empty := _empty_cell(line, margin)) is not None:
            raise _error(origin, number, empty, "empty cell. Every cell needs a symbol")
        if rows and len(row) != len(rows[0]):
            first = f"line {lines[0][0]} has {len(rows[0])}"
            problem = f"ragged row: it has {len(row)} cells, but {first}"
            if any(" " in each for _, each in lines):
                problem += f". {spaces}"
            raise _error(origin, number, _position(line, min(len(row), len(rows[0]))), problem)
        rows.append(row)
    cells = np.frombuffer("".join(rows).upper().encode(), np.uint8).reshape(len(rows), -1)
    layout = Layout(cells, lines, origin)
    # With no floor at all, uneven gaps may be meant as cells, although the rows came out equal.
    if not layout.find("".join(s for s in symbols if legend[s] == legend["."])).any():
        uneven = _GAP if _TOUCHING.search(text) else _WIDE_GAP
        for number, line in lines:
            if gap := uneven.search(line):
                doubt = _error(origin, number, gap.start() + 1, f"this gap is no cell. {spaces}")
                warnings.warn(str(doubt), QcadeWarning, stacklevel=2)
                break
    return layout


def refuse_empty(origin: str, text: str) -> None:
    """Spaces and separators alone count as empty."""
    if not _CELL.search(text):
        raise ValueError(f"{origin} is empty")


def unknown_symbol(symbol: str, legend: dict[str, str], origin: str, text: str) -> str:
    meanings = ", ".join(f"{known} {meaning}" for known, meaning in legend.items())
    problem = f"unknown symbol {reprlib.repr(symbol)}. The symbols are: {meanings}"
    if origin == NO_FILE and "\n" not in text and re.search(r"\.\w+$|/", text):
        problem += ". To read a file, pass a pathlib.Path"
    return problem


def read_text(source: Source) -> tuple[str, str]:
    """What errors call it, and its text. The cells of a list of lists get commas between them."""
    origin = NO_FILE
    if isinstance(source, os.PathLike):
        origin = os.fspath(source)
        try:
            with Path(source).open(encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
        except UnicodeDecodeError:
            raise ValueError(f"{origin} is not UTF-8 text. Save it again as UTF-8") from None
    elif isinstance(source, str):
        text = source
    else:
        try:
            text = "\n".join(_row_text(row) for row in source)
        except TypeError:
            raise ValueError("layout must be text, a list of rows of text, or a Path") from None
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{origin} is longer than the limit of {MAX_CHARACTERS:,} characters")
    return origin, text


def _row_text(row: Iterable[Any]) -> str:
    if isinstance(row, str):
        return row.rstrip("\r\n")
    return ",".join(cell if type(cell) is str else _cell_text(cell) for cell in row)


def _cell_text(cell: Any) -> str:
    if cell is None or cell != cell:  # NaN, which is how pandas reads an empty cell
        return ""
    if isinstance(cell, numbers.Real):
        return str(cell).removesuffix(".0")
    return cell.decode() if isinstance(cell, bytes) else cell  # FrozenLake keeps bytes


def _lead(line: str) -> str:
    """What stands before the first symbol."""
    return next(_LEAD.finditer(line))[0]


def _leading_cells(line: str) -> int:
    lead = _lead(line)
    return lead.count(",") + lead.count(";")


def _empty_cell(line: str, margin: int) -> int | None:
    """The position of the first empty cell before the line's last symbol."""
    if _leading_cells(line) > margin:
        return margin
    gap = _EMPTY_CELL.search(line, len(_lead(line)), len(line) - len(_lead(line[::-1])))
    return gap.end() if gap else None


def _position(line: str, column: int) -> int:
    """Where a cell stands in its line, or where it would if the row went on."""
    end = 0
    for index, cell in enumerate(_CELL.finditer(line)):
        if index == column:
            return cell.start()
        end = cell.end()
    return end


def _error(origin: str, line: int, position: int, problem: str) -> ValueError:
    return ValueError(f"{origin}, line {line}, column {position + 1}: {problem}")
