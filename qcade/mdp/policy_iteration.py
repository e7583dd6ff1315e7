"""Policy iteration, at any γ. Its callers supply the first policy and the proof."""

import itertools

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from qcade.mdp.graph import closed_classes, state_graph
from qcade.mdp.model import STOP, TIE, UNDERFLOW, Model, action_values, follow, magnitude, matrix


def chain_values(chain: Model, gamma: float, guess: np.ndarray) -> np.ndarray:
    """Policy evaluation: solve V = r + γPV, each value to its own rounding."""
    P, r = state_graph(chain).copy(), np.append(chain.reward, 0)
    P.sum_duplicates()
    system = sparse.eye_array(len(r), format="csr") - gamma * P
    # Factorising a chain that mixes fast fills it in, and that is where Krylov steps excel.
    v = _by_krylov(system, r, guess) if chain.num_states > 500 else None
    if v is None:
        return _by_lu(system, r)
    for count in range(1, 200):  # they leave noise in the small values, which sweeps mend
        v, old = r + gamma * (P @ v), v
        unsettled = np.abs(v - old) > TIE / 5 * (np.abs(r) + P @ np.abs(old))
        if not unsettled.any():
            return v
        if count % 50 == 0:
            rest = unsettled | (np.abs(v) < TIE * magnitude(v))
            v[rest] = _by_lu(system[rest][:, rest], (r + gamma * (P @ (v * ~rest)))[rest])
    return _by_lu(system, r)


def _by_krylov(system: sparse.csr_array, r: np.ndarray, v: np.ndarray) -> np.ndarray | None:
    for _ in range(10):  # a sparse r breaks the method down, until a restart or two have spread it
        with np.errstate(all="ignore"):
            v, failure = linalg.bicgstab(system, r, x0=v, rtol=1e-15, maxiter=150)
            if np.abs(system @ v - r).max() <= TIE / 10 * magnitude(v):
                return np.where(np.abs(v) < TIE * magnitude(v), 0, v)
        if failure >= 0:
            break
    return None


def _by_lu(system: sparse.csr_array, r: np.ndarray) -> np.ndarray:
    """With pivots on the diagonal, the least values come out as precise as the largest."""
    return linalg.splu(system.tocsc(), diag_pivot_thresh=0).solve(r)


def has_costs(model: Model) -> bool:
    """At γ = 1, rewards that cancel spread their rounding to every value, however small."""
    return bool(((model.reward < 0) & (model.reward > -np.inf)).any())


def policy_iteration(
    model: Model, gamma: float, policy: np.ndarray, may_stop: np.ndarray | None = None,
    tie: float = TIE,
) -> np.ndarray:  # fmt: skip
    """V*, by evaluating the policy and making it greedy in its values, until it is stable.

    At γ = 1, the first policy must end or stop from every state.
    """
    v = np.zeros(model.num_states + 1)
    for count in itertools.count():
        chain = follow(model, policy)
        v = chain_values(chain, gamma, v)
        q = action_values(model, gamma, v)
        best, value = q.argmax(axis=1), q.max(axis=1)
        if may_stop is not None:
            stop = may_stop & (value < 0)
            best[stop], value[stop] = STOP, 0
        # Only a clear gain changes an action. The margin grows, so rounding cannot make it cycle.
        scale = (np.abs(v[:-1]) + matrix(chain) @ np.abs(v)) / 2 + UNDERFLOW / TIE
        scale = magnitude(v) if gamma == 1 and has_costs(model) else scale
        tie = min(2 * tie, TIE * 2 ** (count // 500))
        better = (value > v[:-1] + tie * scale) & (best != policy)
        if not better.any():
            break
        policy = np.where(better, best, policy)
        if gamma == 1:
            refuse_paying_loop(model, policy, v)
    return v


def refuse_paying_loop(model: Model, policy: np.ndarray, v: np.ndarray) -> None:
    """A class that is never left, where a step never lowers v and can raise it, pays for ever."""
    chain = follow(model, policy)
    gain = action_values(chain, 1.0, v)[:, 0] - v[:-1]
    labels, suspect = closed_classes(chain)
    margin = TIE * np.maximum(np.abs(v[:-1]), np.abs(chain.reward))
    suspect[labels[(gain < -margin) | (policy == STOP)]] = False
    paying = suspect[labels] & (gain > margin)
    if paying.any():
        raise ValueError(
            f"at gamma=1 the values are infinite: a loop through state {paying.argmax()} pays "
            "for ever. Use a gamma below 1"
        )
