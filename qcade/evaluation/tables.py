"""Arrays and dicts of actions, probabilities or Q-values, read as people write them."""

import ast
import contextlib
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from qcade import checks

ROUNDING = 0.02  # of a row of probabilities, so that 0.33 three times is one
MISSING = -1  # the action of a state that a dict leaves out
_LONGEST_KEY = 200  # characters

RowOf = Callable[[Any], int]  # from a dict's key


def read_table(
    given: Any, shape: tuple[int, int], row_of: RowOf, names: Sequence[str]
) -> np.ndarray:
    """Integer actions [S], or floats [S, A]. Of those, a plain dict leaves out the zeros."""
    if isinstance(given, Mapping):
        return _from_dict(given, shape, row_of, names)
    if hasattr(given, "detach"):  # a torch tensor
        given = given.detach().cpu()
    try:
        array = np.asarray(given)
    except ValueError:
        raise ValueError("the policy's rows differ in length") from None
    if array.ndim > 2 and array.shape[-1] == shape[1] and array.size == shape[0] * shape[1]:
        array = array.reshape(shape)  # a grid's cells, or the parts of an observation
    if array.shape == shape[::-1] != shape:
        raise ValueError(f"the table is transposed: it has the shape {array.shape}, not {shape}")
    if array.shape == shape[:1] and array.dtype.kind in "UO":
        return _from_dict(dict(enumerate(array.tolist())), shape, int, names)
    if array.shape == shape[:1]:
        return checks.indices("actions", array, shape[1])
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise ValueError(
            f"a policy is an object with predict, a function, actions of shape {shape[:1]}, or "
            f"probabilities or Q-values of shape {shape}; not {type(given).__name__} of "
            f"{array.dtype} and shape {array.shape}"
        )
    return array.astype(np.float64, copy=False)


def probabilities(table: np.ndarray, live: Callable[[], np.ndarray]) -> np.ndarray | None:
    """Rows that sum to 1, or to 0 where the table is blank; or None if it holds Q-values.

    `live` gives a mask of the states in which there is a choice to make.
    """
    with np.errstate(invalid="ignore"):
        sums = table.sum(axis=1)
        whole = (table >= 0).all(axis=1) & (np.abs(sums - 1) <= ROUNDING)
    if not whole.any():
        return None
    others = ~whole & table.any(axis=1)
    if others.any() and (others := others & live()).any():
        mixed = whole & (table.max(axis=1) < 1 - ROUNDING)
        if np.count_nonzero(mixed) > 3 * np.count_nonzero(others):
            raise ValueError(
                f"these look like probabilities, but those of state {others.argmax()} are not at "
                "least 0 with a sum of 1"
            )
        return None
    return np.divide(table, sums[:, None], out=np.zeros(table.shape), where=whole[:, None])


def are_probabilities(rows: np.ndarray, may_be_rounded: bool) -> bool:
    """Of a function's answers. A lone row of Q-values may sum to nearly 1, but is seldom round."""
    rounded = may_be_rounded and np.allclose(rows, rows.round(4), 0, 1e-7)
    whole = np.allclose(rows.sum(axis=1), 1, 0, ROUNDING if rounded else 1e-5)
    return whole and bool((rows >= 0).all())


def refuse_nan(values: np.ndarray, what: str) -> None:
    if np.isnan(values).any():
        row = np.argwhere(np.isnan(values))[0][0]
        raise ValueError(f"{what} holds NaN, first in row {row}. Its learning has diverged")


def _from_dict(
    given: Mapping[Any, Any], shape: tuple[int, int], row_of: RowOf, names: Sequence[str]
) -> np.ndarray:
    entries: dict[int, Any] = {}
    default = _default(given)
    for key, entry in given.items():
        try:
            state, action = _place(parsed(key), row_of, names)
            if action is None:
                entries[state] = _entry(entry, names)
            else:
                row = entries.setdefault(state, np.full(len(names), default() or 0, float))
                row[action] = _number(entry)
        except (TypeError, ValueError) as error:
            raise ValueError(f"the policy's entry for {key!r} cannot be read: {error}") from None
    has_rows = any(map(np.ndim, entries.values()))
    if np.size(usual := default()) and usual is not None:
        is_value = isinstance(usual, numbers.Real) and (has_rows or isinstance(usual, float))
        usual = np.full(len(names), usual) if is_value else _entry(usual, names)
        entries = dict.fromkeys(range(shape[0]), usual) | entries
    entries = {state: entry for state, entry in entries.items() if entry is not None}
    chosen = [state for state, entry in entries.items() if not np.ndim(entry)]
    if 0 < len(chosen) < len(entries):
        raise ValueError(f"state {chosen[0]} has an action, but others have a row of numbers")
    table = np.full(shape[0], MISSING) if chosen else np.zeros(shape)
    for state, entry in entries.items():
        table[state] = entry
    return table


def _entry(entry: Any, names: Sequence[str]) -> np.ndarray | int | None:
    """A row of numbers, an action, or the None that people write for a terminal state."""
    if isinstance(entry, Mapping) or np.ndim(entry):
        return _row(entry, names)
    return None if entry is None else _action(entry, names)


def _default(given: Mapping[Any, Any]) -> Callable[[], Any]:
    """What a `defaultdict` holds under the keys that it has not met."""
    return getattr(given, "default_factory", None) or (lambda: None)


def parsed(value: Any) -> Any:
    """JSON has only text for keys, and people write its values as text too."""
    if not isinstance(value, str) or len(value) > _LONGEST_KEY:
        return value
    # A state and an action may be joined in any way, and Python would read 1_2 as twelve.
    text = re.sub(r"(?<=\d)[-_|: ](?=\d)", ",", without_numpy(value.strip()))
    text = re.sub(r"^(\d+)[-_|:, ]+([A-Za-z][a-z ]+)$", r"\1, '\2'", text)
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text)
    return value


def without_numpy(text: str) -> str:
    """NumPy 2 writes the 3 in a tuple or a list as np.int64(3)."""
    return re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text) if "np." in text else text


def _place(key: Any, row_of: RowOf, names: Sequence[str]) -> tuple[int, int | None]:
    """A key is a state, or a state and an action."""
    try:
        return row_of(key), None
    except (TypeError, ValueError):
        if not (isinstance(key, tuple | list) and len(key) == 2):
            raise
    return row_of(key[0]), _action(key[1], names)


def _action(value: Any, names: Sequence[str]) -> int:
    if isinstance(value := parsed(value), str):
        return names.index(checks.choice("action", value.strip().lower(), names))
    return checks.action(value, len(names))


def _row(entry: Any, names: Sequence[str]) -> np.ndarray:
    if not isinstance(entry, Mapping):
        if len(entry) != len(names):
            raise ValueError(f"it needs one number for each of {len(names)} actions")
        entry = dict(enumerate(entry))
    row = np.full(len(names), _default(entry)() or 0, float)
    for action, value in entry.items():
        row[_action(action, names)] = _number(value)
    return row


def _number(value: Any) -> float:
    if not isinstance(value, numbers.Real | str) and np.shape(value) != ():
        raise ValueError("a state and an action need one number. States go by their index")
    return float(value)
