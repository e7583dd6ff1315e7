"""The exact values of an env."""

from typing import Any

from qcade.evaluation.inspection import inspect_env
from qcade.mdp.core import MDP
from qcade.mdp.solver import Solution, solve_mdp


def solve(
    world: Any, gamma: float = 0.99, method: str = "value_iteration", tolerance: float = 1e-6
) -> Solution:
    """Solve Q(s, a) = E[r + γ max Q(s', ·)], with no time limit.

    The policy is optimal in every state, however far from a reward. Among actions that float64
    cannot separate, it takes a shortest way to a goal.

    At γ = 1, `error` is the largest Bellman residual times the most steps that the policy expects
    to take, and bounds the distance to what it earns. States that cannot escape endless costs are
    worth -inf. If a start is one of them, or a loop pays for ever, a ValueError says so.

    Args:
        world: An `MDP`, or an env or a batch of them with an exact transition model and one level.
        gamma: The discount factor, from 0 to 1.
        method: "value_iteration" or "policy_iteration".
        tolerance: For γ < 1, the most that `error` may be, if float64 can resolve that much.
            0.1 or more asks for a quick estimate, whose policy is only greedy in its `q`.
    """
    mdp = world if isinstance(world, MDP) else inspect_env(world).require_mdp()
    return solve_mdp(mdp, gamma, method, tolerance)
