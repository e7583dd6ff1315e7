"""What a learning rate may depend on. Each is an order of the steps along which it never rises."""

from typing import NamedTuple

import numpy as np

from qcade.tutor.steps import Steps


class Clocks(NamedTuple):
    """Counts at each step: the one that the rate follows, and those that ε may follow."""

    rate: np.ndarray
    times: tuple[np.ndarray, ...]


class Schedule(NamedTuple):
    name: str
    order: np.ndarray
    factor: np.ndarray  # [steps]: a part of the rate that is taken as known
    clocks: Clocks | None = None  # where Expected SARSA's ε does not keep to that order


def schedules(steps: Steps) -> list[Schedule]:
    ones = np.ones(len(steps))
    found = [Schedule("with time", steps.index, ones)]
    apart = []
    pairs = steps.state * steps.row.shape[1] + steps.column
    for counted in _ways_to_count(steps):
        visits = _running_counts(pairs, counted)
        name = "with the visits to " + ("(s, a)" if steps.has_actions else "s")
        by_pair = Schedule(name, np.argsort(visits, kind="stable"), ones)
        found.append(by_pair)
        if steps.has_actions:
            stays = _running_counts(steps.state, counted)
            by_state = Schedule("with the visits to s", np.argsort(stays, kind="stable"), ones)
            # 1/N is common enough to be tried as it is, beside an ε that falls with time.
            found += [Schedule(name, steps.index, 1 / visits), by_state]
            times = np.cumsum(counted & np.roll(steps.last, 1)), np.cumsum(counted)
            apart.append(by_pair._replace(clocks=Clocks(visits, times)))
            apart.append(by_state._replace(clocks=Clocks(stays, times)))
    return found + apart


def timed(schedule: Schedule, clocks: Clocks) -> list[Schedule]:
    """That schedule, with a rate that follows each of the times that ε may follow."""
    return [schedule._replace(clocks=clocks._replace(rate=time)) for time in clocks.times]


def _ways_to_count(steps: Steps) -> list[np.ndarray]:
    """Test episodes count no visits, but where all values are 0 they look like any other."""
    tests = ~steps.learning & steps.in_episodes_with((steps.reward != 0) | (steps.old != 0))
    greedy = ~steps.learning & ~steps.in_episodes_with(steps.column != steps.row.argmax(axis=1))
    if not tests.any():
        return [~tests]
    return [~tests, ~(tests | greedy), np.ones(len(steps), bool)]


def _running_counts(keys: np.ndarray, counted: np.ndarray) -> np.ndarray:
    keys = np.where(counted, keys, -1)
    order = np.argsort(keys, kind="stable")
    counts = np.empty(len(keys))
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order]) + 1
    return counts
