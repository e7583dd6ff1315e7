"""What a learning rate may depend on. Each is an order of the steps along which it never rises."""

from typing import NamedTuple

import numpy as np

from qcade.tutor.steps import Steps


class Schedule(NamedTuple):
    name: str
    order: np.ndarray
    factor: np.ndarray  # [steps]: a part of the rate that is taken as known


def schedules(steps: Steps) -> list[Schedule]:
    ones = np.ones(len(steps))
    found = [Schedule("with time", steps.index, ones)]
    pairs = steps.state * steps.row.shape[1] + steps.column
    for counted in _ways_to_count(steps):
        visits = _running_counts(pairs, counted)
        name = "with the visits to " + ("(s, a)" if steps.has_actions else "s")
        found.append(Schedule(name, np.argsort(visits, kind="stable"), ones))
        if steps.has_actions:
            found.append(
                Schedule(name, steps.index, 1 / visits)
            )  # beside an ε that falls with time
            order = np.argsort(_running_counts(steps.state, counted), kind="stable")
            found.append(Schedule("with the visits to s", order, ones))
    return found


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
