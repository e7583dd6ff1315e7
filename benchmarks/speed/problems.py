"""Inputs that we and the peers both get. Needs only NumPy and SciPy, so the peers can import it."""

import numpy as np
from scipy import sparse

GAMMA, TOLERANCE = 0.99, 1e-6
EPSILON, LEARNING_RATE = 0.1, 0.5
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
Arrays = tuple[list[sparse.csr_array], np.ndarray]  # P as [A][S, S], and R [S, A]


def open_cells(kind: str, states: int) -> np.ndarray:
    """A square of about that many cells: all open, or a maze with one way between any two."""
    side = round(states**0.5)
    if kind == "grid":
        return np.ones((side, side), bool)
    rooms = (side + 1) // 2
    index = np.arange(rooms * rooms, dtype=np.int32).reshape(rooms, rooms)
    left = np.concatenate([index[:, :-1].ravel(), index[:-1].ravel()])
    right = np.concatenate([index[:, 1:].ravel(), index[1:].ravel()])
    weights = 1 + np.random.default_rng(0).random(len(left))
    doors = sparse.csr_array((weights, (left, right)), shape=(index.size, index.size))
    one, other = sparse.csgraph.minimum_spanning_tree(doors).nonzero()
    cells = np.zeros((2 * rooms - 1, 2 * rooms - 1), bool)
    cells[::2, ::2] = True
    cells[one // rooms + other // rooms, one % rooms + other % rooms] = True
    return cells


def planning_problem(kind: str, states: int, actions: int = 4) -> Arrays:
    """A "grid" or "maze" with slip 0.1 and one goal, or a "random" MDP with 5 successors a pair."""
    if kind == "random":
        rng = np.random.default_rng(0)
        P = [
            _rows(rng.integers(states, size=(states, 5)), rng.dirichlet(np.ones(5), states))
            for _ in range(actions)
        ]
        return P, rng.random((states, actions))

    cells = open_cells(kind, states)
    side = len(cells)
    here = np.arange(cells.size).reshape(cells.shape)
    ringed = np.pad(np.where(cells, here, -1), 1, constant_values=-1)
    idle = ~cells
    idle[0, -1] = True  # the goal, like the walls, keeps whoever is on it and pays nothing
    beside = (ringed[1 + down :][:side, 1 + right :][:, :side] for down, right in MOVES)
    target = [np.where((to < 0) | idle, here, to).ravel() for to in beside]
    chances = np.broadcast_to([0.9, 0.05, 0.05], (cells.size, 3))
    P = [_rows(np.stack([target[(a + t) % 4] for t in (0, 1, 3)], 1), chances) for a in range(4)]
    return P, np.repeat(np.where(idle, 0.0, -1.0).reshape(-1, 1), 4, axis=1)


def _rows(successors: np.ndarray, chances: np.ndarray) -> sparse.csr_array:
    states, width = successors.shape
    first = np.arange(0, states * width + 1, width, dtype=np.int32)
    parts = (chances.flatten(), successors.ravel().astype(np.int32), first)
    matrix = sparse.csr_array(parts, shape=(states, states))
    matrix.sum_duplicates()
    return matrix
