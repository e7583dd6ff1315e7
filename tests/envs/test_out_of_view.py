"""The measurement of what a frame does not show."""

import numpy as np
import pytest

from qcade.benchmarks.platformer import out_of_view


def test_a_twin_differs_by_what_lies_past_the_view():
    own = out_of_view.visit(200, "normal", np.random.default_rng(0))[0]
    assert not np.ptp(out_of_view.pair(own, own).q, axis=1).any()
    plain = own.columns[own.cut]
    flag = plain.replace(".#", "G#", 1)
    near, far = (
        out_of_view.pair(own, own._replace(columns=[plain] * count + [flag], cut=0))
        for count in (10, 20)
    )
    assert far.distances[1] - near.distances[1] == 10
    # At γ = 1, ten more tiles pay 0.1 each, and take 15 steps of running at 0.01.
    assert far.q[-1, 1].max() - near.q[-1, 1].max() == pytest.approx(1 - 0.15, abs=1e-4)


def test_the_least_error_by_hand():
    v = np.array([[0, 2], [5, 5], [1, 3], [4, 4]], float)
    found = out_of_view.figures(np.stack([v, v - 1], axis=-1), np.arange(8).reshape(4, 2))
    assert found["Least error in V*"] == "1.000"  # the root of (4 + 0 + 4 + 0) / 4 / 2
    assert found["Least error in the advantages, Q* − V*"] == "0.000"
