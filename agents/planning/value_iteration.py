"""Gauss-Seidel value iteration, at any γ. Its callers supply the start and the proof.

Every update is a Bellman backup in place. All the speed comes from the order of the updates.
"""

from collections.abc import Iterator

import numpy as np

from qcade.agents.planning.graph import UNREACHED, Predecessors, absorbing
from qcade.agents.planning.model import Model, all_states, backup, follow, outcomes, with_noise
from qcade.envs.jit import inlined, kernel

_ROUNDS = 60  # after these, solving linear systems is the quicker way
_POLICY_SWEEPS = 30
_WAVE_DEPTH = 48
_STATES_PER_CALL = 100_000  # Ctrl-C is heard between calls


def sweeps(
    model: Model, gamma: float, v: np.ndarray, floor: np.ndarray, goal: float
) -> Iterator[float]:
    """Raise v towards the optimum, never below `floor`. Yields each full sweep's largest change.

    `goal` is the change that the caller hopes to get below.
    """
    forward = all_states(model)
    orders = forward[::-1].copy(), forward  # both ways, so that news crosses the table in either
    wave = _Wave(model)
    for count in range(_ROUNDS * (_POLICY_SWEEPS // 2 if model.noise else 1)):
        if wave and count in (0, 1, 2, 4, 8, 16, 32):
            wave.roll(model, gamma, v, floor, goal)
        elif count > 1 and not model.noise:
            # Without noise, sweeps of the greedy policy alone cost a fraction of full ones.
            policy = np.empty(model.num_states, np.int64)
            backup(model, gamma, forward, v, np.empty_like(v), policy)
            chain = follow(model, policy)
            for i in range(min(_POLICY_SWEEPS, 2 << count)):
                if _sweep(chain, gamma, orders[i % 2], v, floor) <= goal:
                    break
        for order in orders:
            yield _sweep(model, gamma, order, v, floor)


class _Wave:
    """The states in layers, by their distance from an end.

    A state far from the ends cannot settle before the nearer ones do. So a band of layers rolls
    outwards and is swept until its inner edge is still, and the states beyond it wait.
    """

    def __init__(self, model: Model) -> None:
        graph = Predecessors(model)
        depth = graph.steps_to_end(graph.everything(), absorbing(model))[:-1]
        del graph
        self.order = np.argsort(depth, kind="stable").astype(np.uint32)
        self.layer_ends = np.cumsum(np.bincount(depth[depth < UNREACHED]))

    def __bool__(self) -> bool:
        return len(self.layer_ends) > _WAVE_DEPTH  # a shallower wave is only a plain sweep

    def roll(
        self, model: Model, gamma: float, v: np.ndarray, floor: np.ndarray, goal: float
    ) -> None:
        inner, layer = 0, 0
        while inner < self.layer_ends[-1]:
            inner, layer = _roll(
                model, gamma, v, floor, goal, self.order, self.layer_ends, inner, layer
            )


@inlined
def _update(model: Model, gamma: float, state: int, v: np.ndarray, floor: np.ndarray) -> float:
    top, total, own = -np.inf, 0.0, v[state]
    for action in range(model.num_actions):
        pair = np.uint64(state * model.num_actions + action)
        ahead, stay = 0.0, 0.0
        for k in outcomes(model, pair):
            if model.successor[k] == state:
                stay += model.probability[k]
            else:
                ahead += model.probability[k] * v[model.successor[k]]
        q = model.reward[pair] + gamma * ahead
        if stay > 0:
            # Solve q = … + γ·stay·q at once, where sweeps would only creep towards it.
            solvable = gamma * stay < 1 - 1e-9 and model.noise == 0
            q = q / (1 - gamma * stay) if solvable else q + gamma * stay * own
        top, total = max(top, q), total + q
    v[state] = max(with_noise(model, top, total), floor[state])
    return abs(v[state] - own)


@kernel
def _sweep(
    model: Model, gamma: float, states: np.ndarray, v: np.ndarray, floor: np.ndarray
) -> float:
    largest = 0.0
    for state in states:
        largest = max(largest, _update(model, gamma, state, v, floor))
    return largest


@kernel
def _roll(
    model: Model, gamma: float, v: np.ndarray, floor: np.ndarray, goal: float, order: np.ndarray,
    layer_ends: np.ndarray, inner: int, layer: int,
) -> tuple[int, int]:  # fmt: skip
    stop, last = min(inner + _STATES_PER_CALL, layer_ends[-1]), len(layer_ends) - 1
    while inner < stop:
        # The two outermost layers are still only because nothing beyond them has moved yet.
        informed = layer_ends[min(layer - 2, last)] if layer >= 2 else 0
        for i in range(inner, layer_ends[min(layer, last)]):
            change = _update(model, gamma, order[i], v, floor)
            if i == inner and i < informed and change <= goal / 8:
                inner += 1
        layer += 1
        if layer >= _WAVE_DEPTH:
            inner = max(inner, layer_ends[min(layer - _WAVE_DEPTH, last)])
    return inner, layer
