"""Each transition, with the table's rows before and after the loop's answer to it."""

import struct
from functools import cached_property

import numpy as np

# state, action, reward, next state, terminated, truncated, episode, and the episode's first state
TRANSITION = struct.Struct("<qqdq??qq")
_FIELDS = np.dtype("<i8,<i8,<f8,<i8,?,?,<i8,<i8")
ROWS = 5  # of a step: those of s and s' before, and those of s, s' and the first state after


class Steps:
    """Arrays with an entry for each step. A table of state values has one column."""

    def __init__(self, transitions: bytes, rows: np.ndarray, has_actions: bool) -> None:
        fields = np.frombuffer(transitions, _FIELDS)
        self.state, self.action, self.reward, self.next_state = (fields[f"f{i}"] for i in range(4))
        self.terminated, self.truncated = fields["f4"], fields["f5"]
        self.episode, self.first_state = fields["f6"], fields["f7"]
        self.has_actions, self.index = has_actions, np.arange(len(fields))
        self.column = self.action * has_actions
        rows = rows[..., : None if has_actions else 1].astype(float).swapaxes(0, 1)
        own = self.column[:, None] == np.arange(rows.shape[2])
        own_next = own & (self.state == self.next_state)[:, None]
        _fill_in_defaults(rows[:2], rows[2:4], np.array([own, own_next]))
        self.missing = np.isnan(rows)
        self.guessed = self.missing[0][own] | self.missing[1].any(axis=1)
        rows[self.missing] = 0
        self.row, self.next_row, self.row_after, self.next_row_after, self.first_row_after = rows
        self.old, self.new = self.row[own], self.row_after[own]
        self.changed = self.old != self.new
        single = np.array_equal(self.new, self.new.astype(np.float32))
        self.precision = 8 * float(np.finfo(np.float32 if single else float).eps)

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def last(self) -> np.ndarray:
        """The steps that no other of their episode follows."""
        return np.append(np.diff(self.episode) != 0, True)

    @cached_property
    def inner(self) -> np.ndarray:
        """The steps at which every rule bootstraps."""
        return ~(self.last | self.terminated | self.truncated)

    @cached_property
    def timed_out(self) -> np.ndarray:
        """By the env's limit, or by the loop's own: its longest episodes, if it cut them short."""
        lengths = np.bincount(self.episode)[self.episode]
        cut = self.last & ~self.terminated & (lengths == lengths.max())
        return ~self.terminated & (self.truncated | (cut & (cut.sum() > 1)))

    @cached_property
    def next_column(self) -> np.ndarray:
        """The action that came next. It means nothing at the last step of an episode."""
        return np.roll(self.column, -1)

    @cached_property
    def learning(self) -> np.ndarray:
        """The steps of episodes that changed the table. Others may only be testing it."""
        return self.in_episodes_with(self.changed)

    def in_episodes_with(self, mask: np.ndarray) -> np.ndarray:
        return np.bincount(self.episode, mask)[self.episode] > 0

    @cached_property
    def changes_in_row(self) -> np.ndarray:
        return (self.row != self.row_after) & ~self.missing[0]

    @cached_property
    def changes_in_next_row(self) -> np.ndarray:
        """Setting a terminal state's values to 0 is part of the textbook's algorithm."""
        cleared = self.terminated & ~self.next_row_after.any(axis=1)
        return (self.next_row != self.next_row_after) & ~cleared[:, None] & ~self.missing[1]

    @cached_property
    def changes_in_first_row(self) -> np.ndarray:
        begins = np.roll(self.last, 1)[:, None]
        before = np.where(begins, self.row, np.roll(self.first_row_after, 1, axis=0))
        missing = np.where(begins, self.missing[0], np.roll(self.missing[4], 1, axis=0))
        return (before != self.first_row_after) & ~missing

    @cached_property
    def changed_while_away(self) -> np.ndarray:
        """The steps that reach a state whose row is not as it was left."""
        states = np.stack([self.state, self.next_state], axis=1).ravel()
        order = np.argsort(states, kind="stable")

        def sightings(rows: np.ndarray, next_rows: np.ndarray) -> np.ndarray:
            return np.stack([rows, next_rows], axis=1).reshape(len(states), -1)[order]

        found = sightings(self.row, self.next_row)[1:]
        left = sightings(self.row_after, self.next_row_after)[:-1]
        differs = ((found != left) & ~sightings(*self.missing[2:4])[:-1]).any(axis=1)
        again = (np.diff(states[order]) == 0) & (np.diff(order // 2) != 0)
        return np.isin(self.index, order[1:][differs & again] // 2)

    @cached_property
    def strays(self) -> np.ndarray:
        """The steps that show a change in any entry but that of the state and the action."""
        elsewhere = self.changes_in_next_row.any(axis=1) & (self.state != self.next_state)
        own = self.changes_in_row[self.index, self.column]
        return (self.changes_in_row.sum(axis=1) > own) | elsewhere | self.changed_while_away


def _fill_in_defaults(before: np.ndarray, after: np.ndarray, updated: np.ndarray) -> None:
    """Give a value in `before` to each of a dict's entries that appears with no update due.

    If most of an action's entries appear with one value, that is the dict's default, and the others
    were written to. If not, as with random first values, each had its value from the start.
    """
    appeared = np.isnan(before) & ~np.isnan(after) & ~updated
    for column in np.flatnonzero(appeared.any(axis=(0, 1))):
        where = appeared[..., column]
        values = after[where, column]
        default = np.median(values)
        before[where, column] = default if np.mean(values == default) > 0.5 else values
