"""Which entries of a Q-table were never learned, so that no picture shows them as good."""

import numpy as np

from qcade.evaluation.policy import Policy


def untried_pairs(q: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """[S, A]: those with no visit, unless someone has written values of their own there."""
    untried = visits == 0
    values = q[untried]
    return untried if (values == values[:1]).all() else untried & (q == 0)


def untried_by(policy: Policy, q: np.ndarray) -> np.ndarray:
    """By its counts. A plain table has none: there, rows of 0 that would outshine costs."""
    visits = getattr(policy.source, "visits", None)
    if (
        isinstance(visits, np.ndarray)
        and (visits := policy.facts.by_state(visits)).shape == q.shape
    ):
        return untried_pairs(q, visits)
    plain = policy.has_table and not hasattr(policy.source, "v") and q.min() < 0
    return np.broadcast_to(~q.any(axis=1, keepdims=True) & plain, q.shape)
