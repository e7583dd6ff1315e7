"""Files for people's spreadsheets."""

import csv
import io
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any


def csv_text(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> str:
    """It begins with a byte-order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    return "\ufeff" + text.getvalue()


def write_whole(path: Path, text: str) -> Path:
    """A reader meets the old file or the new one, and never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".saving-{secrets.token_hex(6)}")
    try:
        scratch.write_text(text, "utf-8", "replace")
        return scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe leads."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
