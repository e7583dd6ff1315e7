"""Exact undiscounted returns within a time limit, by backward induction."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from qcade.mdp.graph import closed_classes, depths, state_graph
from qcade.mdp.model import STOP, Model, follow, matrix
from qcade.mdp.policy_iteration import chain_values
from qcade.mdp.sweeps import Backups, OptimalBackups, Ranges, split_off_steady

_BLOCK = 840  # steps: a multiple of every period up to 8
_MOST_DENSE_STATES = 3000
_SETTLED = 1e-12  # sweeps stop once the rest is sure to within this share
_SLOWEST_FADE = 0.9999  # beyond it, rounding alone exceeds that share
_SAMPLE = 1000  # states


class _BackwardInduction(OptimalBackups):
    """The optimal values `v` at time `left`, from the limit backwards until they settle.

    All values then grow alike, by `drift` in each further period.
    """

    def __init__(self, model: Model, start: np.ndarray, limit: int) -> None:
        super().__init__(model, *depths(model, start), limit)
        self._limit, self.drift = limit, math.nan

    def go_back_to(self, time: int) -> None:
        while self.left > time and math.isnan(self.drift):
            least, most, low, high = self.advance(self.left - time)
            whole = self.left % self.period == 0 and self._limit - self.left >= self.period
            if whole and most - least <= max(1e-15 * max(high, -low), _SETTLED * abs(most)):
                self.drift = (least + most) / 2


def optimal_return(model: Model, start: np.ndarray, limit: int) -> float:
    """The most that any policy can expect, one that watches the clock included."""
    earned, start = split_off_steady(model, start, limit)
    if not start.any():
        return earned
    best = _BackwardInduction(model, start, limit)
    best.go_back_to(0)
    later = best.left // best.period * best.drift * float(start.sum()) if best.left else 0
    return earned + _mean(start, best.v) + later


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


def policy_return(
    model: Model, start: np.ndarray, limit: int, policy: np.ndarray, floor: float = -math.inf
) -> float:
    """What a policy expects within the limit: actions [S], or probabilities [S, A].

    It gives up, and returns `floor`, once it is sure to come out below that.
    """
    chain = follow(model, policy)
    return _chain_return(chain, chain.reward, start, limit, floor)


def uniform_return(model: Model, start: np.ndarray, limit: int) -> float:
    """What uniformly random actions expect within the limit."""
    uniform = np.broadcast_to(1 / model.num_actions, (model.num_states, model.num_actions))
    if model.num_states > _SAMPLE and limit <= _BLOCK:
        # Where the actions lead apart, their chain would only be a copy of the whole model.
        merged = follow(model._replace(num_states=_SAMPLE), uniform[:_SAMPLE])
        if len(merged.successor) > 0.9 * model.first[_SAMPLE * model.num_actions]:
            reward = np.einsum("sa->s", model.reward.reshape(uniform.shape)) / model.num_actions
            return _chain_return(model, reward, start, limit, -math.inf)
    return policy_return(model, start, limit, uniform)


def _chain_return(
    chain: Model, reward: np.ndarray, start: np.ndarray, limit: int, floor: float
) -> float:
    """Within one block of steps, `chain` may have several actions, which are equally likely."""
    earned, start = split_off_steady(chain, start, limit)
    depth, period = depths(chain, start)
    states = (depth[:-1] >= 0).nonzero()[0]
    if not len(states):
        return earned
    # Backups without rewards turn r into Pᵗr, and the return is start · Σ Pᵗr over t.
    r, sums = np.zeros((2, len(depth)))
    r[:-1] = reward
    size, share = np.abs(r[states]).max(), float(start.sum())
    later, block = Backups(chain, depth, 1, r, limit, sums), _BLOCK
    rounding, fade, spread = 1e-15 * size, 1.0, 0.0
    for count in itertools.count():
        before, stop = later.v[states], max(later.left - block, 0)
        while later.left > stop:
            was = later.left
            sweep = least, most, low, high = later.advance(was - stop, fade)
            left, still = later.left, fade == 1 and max(most, -least) <= rounding
            # Every reward still to be expected lies between `low` and `high`.
            if not left or still or high - low <= max(rounding, _SETTLED * abs(low)):
                return earned + _mean(start, sums + float(left) * later.v)
            due = floor > -math.inf and left % 4 == 0
            if due and earned + _mean(start, sums) + left * high * share < floor:
                return floor
            if fade < 1 and (error := _error_of_series(sweep, fade)) < _SETTLED * size:
                total = earned + _mean(start, sums) + _series(start, later, fade)
                if left * share * error <= _SETTLED * abs(total):
                    return total
            fading = was - left == 1 and high - low < _SLOWEST_FADE * spread
            fade, spread = (high - low) / spread if fading else 1.0, high - low
        if np.abs(later.v[states] - before).max() <= rounding:  # it cycles, so every block is alike
            alike = (later.left - 1) // block
            sums *= 1.0 + alike
            later.left -= alike * block
        earned += _mean(start, sums)
        sums[:], block = 0, _BLOCK + -_BLOCK % period
        done, rest = limit - later.left, None
        if later.left > 10 * done and count & (count - 1) == 0:  # after 1, 2, 3, 5, 9, … blocks
            rest = _by_squaring(chain, states, later.v, later.left, done)
        if rest is None and later.left > 20 * done and count in (0, 16):
            rest = _once_absorbed(chain, states, later.v, later.left, rounding)
        if rest is not None:
            break
    return earned + float((start[states] * rest).sum())


def _series(start: np.ndarray, later: Backups, fade: float) -> float:
    """The rewards still to come, if each is `fade` times the one before, plus a constant."""
    first = _mean(start, later.v)
    last = (first - fade * _mean(start, later.previous)) / (1 - fade)
    return later.left * last + (first - last) * (1 - fade**later.left) / (1 - fade)


def _error_of_series(sweep: Ranges, fade: float) -> float:
    """A bound for each term. Pr - fade · r is constant to within its range, now and ever after."""
    rounding = 5e-16 * max(sweep.high, -sweep.low)
    return (sweep.most - sweep.least + rounding) / (1 - fade)


def _mean(start: np.ndarray, v: np.ndarray) -> float:
    return float((start * v[:-1]).sum())  # BLAS would round by the number of its threads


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
