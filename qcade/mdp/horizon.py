"""Exact undiscounted returns within a time limit, by backward induction."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from qcade.jit import kernel
from qcade.mdp.graph import closed_classes, depths, state_graph
from qcade.mdp.model import STOP, Model, backup, follow, matrix, unit_of
from qcade.mdp.policy_iteration import chain_values
from qcade.threads import in_parts

_BLOCK = 840  # steps: a multiple of every period up to 8
_MOST_DENSE_STATES = 3000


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

    def advance(self, most: int) -> tuple[float, float, float]:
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


class _BackwardInduction(_Backups):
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
            least, most, size = self.advance(self.left - time)
            if self._can_end:
                least, most = min(least, 0.0), max(most, 0.0)
            whole = self.left % self.period == 0 and self._limit - self.left >= self.period
            if whole and most - least <= max(1e-15 * size, 1e-12 * abs(most)):
                self.drift = (least + most) / 2


def optimal_return(model: Model, start: np.ndarray, limit: int) -> float:
    """The most that any policy can expect, one that watches the clock included."""
    best = _BackwardInduction(model, start, limit)
    best.go_back_to(0)
    later = best.left // best.period * best.drift if best.left else 0
    return float((start * best.v[:-1]).sum()) + later


def action_gaps(
    model: Model, start: np.ndarray, limit: int, visited: Sequence[np.ndarray] | np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """For the states visited at each time, latest first: what each action loses to the best."""
    best, moves, count = _BackwardInduction(model, start, limit), matrix(model), model.num_actions
    for time in reversed(range(len(visited))):
        best.go_back_to(time + 1)  # settled values only rise together, which leaves the gaps alone
        pairs = (visited[time].astype(np.int64)[:, None] * count + np.arange(count)).ravel()
        q = (model.reward[pairs] + moves[pairs] @ best.v).reshape(-1, count)
        yield time, (1 - model.noise) * (q.max(axis=1, keepdims=True) - q)


def policy_return(model: Model, start: np.ndarray, limit: int, policy: np.ndarray) -> float:
    """What a policy expects within the limit: actions [S], or probabilities [S, A]."""
    chain = follow(model, policy)
    depth, period = depths(chain, start)
    states, start = np.flatnonzero(depth[:-1] >= 0).astype(np.uint32), np.append(start, 0)
    # Backups without rewards turn r into Pᵗr, and the return is start · Σ Pᵗr over t.
    r = np.append(chain.reward, 0)
    rounding, moves = 1e-15 * np.abs(r[states]).max(), chain.paying(np.zeros(chain.num_states))
    later = _Backups(moves, states, np.array([0, len(states)]), r, limit)
    block, earned = _BLOCK, 0.0
    for count in itertools.count():
        before, stop = later.v[states], max(later.left - block, 0)
        while later.left > stop:
            least, most, _ = later.advance(later.left - stop)
            if max(most, -least) <= rounding or not later.left:
                return earned + float((start * (later.sums + float(later.left) * later.v)).sum())
        if np.abs(later.v[states] - before).max() <= rounding:  # it cycles, so every block is alike
            alike = (later.left - 1) // block
            later.sums *= 1.0 + alike
            later.left -= alike * block
        earned += float((start * later.sums).sum())
        later.sums[:], block = 0, _BLOCK + -_BLOCK % period
        done, rest = limit - later.left, None
        if later.left > 10 * done and count & (count - 1) == 0:  # after 1, 2, 3, 5, 9, … blocks
            rest = _by_squaring(chain, states, later.v, later.left, done)
        if rest is None and later.left > 20 * done and count in (0, 16):
            rest = _once_absorbed(chain, states, later.v, later.left, rounding)
        if rest is not None:
            break
    return earned + float((start[states] * rest).sum())


def _by_squaring(
    chain: Model, states: np.ndarray, r: np.ndarray, steps: int, done: int
) -> np.ndarray | None:
    """Σ Pᵗr over so many steps, from P, P², P⁴, …, unless that costs more than those `done`."""
    kept = np.append(states, chain.num_states)
    power = state_graph(chain)[kept][:, kept]
    power += sparse.diags_array(1.0 * (kept == chain.num_states))
    if len(kept) ** 3 <= min(4 * power.nnz * done, _MOST_DENSE_STATES**3):
        power = power.toarray()
    total, span = np.zeros(len(kept)), r[kept]
    for bit in reversed(f"{steps:b}"):
        if sparse.issparse(power) and power.nnz > 3 * len(kept):
            return None  # only a chain with little chance in it stays sparse
        if bit == "1":
            total = span + power @ total
        span, power = span + power @ span, power @ power
        power = sparse.diags_array(1 / power.sum(axis=1)) @ power  # or rounding would double too
    return total[:-1]


def _once_absorbed(
    chain: Model, states: np.ndarray, r: np.ndarray, steps: int, rounding: float
) -> np.ndarray | None:
    """Σ Pᵗr as steps·gain + bias, if the chain all but surely comes to where Pr = r."""
    labels, closed = closed_classes(chain)
    reached = np.bincount(states, minlength=chain.num_states) > 0
    recurrent, transient = reached & closed[labels], reached & ~closed[labels]
    if (np.abs(matrix(chain) @ r - r[:-1])[recurrent] > rounding).any():
        return None
    stopped = follow(chain, np.where(transient, 0, STOP))

    def total(reward: np.ndarray) -> np.ndarray:
        return chain_values(stopped.paying(reward), 1.0, np.zeros(len(r)))[:-1]

    # By Markov's inequality, at most 1/e of the episodes outlast each e longest hitting times.
    hitting_time = total(transient * 1.0)
    if not (hitting_time.min() >= 0 and 100 * hitting_time.max() < steps):
        return None
    gain = total(recurrent * r[:-1])
    return (float(steps) * gain + total(transient * (r[:-1] - gain)))[states]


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
