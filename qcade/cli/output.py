"""Results go to standard output; progress, warnings and errors to standard error."""

import codecs
import contextlib
import io
import itertools
import json
import re
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

USER_ERRORS = (ValueError, TypeError, OSError, MemoryError)

_IN_ASCII = {
    **dict(zip("↑→↓←×·–−─│╭╮╰╯├┤•’", "^>v<x*---|++++++*'", strict=True)),
    "±": "+/-",
    "…": "...",
}


def spell_out_symbols() -> None:
    """Where a stream cannot encode them, as a pipe on Windows cannot."""
    codecs.register_error("qcade", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="qcade")


def console(stderr: bool = False) -> Console:
    """Prints text as it is: a map's name is never read as markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(text: object = "", style: str | None = None) -> None:
    console().print(_printable(str(text)), style=style)


def show_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def show_error(error: BaseException) -> None:
    _show_aside("error", "bold red", str(error) or type(error).__name__)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _show_aside("warning", "yellow", str(message))


def show_note(message: str) -> None:
    console(stderr=True).print(as_text(message))


def as_text(text: str) -> Text:
    return Text(_printable(text))


def numbered(stem: str, suffix: str = "") -> Iterator[Path]:
    """The name itself, and then with -2, -3 and so on."""
    return (Path(stem + f"-{n}" * (n > 1) + suffix) for n in itertools.count(1))


def new_file(stem: str, suffix: str) -> Path:
    """An empty file under the first of those names that is free. No other process gets it too."""
    for path in numbered(stem, suffix):
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    return path


def _spelled_out(error: Any) -> tuple[str, int]:
    symbol = error.object[error.start]
    greek = re.fullmatch(r"GREEK SMALL LETTER (\w+)", unicodedata.name(symbol, ""))
    name = greek[1].lower().replace("lamda", "lambda") if greek else ascii(symbol)[1:-1]
    return _IN_ASCII.get(symbol, name), error.start + 1


def _show_aside(label: str, style: str, message: str) -> None:
    console(stderr=True).print(Text.assemble((f"{label}: ", style), _printable(message)))


def _printable(text: str) -> str:
    """Without colour codes, and with no other control character left to act on the terminal."""
    return re.sub(r"[\0-\b\v-\x1f\x7f-\x9f\ud800-\udfff]", "?", re.sub(r"\x1b\[\d*m", "", text))
