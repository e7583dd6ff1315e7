"""The regret of a policy, split exactly over the states that it visits.

Regret = Σ over t and s of P(in s at time t) × [V*(s, t) − Q*(s, π(s), t)], where the optimum knows
the clock. This is the performance difference lemma (Kakade and Langford, 2002).
"""

import numpy as np

from qcade.mdp.core import MDP
from qcade.mdp.horizon import action_gaps
from qcade.mdp.model import follow, matrix, model_of

MOST_VISITS, MOST_STEPS = 100_000_000, 200_000
_NEGLIGIBLE = 1e-30


def state_distributions(
    mdp: MDP, limit: int, policy: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """At each time, the states that an episode can be in, and their chances."""
    moves, states = matrix(follow(model_of(mdp), policy)), np.flatnonzero(mdp.start)
    times: list[tuple[np.ndarray, np.ndarray]] = []
    chances, held = mdp.start[states], 0
    while len(times) < limit and len(states):
        held += len(states)
        if held > MOST_VISITS or len(times) == MOST_STEPS:
            raise ValueError(
                f"explaining follows up to {MOST_STEPS:,} steps and {MOST_VISITS:,} visits to "
                "states, and this policy passes that. Give a lower max_episode_steps"
            )
        times.append((states, chances))
        if len(states) > mdp.num_states // 20:  # then a whole sweep is quicker than a sort
            spread = np.bincount(states, chances, mdp.num_states) @ moves
            states = np.flatnonzero(spread)
            chances = spread[states]
        else:
            rows = moves[states]
            states, places = np.unique(rows.indices, return_inverse=True)
            chances = np.bincount(places, rows.data * np.repeat(chances, np.diff(rows.indptr)))
        live = (states < mdp.num_states) & (chances > _NEGLIGIBLE)
        states, chances = states[live], chances[live]
    return times


def occupancy(mdp: MDP, limit: int, policy: np.ndarray) -> np.ndarray:
    """How often an episode expects to be in each state."""
    visits = np.zeros(mdp.num_states)
    for states, chances in state_distributions(mdp, limit, policy):
        visits[states] += chances
    return visits


def split_regret(mdp: MDP, limit: int, policy: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each state's part of the regret, its costliest action, and the one that would cost least."""
    times = state_distributions(mdp, limit, policy)
    costs = np.zeros((mdp.num_states, mdp.num_actions))
    for time, gaps in action_gaps(model_of(mdp), mdp.start, limit, [states for states, _ in times]):
        states, chances = times[time]
        costs[states] += chances[:, None] * gaps
    if policy.ndim == 1:
        return costs[np.arange(mdp.num_states), policy], policy, costs.argmin(axis=1)
    return (policy * costs).sum(axis=1), (policy * costs).argmax(axis=1), costs.argmin(axis=1)
