"""Undiscounted backups, a time step at a time, of only the states that a return depends on."""

import math
from typing import NamedTuple

import numpy as np

from qcade.jit import kernel
from qcade.mdp.graph import Predecessors
from qcade.mdp.model import ROUNDING, Model, follow, future, unit_of, with_noise
from qcade.threads import in_parts

_SWEEPS_PER_SEARCH = 20  # about what a search back through the model costs
_LEAST_WORK = 1_000_000  # outcomes backed up: fewer take less time than setting up that search
_SHRINKING = 10_000  # of the changes' spread, before the actions are compared, and again after that
_STEPS_OF_MARGIN = 10
_MOST_CLOSE = 0.1  # the share of states that may keep all actions, as scattered ones are slow

_PlainRanges = tuple[float, float, float, float]  # a `Ranges` of some of the states


class Ranges(NamedTuple):
    """The ranges of a step's changes, new - `fade` · old, and of its new values.

    They take in the end's 0 if an episode can end.
    """

    least: float
    most: float
    low: float
    high: float


class Backups:
    """Backs up `v` a step at a time, from time `left` towards 0, with the best actions.

    `depth` and `period` are those of `graph.depths`. An episode at time t is in a state whose depth
    is at most t, and differs from t by a multiple of the period. Only those states are kept right.

    With `sums`, all actions are equally likely and rewards are left out, and each state's values
    are added up there before its backups. With a period of 1, `previous` is `v` a step ago.
    """

    def __init__(
        self, model: Model, depth: np.ndarray, period: int, v: np.ndarray, left: int,
        sums: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        self.v, self.left, self.period = v, left, period
        self._model, self._depth, self._unit = model, depth, unit_of(model)
        if sums is not None and model.num_actions > 1:
            self._model = model._replace(first=model.first_by_state())
        self.previous = v.copy() if period == 1 else v
        self._sums = v[:0] if sums is None else sums
        states = ((depth[:-1] >= 0) & (depth[:-1] < left)).nonzero()[0].astype(np.uint32)
        self._states, self._bounds = states, np.array([0, len(states)])
        if period > 1:  # the groups take turns
            group = depth[states] % period
            self._states = states[np.argsort(group, kind="stable")]
            self._bounds = np.append(0, np.bincount(group, minlength=period).cumsum())
        self._is_large = len(states) >= 4 * self._unit * period

    def advance(self, most: int, fade: float = 1.0) -> Ranges:
        """Take up to so many steps, and return the last."""

        def run(model: Model, states: np.ndarray, bounds: np.ndarray, steps: int) -> _PlainRanges:
            arrays = self._depth, self.v, self.previous, self._sums
            return _back_up(model, states, bounds, self.left, steps, fade, *arrays)

        def step(model: Model, states: np.ndarray) -> list[_PlainRanges]:
            return in_parts(
                lambda part: run(model, states, np.array([part.start, part.stop]), 1),
                len(states),
                self._unit,
            )

        turn = (self.left - 1) % self.period
        if self._is_large:
            steps, parts = 1, [part for share in self._shares(turn) for part in step(*share)]
        else:
            steps = min(most, turn + 1 + self._unit // len(self._states) * self.period)
            parts = [run(self._model, self._states, self._bounds, steps)]
        self.left -= steps
        if steps % 2:
            self.v, self.previous = self.previous, self.v
        if self._depth[-1] >= 0:
            parts.append((0.0, 0.0, 0.0, 0.0))
        leasts, mosts, lows, highs = zip(*parts, strict=True)
        return Ranges(min(leasts), max(mosts), min(lows), max(highs))

    def _shares(self, turn: int) -> list[tuple[Model, np.ndarray]]:
        """The states whose turn it is, with the models that back them up."""
        return [(self._model, self._states[self._bounds[turn] : self._bounds[turn + 1]])]


class OptimalBackups(Backups):
    """Backups from 0, which skip the actions that are sure to lose.

    In one step, an action gains on another by at most the spread of the last step's changes. So one
    that leads by a margin stays best until those spreads add up to it (action elimination:
    Puterman, Markov Decision Processes, 6.7).
    """

    def __init__(self, model: Model, depth: np.ndarray, period: int, left: int) -> None:
        super().__init__(model, depth, period, np.zeros(len(depth)), left)
        self._can_skip = self._is_large and period == 1 and not model.noise
        self._narrowed: list[tuple[Model, np.ndarray]] = []
        self._margin, self._last_spread = -math.inf, 0.0

    def advance(self, most: int, fade: float = 1.0) -> Ranges:
        sweep = super().advance(most, fade)
        spread = sweep.most - sweep.least
        self._margin -= spread
        if self._can_skip and self.left > _STEPS_OF_MARGIN:
            self._last_spread = self._last_spread or spread
            if self._margin < 0 < spread < self._last_spread / _SHRINKING:
                self._last_spread = spread
                self._narrow(_STEPS_OF_MARGIN * spread)
        return sweep

    def _narrow(self, margin: float) -> None:
        model, states = self._model, self._states
        best, leads = np.zeros(model.num_states, np.int64), np.empty(len(states))
        in_parts(
            lambda part: _find_leads(model, states[part], self.v, best, leads[part]),
            len(states),
            self._unit,
        )
        close = leads <= margin
        if close.mean() < _MOST_CLOSE:
            self._margin = margin
            self._narrowed = [(follow(model, best), states[~close]), (model, states[close])]

    def _shares(self, turn: int) -> list[tuple[Model, np.ndarray]]:
        return self._narrowed if self._margin >= 0 else super()._shares(turn)


def split_off_steady(model: Model, start: np.ndarray, limit: int) -> tuple[float, np.ndarray]:
    """What the starts earn whose every step within the limit must pay alike; and the other starts.

    In a large maze those are most: all that lie further from the goal than the limit.
    """
    steps = min(limit, model.num_states)
    reached = min(np.count_nonzero(start) * steps / model.num_states, 1)  # a rough share
    if steps < _SWEEPS_PER_SEARCH or steps * reached * len(model.successor) < _LEAST_WORK:
        return 0.0, start
    pay = np.append(model.reward[:: model.num_actions], 0)
    uneven = np.zeros(len(pay), bool)
    if not _find_uneven(model, pay, uneven, model.num_states // 4):
        return 0.0, start
    graph = Predecessors(model)
    steady = graph.walk_back(graph.everything(), uneven)[0][:-1] >= min(limit, len(pay))
    return limit * float((start * pay[:-1])[steady].sum()), np.where(steady, 0, start)


@kernel
def _find_uneven(model: Model, pay: np.ndarray, uneven: np.ndarray, most: int) -> bool:
    """Mark the states where an action, or a state that can come next, pays other than `pay`.

    Returns False as soon as there are more than `most`.
    """
    for state in range(model.num_states):
        pair, rounding = state * model.num_actions, ROUNDING * abs(pay[state])
        for reward in model.reward[pair : pair + model.num_actions]:
            uneven[state] |= abs(reward - pay[state]) > rounding
        for to in model.successor[model.first[pair] : model.first[pair + model.num_actions]]:
            if uneven[state]:
                break
            uneven[state] = abs(pay[to] - pay[state]) > rounding
        most -= uneven[state]
        if most < 0:
            return False
    return True


@kernel
def _find_leads(
    model: Model, states: np.ndarray, v: np.ndarray, best: np.ndarray, leads: np.ndarray
) -> None:
    """Each state's best action; and, in the order of `states`, by how much it beats the next."""
    for i, state in enumerate(states):
        top, second, chosen = -np.inf, -np.inf, 0
        for action in range(model.num_actions):
            pair = np.uint64(state * model.num_actions + action)
            q = model.reward[pair] + future(model, pair, v)
            chosen = action if q > top else chosen
            top, second = max(top, q), max(second, min(top, q))
        best[state], leads[i] = chosen, top - second


@kernel
def _back_up(
    model: Model, states: np.ndarray, bounds: np.ndarray, left: int, steps: int, fade: float,
    depth: np.ndarray, v: np.ndarray, spare: np.ndarray, sums: np.ndarray,
) -> _PlainRanges:  # fmt: skip
    """Returns the last step's `Ranges`. Each step swaps `v` and `spare`.

    With `sums`, the model's rows are by state.
    """
    least = most = low = high = 0.0
    choices, chance = np.uint64(model.num_actions), 1 / model.num_actions
    for time in range(left - 1, left - 1 - steps, -1):
        turn = time % (len(bounds) - 1)
        least, most, low, high = np.inf, -np.inf, np.inf, -np.inf
        for state in states[bounds[turn] : bounds[turn + 1]]:
            if depth[state] > time:
                continue
            old = v[state]
            if len(sums):
                new = chance * future(model, np.uint64(state), v)
                sums[state] += old
            else:
                top, total = -np.inf, 0.0
                for pair in range(state * choices, state * choices + choices):
                    q = model.reward[pair] + future(model, np.uint64(pair), v)
                    top, total = max(top, q), total + q
                new = with_noise(model, top, total)
            spare[state] = new
            least, most = min(least, new - fade * old), max(most, new - fade * old)
            low, high = min(low, new), max(high, new)
        v, spare = spare, v
    return least, most, low, high
