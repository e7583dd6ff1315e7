import numpy as np
import pytest

from qcade.benchmarks.leaderboard.statistics import Mean, band, interquartile_mean, ranks

SCORES = {  # how to draw them, and their true mean
    "normal": (lambda rng, size: rng.normal(0.5, 0.1, size), 0.5),
    "skewed": (lambda rng, size: 1 - rng.exponential(0.1, size), 0.9),
    "bimodal": (lambda rng, size: (rng.random(size) < 0.7) + rng.normal(0, 0.02, size), 0.7),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("tasks", [1, 3])
def test_the_interval_covers_the_truth(kind, tasks):
    (draw, truth), rng = SCORES[kind], np.random.default_rng(0)
    low, high = np.transpose([Mean(draw(rng, (tasks, 30))).interval for _ in range(2000)])
    assert 0.90 <= np.mean((low <= truth) & (truth <= high)) <= 0.98


def test_ties_give_no_nan_and_share_a_rank():
    tied = [Mean([np.full(30, 0.1)]), Mean([np.full(11, 0.1)])]
    assert tied[0].interval == pytest.approx((0.1, 0.1))
    assert ranks(tied) == [1, 1]


def test_a_rank_counts_those_that_are_significantly_better():
    noise = np.linspace(-1, 1, 30)  # its mean's interval is about ±0.22, and a difference's ±0.31
    assert ranks([Mean([noise + shift]) for shift in (0, 0.2, 0.4, 2)]) == [3, 2, 2, 1]


def test_an_uncertain_mean_does_not_outrank_a_higher_one():
    sure = [Mean([np.full(30, value)]) for value in (1, 0.9, 0.8)]
    uncertain = Mean([np.linspace(-3, 3, 30) + 0.7])
    assert not any(other.beats(uncertain) for other in sure)
    assert ranks([*sure, uncertain]) == [1, 2, 3, 3]


def test_few_seeds_give_no_interval_and_no_claim():
    few, many = Mean([np.ones(9)]), Mean([np.zeros(30)])
    assert (few.interval, ranks([few, many])) == (None, [None, 1])
    np.testing.assert_equal(band(np.array([[1, 5], [3, 2]])), ([1, 2], [3, 5]))


def test_tasks_are_resampled_apart():
    assert Mean([np.zeros(30), np.ones(30)]).interval == (0.5, 0.5)


def test_the_interquartile_mean_hides_a_failed_task():
    tasks = [np.ones(10)] * 3 + [np.zeros(10)]
    assert (interquartile_mean(tasks), Mean(tasks).value) == (1, 0.75)
