"""What the symbols of a grid map mean."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any

from qcade import checks
from qcade.envs.layout import PADDING

Meaning = str | float  # one of the usual symbols, or what an exit pays

SYMBOLS = {"floor": ".", "wall": "#", "hole": "H", "coin": "C", "goal": "G", "start": "S"}
USUAL = {".": "floor", "F": "floor", "_": "floor"} | {s: name for name, s in SYMBOLS.items()}

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_MINUS_SIGNS = str.maketrans("−–‐‑", "----")
_ENTRY = re.compile(r"\s*(\S+?)\s*[:=]\s*([^\s,;]+)[\s,;]*")


def read_number(text: str) -> float | None:
    """As people type one, with a point or a comma. None if it is no number."""
    text = text.translate(_MINUS_SIGNS)
    if len(text) > 100 or not _NUMBER.fullmatch(text):
        return None
    if _THOUSANDS.fullmatch(text):
        both = f"{text.replace(',', '')} or {text.replace(',', '.')}"
        raise ValueError(f"{text} may mean {both}. Write one of those")
    return checks.number("what an exit pays", float(text.replace(",", ".")))


def read_legend(legend: Mapping[Any, Any] | str | None) -> dict[str, Meaning]:
    """The user's own symbols, from a dict or from text such as `x:hole,o:coin`."""
    if isinstance(legend, str):
        text = legend.strip().removeprefix("{").removesuffix("}")
        if len(text) < 10_000 and not _ENTRY.sub("", text):
            legend = dict(_ENTRY.findall(text))
    if not isinstance(legend, Mapping | None):
        raise ValueError(
            'legend must give each symbol its meaning, as {"x": "hole"} or x:hole,o:coin do, '
            f"not {reprlib.repr(legend)}"
        )
    own = {}
    for key, meaning in (legend or {}).items():
        symbol = str(key)
        if symbol in SYMBOLS and len(str(meaning)) == 1:
            raise ValueError(f"legend has the symbol first, as in {{{meaning!r}: {symbol!r}}}")
        if symbol != " " and not re.fullmatch(rf"[^\s,;{PADDING}]+", symbol):
            raise ValueError(f"legend cannot give {symbol!r} a meaning: it separates cells")
        own[symbol] = _meaning(symbol, meaning)
    return own


def with_usual_symbols(own: dict[str, Meaning], text: str) -> dict[str, Meaning]:
    """Every symbol's meaning, in both letter cases."""
    usual = {case: SYMBOLS[name] for s, name in USUAL.items() for case in (s, s.lower())}
    for symbol, meaning in own.items():
        other = symbol.swapcase()
        differs = other not in own and usual.get(other, meaning) != meaning
        if differs and symbol in text and other in text:
            raise ValueError(
                f"the map has both {symbol} and {other}, and legend names only {symbol}. Name both"
            )
    cases = {case: m for s, m in own.items() for case in (s.lower(), s.upper(), s.title())}
    return {**usual, **cases, **own}


def listing(own: dict[str, Meaning]) -> dict[str, str]:
    """Each symbol's meaning in words."""
    words = {s: USUAL[m] if isinstance(m, str) else f"exit {m:g}" for s, m in own.items()}
    return USUAL | words | {"a number": "exit", "and your own": "by legend="}


def _meaning(symbol: str, meaning: Any) -> Meaning:
    if not isinstance(meaning, str):
        return checks.number(f"legend[{symbol!r}], unless it is a word,", meaning)
    if (pay := read_number(meaning)) is not None:
        return pay
    if meaning.lower() not in SYMBOLS:
        options = checks.suggest(meaning, [*SYMBOLS])
        raise ValueError(f"legend gives {symbol!r} the meaning {meaning!r}. {options}, or a number")
    return SYMBOLS[meaning.lower()]
