"""Returns computed from a table."""

from weakref import WeakKeyDictionary

import numpy as np

from qcade.mdp.core import MDP
from qcade.mdp.graph import depths, reachable
from qcade.mdp.horizon import optimal_return, policy_return, uniform_return
from qcade.mdp.model import Model, follow, model_of

# Each is kept for as long as its table lives.
_models: WeakKeyDictionary[MDP, Model] = WeakKeyDictionary()
_optima: WeakKeyDictionary[MDP, dict[int, float]] = WeakKeyDictionary()
_baselines: WeakKeyDictionary[MDP, dict[int, tuple[float, float]]] = WeakKeyDictionary()


def exact_return(mdp: MDP, limit: int, policy: np.ndarray) -> float:
    """The expected return of actions [S] or probabilities [S, A] within the limit."""
    return policy_return(_model(mdp), mdp.start, limit, policy)


def exact_chance(mdp: MDP, limit: int, policy: np.ndarray, goals: np.ndarray) -> float:
    """The chance that an episode ends in one of the masked states within the limit."""
    outcomes = np.flatnonzero(mdp.terminated & goals[mdp.next_state]).astype(np.uint32)
    pairs = np.searchsorted(mdp.first, outcomes, side="right") - 1
    arrives = np.zeros(len(mdp.first) - 1)
    np.add.at(arrives, pairs, mdp.probability[outcomes])
    return policy_return(_model(mdp).paying(arrives), mdp.start, limit, policy)


def exact_optimum(mdp: MDP, limit: int) -> float:
    known = _optima.setdefault(mdp, {})
    if limit not in known:
        known[limit] = optimal_return(_model(mdp), mdp.start, limit)
    return known[limit]


def exact_baseline_returns(mdp: MDP, limit: int) -> tuple[float, float]:
    """What uniform random play earns, and what the best constant action does."""
    known = _baselines.setdefault(mdp, {})
    if limit not in known:
        model, best = _model(mdp), -np.inf
        totals = np.einsum("sa->a", model.reward.reshape(-1, mdp.num_actions))
        # The likeliest winner goes first, so that the others can be given up early.
        for action in np.argsort(-totals):
            constant = np.full(mdp.num_states, action)
            best = max(best, policy_return(model, mdp.start, limit, constant, floor=best))
        known[limit] = uniform_return(model, mdp.start, limit), best
    return known[limit]


def _model(mdp: MDP) -> Model:
    if mdp not in _models:
        _models[mdp] = model_of(mdp)
    return _models[mdp]


def steps_to(mdp: MDP, goals: np.ndarray) -> int | None:
    """The fewest steps, with luck, from any start into one of the masked states, or None."""
    depth = depths(_model(mdp), mdp.start)[0]
    pairs = np.searchsorted(mdp.first, np.flatnonzero(goals[mdp.next_state]), side="right") - 1
    before = depth[pairs // mdp.num_actions]
    return int(before[before >= 0].min()) + 1 if (before >= 0).any() else None


def visited_states(mdp: MDP, policy: np.ndarray | None = None) -> np.ndarray:
    """The states in which a policy, or else any policy, can come to choose an action."""
    return reachable(_model(mdp) if policy is None else follow(_model(mdp), policy), mdp.start)
