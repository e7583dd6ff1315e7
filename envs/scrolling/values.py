"""Solved levels, and Q* of their states."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qcade import checks
from qcade.envs.scrolling.physics import NOTHING, NUM_ACTIONS, advance
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.search import first_slot, hash_table, slot_of
from qcade.envs.scrolling.state import DEAD, OUTCOME_SHIFT, PERIOD, PLAYING, WON
from qcade.envs.scrolling.tiles import NOTES, Level
from qcade.jit import inlined, kernel, prefetch
from qcade.lanes import array_at

# Where a solved level's arrays lie, so that one call of a kernel can read any number of levels.
_CARD = np.dtype(
    [(name, np.uintp) for name in ("level", "keys", "values", "slots")]
    + [(name, np.intp) for name in ("num_columns", "num_keys", "num_slots")]
    + [(name, np.float64) for name in ("gamma", "slip", "sticky", "negligible")]
)


_NO_PREVIOUS = np.array([NOTHING], np.int64)


class LevelValues:
    """What `solve_level` returns. It keeps a value for each state, and the physics gives Q back."""

    def __init__(
        self, rules: Rules, level: Level, keys: np.ndarray, values: np.ndarray, gamma: float,
        slip: float, sticky: float,
    ) -> None:  # fmt: skip
        self.rules, self._arguments = rules, (rules, level, keys, values, gamma, slip, sticky)
        slots = hash_table(keys, len(keys) * 5 // 4 + 1)
        self._arrays = level, keys, values, slots
        self.nbytes = sum(array.nbytes for array in self._arrays)
        # No chance is too small to count if it leads to -inf.
        negligible = -1.0 if sticky and values.min() == -np.inf else 1e-7
        addresses = (array.ctypes.data for array in self._arrays)
        card = *addresses, len(level), len(keys), len(slots), gamma, slip, sticky, negligible
        self._card = np.array(card, _CARD).tobytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments  # a copy's arrays lie elsewhere

    def q(self, keys: ArrayLike, previous_actions: ArrayLike | None = None) -> np.ndarray:
        """Q* of states of this level, as `q_values` gives it."""
        return q_values([self], keys, previous_actions)


def q_values(
    solved: Sequence[LevelValues], keys: ArrayLike, previous_actions: ArrayLike | None = None
) -> np.ndarray:
    """Q* as float32 [N, 7], which is 0 where the game has ended.

    Args:
        solved: The level of each state, or one for all. They are of one game.
        keys: [N] packed states.
        previous_actions: The last action executed before each state, or one for all.
            By default it is the first of an episode.
    """
    solved, keys = tuple(solved), np.asarray(keys)  # the tuple keeps the levels alive
    if keys.ndim != 1 or (keys.size and keys.dtype.kind not in "iu"):
        raise ValueError(f"keys must be integers of shape [N], not {keys.dtype} {keys.shape}")
    previous = _NO_PREVIOUS
    if previous_actions is not None:
        previous = checks.indices("previous_actions", previous_actions, NUM_ACTIONS).flatten()
    for name, count in (("levels", len(solved)), ("previous actions", len(previous))):
        if count not in (1, len(keys)):
            raise ValueError(f"got {count} {name} for {len(keys)} states")
    cards = np.frombuffer(b"".join([each._card for each in solved]), _CARD)
    q = np.empty((len(keys), NUM_ACTIONS), np.float32)
    after = np.empty(q.shape, np.int64)
    if not len(keys):
        return q
    rules = solved[0].rules
    if (stranger := _look_ahead(rules, cards, keys.astype(np.int64), previous, after, q)) >= 0:
        raise ValueError(f"{keys[stranger]}, at position {stranger}, is not a state of its level")
    return q


@kernel
def _look_ahead(
    rules: Rules,
    cards: np.ndarray,
    keys: np.ndarray,
    previous: np.ndarray,
    after: np.ndarray,
    q: np.ndarray,
) -> int:
    """Returns the place of the first key that its level does not have, or -1.

    Each stage is a short loop of its own, so that many reads of memory are under way at once.
    """
    for i in range(len(keys)):
        ended = DEAD <= keys[i] >> OUTCOME_SHIFT <= WON
        if not ended and _node(cards[min(i, len(cards) - 1)], keys[i]) < 0:
            return i
    for i in range(len(keys)):
        card = cards[min(i, len(cards) - 1)]
        for action in range(NUM_ACTIONS):
            after[i, action], q[i, action] = _step(rules, card, keys[i], action)
            _fetch_slot(card, after[i, action])
    for i in range(len(keys)):
        for action in range(NUM_ACTIONS):
            _fetch_value(cards[min(i, len(cards) - 1)], after[i, action])
    for i in range(len(keys)):
        card = cards[min(i, len(cards) - 1)]
        for action in range(NUM_ACTIONS):
            key = after[i, action]
            if key >> OUTCOME_SHIFT == PLAYING:
                ahead = (
                    _sticky_value(rules, card, key, action) if card.sticky else _value(card, key)
                )
                q[i, action] += card.gamma * ahead
        if card.slip or card.sticky:
            _add_chance(card, q[i], previous[min(i, len(previous) - 1)])
    return -1


@inlined
def _add_chance(card: Any, q: np.ndarray, previous: int) -> None:
    """From the values of executing each action to those of choosing it."""
    repeated, mean = q[previous], 0.0
    for value in q:
        mean += value / NUM_ACTIONS
    for action in range(NUM_ACTIONS):
        chosen = _share(1 - card.slip, q[action]) + _share(card.slip, mean)
        q[action] = _share(1 - card.sticky, chosen) + _share(card.sticky, repeated)


@kernel
def _sticky_value(rules: Rules, card: Any, key: int, previous: int) -> float:
    """A state's value after an action, which is followed for as long as it may stick.

    If that comes round to a state again (Brent's method), the laps are a geometric series.
    """
    earlier, earlier_weight, lap, weight, mark, steps = 0.0, 1.0, 0.0, 1.0, key, 0
    while key >> OUTCOME_SHIFT == PLAYING and earlier_weight * weight > card.negligible:
        free = _share(1 - card.sticky, _value(card, key))
        if free == -np.inf:
            return free
        key, reward = _step(rules, card, key, previous)
        lap += weight * (free + card.sticky * reward)
        weight, steps = weight * card.sticky * card.gamma, steps + 1
        if key == mark:
            return earlier + earlier_weight * lap / (1 - weight)
        if steps & (steps - 1) == 0:
            earlier, earlier_weight = earlier + earlier_weight * lap, earlier_weight * weight
            lap, weight, mark = 0.0, 1.0, key
    return earlier + earlier_weight * lap


@inlined
def _step(rules: Rules, card: Any, key: int, action: int) -> tuple[int, float]:
    return advance(
        rules, array_at(card.level, (card.num_columns, rules.rows + NOTES), np.uint8), key, action
    )[:2]


@inlined
def _value(card: Any, key: int) -> float:
    """Given that no action sticks."""
    values = array_at(card.values, (card.num_keys, PERIOD), np.float32)
    return values[_node(card, key), key % PERIOD]


@inlined
def _fetch_slot(card: Any, key: int) -> None:
    slots = array_at(card.slots, (card.num_slots,), np.int32)
    prefetch(slots, first_slot(slots, key - key % PERIOD))


@inlined
def _fetch_value(card: Any, key: int) -> None:
    """From the node in the key's first slot, which is most often its own."""
    slots = array_at(card.slots, (card.num_slots,), np.int32)
    node = max(slots[first_slot(slots, key - key % PERIOD)], 0)
    prefetch(array_at(card.keys, (card.num_keys,), np.int64), node)
    prefetch(
        array_at(card.values, (card.num_keys * PERIOD,), np.float32), node * PERIOD + key % PERIOD
    )


@inlined
def _node(card: Any, key: int) -> int:
    keys = array_at(card.keys, (card.num_keys,), np.int64)
    slots = array_at(card.slots, (card.num_slots,), np.int32)
    return slots[slot_of(keys, slots, key - key % PERIOD)]


@inlined
def _share(chance: float, value: float) -> float:
    """What cannot happen does not count, even if it is infinite."""
    return chance * value if chance else 0.0
