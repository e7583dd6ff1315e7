"""`solve`: the optimal values and policy of a finite MDP."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.evaluation.inspection import inspect_env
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

    def __repr__(self) -> str:
        states, actions = self.q.shape
        lines = [
            f"Solution: {states:,} states, {actions:,} actions, gamma {self.gamma:g}, "
            f"error {self.error:.1g}",
            "state  action  value",
            *(f"{s:5}  {self.policy[s]:6}  {self.v[s]:.6g}" for s in range(min(states, _SHOWN))),
        ]
        return "\n".join(lines + [f"  and {states - _SHOWN:,} more"] * (states > _SHOWN))


def solve(
    world: gym.Env | MDP,
    gamma: float = 0.99,
    method: str = "value_iteration",
    tolerance: float = 1e-6,
) -> Solution:
    """Solve Q(s, a) = E[r + γ max Q(s', ·)], with no time limit.

    The policy is optimal in every state, however far from a reward. Among actions that float64
    cannot separate, it takes a shortest way to a goal.

    At γ = 1, `error` is the largest Bellman residual times the most steps that the policy expects
    to take, and bounds the distance to what it earns. States that cannot escape endless costs are
    worth -inf. If a start is one of them, or a loop pays for ever, a ValueError says so.

    Args:
        world: An `MDP`, or an env with an exact transition model.
        gamma: The discount factor, from 0 to 1.
        method: "value_iteration" or "policy_iteration".
        tolerance: For γ < 1, the most that `error` may be, if float64 can resolve that much.
            0.1 or more asks for a quick estimate, whose policy is only greedy in its `q`.
    """
    gamma = checks.probability("gamma", gamma)
    checks.choice("method", method, METHODS)
    tolerance = checks.number("tolerance", tolerance, 0)
    mdp = world if isinstance(world, MDP) else inspect_env(world).require_table()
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
