"""From a file to the array, the JSON or the rows of text in it."""

import csv
import io
import json
import re
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qcade.evaluation.tables import without_numpy

MAX_ARRAY_BYTES, MAX_TEXT_BYTES = 256_000_000, 16_000_000
TABLE_NAMES = ("q", "q_table", "qtable", "q_values", "policy", "v", "values", "data")
_ARRAYS, _TEXTS = (".npy", ".npz"), (".json", ".csv", ".tsv", ".txt", ".dat")
_NO_PICKLES = (
    "a pickle, which could run code and is never opened. Save an array of numbers with np.save, "
    "or a dict with json.dump"
)
# A key, if any, and then a row as Python or NumPy prints it, perhaps over several lines.
_PRINTED_ROW = re.compile(r'^(.{0,80}?)"?\[{1,3}([-+\d.e,\s]++)\]{1,3}"?,? *\r?$', re.MULTILINE)


class Line(NamedTuple):
    number: int
    cells: list[str]


class Sheet(list[Line]):
    """With no empty line or column."""


def read_file(path: Path) -> Any:
    """An array, a `Sheet`, or what JSON holds."""
    suffix = path.suffix.lower()
    if suffix in (".pkl", ".pickle", ".pt", ".pth", ".joblib"):
        raise ValueError(f"it is {_NO_PICKLES}")
    if suffix not in (*_ARRAYS, *_TEXTS) or not path.is_file():
        raise ValueError(f"it is no run folder, and no {', '.join((*_ARRAYS, *_TEXTS))} file")
    _check_size(path.stat().st_size, MAX_ARRAY_BYTES if suffix in _ARRAYS else MAX_TEXT_BYTES)
    data = path.read_bytes()
    if data.startswith(b"\x80"):
        raise ValueError(f"it is {_NO_PICKLES}")
    if data.startswith((np.lib.format.MAGIC_PREFIX, b"PK\3\4")):
        return _array(data)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(
            "it is no NumPy array, and no UTF-8 text. Save it again as UTF-8"
        ) from None
    if not text.strip():
        raise ValueError("it is empty")
    if suffix == ".json" or text.lstrip()[0] in "[{":
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            if suffix == ".json" or not _PRINTED_ROW.match(text):
                raise ValueError(f"it is not JSON: {error}") from None
    try:
        return _sheet(_PRINTED_ROW.sub(_as_cells, without_numpy(text)) if "[" in text else text)
    except csv.Error as error:
        raise ValueError(f"it is not CSV: {error}") from None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"its {size:,} bytes are past the limit of {limit:,}")


def _array(data: bytes) -> np.ndarray:
    try:
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                members = {each.filename.lower(): each for each in archive.infolist()}
                names = [*members] if len(members) == 1 else [f"{n}.npy" for n in TABLE_NAMES]
                member = next((members[name] for name in names if name in members), None)
                if member is None or not member.filename.endswith(".npy"):
                    raise ValueError("a zip must hold one array, or one named q, as from np.savez")
                _check_size(member.file_size, MAX_ARRAY_BYTES)
                data = archive.read(member)
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (
        ValueError, TypeError, SyntaxError, EOFError, MemoryError, OverflowError, RuntimeError,
        tokenize.TokenError, zipfile.BadZipFile, zlib.error,
    ) as error:  # fmt: skip
        if "allow_pickle" in str(error):
            raise ValueError(f"it holds a dict or other objects as {_NO_PICKLES}") from None
        raise ValueError(f"its array cannot be read: {error}") from None


def _as_cells(row: re.Match[str]) -> str:
    key = row[1].strip(' \t,;:="')
    return "\t".join([key] * bool(key) + row[2].replace(",", " ").split())


def _sheet(text: str) -> Sheet:
    lines = text.splitlines()
    # A title may hold anything, so the line in the middle decides. Quotes may hold commas.
    filled = [line for line in lines if line.strip(" \t,;")] or [""]
    typical = re.sub(r'"[^"]*"', "x", filled[len(filled) // 2]).strip(" ")
    delimiter = next((each for each in ";\t|," if each in typical.rstrip("\t")), " ")
    if delimiter == " ":
        packed = " " not in typical and re.search("[←↑→↓<^>]{2}", text)  # a map of arrows
        lines = [" ".join(line.strip() if packed else line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [Line(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    rows = [row for row in rows if any(row.cells)]
    used = {i for row in rows for i, cell in enumerate(row.cells) if cell}
    return Sheet(Line(n, [cell for i, cell in enumerate(cells) if i in used]) for n, cells in rows)
