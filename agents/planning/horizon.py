"""Exact undiscounted returns within a time limit, by backward induction."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from qcade.agents.planning.graph import depths, reachable
from qcade.agents.planning.model import Model, backup, follow, matrix, unit_of
from qcade.envs.jit import kernel
from qcade.envs.threads import in_parts


class _Backups:
    """Backs up `v` a step at a time, from time `left` towards 0.

    `bounds` cuts the states into groups, which take turns. Each must lead only into the next.
    `sums` adds up each state's values before its backups.
    """

    def __init__(
        self, model: Model, states: np.ndarray, bounds: np.ndarray, v: np.ndarray, left: int
    ) -> None:
        self.v, self.sums, self.left, self.period = v, np.zeros_like(v), left, len(bounds) - 1
        self._model, self._states, self._bounds = model, states, bounds
        self._spare = np.zeros_like(v) if self.period == 1 else v
        self._best = np.empty(model.num_states, np.int64)
        self._unit = unit_of(model)

    def some(self, most: int) -> tuple[float, float, float]:
        """Take up to so many steps, and return as `_back_up` does."""

        def run(states: np.ndarray, bounds: np.ndarray, steps: int) -> tuple[float, ...]:
            arrays = self.v, self._spare, self.sums, self._best
            return _back_up(self._model, states, bounds, self.left, steps, *arrays)

        turn = (self.left - 1) % self.period
        if len(self._states) < 4 * self._unit * self.period:
            steps = min(most, turn + 1 + self._unit // len(self._states) * self.period)
            parts = [run(self._states, self._bounds, steps)]
        else:
            group, steps = self._states[self._bounds[turn] : self._bounds[turn + 1]], 1
            parts = in_parts(
                lambda part: run(group, np.array([part.start, part.stop]), 1),
                len(group),
                self._unit,
            )
        self.left -= steps
        if steps % 2:
            self.v, self._spare = self._spare, self.v
        leasts, mosts, sizes = zip(*parts, strict=True)
        return min(leasts), max(mosts), max(sizes)


class _Induction(_Backups):
    """The optimal values `v` at time `left`, from the limit backwards until they settle.

    All values then grow alike, by `drift` in each further period.
    """

    def __init__(self, model: Model, start: np.ndarray, limit: int) -> None:
        depth, period = depths(model, start)
        states = np.flatnonzero(depth[:-1] >= 0).astype(np.uint32)
        # At any one time an episode can only be in one of these groups, so only that is backed up.
        group = depth[states] % period
        bounds = np.append(0, np.bincount(group).cumsum())
        states = states[np.argsort(group, kind="stable")]
        super().__init__(model, states, bounds, np.zeros(model.num_states + 1), limit)
        self._can_end, self._limit, self.drift = depth[-1] >= 0, limit, math.nan

    def go_back_to(self, time: int) -> None:
        while self.left > time and math.isnan(self.drift):
            least, most, size = self.some(self.left - time)
            if self._can_end:
                least, most = min(least, 0.0), max(most, 0.0)
            whole = self.left % self.period == 0 and self._limit - self.left >= self.period
            if whole and most - least <= max(1e-15 * size, 1e-12 * abs(most)):
                self.drift = (least + most) / 2


def optimal_return(model: Model, start: np.ndarray, limit: int) -> float:
    """The most that any policy can expect, one that watches the clock included."""
    best = _Induction(model, start, limit)
    best.go_back_to(0)
    later = best.left // best.period * best.drift if best.left else 0
    return float((start * best.v[:-1]).sum()) + later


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
    pay = np.append(chain.reward, 0)
    calm, unpaid = 1e-15 * np.abs(pay[states]).max(), chain.paying(np.zeros(chain.num_states))
    later = _Backups(unpaid, states, np.array([0, len(states)]), pay, limit)
    while later.left:
        least, most, _ = later.some(later.left)
        if max(most, -least) <= calm:
            break
    return float((start * (later.sums + float(later.left) * later.v)[:-1]).sum())


@kernel
def _back_up(
    model: Model, states: np.ndarray, bounds: np.ndarray, left: int, steps: int, v: np.ndarray,
    spare: np.ndarray, sums: np.ndarray, best: np.ndarray,
) -> tuple[float, float, float]:  # fmt: skip
    """The last step's least and most change, and largest value. Each step swaps `v` and `spare`."""
    least = most = size = 0.0
    for time in range(left - 1, left - 1 - steps, -1):
        turn = time % (len(bounds) - 1)
        group = states[bounds[turn] : bounds[turn + 1]]
        least, most = backup(model, 1.0, group, v, spare, best)
        size = 0.0
        for state in group:
            size = max(size, abs(spare[state]))
            sums[state] += v[state]
        v, spare = spare, v
    return least, most, size
