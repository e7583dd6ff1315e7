"""From values to a policy, where actions may differ by far less than the values do."""

from typing import NamedTuple

import numpy as np

from qcade.jit import kernel
from qcade.mdp.graph import UNREACHED, Predecessors
from qcade.mdp.model import Model, matrix, outcomes, unit_of, with_noise
from qcade.threads import in_parts


class Greedy(NamedTuple):
    """`q` [S, A], its argmax `policy` [S], and the actions `tied` [S, A] with the best."""

    q: np.ndarray
    policy: np.ndarray
    tied: np.ndarray
    undecided: np.ndarray  # [S], where more than one action is
    residual: float  # the largest |max Q - V|


def greedy(model: Model, gamma: float, v: np.ndarray, rtol: float, atol: float = 0.0) -> Greedy:
    """Look one step ahead of v. `rtol` is a share of each state's own future, however small."""
    q, policy = (
        np.empty((model.num_states, model.num_actions)),
        np.empty(model.num_states, np.int64),
    )
    arrays = q, policy, np.empty(q.shape, bool), np.empty(len(q), bool)
    residuals = in_parts(
        lambda part: _compare(model, gamma, v, rtol, atol, part.start, part.stop, *arrays),
        model.num_states,
        unit_of(model),
    )
    return Greedy(*arrays, max(residuals))


def break_ties(model: Model, graph: Predecessors, best: Greedy) -> None:
    """Among tied actions, take a shortest way to an end that pays, or else to any end."""
    ends = graph.absorbing
    undecided = best.undecided & ~ends
    if not undecided.any():
        return
    graph = Predecessors(model._replace(noise=0.0)) if model.noise else graph

    def head_for_end(allowed: np.ndarray) -> np.ndarray:
        depth, _ = graph.walk_back(allowed, ends)
        action = graph.toward_end(allowed & undecided[:, None], depth)
        np.copyto(best.policy, action, where=action >= 0)
        return depth[:-1] == UNREACHED

    allowed = best.tied
    if model.reward.max() > 0:
        may_end = (matrix(model) @ np.append(ends, 1.0) > 0).reshape(best.q.shape)
        unpaid = head_for_end(allowed & ~(may_end & (best.q <= 0)))
        undecided &= unpaid & (best.q[np.arange(model.num_states), best.policy] != 0)  # no holes
        allowed = allowed & unpaid[:, None]
    if undecided.any():
        head_for_end(allowed)


@kernel
def _compare(
    model: Model, gamma: float, v: np.ndarray, rtol: float, atol: float, start: int, stop: int,
    q: np.ndarray, policy: np.ndarray, tied: np.ndarray, undecided: np.ndarray,
) -> float:  # fmt: skip
    """Rewards and futures are compared apart, so that an equal reward hides no small future."""
    residual = 0.0
    for state in range(np.uint64(start), np.uint64(stop)):
        first, best, total = state * np.uint64(model.num_actions), np.uint64(0), 0.0
        for action in range(np.uint64(model.num_actions)):
            reward, future = model.reward[first + action], 0.0
            for k in outcomes(model, first + action):
                future += model.probability[k] * v[model.successor[k]]
            q[state, action] = future = gamma * future
            better = reward - model.reward[first + best] > q[state, best] - future
            best = np.uint64(action) if better else best
            total += reward + future
        best_reward, best_future, best_size = model.reward[first + best], q[state, best], 0.0
        for k in outcomes(model, first + best):
            best_size += abs(model.probability[k] * v[model.successor[k]])
        ties = 0
        for action in range(model.num_actions):
            reward, future = model.reward[first + np.uint64(action)], q[state, action]
            gap = (best_reward - reward) + (best_future - future)
            tied[state, action] = gap <= atol + rtol * (best_size + abs(best_reward - reward))
            ties += tied[state, action]
            q[state, action] = with_noise(model, reward + future, total)
        policy[state], undecided[state] = best, ties > 1
        residual = max(residual, abs(q[state, best] - v[state]))
    return residual
