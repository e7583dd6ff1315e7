"""The optimum for γ = 1, where sums may be infinite and the greedy policy may never end.

The optimum is taken over the policies that surely end, or come to rest where every further reward
is 0. A state with no such policy is worth -inf.
"""

import numpy as np

from qcade.mdp.graph import UNREACHED, Predecessors
from qcade.mdp.model import ROUNDING, STOP, TIE, Model, action_values, follow, magnitude
from qcade.mdp.policy_iteration import chain_values, has_costs, policy_iteration, refuse_paying_loop
from qcade.mdp.value_iteration import sweeps


def solve_undiscounted(
    model: Model, start: np.ndarray, method: str
) -> tuple[np.ndarray, np.ndarray, float]:
    """Q, a greedy policy that ends wherever one can, and the bound on the error of Q."""
    graph = Predecessors(model)
    rewards = model.reward.reshape(model.num_states, -1)
    free = rewards == 0
    resting = graph.prune(free.all(axis=1, keepdims=True) if model.noise else free)
    safe, depth = _safe_pairs(graph, np.any(resting, axis=1))
    doomed = depth[:-1] == UNREACHED
    if start[doomed].any():
        raise ValueError(
            f"at gamma=1 the total reward has no limit: from the start state "
            f"{np.argmax(doomed & (start > 0))}, no policy is sure to end the episode, and the "
            "rewards go on for ever. Use a gamma below 1"
        )
    if (risky := ~safe & ~doomed[:, None]).any():
        model = model.paying(np.where(risky, -np.inf, rewards).ravel())
    # Doomed states are solved as if they could stop, which shows up any loop there that pays.
    may_stop = resting.any(axis=1) | doomed

    v = np.zeros(model.num_states + 1)
    settled = _from_below(model, graph, v, may_stop, method == "policy_iteration")
    q, policy, ends = _greedy(model, graph, v, may_stop, 10 * ROUNDING)
    if not (settled and ends.all()):
        policy = np.where(ends, policy, graph.toward_end(safe, depth))
        v = policy_iteration(model, 1.0, policy, may_stop)
        q, policy, _ = _greedy(model, graph, v, may_stop, 10 * TIE)
    del graph

    policy[doomed] = STOP
    error = _error(model, v, q, policy, doomed)
    stopped = policy == STOP
    policy[stopped] = resting[stopped].argmax(axis=1)
    q[doomed] = -np.inf
    return q, policy, error


def _safe_pairs(graph: Predecessors, can_rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs after which it is still possible to be sure of an end, and the steps to one."""
    safe = graph.everything()
    while True:
        depth, _ = graph.walk_back(safe, can_rest)
        lost = depth[:-1] == UNREACHED
        if not safe[lost].any():
            return safe, depth
        safe[lost] = False
        safe = graph.prune(safe)


def _from_below(
    model: Model, graph: Predecessors, v: np.ndarray, may_stop: np.ndarray, once: bool
) -> bool:
    """Value iteration, from below because a loop that pays 0 would keep any value too high.

    Policy iteration starts from one round of it, which spreads the news of far rewards.
    """
    largest = np.abs(model.reward).max(where=np.isfinite(model.reward), initial=0)
    floor, noise = np.where(may_stop, 0, -np.inf), ROUNDING * has_costs(model)
    v[:-1] = np.where(may_stop, 0, -largest * max(1000, model.num_states))
    changes = sweeps(model, graph, 1.0, v, floor, noise * largest, 0 if once else 16)
    for count, change in enumerate(changes, 1):
        if once or change <= noise / 2 * magnitude(v):
            return not once
        if count in (10, 20, 40):
            refuse_paying_loop(model, action_values(model, 1.0, v).argmax(axis=1), v)
    return False


def _greedy(
    model: Model, graph: Predecessors, v: np.ndarray, may_stop: np.ndarray, tie: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Q, the greedy policy that heads for an end or else for a stop, and where it gets there."""
    q = action_values(model, 1.0, v)
    value = q.max(axis=1)
    margin = tie * (magnitude(v) if has_costs(model) else np.abs(v[:-1]))
    stops = may_stop & (value <= margin)
    tied = graph.everything() if model.noise else q >= (value - margin)[:, None]
    tied[stops & (value < -margin)] = False

    depth, _ = graph.walk_back(tied)
    policy, endless = graph.toward_end(tied, depth), depth[:-1] == UNREACHED
    if endless.any():
        depth, _ = graph.walk_back(tied, stops | ~endless)
        policy[endless] = graph.toward_end(tied, depth)[endless]
    if model.noise:
        policy = np.where(policy == STOP, STOP, q.argmax(axis=1))
    return q, policy, depth[:-1] != UNREACHED


def _error(
    model: Model, v: np.ndarray, q: np.ndarray, policy: np.ndarray, doomed: np.ndarray
) -> float:
    """The largest Bellman residual, times the most steps that the policy expects to take."""
    chosen = np.where(policy == STOP, 0, q[np.arange(len(q)), policy])
    residual = np.maximum(np.abs(chosen - v[:-1]), q.max(axis=1) - v[:-1])
    largest = float(residual.max(where=~doomed, initial=0))
    if largest == 0 and not model.noise and len(model.successor) == q.size:
        return 0.0
    chain = follow(model, policy).paying((policy != STOP).astype(float))
    steps = np.zeros(len(v))
    changes = sweeps(chain, Predecessors(chain), 1.0, steps, steps[:-1].copy(), 0.5)
    if any(change <= 0.5 for change in changes):
        steps *= 2  # what is left of the sum is then at most as much again
    else:
        steps = chain_values(chain, 1.0, steps)
    return (largest + ROUNDING / 4 * magnitude(v)) * (float(steps.max()) + 1)
