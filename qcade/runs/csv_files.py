"""Files for people's spreadsheets."""

import csv
import io
import secrets
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from qcade.runs.folders import replace


def begin_csv(file: IO[str], columns: Sequence[str]) -> Callable[[dict[str, Any]], object]:
    """Write the header, and return a function that writes a row."""
    file.write("\ufeff")  # without a byte-order mark, Excel misreads UTF-8
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(columns)
    return lambda row: writer.writerow([_inert(row.get(column)) for column in columns])


def csv_text(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> str:
    text = io.StringIO()
    write = begin_csv(text, columns)
    for row in rows:
        write(row)
    return text.getvalue()


def write_whole(path: Path, text: str) -> Path:
    """A reader meets the old file or the new one, and never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".saving-{secrets.token_hex(6)}")
    try:
        scratch.write_text(text, "utf-8", "replace", newline="\n")
        replace(scratch, path)
        return path
    finally:
        scratch.unlink(missing_ok=True)


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe leads."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
