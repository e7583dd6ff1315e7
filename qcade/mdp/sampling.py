"""The one rule by which a table is sampled: in compiled loops, and from Python draw for draw.

Action noise takes one draw. A run of several outcomes takes another, and yields the first outcome
whose cumulative probability exceeds it. What is certain takes none.
"""

from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qcade.jit import inlined, kernel
from qcade.rng import Stream, uniform


class Table(NamedTuple):
    """What compiled code needs of an MDP to sample it."""

    first: np.ndarray
    cumulative: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    start_states: np.ndarray
    start_cumulative: np.ndarray
    num_actions: int
    noise: float


@kernel
def accumulate(first: np.ndarray, probability: np.ndarray, cumulative: np.ndarray) -> None:
    for pair in range(len(first) - 1):
        total = 0.0
        for outcome in range(first[pair], first[pair + 1]):
            total += probability[outcome]
            cumulative[outcome] = total


@inlined
def _pick(cumulative: np.ndarray, low: int, high: int, stream: Stream) -> tuple[Stream, int]:
    if high - low > 1:
        stream, draw = uniform(stream)
        count = high - low
        while count > 1:
            half = count >> 1
            low += half * (cumulative[np.uint64(low + half - 1)] <= draw)
            count -= half
    return stream, low


@inlined
def noisy_action(action: int, num_actions: int, noise: float, stream: Stream) -> tuple[Stream, int]:
    """With chance `noise`, a uniformly random action in place of the chosen one."""
    if noise > 0:
        stream, draw = uniform(stream)
        if draw < noise:
            action = int(draw / noise * num_actions)
    return stream, action


@inlined
def sample_start(table: Table, stream: Stream) -> tuple[Stream, int]:
    stream, index = _pick(table.start_cumulative, 0, len(table.start_states), stream)
    return stream, table.start_states[index]


@inlined
def sample_step(
    table: Table, state: int, action: int, stream: Stream
) -> tuple[Stream, int, float, bool]:
    """The advanced stream, the next state, the reward, and whether the episode terminated."""
    stream, action = noisy_action(action, table.num_actions, table.noise, stream)
    picked = pair = state * table.num_actions + action
    if len(table.cumulative) >= len(table.first):  # or else each pair has just the one outcome
        low, high = table.first[np.uint64(pair)], table.first[np.uint64(pair + 1)]
        stream, picked = _pick(table.cumulative, int(np.int64(low)), int(np.int64(high)), stream)
    outcome = np.uint64(picked)  # unsigned indices skip Numba's test for negative ones
    return stream, table.next_state[outcome], table.reward[outcome], table.terminated[outcome]


Draw = Callable[[], float]


class PythonSampler:
    """The same rule for one step at a time, where a compiled call would cost more than the step.

    Memoryviews hand out Python numbers fast, at any size and with no object per state.
    """

    def __init__(self, table: Table) -> None:
        self._table = table
        self._first, self._cumulative = table.first.data, table.cumulative.data
        self._next_state, self._reward = table.next_state.data, table.reward.data
        self._terminated = table.terminated.data
        self._num_actions, self._noise = table.num_actions, table.noise

    def start(self, draw: Draw) -> int:
        states, last = self._table.start_states.data, len(self._table.start_states) - 1
        cumulative = self._table.start_cumulative.data
        return states[bisect_right(cumulative, draw(), 0, last) if last else 0]

    def step(self, state: int, action: int, draw: Draw) -> tuple[int, float, bool]:
        if self._noise and (chance := draw()) < self._noise:
            action = int(chance / self._noise * self._num_actions)
        pair = state * self._num_actions + action
        outcome, last = self._first[pair], self._first[pair + 1] - 1
        if last > outcome:
            outcome = bisect_right(self._cumulative, draw(), outcome, last)
        return self._next_state[outcome], self._reward[outcome], self._terminated[outcome]  # type: ignore[return-value]
