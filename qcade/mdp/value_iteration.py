"""Value iteration, at any γ: V(s) ← max_a Σ p(s' | s, a) [r + γ V(s')], in place (Gauss-Seidel).

`sweep` is the algorithm. The rest only chooses the order of the updates, and so the speed.
"""

from collections.abc import Iterator

import numpy as np

from qcade.jit import inlined, kernel, prefetch
from qcade.mdp.graph import Predecessors
from qcade.mdp.model import ROUNDING, UNDERFLOW, Model, all_states, outcomes, with_noise

_ROUNDS = 60  # after these, solving linear systems is the quicker way
_POLICY_SWEEPS = 30
_WAVE_DEPTH = 64
_AHEAD = 8  # states, about as long as a read from memory takes
_STATES_PER_CALL = 100_000  # Ctrl-C is heard between calls


@inlined
def sweep(
    model: Model, gamma: float, states: np.ndarray, v: np.ndarray, floor: np.ndarray,
    policy: np.ndarray,
) -> float:  # fmt: skip
    """Value iteration: V(s) ← max_a Q(s, a) and π(s) ← argmax_a Q(s, a), for the states in turn.

    No value falls below its `floor`. Returns the largest change beyond rounding.
    """
    largest = 0.0
    for i, state in enumerate(states):
        _fetch_ahead(model, states, i)
        best, total, argmax = -np.inf, 0.0, 0
        for action in range(model.num_actions):
            q = _action_value(model, gamma, state, action, v)
            argmax = action if q > best else argmax
            best, total = max(best, q), total + q
        policy[state] = argmax
        largest = max(largest, _assign(v, state, max(with_noise(model, best, total), floor[state])))
    return largest


@inlined
def evaluation_sweep(
    model: Model, gamma: float, states: np.ndarray, v: np.ndarray, floor: np.ndarray,
    policy: np.ndarray,
) -> float:  # fmt: skip
    """Policy evaluation: V(s) ← Q(s, π(s)), for the states in turn. It needs a noise of 0."""
    largest = 0.0
    for i, state in enumerate(states):
        _fetch_ahead(model, states, i)
        q = _action_value(model, gamma, state, policy[state], v)
        largest = max(largest, _assign(v, state, max(q, floor[state])))
    return largest


@inlined
def _action_value(model: Model, gamma: float, state: int, action: int, v: np.ndarray) -> float:
    """Q(s, a) = r(s, a) + γ Σ p(s' | s, a) V(s')."""
    pair, future, stay = np.uint64(state * model.num_actions + action), 0.0, 0.0
    one_outcome = model.num_actions > 1 and len(model.successor) == len(model.reward)
    if one_outcome and model.successor[pair] != state:  # twice as fast as the loop
        return model.reward[pair] + gamma * v[model.successor[pair]]
    for k in outcomes(model, pair):
        if model.successor[k] == state:
            stay += model.probability[k]
        else:
            future += model.probability[k] * v[model.successor[k]]
    q = model.reward[pair] + gamma * future
    if stay == 0:
        return q
    # Solve q = … + γ·stay·q at once, where sweeps would only creep towards it.
    solvable = gamma * stay < 1 - 1e-9 and model.noise == 0
    return q / (1 - gamma * stay) if solvable else q + gamma * stay * v[state]


@inlined
def _assign(v: np.ndarray, state: int, value: float) -> float:
    old, v[state] = v[state], value if abs(value) > UNDERFLOW else 0.0
    return abs(v[state] - old) - ROUNDING * abs(value)


@inlined
def _fetch_ahead(model: Model, states: np.ndarray, i: int) -> None:
    """A wave's states lie far apart in memory, and waiting for each would double its time."""
    if i + 2 * _AHEAD < len(states):
        later = states[i + 2 * _AHEAD] * model.num_actions
        prefetch(model.first, later)
        prefetch(model.reward, later)
        sooner = model.first[np.uint64(states[i + _AHEAD] * model.num_actions)]
        prefetch(model.successor, sooner)
        prefetch(model.probability, sooner)
        prefetch(model.probability, sooner + 8)  # the next cache line


def sweeps(
    model: Model, graph: Predecessors, gamma: float, v: np.ndarray, floor: np.ndarray, goal: float,
    patience: int = 16,
) -> Iterator[float]:  # fmt: skip
    """Move v towards the optimum. Yields each full sweep's largest change beyond rounding.

    `goal` is the change that the caller hopes to get below. At 0 even the least values are final.
    Waves roll out from the ends, and after `patience` rounds from the largest rewards too.
    """
    forward = all_states(model)
    orders = forward[::-1].copy(), forward  # both ways, so that news crosses the model in either
    policy = np.zeros(model.num_states, np.int32)
    waves = [_layers(graph, graph.absorbing)]
    for count in range(_ROUNDS * (_POLICY_SWEEPS // 2 if model.noise else 1)):
        if count == patience:  # the ends may be mere holes, with the rewards elsewhere
            waves.append(_layers(graph, _largest_rewards(model, graph)))
        if any(waves) and count in (0, 1, 2, 4, 8, 16, 32):
            for order, layer_ends in filter(None, waves):
                inner = layer = 0
                while inner < layer_ends[-1]:
                    wave = order, layer_ends, inner, layer
                    inner, layer = _roll(model, gamma, v, floor, policy, goal, *wave)
        elif count > 1 and not model.noise:
            # Without noise, sweeps of the greedy policy alone cost a fraction of full ones.
            for i in range(min(_POLICY_SWEEPS, 2 << count)):
                if evaluation_sweep(model, gamma, orders[i % 2], v, floor, policy) <= goal:
                    break
        for order in orders:
            yield sweep(model, gamma, order, v, floor, policy)


def _largest_rewards(model: Model, graph: Predecessors) -> np.ndarray:
    """A mask [S + 1] of the states that offer the largest reward of any but an absorbing state."""
    leaves = np.repeat(~graph.absorbing, model.num_actions)
    pairs = np.flatnonzero(model.reward >= model.reward.max(where=leaves, initial=0))
    return np.bincount(pairs // model.num_actions, minlength=model.num_states + 1) > 0


def _layers(graph: Predecessors, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The states by their distance from an end, and where each layer of them stops."""
    depth, order = graph.walk_back(graph.everything(), ends)
    order = order[order < graph.model.num_states]
    layer_ends = np.cumsum(np.bincount(depth[order]))
    return (order, layer_ends) if len(layer_ends) > _WAVE_DEPTH else None  # or it is a plain sweep


@kernel
def _roll(
    model: Model, gamma: float, v: np.ndarray, floor: np.ndarray, policy: np.ndarray, goal: float,
    order: np.ndarray, layer_ends: np.ndarray, inner: int, layer: int,
) -> tuple[int, int]:  # fmt: skip
    """A wave: a band of layers rolls outwards, and is swept until its inner edge is still.

    A state far from the ends cannot settle before the nearer ones do, so it waits for the band.
    """
    stop, last = min(inner + _STATES_PER_CALL, layer_ends[-1]), len(layer_ends) - 1
    while inner < stop:
        outer = layer_ends[min(layer, last)]
        # The two outermost layers are still only because nothing beyond them has moved yet.
        informed = layer_ends[min(layer - 2, last)] if layer >= 2 else 0
        if model.noise == 0 and layer % 3 and inner < informed:  # the best actions seldom change
            evaluation_sweep(model, gamma, order[inner:informed], v, floor, policy)
            sweep(model, gamma, order[informed:outer], v, floor, policy)
        else:
            while inner < informed:
                old = v[order[inner]]
                sweep(model, gamma, order[inner : inner + 1], v, floor, policy)
                if abs(v[order[inner]] - old) > goal / 8 + ROUNDING / 4 * abs(old):
                    break
                inner += 1
            sweep(model, gamma, order[inner:outer], v, floor, policy)
        layer += 1
        if layer >= _WAVE_DEPTH:
            inner = max(inner, layer_ends[min(layer - _WAVE_DEPTH, last)])
    return inner, layer
