"""The optimum for γ < 1, with MacQueen's bounds as the proof.

If one backup moves every value by between `least` and `most`, then V* lies between the new values
plus γ/(1 - γ) times each (Puterman, Markov Decision Processes, section 6.6).
"""

import numpy as np

from qcade.agents.planning.graph import absorbing
from qcade.agents.planning.model import (
    ROUNDING,
    Model,
    action_values,
    all_states,
    backup,
    follow,
    magnitude,
    unit_of,
)
from qcade.agents.planning.policy_iteration import policy_iteration
from qcade.agents.planning.value_iteration import sweeps
from qcade.envs.threads import in_parts

_PATIENCE = 8  # rounds in which the bounds must halve


class _Estimate:
    """Values, and how far from V* they were last proved to be."""

    def __init__(self, model: Model, gamma: float) -> None:
        self.model, self.gamma = model, gamma
        self.states = all_states(model)
        self.v, self.spare = np.zeros((2, model.num_states + 1))
        self.policy = np.zeros(model.num_states, np.int64)
        self.can_end = bool(model.successor.max() == model.num_states)
        self.error, self.shift = np.inf, 0.0

    def step(self, model: Model, policy: np.ndarray) -> tuple[float, float]:
        def back_up(part: slice) -> tuple[float, float]:
            return backup(model, self.gamma, self.states[part], self.v, self.spare, policy)

        changes = np.array(in_parts(back_up, model.num_states, unit_of(model)))
        least, most = changes[:, 0].min(), changes[:, 1].max()
        self.v, self.spare = self.spare, self.v
        return (min(least, 0), max(most, 0)) if self.can_end else (least, most)

    def prove(self) -> float:
        least, most = self.step(self.model, self.policy)
        reach = self.gamma / (1 - self.gamma)
        self.error, self.shift = reach * (most - least) / 2, reach * (most + least) / 2
        return self.error

    def at_best(self, tolerance: float) -> bool:
        noise = ROUNDING * magnitude(self.v) / (1 - self.gamma)
        return self.error <= max(0.9 * tolerance, noise)


def solve_discounted(
    model: Model, gamma: float, method: str, tolerance: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Q, a greedy policy and the bound on the error of Q."""
    estimate = _Estimate(model, gamma)
    estimate.prove()
    solved = method == "value_iteration" and (
        _while_mixing(estimate, tolerance) or _in_place(estimate, tolerance)
    )
    if not solved:
        estimate.v = policy_iteration(model, gamma, estimate.policy)
        estimate.prove()
    v = estimate.v
    v[:-1] += estimate.shift
    error = estimate.error + ROUNDING / 4 * magnitude(v) / (1 - gamma)
    del estimate
    q = action_values(model, gamma, v)
    return q, q.argmax(axis=1), error


def _while_mixing(estimate: _Estimate, tolerance: float) -> bool:
    """Modified policy iteration, for as long as the bounds close fast.

    Where the world mixes fast, all values soon err by the same amount, which the bounds remove.
    """
    model, scratch = estimate.model, np.empty_like(estimate.policy)
    errors = [estimate.error]
    while not estimate.at_best(tolerance):
        if len(errors) > _PATIENCE and not errors[-1] < errors[-1 - _PATIENCE] / 2:
            return False
        # Under noise, a policy's chain is as large as the model itself.
        chain = model if model.noise else follow(model, estimate.policy)
        spreads = [np.ptp(estimate.step(chain, scratch))]
        while spreads[-1] > 0.02 * spreads[0]:
            spreads.append(np.ptp(estimate.step(chain, scratch)))
            if len(spreads) > 4 and spreads[-1] > 0.85 * spreads[-5]:
                # In-place sweeps spread news from the ends. With none, a better policy may mix.
                if estimate.can_end or absorbing(model).any():
                    return False
                break
        errors.append(estimate.prove())
    return True


def _in_place(estimate: _Estimate, tolerance: float) -> bool:
    """Gauss-Seidel sweeps from below, where each value at once builds on its neighbours' news."""
    model, gamma, v = estimate.model, estimate.gamma, estimate.v
    v[:] = 0
    least, _ = estimate.step(model, estimate.policy)
    estimate.v[:-1] = least / (1 - gamma)  # what the best immediate reward is sure to earn
    goal = 0.9 * tolerance * (1 - gamma)
    v, no_floor = estimate.v, np.full(model.num_states, -np.inf)
    for change in sweeps(model, gamma, v, no_floor, goal):
        if change <= max(goal, ROUNDING / 2 * magnitude(v)):
            break
    estimate.prove()
    return estimate.at_best(tolerance)
