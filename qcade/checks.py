"""Checks made at the door, because compiled code trusts what it is given."""

import difflib
import inspect
import math
import numbers
import reprlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np


class QcadeWarning(UserWarning):
    """A result is right, but probably not what was wanted."""


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from low to high."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and math.isfinite(value) and low <= value <= high):
        raise ValueError(f"{name} must be a finite number{_span(low, high)}, not {_show(value)}")
    return float(value)


def probability(name: str, value: Any) -> float:
    return number(name, value, 0, 1)


def integer(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    """A whole number from low to high. 1e6 counts as one."""
    whole = isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or not low <= value <= high:
        raise ValueError(f"{name} must be a whole number{_span(low, high)}, not {_show(value)}")
    return int(value)


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    options = list(options)
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"unknown {name} {_show(value)}. {suggest(str(value), options)}")
    return value


def keywords(owner: str, function: Callable[..., Any], given: Iterable[str], *also: str) -> None:
    """Refuse a keyword that the function does not take. `also` names those taken before it."""
    known = [*inspect.signature(function).parameters, *also]
    for name in given:
        if name not in known:
            # In Python's own words, by which TorchRL knows to try again without it.
            raise TypeError(
                f"{owner} got an unexpected keyword argument {name!r}. {suggest(name, known)}"
            )


def default_of(function: Callable[..., Any], name: str) -> Any:
    return inspect.signature(function).parameters[name].default


def suggest(word: str, options: list[str]) -> str:
    return f"{closest(word, options)}Choose from: {', '.join(options)}"


def closest(word: str, options: list[str]) -> str:
    close = difflib.get_close_matches(word, options, n=1)
    return f"Did you mean {close[0]!r}? " if close else ""


def action(value: Any, num_actions: int) -> int:
    """One action as an int. SB3's 0-d arrays pass; floats and batches do not."""
    try:
        index = value.__index__()
    except (AttributeError, TypeError):
        index = -1
    if not 0 <= index < num_actions:
        raise ValueError(
            f"action must be an integer from 0 to {num_actions - 1}, not {_show(value)}"
        )
    return index


def indices(name: str, values: Any, count: int) -> np.ndarray:
    """An int64 array whose entries are all from 0 to count - 1."""
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"{name} must be integers, not {array.dtype}")
    if array.size == 1:  # a single env asks on each step, and NumPy is slow to reduce so little
        is_inside = 0 <= array.item() < count
    else:
        is_inside = not array.size or (array.min() >= 0 and array.max() < count)
    if not is_inside:
        raise outside(name, array, count)
    return array.astype(np.int64, copy=False)


def flags(name: str, values: Any) -> np.ndarray:
    """A boolean array, from booleans or from 0 and 1."""
    array = np.asarray(values)
    if array.dtype != bool and (other := ~np.isin(array, (0, 1))).any():
        raise ValueError(f"{name} must be True or False, not {_show(array[other][0])}")
    return array.astype(bool, copy=False)


def outside(name: str, array: np.ndarray, count: int) -> ValueError:
    """The error for the first entry that is not from 0 to count - 1."""
    place = np.flatnonzero((array < 0) | (array >= count))[0]
    where = f" at position {place}" if array.ndim else ""
    return ValueError(f"{name} must be from 0 to {count - 1}, not {array.flat[place]}{where}")


def _span(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low:,} to {high:,}"
    return f" of at least {low:,}" if low > -math.inf else ""


def _show(value: Any) -> str:
    return reprlib.repr(value.item() if isinstance(value, np.generic) else value)
