"""The return from which a world counts as solved."""

import numpy as np

from qcade.mdp.core import MDP
from qcade.mdp.returns import exact_baseline_returns, exact_optimum, exact_return
from qcade.mdp.solver import solve_mdp

TOLERANCE = 0.02
GAMMAS = (0.99, 0.999, 0.99999)
USUAL_GAMMAS = (0.99, 0.9, 0.95, 1.0, 0.98, 0.97, 0.995, 0.999, 0.93, 0.85, 0.8, 0.7, 0.5)


def best_policy(mdp: MDP, limit: int) -> tuple[np.ndarray, float]:
    """The best of `solve`'s policies, and its return. The optimum itself may watch the clock."""
    found, optimum = [], exact_optimum(mdp, limit)
    for gamma in GAMMAS:
        policy = solve_mdp(mdp, gamma).policy
        found.append((policy, exact_return(mdp, limit, policy)))
        if np.isclose(found[-1][1], optimum, rtol=TOLERANCE / 10, atol=0):
            break
    return max(found, key=lambda each: each[1])


def solved_from(mdp: MDP, limit: int, best: float | None = None) -> float:
    """Within 2% of `best_policy`'s return, with a little room even where that is 0."""
    best = best_policy(mdp, limit)[1] if best is None else best
    span = exact_optimum(mdp, limit) - max(exact_baseline_returns(mdp, limit))
    return best - max(TOLERANCE * abs(best), 0.001 * span, 1e-12)
