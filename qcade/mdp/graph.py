"""Which states can reach which, whatever the rewards."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from qcade.jit import kernel, prefetch
from qcade.mdp.model import Model, matrix

UNREACHED = np.iinfo(np.int32).max


def state_graph(model: Model) -> sparse.csr_array:
    """[states + 1, states + 1]: an edge for each outcome of any action."""
    first = model.first[:: model.num_actions].astype(np.int32)
    parts = (model.probability, model.successor.view(np.int32), np.append(first, first[-1]))
    return sparse.csr_array(parts, shape=(model.num_states + 1,) * 2)


def reachable(model: Model, start: np.ndarray) -> np.ndarray:
    """The states that an episode can visit, in ascending order."""
    return np.flatnonzero(depths(model, start)[0][:-1] >= 0).astype(np.uint32)


def depths(model: Model, start: np.ndarray) -> tuple[np.ndarray, int]:
    """The fewest steps from a start to each state and to the end, or -1; and the period.

    A state is only ever met at times that differ from its depth by a multiple of the period.
    """
    depth = np.full(len(start) + 1, -1, np.int32)
    depth[:-1] += start > 0
    period = _spread(model, depth, np.empty(len(depth), np.uint32))
    return depth, max(period, 1)


def absorbing(model: Model) -> np.ndarray:
    """A mask of the states that no action leaves."""
    stays = np.empty(model.num_states, bool)
    _find_absorbing(model, stays)
    return stays


def closed_classes(chain: Model) -> tuple[np.ndarray, np.ndarray]:
    """Each state's strongly connected class, and for each class whether the chain stays in it."""
    graph = state_graph(chain).copy()
    graph.sum_duplicates()
    count, labels = csgraph.connected_components(graph, connection="strong")
    sources = np.repeat(labels, np.diff(graph.indptr))
    closed = np.ones(count, bool)
    closed[sources[sources != labels[graph.indices]]] = False
    return labels[:-1], closed


class Predecessors:
    """For each state, the (state, action) pairs that can lead to it.

    Masks over pairs have the shape [S, `choices`]. Under action noise any action can have any
    action's outcome, so there is then one choice.
    """

    def __init__(self, model: Model) -> None:
        self.absorbing = absorbing(model)
        if model.noise:
            model = model._replace(first=model.first_by_state(), num_actions=1)
        self.model, self.choices = model, model.num_actions
        edges = np.ones(len(model.successor), bool)
        inverse = matrix(model._replace(probability=edges)).tocsc()
        self._first, self._pairs = inverse.indptr.view(np.uint32), inverse.indices.view(np.uint32)

    def everything(self) -> np.ndarray:
        return np.ones((self.model.num_states, self.choices), bool)

    def walk_back(
        self, allowed: np.ndarray, ends: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each state's depth [S + 1], and the states that have one, nearest first.

        Depth is the fewest steps, by allowed pairs and with luck, to termination or one of `ends`.
        `ends` masks the states. With one more entry, that says whether termination counts.
        """
        depth = np.full(self.model.num_states + 1, -1, np.int32)
        depth[-1] = 0
        if ends is not None:
            depth[: len(ends)] = np.where(ends, 0, -1)
        order = self._walk(allowed.copy(), depth)
        depth[depth < 0] = UNREACHED
        return depth, order

    def prune(self, allowed: np.ndarray) -> np.ndarray:
        """Without the pairs that risk a state with no allowed pair, until none is left to drop."""
        allowed = allowed.copy()
        self._walk(allowed, np.append(-allowed.sum(axis=1), -1).astype(np.int32))
        return allowed

    def _walk(self, allowed: np.ndarray, depth: np.ndarray) -> np.ndarray:
        queue = np.empty(len(depth), np.uint32)
        count = _walk_back(self._first, self._pairs, allowed.ravel(), self.choices, depth, queue)
        return queue[:count]

    def toward_end(self, allowed: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """In each state, the allowed action likeliest to lower `depth`, or -1 if none can."""
        policy = np.full(self.model.num_states, -1)
        _descend(self.model, allowed.ravel(), depth, policy)
        return policy


@kernel
def _spread(model: Model, depth: np.ndarray, queue: np.ndarray) -> int:
    head = tail = period = 0
    for state in range(model.num_states):
        if depth[state] == 0:
            queue[tail], tail = state, tail + 1
    can_end = False
    for k in range(len(model.successor)):
        can_end |= model.successor[np.uint64(k)] == np.uint32(model.num_states)
    while head < tail:
        if tail == model.num_states and period == 1 and can_end == (depth[-1] >= 0):
            break  # nothing is left to find, as is soon so when any state may be the first
        prefetch(model.first, queue[min(head + 16, tail - 1)] * model.num_actions)
        prefetch(model.successor, model.first[queue[min(head + 8, tail - 1)] * model.num_actions])
        pair, steps, head = queue[head] * model.num_actions, depth[queue[head]] + 1, head + 1
        for state in model.successor[model.first[pair] : model.first[pair + model.num_actions]]:
            if depth[state] < 0:
                depth[state] = steps
                if state < model.num_states:
                    queue[tail], tail = state, tail + 1
            elif depth[state] != steps and period != 1 and state < model.num_states:
                period = math.gcd(period, steps - depth[state])
    return period


@kernel
def _walk_back(
    first: np.ndarray, pairs: np.ndarray, allowed: np.ndarray, choices: int, depth: np.ndarray,
    queue: np.ndarray,
) -> int:  # fmt: skip
    """A breadth-first search back from depth 0, which strikes each pair it uses from `allowed`.

    A state with a depth of -n is reached once n of its pairs are. Returns how many were reached.
    """
    head = tail = 0
    for state in range(len(depth)):
        if depth[state] == 0:
            queue[tail], tail = state, tail + 1
    while head < tail:
        here, head = queue[head], head + 1
        prefetch(pairs, first[queue[min(head + 8, tail - 1)]])
        for pair in pairs[first[here] : first[here + 1]]:
            state = pair // np.uint32(choices)
            if allowed[pair] and depth[state] < 0:
                allowed[pair] = False
                depth[state] += 1
                if depth[state] == 0:
                    depth[state] = depth[here] + 1
                    queue[tail], tail = state, tail + 1
    return tail


@kernel
def _descend(model: Model, allowed: np.ndarray, depth: np.ndarray, policy: np.ndarray) -> None:
    for state in range(model.num_states):
        likeliest = 0.0
        for action in range(model.num_actions):
            pair, chance = state * model.num_actions + action, 0.0
            if allowed[pair]:
                for k in range(model.first[pair], model.first[pair + 1]):
                    chance += model.probability[k] * (depth[model.successor[k]] < depth[state])
            if chance > likeliest:
                likeliest, policy[state] = chance, action


@kernel
def _find_absorbing(model: Model, stays: np.ndarray) -> None:
    for state in range(model.num_states):
        pair = state * model.num_actions
        stays[state] = True
        for other in model.successor[model.first[pair] : model.first[pair + model.num_actions]]:
            if other != state:
                stays[state] = False
                break
