"""A loop that never explores is at fault only where that keeps it from a better policy."""

import numpy as np

from qcade.evaluation.diagnosis.costs import split_regret
from qcade.evaluation.policy import Policy
from qcade.evaluation.thresholds import GAMMAS, solved_from
from qcade.mdp.policy_evaluation import evaluate_policy
from qcade.mdp.returns import exact_return
from qcade.mdp.solver import solve_mdp
from qcade.tutor.report import Bug
from qcade.tutor.steps import Steps

_CHOICES = 500  # in which ε = 0.02 would go unseen once in 2,000 loops


def no_exploration(steps: Steps, greedy: Policy, gamma: float | None) -> Bug | None:
    if not _always_greedy(steps) or (policy := greedy.table) is None:
        return None
    facts, q = greedy.facts, greedy.q()
    mdp, limit = facts.require_mdp(), facts.episode_limit(None)
    if (earned := exact_return(mdp, limit, policy)) >= solved_from(mdp, limit):
        return None
    gamma = GAMMAS[0] if gamma is None else min(gamma, GAMMAS[-1])
    parts, _, better = split_regret(mdp, limit, policy)
    own, exact = evaluate_policy(mdp, policy, gamma).v, solve_mdp(mdp, gamma).q
    states = np.arange(len(q))
    # A value that is too high gets its turn once the others fall. One that is too low never does.
    shut_out = (q[states, better] <= own + 1e-9) & (exact[states, better] > own + 1e-6)
    if parts[shut_out].sum() <= parts.sum() / 2:
        return None
    state, names = int((parts * shut_out).argmax()), facts.action_names
    row = state if facts.rows is None else facts.rows[state]
    message = (
        f"All {len(steps):,} actions were greedy, and that costs {parts.sum():.4g} an episode: it "
        f"earns {earned:.4g}. Take a random action with probability ε.\n"
        f"In state {row} it always takes {names[policy[state]]}, which is worth {own[state]:.4g}."
        f" It values {names[better[state]]} at {q[state, better[state]]:.4g}, which is worth "
        f"{exact[state, better[state]]:.4g}."
    )
    return Bug("no-exploration", int((steps.state == row).argmax()) + 1, message)


def _always_greedy(steps: Steps) -> bool:
    """By the row as it was at the step, or before the last update, which is when SARSA chooses."""
    rows = np.array([steps.row, np.roll(steps.next_row, 1, axis=0)])
    rows[1, np.roll(steps.last, 1)] = steps.row[np.roll(steps.last, 1)]
    if not (rows[:, steps.index, steps.column] == rows.max(axis=2)).any(axis=0).all():
        return False
    # Among equal values any action is greedy, so those count only if it always takes the same.
    tied = np.ptp(rows, axis=2).min(axis=0) == 0
    varies = len(np.unique(steps.column[np.ptp(rows, axis=2).max(axis=0) == 0])) > 1
    return bool(np.count_nonzero(~(tied & varies)) >= _CHOICES)
