"""Intervals and ranks. The seed is the unit: a task's scores are one number for each seed."""

from collections.abc import Sequence

import numpy as np
from scipy import special

LEAST_SEEDS = 10  # below this there is no interval, and no claim of a difference
_DRAWS, _MOST_AT_ONCE = 2000, 5_000_000
_TIE = 1e-9

Interval = tuple[float, float]


class Mean:
    """The mean over tasks of each task's mean, with a bootstrap that resamples within each task."""

    def __init__(self, tasks: Sequence[np.ndarray], seed: int = 0) -> None:
        self.value = float(np.mean([scores.mean() for scores in tasks]))
        self.seeds = min(map(len, tasks))
        self.draws: np.ndarray | None = None
        if self.seeds >= LEAST_SEEDS:
            rng = np.random.default_rng(seed)
            self.draws = np.mean([_resampled_means(scores, rng) for scores in tasks], axis=0)

    @property
    def interval(self) -> Interval | None:
        if self.draws is None:
            return None
        low, high = np.quantile(self.draws, [_tail(self.seeds), 1 - _tail(self.seeds)])
        return min(float(low), self.value), max(float(high), self.value)

    def beats(self, other: "Mean") -> bool:
        """Whether the 95% interval of the difference lies above 0."""
        if self.draws is None or other.draws is None or self.value <= other.value:
            return False
        difference = self.draws - other.draws[::-1]  # reversed, so that the draws are independent
        return bool(np.mean(difference <= _TIE) < _tail(min(self.seeds, other.seeds)))


def ranks(means: Sequence[Mean]) -> list[int | None]:
    """1 plus the number of those that are significantly better than it, or than any above it.

    By its own count alone, a low mean that is uncertain would outrank a higher one that is sure.
    """
    counts = [sum(other.beats(mean) for other in means) for mean in means]
    return [
        None
        if mean.draws is None
        else 1 + max(n for n, other in zip(counts, means, strict=True) if other.value >= mean.value)
        for mean in means
    ]


def interquartile_mean(tasks: Sequence[np.ndarray]) -> float:
    """The mean of the middle half of all scores."""
    scores = np.sort(np.concatenate(tasks))
    return float(scores[len(scores) // 4 : len(scores) - len(scores) // 4].mean())


def band(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For [seeds, points]: the 95% interval of each point's mean or, with few seeds, the range."""
    if len(curves) < LEAST_SEEDS:
        return curves.min(axis=0), curves.max(axis=0)
    draws, tail = _resampled_means(curves, np.random.default_rng(0), 500), _tail(len(curves))
    low, high = np.quantile(draws, [tail, 1 - tail], axis=0)
    return low, high


def _resampled_means(
    values: np.ndarray, rng: np.random.Generator, draws: int = _DRAWS
) -> np.ndarray:
    count, means = len(values), []
    for part in np.array_split(np.arange(draws), 1 + draws * count // _MOST_AT_ONCE):
        picks = rng.integers(count, size=(len(part), count)) + count * np.arange(len(part))[:, None]
        times = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        means.append(times @ values / count)
    return np.concatenate(means)


def _tail(seeds: int) -> float:
    """2.5%, less a little: plain percentiles are too narrow for few seeds (Hesterberg, 2015)."""
    return float(special.ndtr(np.sqrt(seeds / (seeds - 1)) * special.stdtrit(seeds - 1, 0.025)))
