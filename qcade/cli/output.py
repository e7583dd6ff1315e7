"""Results go to standard output; progress, warnings and errors to standard error."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

USER_ERRORS = (ValueError, TypeError, OSError, MemoryError)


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


def unused_path(stem: str, suffix: str = "") -> Path:
    """The name itself, or else with -2, -3 and so on."""
    paths = (Path(stem + f"-{n}" * (n > 1) + suffix) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _show_aside(label: str, style: str, message: str) -> None:
    console(stderr=True).print(Text.assemble((f"{label}: ", style), _printable(message)))


def _printable(text: str) -> str:
    """Without colour codes, and with no other control character left to act on the terminal."""
    return re.sub(r"[\0-\b\v-\x1f\x7f-\x9f\ud800-\udfff]", "?", re.sub(r"\x1b\[\d*m", "", text))
