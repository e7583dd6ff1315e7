"""`sweeps`: the textbook's planning on an env, one sweep at a time."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from qcade import checks
from qcade.evaluation.answer_key import probabilities_of
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.evaluation.policies import as_policy
from qcade.mdp import dynamic_programming
from qcade.mdp.dynamic_programming import Sweep
from qcade.mdp.solver import METHODS, solve_mdp

MOST_SWEEPS = 100_000


@dataclass(repr=False, eq=False)
class Sweeps(Iterator[Sweep]):
    """An iterator that knows what it sweeps, so that `watch` can draw it."""

    facts: EnvFacts
    gamma: float
    method: str
    _rest: Iterator[Sweep]

    def __next__(self) -> Sweep:
        sweep = next(self._rest)
        if sweep.number > MOST_SWEEPS:
            self._rest = iter(())
            problem = f"the values have not settled after {MOST_SWEEPS:,} sweeps"
            warnings.warn(f"{problem}. Lower gamma, or use solve", checks.QcadeWarning, 2)
            raise StopIteration
        return sweep


def sweeps(
    world: Any, gamma: float = 0.99, method: str = "value_iteration", tolerance: float = 1e-6,
    policy: Any = None, evaluation_sweeps: int | None = None,
) -> Sweeps:  # fmt: skip
    """Yield each `Sweep` of value or policy iteration, from values of 0 until they settle.

    After k sweeps of value iteration, `v` is the most that k steps can earn. In policy iteration,
    each sweep holds the exact values of a policy, and its greedy `policy` is the next one.
    `watch` shows them.

    Args:
        world: An `MDP`, or an env with an exact transition model and one level.
        gamma: The discount factor, from 0 to 1.
        method: "value_iteration" or "policy_iteration".
        tolerance: Values have settled once a sweep moves none by more.
        policy: The first policy of policy iteration. By default it is uniformly random.
        evaluation_sweeps: If given, policy iteration evaluates each policy by at most this many
            sweeps, and yields every one.
    """
    gamma, tolerance = checks.probability("gamma", gamma), checks.number("tolerance", tolerance, 0)
    checks.choice("method", method, METHODS)
    facts = world if isinstance(world, EnvFacts) else inspect_env(world)
    mdp = facts.require_mdp()
    if gamma == 1 and (trapped := np.isinf(solve_mdp(mdp, gamma).v)).any():
        raise ValueError(
            f"at gamma=1 the values never settle: state {trapped.argmax()} cannot escape endless "
            "costs. Use a gamma below 1"
        )
    if method == "value_iteration":
        if policy is not None or evaluation_sweeps is not None:
            raise ValueError("policy and evaluation_sweeps are for the method policy_iteration")
        rest = dynamic_programming.value_iteration(mdp, gamma, tolerance)
        return Sweeps(facts, gamma, method, rest)

    if policy is None:
        first = mdp.available / mdp.available.sum(axis=1, keepdims=True)
    else:
        first = probabilities_of(as_policy(policy, facts))
    if evaluation_sweeps is None:
        return Sweeps(facts, gamma, method, dynamic_programming.policy_iteration(mdp, gamma, first))
    count = checks.integer("evaluation_sweeps", evaluation_sweeps, 1)
    rest = dynamic_programming.modified_policy_iteration(mdp, gamma, first, count, tolerance)
    return Sweeps(facts, gamma, f"modified_{method}", rest)
