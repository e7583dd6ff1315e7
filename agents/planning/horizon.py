"""Exact undiscounted returns within a time limit, by backward induction."""

from collections.abc import Iterator, Sequence

import numpy as np

from qcade.agents.planning.graph import depths, reachable
from qcade.agents.planning.model import Model, backup, follow, matrix
from qcade.envs.jit import kernel

_OUTCOMES_PER_CALL = 50_000_000  # Ctrl-C is heard between calls


class _Induction:
    """The optimal values `v` at time `left`, from the limit backwards until they settle."""

    def __init__(self, model: Model, start: np.ndarray, limit: int) -> None:
        depth, self.period = depths(model, start)
        states = np.flatnonzero(depth[:-1] >= 0).astype(np.uint32)
        # At any one time an episode can only be in one of these groups, so only that is backed up.
        group = depth[states] % self.period
        bounds = np.append(0, np.bincount(group).cumsum())
        self._fixed = model, states[np.argsort(group, kind="stable")], bounds, depth[-1] >= 0, limit
        self._most_steps = 1 + self.period * _OUTCOMES_PER_CALL // len(model.successor)
        self.v, self._spare = np.zeros((2, model.num_states + 1))
        self._best = np.empty(model.num_states, np.int64)
        self.left, self.drift = limit, np.nan

    def go_back_to(self, time: int) -> None:
        while self.left > time and np.isnan(self.drift):
            steps = min(self.left - time, self._most_steps)
            self.left, self.drift = _induct(
                *self._fixed, self.left, steps, self.v, self._spare, self._best
            )


def optimal_return(model: Model, start: np.ndarray, limit: int) -> float:
    """The most that any policy can expect, one that watches the clock included."""
    best = _Induction(model, start, limit)
    best.go_back_to(0)
    return float(start @ best.v[:-1]) + (best.left // best.period * best.drift if best.left else 0)


def action_gaps(
    model: Model, start: np.ndarray, limit: int, visited: Sequence[np.ndarray] | np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """For the states visited at each time, latest first: what each action loses to the best."""
    best, moves, count = _Induction(model, start, limit), matrix(model), model.num_actions
    for time in reversed(range(len(visited))):
        best.go_back_to(time + 1)  # settled values only rise together, which leaves the gaps alone
        pairs = (visited[time].astype(np.int64)[:, None] * count + np.arange(count)).ravel()
        q = (model.reward[pairs] + moves[pairs] @ best.v).reshape(-1, count)
        yield time, (1 - model.noise) * (q.max(axis=1, keepdims=True) - q)


def policy_return(model: Model, start: np.ndarray, limit: int, policy: np.ndarray) -> float:
    """What a policy expects: actions [S], or probabilities [S, A]."""
    chain = follow(model, policy)
    states = reachable(chain, start)
    # pay[s] is the reward expected t steps after s, so the return is the sum of start·pay over t.
    pay, spare = np.append(chain.reward, 0), np.zeros(chain.num_states + 1)
    calm = 1e-15 * np.abs(pay[states]).max()
    chain = chain.paying(np.zeros(chain.num_states))
    best = np.empty(chain.num_states, np.int64)
    left, total = limit, 0.0
    while left:
        steps = min(left, 1 + _OUTCOMES_PER_CALL // len(chain.successor))
        left, gained = _collect(chain, states, start, calm, left, steps, pay, spare, best)
        total += gained
    return total


@kernel
def _induct(
    model: Model, states: np.ndarray, bounds: np.ndarray, can_end: bool, limit: int, left: int,
    steps: int, v: np.ndarray, spare: np.ndarray, best: np.ndarray,
) -> tuple[int, float]:  # fmt: skip
    """Returns the steps left and, once all values grow alike, what each further period adds."""
    period = len(bounds) - 1
    for _ in range(steps):
        left -= 1
        group = states[bounds[left % period] : bounds[left % period + 1]]
        least, most = backup(model, 1.0, group, v, spare, best)
        size = 0.0
        for state in group:
            v[state] = spare[state]
            size = max(size, abs(v[state]))
        if can_end:
            least, most = min(least, 0.0), max(most, 0.0)
        if left % period == 0 and limit - left >= period and most - least <= 1e-15 * size:
            return left, (least + most) / 2
    return left, np.nan


@kernel
def _collect(
    chain: Model, states: np.ndarray, start: np.ndarray, calm: float, left: int, steps: int,
    pay: np.ndarray, spare: np.ndarray, best: np.ndarray,
) -> tuple[int, float]:  # fmt: skip
    total = 0.0
    for _ in range(steps):
        least, most = backup(chain, 1.0, states, pay, spare, best)
        expected = 0.0
        for state in states:
            expected += start[state] * pay[state]
            pay[state] = spare[state]
        if max(most, -least) <= calm:
            return 0, total + left * expected
        total, left = total + expected, left - 1
    return left, total
