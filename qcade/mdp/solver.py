"""The optimal values and policy of a finite MDP."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qcade import checks
from qcade.mdp.core import MDP
from qcade.mdp.discounted import solve_discounted
from qcade.mdp.model import action_values, model_of
from qcade.mdp.undiscounted import solve_undiscounted

METHODS = ("value_iteration", "policy_iteration")
_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """What `solve` returns, for S states and A actions. It can be evaluated like any agent.

    Attributes:
        q: [S, A], the optimal action values Q*.
        v: [S], the optimal state values V*.
        policy: [S], an optimal action in each state.
        gamma: The discount factor.
        error: A bound on the error of each entry of `q` and `v`.
    """

    q: np.ndarray
    v: np.ndarray
    policy: np.ndarray
    gamma: float
    error: float

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:  # fmt: skip
        """The optimal actions and None, as in SB3, whose other arguments are ignored.

        Args:
            observation: A state index, or [N] of them.
        """
        if np.ndim(observation) > 1:
            raise ValueError(
                "a Solution takes a state index or a 1-D batch of them, not observations of shape "
                f'{np.shape(observation)}. Make the env with obs="index"'
            )
        return self.policy[checks.indices("observations", observation, len(self.policy))], None

    def mistakes(self, q: np.ndarray, states: slice = slice(None)) -> np.ndarray:
        """Where the greedy action of `q`, which has the rows of those states, is not the best."""
        chosen = self.q[states][np.arange(len(q)), q.argmax(axis=1)]
        return chosen < self.v[states] - 2 * self.error - 1e-9

    def __repr__(self) -> str:
        states, actions = self.q.shape
        lines = [
            f"Solution: {states:,} states, {actions:,} actions, gamma {self.gamma:g}, "
            f"error {self.error:.1g}",
            "state  action  value",
            *(f"{s:5}  {self.policy[s]:6}  {self.v[s]:.6g}" for s in range(min(states, _SHOWN))),
        ]
        return "\n".join(lines + [f"  and {states - _SHOWN:,} more"] * (states > _SHOWN))


def solve_mdp(
    mdp: MDP, gamma: float, method: str = "value_iteration", tolerance: float = 1e-6
) -> Solution:
    """As `qcade.solve`."""
    gamma = checks.probability("gamma", gamma)
    checks.choice("method", method, METHODS)
    tolerance = checks.number("tolerance", tolerance, 0)
    model = model_of(mdp)
    if gamma < 1:
        q, policy, error = solve_discounted(model, gamma, method, tolerance)
    else:
        q, policy, error = solve_undiscounted(model, mdp.start, method)
    states = np.arange(len(q))
    if not mdp.available.all():  # an action that is not available repeats one that is
        marks = action_values(model, 1.0, np.random.default_rng(0).random(len(q) + 1))
        twins = mdp.available & (marks == marks[states, policy, None])  # Q itself may underflow
        policy = np.where(mdp.available[states, policy], policy, twins.argmax(axis=1))
    if gamma < 1:  # where rounding hides the best action, one last bit shows it
        argmax = q.argmax(axis=1)
        hidden = np.flatnonzero(argmax != policy)
        q[hidden, policy[hidden]] = np.nextafter(q[hidden, argmax[hidden]], np.inf)
    return Solution(q, q[states, policy], policy, gamma, float(error))
