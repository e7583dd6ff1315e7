"""Tells a rate that falls with visits from Expected SARSA's ε, where that falls with time.

No order of the updates then keeps both steady. But each update says that

    moved / α(visits) − γ max − γ ε(time) spread = r − subtracted × old,

which is linear in 1/α, γ and γε. So two broken lines and γ are found by least squares.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from qcade.tutor.rules import Rule
from qcade.tutor.schedules import Clocks
from qcade.tutor.steps import Steps

_KNOTS = 40  # at most, in each of a line's two spacings
_FEWEST_BETWEEN = 4  # updates from one knot to the next, so that a line cannot fit just anything
_ROUNDS = 4  # of giving less weight to the updates that fit worst, as where ε meets its floor
_MOST_NOISE = 0.002


class Separation(NamedTuple):
    gamma: float
    epsilons: np.ndarray  # [steps]
    noise: float  # by how much the ε that an update implies is off that line, in the median


def separate(
    steps: Steps, rule: Rule, clocks: Clocks, at: np.ndarray, gamma: float | None = None
) -> Separation | None:
    """By the updates `at`, if they allow it. It finds γ too, unless that is given."""
    # At the end of an episode a loop may bootstrap or not.
    masks = [steps.inner] if steps.inner[at].all() else [steps.inner, steps.changed]
    found = [
        _solve(steps, rule, clocks.rate, time, at, bootstraps, gamma)
        for time, bootstraps in product(clocks.times, masks)
    ]
    return min(filter(None, found), key=lambda each: each.noise, default=None)


def _solve(
    steps: Steps, rule: Rule, visits: np.ndarray, time: np.ndarray, at: np.ndarray,
    bootstraps: np.ndarray, gamma: float | None,
) -> Separation | None:  # fmt: skip
    assert rule.spread is not None
    best, spread = rule.bootstrap[at] * bootstraps[at], rule.spread[at] * bootstraps[at]
    moved = steps.new[at] - rule.kept * steps.old[at]
    known = steps.reward[at] - rule.subtracted * steps.old[at] + (gamma or 0) * best
    sizes = np.abs([known, best, spread, moved]).max(axis=0)
    telling = np.abs(spread) > 1e3 * steps.precision * sizes
    if not (telling.any() and known.any() and np.isfinite(sizes).all()):
        return None
    knots = _knots(time[at][telling])
    terms = [
        -best[:, None] * (gamma is None),
        _broken_line(time[at], knots, -spread),
        _broken_line(visits[at], _knots(visits[at]), moved),
    ]
    weights, residuals = _robust_fit(sparse.hstack(terms, format="csr"), known, sizes)
    gamma = float(weights[0]) if gamma is None else gamma
    line = weights[1 : len(knots) + 1] / gamma
    noise = float(np.median(np.abs(residuals / (gamma * spread))[telling]))
    epsilons = np.interp(time, knots, line)
    is_sound = noise < _MOST_NOISE and 0 < np.median(epsilons[at]) < 2
    return Separation(gamma, epsilons, noise) if is_sound else None


def _knots(counts: np.ndarray) -> np.ndarray:
    """Evenly spaced ones, and more at the start, where a decay is fastest."""
    values = np.unique(counts)
    places = np.r_[np.linspace(1, len(values), _KNOTS), np.geomspace(1, len(values), _KNOTS)]
    knots = values[np.unique(places.round().astype(int)) - 1]
    below = np.searchsorted(np.sort(counts), knots)
    apart = np.unique(below // _FEWEST_BETWEEN, return_index=True)[1]
    return np.union1d(knots[apart[:-1]], knots[[0, -1]])


def _broken_line(counts: np.ndarray, knots: np.ndarray, factor: np.ndarray) -> sparse.coo_array:
    """[updates, knots]: `factor`, shared between the knots on either side of each count."""
    share, left = np.modf(np.interp(counts, knots, range(len(knots))))
    columns = np.r_[left, np.minimum(left + 1, len(knots) - 1)].astype(int)
    places = np.tile(np.arange(len(counts)), 2), columns
    entries = np.r_[factor * (1 - share), factor * share]
    return sparse.coo_array((entries, places), shape=(len(counts), len(knots)))


def _robust_fit(
    terms: sparse.csr_array, known: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each term, and what is left of each update."""
    scales = sizes = sizes.clip(min=1e-100)
    for _ in range(_ROUNDS):
        scaled = sparse.diags_array(1 / scales) @ terms
        gram = (scaled.T @ scaled).toarray()
        gram += np.diag(1e-13 * gram.diagonal() + 1e-30)  # a weight that nothing fixes is 0
        weights = np.linalg.solve(gram, scaled.T @ (known / scales))
        residuals = terms @ weights - known
        shares = np.abs(residuals) / sizes
        scales = sizes * np.maximum(shares / (3 * np.median(shares) + 1e-9), 1)
    return weights, residuals
