"""The exact discounted values of a given policy."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph

from qcade.mdp.core import MDP
from qcade.mdp.graph import closed_classes, state_graph
from qcade.mdp.model import STOP, Model, action_values, follow, model_of
from qcade.mdp.policy_iteration import chain_values


@dataclass(frozen=True, eq=False)
class PolicyValues:
    """What `policy_values` returns, for S states and A actions.

    Attributes:
        v: [S], the discounted return that the policy expects from each state.
        q: [S, A], the same if it first takes each action.
        gamma: The discount factor.
    """

    v: np.ndarray
    q: np.ndarray
    gamma: float


def evaluate_policy(mdp: MDP, policy: np.ndarray, gamma: float) -> PolicyValues:
    """Solve v = r + γPv for actions [S] or probabilities [S, A]."""
    model = model_of(mdp)
    chain = follow(model, policy)
    v = chain_values(chain, gamma, np.zeros(mdp.num_states + 1)) if gamma < 1 else _total(chain)
    return PolicyValues(v[:-1], action_values(model, gamma, v), gamma)


def _total(chain: Model) -> np.ndarray:
    """At γ = 1, a loop that is never left is worth 0 or an infinity, and so is the way into it."""
    labels, closed = closed_classes(chain)
    endless, backwards = closed[labels], state_graph(chain).T
    ending = follow(chain, np.where(endless, STOP, 0))
    v = chain_values(ending, 1.0, np.zeros(chain.num_states + 1))
    for sign in (-1, 1):
        if len(loops := np.flatnonzero(endless & (sign * chain.reward > 0))):
            leads_there = np.isfinite(csgraph.dijkstra(backwards, indices=loops, min_only=True))
            if np.isinf(v[leads_there]).any():
                raise ValueError(
                    "at gamma=1 this policy's total reward has no limit: it can both gain and lose "
                    "for ever. Use a gamma below 1"
                )
            v[leads_there] = sign * np.inf
    return v
