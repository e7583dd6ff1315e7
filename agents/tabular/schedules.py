"""Numbers that shrink as an agent learns."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qcade import checks
from qcade.jit import inlined

Schedule = float | np.ndarray  # a number or a Decay, for compiled code
_DROPPED_BITS = 42  # of a float64's 52
_FIRST_SLOT = 1023 << 10  # what is then left of 1.0


@dataclass(frozen=True)
class Decay:
    """start × (scale / (scale + n)) ** power.

    n is the visits to the state and action for a learning rate, and the steps so far for
    exploration. Both are saved with the agent, so nothing depends on how `learn` was called.
    Above 2,047, n is rounded down by at most 0.1%.

    Args:
        start: The value at n = 0.
        scale: The n at which it has fallen by a factor of 2 ** power. Above 0.
        power: How fast it goes on falling. At 1, the default, it falls as 1 / n.
    """

    start: float
    scale: float
    power: float = 1.0

    def __post_init__(self) -> None:
        for name in ("start", "scale", "power"):
            object.__setattr__(self, name, checks.number(name, getattr(self, name), 0))
        if self.scale == 0:
            raise ValueError("scale must be above 0")


def checked(name: str, value: float | Decay, high: float = math.inf) -> float | Decay:
    if isinstance(value, Decay):
        checks.number(name, value.start, 0, high)
        return value
    return checks.number(name, value, 0, high)


def value_after(value: float | Decay, counts: Any) -> Any:
    if isinstance(value, Decay):
        return value.start * (value.scale / (value.scale + counts)) ** value.power
    return value


@functools.lru_cache(maxsize=64)
def compiled(value: float | Decay) -> Schedule:
    """The value at each count that `value_at` tells apart."""
    if isinstance(value, Decay):
        counts = ((np.arange(63 << 10) + _FIRST_SLOT) << _DROPPED_BITS).view(np.float64) - 1
        return value_after(value, counts)
    return value


@inlined
def value_at(schedule: Schedule, count: int) -> float:
    """A power costs more than the rest of a step, so it is looked up by count + 1's top bits."""
    if isinstance(schedule, float):
        return schedule
    bits = np.float64(max(count, 0) + 1).view(np.int64)
    return schedule[np.uint64((bits >> _DROPPED_BITS) - _FIRST_SLOT)]
