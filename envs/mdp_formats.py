"""Other people's ways to write down an MDP, turned into the arrays of `MDP`'s constructor."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from qcade.envs import checks


def from_arrays(P: Any, R: Any, start: ArrayLike | None, terminal: ArrayLike | None) -> tuple:
    moves = _by_pair("P", P)
    num_states = moves.shape[1]
    num_actions = moves.shape[0] // num_states
    ends = _terminal_mask(terminal, num_states)
    if ends.any():
        moves = _absorb(moves, np.repeat(ends, num_actions), num_actions)
    moves.eliminate_zeros()

    pairs = np.repeat(np.arange(moves.shape[0], dtype=np.int32), np.diff(moves.indptr))
    reward = _rewards(R, pairs, moves.indices, num_states, num_actions)
    reward[ends[pairs // num_actions]] = 0
    start = _start(start, ~ends)
    return moves.indptr, moves.data, moves.indices, reward, ends[moves.indices], start


def from_table(P: Any, start: ArrayLike | None) -> tuple:
    first, outcomes = [0], []
    state = 0
    try:
        num_actions = len(P[0])
        for state in range(len(P)):
            row = P[state]
            if len(row) != num_actions:
                raise ValueError(f"it has {len(row)} actions, but state 0 has {num_actions}")
            for action in range(num_actions):
                outcomes += [
                    (float(chance), next_state.__index__(), float(reward), bool(terminated))
                    for chance, next_state, reward, terminated in row[action]
                    if chance != 0
                ]
                first.append(len(outcomes))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(
            "P[state][action] must list (probability, next state, reward, terminated), with "
            f"states and actions numbered from 0. State {state} does not: {error!r}"
        ) from None
    columns = list(zip(*outcomes, strict=True)) or [()] * 4
    return first, *columns, _start(start, np.ones(len(P), bool))


def _is_sparse_list(value: Any) -> bool:
    listed = isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.object_
    return listed and any(sparse.issparse(item) for item in value)


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        return np.asarray(value, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers with one shape: {error}") from None


def _by_pair(name: str, matrices: Any) -> sparse.csr_array:
    """[A, S, S] as a fresh sparse matrix with one row for each (state, action)."""
    if not _is_sparse_list(matrices):
        matrices = _numbers(name, matrices)
        if matrices.ndim != 3 or matrices.shape[1] != matrices.shape[2] or not matrices.size:
            raise ValueError(
                f"{name} must have the shape [actions, states, states], not {matrices.shape}"
            )
    blocks = [sparse.csr_array(matrix, dtype=np.float64) for matrix in matrices]
    num_states = blocks[0].shape[0]
    if any(block.shape != (num_states, num_states) for block in blocks):
        shapes = sorted({block.shape for block in blocks})
        raise ValueError(f"{name} must hold square matrices of one shape, not {shapes}")
    order = np.arange(len(blocks) * num_states).reshape(len(blocks), num_states).T.ravel()
    stacked = sparse.vstack(blocks, format="csr")[order]
    stacked.sum_duplicates()
    return stacked


def _absorb(moves: sparse.csr_array, ended: np.ndarray, num_actions: int) -> sparse.csr_array:
    """Replace the rows of terminal states by a step to themselves."""
    moves.data[np.repeat(ended, np.diff(moves.indptr))] = 0
    pairs = np.flatnonzero(ended)
    stays = (np.ones(len(pairs)), (pairs, pairs // num_actions))
    return moves + sparse.csr_array(stays, shape=moves.shape)


def _rewards(
    R: Any, pairs: np.ndarray, next_states: np.ndarray, num_states: int, num_actions: int
) -> np.ndarray:
    if not _is_sparse_list(R):
        R = _numbers("R", R.toarray() if sparse.issparse(R) else R)
        if R.shape == (num_states, num_actions):
            return R.ravel()[pairs]
    shape = (len(R), *R[0].shape) if _is_sparse_list(R) else R.shape
    if shape != (num_actions, num_states, num_states):
        raise ValueError(
            f"R must have the shape [states, actions] = {(num_states, num_actions)} or "
            f"[actions, states, states] = {(num_actions, num_states, num_states)}, not {shape}"
        )
    return np.asarray(_by_pair("R", R)[pairs, next_states])


def _terminal_mask(terminal: ArrayLike | None, num_states: int) -> np.ndarray:
    if isinstance(terminal, set | frozenset):
        terminal = list(terminal)
    given = np.asarray([] if terminal is None else terminal)
    if given.dtype == bool:
        if given.shape != (num_states,):
            raise ValueError(f"a terminal mask needs the shape ({num_states},), not {given.shape}")
        return given
    mask = np.zeros(num_states, bool)
    mask[checks.indices("terminal states", given, num_states)] = True
    if mask.sum() != given.size:  # most likely a mask of zeros and ones
        raise ValueError("terminal names a state twice; a mask must be boolean, not 0 and 1")
    return mask


def _start(start: Any, live: np.ndarray) -> np.ndarray:
    if start is None:
        if not live.any():
            raise ValueError("every state is terminal, so no episode can start")
        return live / live.sum()
    if np.ndim(start) == 0:
        state = checks.integer("start", np.asarray(start).item(), 0, len(live) - 1)
        return np.arange(len(live)) == state
    chances = _numbers("start", start).copy()
    if chances.shape != live.shape:
        raise ValueError(
            f"start must be a state or {len(live)} probabilities, not the shape {chances.shape}"
        )
    return chances
