"""JSON's lists and dicts, and the lines of a sheet by their keys, as arrays."""

from typing import Any

import numpy as np

from qcade.evaluation import tables
from qcade.evaluation.grading.files import TABLE_NAMES
from qcade.evaluation.grading.layout import DoesNotFit, Layout


def as_array(given: Any, layout: Layout, remarks: list[str]) -> np.ndarray:
    """Numbers, with NaN for a state's missing value, or objects where actions go by name."""
    given = _unwrapped(given, layout, remarks)
    if isinstance(given, list) and any(isinstance(each, dict) for each in given):
        given = _from_records(given)
    if isinstance(given, dict):
        return _from_dict(given, layout, remarks)
    if isinstance(given, np.ndarray):
        return given
    array = np.array(given, object)
    if any(isinstance(each, list | dict) for each in array.ravel()):
        raise ValueError("its rows differ in length")
    return array


def _unwrapped(given: Any, layout: Layout, remarks: list[str]) -> Any:
    """A table may be saved beside its settings, as in {"gamma": 0.9, "q": [...]}."""
    if not isinstance(given, dict):
        return given
    if given.keys() == {"columns", "index", "data"}:  # pandas' orient="split"
        rows = (dict(zip(given["columns"], row, strict=True)) for row in given["data"])
        return dict(zip(map(str, given["index"]), rows, strict=True))
    held = {str(key).lower(): key for key in given if isinstance(given[key], list | dict)}
    if name := next((held[name] for name in TABLE_NAMES if name in held), None):
        remarks.append(f"under {name!r}")
        return given[name]
    return given


def _from_records(records: list[Any]) -> dict[Any, Any]:
    """A dict for each state, which may name it, or one for each state and action."""
    entries = {}
    for place, record in enumerate(records):
        record = dict(record or {})
        key = str(record.pop("state", place))
        if len(record) == 2 and "action" in record:
            key = f"({key}, {record.pop('action')!r})"
        entries[key] = next(iter(record.values())) if len(record) == 1 else record
    return entries


def _from_dict(given: dict[Any, Any], layout: Layout, remarks: list[str]) -> np.ndarray:
    sizes = [len(entry) if isinstance(entry, list | dict) else 0 for entry in given.values()]
    if not sizes:
        raise ValueError("it is empty")
    order = layout.order_of([*map(str, given)]) if len(given) == layout.actions else None
    by_name = all(layout.action_named(key) is not None for key in given)
    if order and min(sizes) > (0 if by_name else layout.actions):
        remarks.append("transposed")
        columns = [
            entry if isinstance(entry, dict) else dict(enumerate(entry)) for entry in given.values()
        ]
        given = {key: [columns[i].get(key, 0) for i in order] for key in columns[0]}
    entries = {_hashable(tables.parsed(key)): entry for key, entry in given.items()}
    if _goes_by_cell(entries, layout):
        remarks.append("by (row, column)")
        entries = {_with_state(key, layout): entry for key, entry in entries.items()}
    one_each = not any(sizes) and all(_is_state(key, layout) for key in entries)
    past = [key for key in entries if isinstance(key, int) and key >= layout.states]
    if past:
        raise DoesNotFit(f"it has state {past[0]}, and this world has {layout.states:,} states")
    if not one_each:
        shape = layout.states, layout.actions
        remarks.append("by state" if any(sizes) else "by (state, action)")
        return tables.read_table(entries, shape, layout.row_of, layout.names)
    column = np.full(layout.states, None)
    for key, entry in entries.items():
        column[layout.row_of(key)] = entry
    remarks.append("by state")
    return column


def _hashable(key: Any) -> Any:
    if isinstance(key, list | tuple):
        return tuple(map(_hashable, key))
    return key if isinstance(key, int | str) else repr(key)


def _is_state(key: Any, layout: Layout) -> bool:
    try:
        layout.row_of(key)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _split_cell(key: Any) -> tuple[Any, ...]:
    """The row, the column, and the action if the key has one."""
    if not isinstance(key, tuple) or not key:
        return ()
    return (*key[0], *key[1:]) if isinstance(key[0], tuple) else key


def _goes_by_cell(entries: dict[Any, Any], layout: Layout) -> bool:
    """Keys of states and actions would not all lie within the grid."""
    if layout.grid is None:
        return False
    rows, columns = map(range, layout.grid)
    cells = [_split_cell(key) for key in entries]
    return all(
        len(cell) in (2, 3) and cell[0] in rows and cell[1] in columns for cell in cells
    ) and (
        len(entries) > len(rows) * layout.actions
        or any(len(cell) == 3 for cell in cells)
        or any(not isinstance(entry, float) for entry in entries.values())
        or len(entries) >= layout.live.sum()
    )


def _with_state(key: Any, layout: Layout) -> Any:
    assert layout.grid is not None
    row, column, *action = _split_cell(key)
    state = row * layout.grid[1] + column
    return (state, *action) if action else state
