"""Dynamic programming on a known transition model: the optimum, and the value of any policy.

The textbook's algorithms are `value_iteration.sweep`, `value_iteration.evaluation_sweep` and
`policy_iteration.policy_iteration`. `horizon` does the same within a time limit.
"""

from qcade.mdp.solver import Solution, solve

__all__ = ["Solution", "solve"]
