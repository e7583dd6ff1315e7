"""How far a table's values are from the truth, where that matters."""

import numpy as np

from qcade.evaluation.diagnosis.causes import Case
from qcade.evaluation.diagnosis.costs import occupancy
from qcade.evaluation.policy import Policy
from qcade.evaluation.thresholds import GAMMAS, USUAL_GAMMAS, solved_from
from qcade.mdp.policy_evaluation import evaluate_policy
from qcade.mdp.returns import exact_return
from qcade.mdp.solver import solve_mdp

PLAINLY = 0.2  # of the true values' size: an error that luck at a sane learning rate does not reach
_TUTOR = "qcade.Tutor names the bug in a loop."


def value_error(policy: Policy, gamma: float, limit: int, v: np.ndarray | None = None) -> float:
    """The mean of |V − V*| over the steps of an episode of optimal play. V is max Q by default.

    That play is the policy's own if it is good enough, since it may take another of equal ways.
    """
    mdp, table = policy.facts.require_mdp(), policy.table
    exact = solve_mdp(mdp, gamma)
    good = table is not None and exact_return(mdp, limit, table) >= solved_from(mdp, limit)
    visits = occupancy(mdp, limit, table if good and table is not None else exact.policy)
    return _mean_gap(policy.q().max(axis=1) if v is None else v, exact.v, visits)


def wrong_values(case: Case, stated: float | None) -> tuple[str | None, str] | None:
    """Of a plain table whose policy is good: whether its values are what that policy earns."""
    assert case.q is not None
    mdp, v, visits = case.mdp, case.q.max(axis=1), occupancy(case.mdp, case.limit, case.policy)

    def error(gamma: float, epsilon: float = 0.0) -> float:
        chances = np.eye(mdp.num_actions)[case.policy] * (1 - epsilon) + epsilon / mdp.num_actions
        true = evaluate_policy(mdp, chances if epsilon else case.policy, min(gamma, GAMMAS[-1])).v
        return _mean_gap(v, true, visits) / max(_mean_gap(true, 0 * true, visits), 1e-12)

    if _counts_terminal_values(case, visits):
        return "wrong values", (
            "Its policy is good, but its values seem to include those of terminal states. Where "
            f"an episode terminates, the target is r alone. {_TUTOR}"
        )
    first = case.workable_gamma if stated is None else stated
    if (off := error(first)) <= (PLAINLY if stated is None else PLAINLY / 10):
        return None
    least, fitting = min((error(gamma), gamma) for gamma in USUAL_GAMMAS)
    if stated is not None and least < min(off / 10, PLAINLY / 2):
        return "wrong values", (
            f"Its policy is good, but its values are those of gamma={fitting:g}, not of "
            f"gamma={stated:g}."
        )
    if (least if stated is None else off) <= PLAINLY:
        return None
    gamma, start = fitting if stated is None else stated, int(mdp.start.argmax())
    worth = evaluate_policy(mdp, case.policy, min(gamma, GAMMAS[-1])).v[start]
    which = f"gamma={gamma:g}" + ", which fits best" * (stated is None)
    gap = f"It values the start at {v[start]:.4g}, which is worth {worth:.4g} at {which}."
    if min(error(gamma, epsilon) for epsilon in (0.05, 0.1, 0.2, 0.3)) <= PLAINLY / 2:
        return None, (
            f"Its policy is good. {gap} That is right for SARSA, whose values include the cost of "
            "exploring, but too low for Q-learning."
        )
    if case.errors_are_noise and case.td_noise > 0.3:
        noisy = "Its policy is good, but its values are noisy."
        return "learning rate", f"{noisy} {gap} Lower learning_rate, or let it decay."
    cause = "Either it is far from done, or the update is wrong."
    return "wrong values", f"Its policy is good, but its values are not. {gap} {cause} {_TUTOR}"


def _counts_terminal_values(case: Case, visits: np.ndarray) -> bool:
    """Whether the last steps' values are far nearer to targets that bootstrap there too."""
    assert case.q is not None
    mdp, v, greedy = case.mdp, case.q.max(axis=1), (np.arange(len(visits)), case.policy)
    extra = case.expected(case.workable_gamma * mdp.terminated * v[mdp.next_state])[greedy]
    if not (weights := visits * (np.abs(extra) > 0.01 * np.abs(v))).any():
        return False
    target = case.targets[0][greedy]
    return _mean_gap(v, target + extra, weights) < _mean_gap(v, target, weights) / 10


def impossible_values(case: Case) -> str | None:
    """Values that no episode could earn, and that it did not begin with."""
    assert case.q is not None
    mdp, largest = case.mdp, float(np.abs(case.on_its_way[0]).max())
    # A reward that ends the episode comes once.
    once = np.abs(mdp.reward[mdp.terminated]).max(initial=0)
    each = np.abs(mdp.reward[~mdp.terminated]).max(initial=0)
    horizon = case.limit if case.gamma in (None, 1) else 1 / (1 - case.workable_gamma)
    bound = once + each * max(horizon, case.limit)
    if np.ptp(case.first_values) or largest <= (1 + PLAINLY) * (
        bound + abs(case.first_values.flat[0])
    ):
        return None
    return (
        f"It holds a value of size {largest:.4g}, and no episode earns or loses more than "
        f"{bound:.4g}. The update is wrong. {_TUTOR}"
    )


def _mean_gap(values: np.ndarray, true: np.ndarray, visits: np.ndarray) -> float:
    met = visits > 0
    with np.errstate(over="ignore"):
        return float(np.average(np.abs(values[met] - true[met]), weights=visits[met]))
