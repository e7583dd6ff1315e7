"""A student's live table, read a row at a time and never changed."""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from qcade.evaluation.indexing import Indexer
from qcade.evaluation.inspection import EnvFacts

Spelling = Callable[[int], Any]  # from a row's number to its key


class Reader:
    """`row` gives A numbers as bytes: a state value is repeated, and a missing entry is NaN."""

    dtype = np.dtype(np.float64)
    has_actions = True  # or else it holds state values
    numbers_per_step = 0.2  # that `whole` may read for each step of the loop, and not slow it

    def __init__(self, table: Any, facts: EnvFacts) -> None:
        self.table, self.indexer = table, Indexer(facts.env.observation_space)
        self.shape = self.indexer.size, len(facts.action_names)
        self._pack = struct.Struct(f"{self.shape[1]}d").pack

    def row(self, state: int) -> bytes:
        raise NotImplementedError

    def whole(self, missing: float = 0) -> np.ndarray:
        """A copy, as [S, A], with `missing` where an entry is."""
        rows = np.frombuffer(b"".join(map(self.row, range(self.shape[0])))).reshape(self.shape)
        return np.where(np.isnan(rows), missing, rows)

    def unread_entries(self) -> dict[str, str]:
        """Those that stand for no state or action of the env: their values by name, as text."""
        return {}


class ListReader(Reader):
    """Nested lists, with one axis for the state, a grid's axes, or one for each of its parts."""

    def __init__(self, table: Any, facts: EnvFacts) -> None:
        super().__init__(table, facts)
        self._axes, self.has_actions = _axes_of(np.shape(table), facts, self.indexer)
        self._places = [*np.ndindex(self._axes)] if len(self._axes) > 1 else None

    def row(self, state: int) -> bytes:
        entry = self.table
        for index in self._places[state] if self._places else (state,):
            entry = entry[index]
        return self._pack(*entry) if self.has_actions else self._pack(*[entry] * self.shape[1])


class ArrayReader(Reader):
    numbers_per_step = 50

    def __init__(self, table: np.ndarray, facts: EnvFacts) -> None:
        super().__init__(table, facts)
        if table.shape == self.shape[::-1] != self.shape:
            table = table.T
        axes, self.has_actions = _axes_of(table.shape, facts, self.indexer)
        view = table[tuple(map(slice, axes))]
        view = (
            view if self.has_actions else np.broadcast_to(view[..., None], (*axes, self.shape[1]))
        )
        self._view, self.dtype = view, table.dtype
        if np.shares_memory(flat := view.reshape(self.shape), view):
            self._view = flat

    def row(self, state: int) -> bytes:
        view = self._view
        return view[state if view.ndim == 2 else np.unravel_index(state, view.shape[:-1])].tobytes()

    def whole(self, missing: float = 0) -> np.ndarray:
        return self._view.reshape(self.shape).copy()


class DictReader(Reader):
    """By state, or by state and action. The first entry that appears shows which."""

    def __init__(self, table: Mapping[Any, Any], facts: EnvFacts) -> None:
        super().__init__(table, facts)
        self._spellings = _spellings(facts, self.indexer)
        self._actions = range(self.shape[1]), facts.action_names
        self._keys: Spelling | None = None
        self._by_pair = False

    def row(self, state: int) -> bytes:
        get, count = self.table.get, self.shape[1]  # `get` makes no entry in a defaultdict
        keys = self._keys or self._find_keys(state)
        if keys and self._by_pair:
            return self._pack(*[get(key, math.nan) for key in keys(state)])
        entry = get(keys(state)) if keys else None
        if entry is None or not self.has_actions:
            return self._pack(*[math.nan if entry is None else entry] * count)
        if isinstance(entry, dict):
            return self._pack(*[entry.get(action, math.nan) for action in self._actions_in(entry)])
        if len(entry) != count:
            raise ValueError(
                f"q[{keys and keys(state)!r}] needs {count} values, one for each action"
            )
        return self._pack(*(entry.tolist() if isinstance(entry, np.ndarray) else entry))

    def unread_entries(self) -> dict[str, str]:
        keys = [*map(self._keys, range(self.shape[0]))] if self._keys else []
        known, unread = set(chain.from_iterable(keys) if self._by_pair else keys), {}
        for key, entry in self.table.items():
            if key not in known:
                unread[f"q[{_shown(key)}]"] = str(entry)
            elif isinstance(entry, dict):
                for action in [each for each in entry if each not in self._actions_in(entry)]:
                    unread[f"q[{_shown(key)}][{_shown(action)}]"] = str(entry[action])
        return unread

    def _actions_in(self, entry: dict[Any, Any]) -> Sequence[Any]:
        return self._actions[isinstance(next(iter(entry), 0), str)]

    def _find_keys(self, state: int) -> Spelling | None:
        if not self.table:
            return None
        has_rows = hasattr(next(iter(self.table.values())), "__len__")
        for spell in () if has_rows else self._spellings:
            for actions in self._actions:
                for join in (_nested, _flat):
                    if any(join(spell(state), action) in self.table for action in actions):
                        self._keys, self._by_pair = _pairs(spell, actions, join), True
                        return self._keys
        for spell in self._spellings:
            if spell(state) in self.table and (has_rows or not self._may_be_pair(spell)):
                self._keys, self.has_actions = spell, has_rows
                break
        return self._keys

    def _may_be_pair(self, spell: Spelling) -> bool:
        """A (row, column) looks like a state and an action, which is by far the commoner key."""
        return spell is not self._spellings[0] and isinstance(spell(0), tuple)


class FunctionReader(Reader):
    """Follows a name that the loop binds to one table after another."""

    def __init__(self, table: Callable[[], Any], facts: EnvFacts) -> None:
        super().__init__(table, facts)
        self._facts, self._given, self._inner = facts, table(), reader_for(table(), facts)
        self.numbers_per_step = self._inner.numbers_per_step

    def row(self, state: int) -> bytes:
        inner = self._current()
        row, self.has_actions = inner.row(state), inner.has_actions
        return row if inner.dtype == self.dtype else self._pack(*np.frombuffer(row, inner.dtype))

    def whole(self, missing: float = 0) -> np.ndarray:
        return self._current().whole(missing)

    def unread_entries(self) -> dict[str, str]:
        return self._current().unread_entries()

    def _current(self) -> Reader:
        if (given := self.table()) is not self._given:
            self._given, self._inner = given, reader_for(given, self._facts)
        return self._inner


def reader_for(table: Any, facts: EnvFacts) -> Reader:
    if hasattr(table, "detach"):  # a torch tensor shares its memory with this array
        table = table.detach().numpy()
    if isinstance(table, np.ndarray) and table.dtype.kind in "iuf":
        return ArrayReader(np.asarray(table), facts)
    if isinstance(table, Mapping):
        return DictReader(table, facts)
    if isinstance(table, list):
        return ListReader(table, facts)
    if callable(table):
        return FunctionReader(table, facts)
    raise TypeError(
        "q must be the array of numbers, the list or the dict that your loop changes, or a "
        f"function that returns it; not this {type(table).__name__}"
    )


def _axes_of(
    shape: tuple[int, ...], facts: EnvFacts, indexer: Indexer
) -> tuple[tuple[int, ...], bool]:
    """The sizes of the axes that hold the states, and whether one for the actions follows."""
    states, actions, parts = indexer.size, len(facts.action_names), indexer.sizes
    for axes, has_actions in (shape[:-1], True), (shape, False):
        if not axes or (has_actions and shape[-1] != actions):
            continue
        if len(axes) == len(parts) and all(np.greater_equal(axes, parts)):  # with rows to spare
            return parts, has_actions
        # [S, 1] or [S, A - 1] is a slip, and no grid of state values.
        if math.prod(axes) == states and (len(axes) == 1 or axes[0] != states):
            return axes, has_actions
    raise ValueError(
        f"q has the shape {shape}, but this env needs {(states, actions)} for action values or "
        f"{(states,)} for state values"
    )


def _spellings(facts: EnvFacts, indexer: Indexer) -> list[Spelling]:
    """The observation itself, its cell on a grid, or its text."""
    observation = cache(indexer.observation)
    spellings: list[Spelling] = [observation, lambda state: str(observation(state))]
    if (grid := facts.description.grid) and grid.cells.size == indexer.size:
        spellings.append(lambda state: divmod(state, grid.cells.shape[1]))
    return spellings


def _shown(key: Any) -> str:
    if isinstance(key, tuple):
        return f"({', '.join(map(_shown, key))})"
    return repr(key.item() if isinstance(key, np.generic) else key)


def _nested(state: Any, action: Any) -> Any:
    return state, action


def _flat(state: Any, action: Any) -> Any:
    return (*state, action) if isinstance(state, tuple) else (state, action)


def _pairs(spell: Spelling, actions: Sequence[Any], join: Callable[[Any, Any], Any]) -> Spelling:
    return cache(lambda state: [join(spell(state), action) for action in actions])
