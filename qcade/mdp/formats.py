"""Other people's ways to write down an MDP, turned into the arguments of `MDP`'s constructor."""

import operator
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from qcade import checks

ORDERS = {"action-first": "[actions, states, states]", "state-first": "[states, actions, states]"}
_ORDER_ADVICE = (
    'Pass order="action-first" for P[a][s][s\'], or order="state-first" for P[s][a][s\']'
)


def from_arrays(
    P: Any, R: Any, start: Any, terminal: Any, order: str | None, available: ArrayLike | None
) -> dict[str, Any]:
    P = P if _is_sparse_list(P) else _numbers("P", P, missing=0)
    order = _order_of(P, R, terminal, available) if order is None else order
    axes = checks.choice("order", order, ORDERS)
    moves = _by_pair("P", P, axes)
    num_states = moves.shape[1]
    shape = (num_states, moves.shape[0] // num_states)
    is_terminal = _terminal_mask(terminal, num_states)
    rewards, per_state = _rewards(R, shape, axes)

    pairs, reward = _outcome_rewards(moves, rewards)
    allowed = _available_mask(available, shape) & (np.diff(moves.indptr) > 0).reshape(shape)
    allowed.flat[pairs[reward == -np.inf]] = False
    if not per_state and (is_terminal.any() or not allowed.all()):
        _check_unpaid(rewards, moves, allowed if available is None else None, is_terminal)

    terminated = np.zeros(len(pairs), bool)
    if is_terminal.any():
        # A terminal state's own reward is paid by one last step from it, so that it is discounted.
        payoff = rewards[:: shape[1]] if per_state else np.zeros(num_states)
        moves = _absorb(moves, np.repeat(is_terminal, shape[1]), shape[1])
        pairs, reward = _outcome_rewards(moves, rewards)
        last = np.repeat(is_terminal, shape[1])[pairs]
        reward[last] = payoff[moves.indices[last]] + 0.0  # never -0.0, which hashes differently
        terminated = last | (is_terminal & (payoff == 0))[moves.indices]
    allowed[is_terminal] = True
    columns = (moves.data, moves.indices, reward, terminated)
    return _arguments(moves.indptr, columns, _start(start, ~is_terminal), allowed)


def from_table(P: Any, start: ArrayLike | None) -> dict[str, Any]:
    listed: list[tuple[int, int, float, int, float, bool]] = []
    state = num_actions = 0
    try:
        for state in range(len(P)):
            row, before = P[state], len(listed)
            row = () if row is None else row
            for action in sorted(row) if isinstance(row, Mapping) else range(len(row)):
                num_actions = max(num_actions, operator.index(action) + 1)
                if action < 0:
                    raise KeyError(action)
                for chance, after, reward, ended in () if row[action] is None else row[action]:
                    if ended not in (False, True):
                        raise ValueError(f"terminated must be True or False, not {ended!r}")
                    if chance != 0:
                        after = operator.index(after)
                        listed.append((state, action, float(chance), after, float(reward), ended))
            if len(listed) == before:  # a state with no action is a terminal one
                listed.append((state, -1, 1.0, state, 0.0, True))
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(
            "P[state][action] must list (probability, next state, reward, terminated), with "
            f"states and actions numbered from 0. State {state} does not: {error!r}"
        ) from None
    if not num_actions or num_actions > 1000 * len(listed):
        raise ValueError(f"P must number its actions from 0, and it has {num_actions:,}")
    states, actions, chances, afters, rewards, ends = map(np.array, zip(*listed, strict=True))
    ends, actionless = ends.astype(bool), states[actions < 0]
    if (stuck := np.isin(afters, actionless) & ~ends).any():
        raise ValueError(
            f"state {afters[stuck][0]} has no available action, but state {states[stuck][0]} "
            "leads to it with terminated=False"
        )
    pairs = states * num_actions + np.maximum(actions, 0)
    counts = np.bincount(pairs, minlength=len(P) * num_actions)
    allowed = (counts > 0).reshape(len(P), num_actions)
    allowed.flat[pairs[rewards == -np.inf]] = False
    live = np.ones(len(P), bool) if start is not None else _live(states, afters, rewards, ends)
    first = np.concatenate([[0], counts.cumsum()])
    return _arguments(first, (chances, afters, rewards, ends), _start(start, live), allowed)


def _arguments(
    first: np.ndarray, columns: tuple[np.ndarray, ...], start: np.ndarray, available: np.ndarray
) -> dict[str, Any]:
    """An unavailable action takes the outcomes of its state's first available one."""
    if not available.all():
        if (stuck := ~available.any(axis=1)).any():
            raise ValueError(
                f"state {stuck.argmax()} has no available action: each has no probabilities or a "
                "reward of -inf. If the episode ends there, make it a terminal state"
            )
        pairs = np.arange(available.size).reshape(available.shape)
        acts_as = np.where(available, pairs, pairs[:, :1] + available.argmax(1)[:, None]).ravel()
        counts, begins = np.diff(first)[acts_as], first[acts_as]
        first = np.concatenate([[0], counts.cumsum()])
        taken = np.arange(first[-1]) + np.repeat(begins - first[:-1], counts)
        columns = tuple(column[taken] for column in columns)
    named = zip(("probability", "next_state", "reward", "terminated"), columns, strict=True)
    return {"first": first, **dict(named), "start": start, "available": available}


def _live(
    states: np.ndarray, next_states: np.ndarray, rewards: np.ndarray, terminated: np.ndarray
) -> np.ndarray:
    """Which states are not terminal, where only transitions are marked as such."""

    def among(chosen: np.ndarray) -> np.ndarray:
        return np.isin(np.arange(states[-1] + 1), chosen)

    stays = states == next_states
    idle = ~among(states[~(stays & terminated & (rewards == 0))])
    final = among(next_states[~stays & terminated]) & ~among(next_states[~stays & ~terminated])
    # Some tables end every episode by a step back to the start, which only ever leads on.
    live = ~(idle | final & among(states[stays | terminated]))
    return live if live.any() else ~live


def _order_of(P: Any, R: Any, terminal: Any, available: ArrayLike | None) -> str:
    """The order of P's axes, where none is given."""
    shape = _shape("P", P)
    fitting = [order for order in ORDERS if _fits(shape, order)]
    if not fitting:
        raise ValueError(f"P must have the shape {' or '.join(ORDERS.values())}, not {shape}")
    if len(fitting) == 1 or _is_sparse_list(P):  # by convention, a matrix for each action
        return fitting[0]
    pairs = len(P), len(P)
    rewards, per_state = _rewards(R, pairs, "action-first")
    cubes = [P] if rewards.ndim == 1 else [P, rewards.toarray().reshape(shape)]
    if all(np.array_equal(cube, cube.swapaxes(0, 1), equal_nan=True) for cube in cubes):
        return "action-first"  # either gives the same MDP
    allowed = _available_mask(available, pairs)
    if rewards.ndim == 1:
        allowed = allowed & (rewards != -np.inf).reshape(pairs)
    return _order_by_values(P, allowed, _terminal_mask(terminal, len(P)), per_state)


def _order_by_values(
    P: np.ndarray, allowed: np.ndarray, terminal: np.ndarray, per_state: bool
) -> str:
    """With as many states as actions, only P's empty rows and terminal states can show it."""
    readings = {"action-first": P.swapaxes(0, 1) != 0, "state-first": P != 0}  # both [S, A, S]
    needed = allowed & ~terminal[:, None]
    complete = [order for order, steps in readings.items() if steps.any(axis=2)[needed].all()]
    if len(complete) == 1:
        return complete[0]
    elsewhere = ~np.eye(len(P), dtype=bool)[:, None]
    absorbs, would_absorb = (~(steps & elsewhere).any(axis=(1, 2)) for steps in readings.values())
    if complete and terminal.any():
        only_this_absorbs = absorbs[terminal].all() and not would_absorb[terminal].all()
        if only_this_absorbs or would_absorb.all():  # or no step could reach a terminal state
            return "action-first"
    doubt = f"P has as many states as actions, so its shape hides its order. {_ORDER_ADVICE}"
    # Release 0.1.0 knew only action-first, and its calls must go on working.
    valid_in_first_release = complete and allowed.all() and not per_state
    if not valid_in_first_release or (terminal & would_absorb & ~absorbs).any():
        raise ValueError(doubt)
    warnings.warn(f"{doubt}. It was read as action-first", checks.QcadeWarning, stacklevel=5)
    return "action-first"


def _check_unpaid(
    rewards: Any, moves: sparse.csr_array, allowed: np.ndarray | None, terminal: np.ndarray
) -> None:
    """Tell of the rewards that no step will pay."""
    sizes = (abs(rewards) if rewards.ndim == 1 else abs(rewards).sum(axis=1)).reshape(
        len(terminal), -1
    )
    given = np.isfinite(sizes) & (sizes > 0)
    if (unpaid := given.any(axis=1) & terminal).any():
        warnings.warn(
            f"the rewards in the rows of terminal state {unpaid.argmax()} are never paid, since "
            "entering it ends the episode. For a reward on each state, give R the shape [states]; "
            "otherwise pay them on the way in, or set them to 0",
            checks.QcadeWarning,
            stacklevel=4,
        )
    if allowed is None or allowed.all() or rewards.ndim > 1:
        return
    varied = (sizes != sizes[:, :1]).any(axis=1)  # or else it is the cost of any step
    empty = (np.diff(moves.indptr) == 0).reshape(sizes.shape)
    for state, action in np.argwhere(given & empty & (varied & ~terminal)[:, None]):
        raise ValueError(
            f"state {state}, action {action} has a reward, but its probabilities sum to 0. Lead it "
            "to a terminal state, or mark it as unavailable with a reward of -inf or available="
        )


def _is_sparse_list(value: Any) -> bool:
    listed = isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.object_
    return listed and any(sparse.issparse(item) for item in value)


def _numbers(name: str, value: Any, missing: float = np.nan) -> np.ndarray:
    """`missing` stands for None, in place of a number or of a whole row."""
    try:
        if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.object_:
            value = _without_none(value, missing)
        if np.iscomplexobj(value):
            raise TypeError("it is complex")
        return np.asarray(value, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be an array of numbers with one shape, where None may stand for an "
            f"unavailable action: {error}"
        ) from None


def _without_none(value: Any, missing: float) -> Any:
    if not all(isinstance(block, list | tuple | np.ndarray) for block in value):
        return value
    rows = (row for block in value for row in block if row is not None)
    blank = np.full(np.shape(next(rows, 0)), missing)
    return [[blank if row is None else row for row in block] for block in value]


def _by_pair(name: str, matrices: Any, order: str) -> sparse.csr_array:
    """A fresh sparse matrix with a row for each (state, action), and a column for each state."""
    shape = _shape(name, matrices)
    if not _fits(shape, order):
        raise ValueError(
            f"{name} must have the shape {ORDERS[order]}, not {shape}. {_ORDER_ADVICE}"
        )
    blocks = [sparse.csr_array(matrix, dtype=np.float64) for matrix in matrices]
    rows = np.arange(shape[0] * shape[1]).reshape(shape[:2])
    stacked = sparse.vstack(blocks, "csr")[(rows.T if order == "action-first" else rows).ravel()]
    stacked.sum_duplicates()
    stacked.eliminate_zeros()
    return stacked


def _fits(shape: tuple[int, ...], order: str) -> bool:
    states_axis = 1 if order == "action-first" else 0
    return len(shape) == 3 and 0 not in shape and shape[states_axis] == shape[2]


def _shape(name: str, matrices: Any) -> tuple[int, ...]:
    if isinstance(matrices, np.ndarray) and matrices.dtype != np.object_:
        return matrices.shape
    if len(shapes := sorted({np.shape(matrix) for matrix in matrices})) > 1:
        raise ValueError(f"{name} must hold matrices of one shape, not {shapes}")
    return (len(matrices), *shapes[0])


def _absorb(moves: sparse.csr_array, ended: np.ndarray, num_actions: int) -> sparse.csr_array:
    """Replace the rows of terminal states by a step to themselves."""
    moves.data[np.repeat(ended, np.diff(moves.indptr))] = 0
    pairs = np.flatnonzero(ended)
    stays = (np.ones(len(pairs)), (pairs, pairs // num_actions))
    return moves + sparse.csr_array(stays, shape=moves.shape)


def _rewards(R: Any, shape: tuple[int, int], order: str) -> tuple[Any, bool]:
    """A number or a sparse row for each (state, action), and whether R has one for each state."""
    if not _is_sparse_list(R):
        R = _numbers("R", R.toarray() if sparse.issparse(R) else R, missing=-np.inf)
        if R.shape == shape[:1]:
            return R.repeat(shape[1]), True
        if R.shape == shape:
            return R.ravel(), False
    full = (*(shape[::-1] if order == "action-first" else shape), shape[0])
    if _shape("R", R) != full:
        raise ValueError(
            f"R must have the shape [states] = {shape[:1]}, [states, actions] = {shape} or "
            f"{ORDERS[order]} = {full}, not {_shape('R', R)}"
        )
    return _by_pair("R", R, order), False


def _outcome_rewards(moves: sparse.csr_array, rewards: Any) -> tuple[np.ndarray, np.ndarray]:
    """The pair and the reward of each outcome."""
    pairs = np.repeat(np.arange(moves.shape[0], dtype=np.int32), np.diff(moves.indptr))
    if not len(pairs):
        raise ValueError("P holds no probability above 0")
    return pairs, rewards[pairs] if rewards.ndim == 1 else np.asarray(rewards[pairs, moves.indices])


def _mask(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    mask = checks.flags(name, values)
    if mask.shape != shape:
        raise ValueError(f"{name} must be a mask of the shape {shape}, not {mask.shape}")
    return mask


def _available_mask(available: ArrayLike | None, shape: tuple[int, int]) -> np.ndarray:
    return np.ones(shape, bool) if available is None else _mask("available", available, shape)


def _terminal_mask(terminal: ArrayLike | None, num_states: int) -> np.ndarray:
    if isinstance(terminal, set | frozenset):
        terminal = list(terminal)
    given = np.asarray([] if terminal is None else terminal)
    if given.dtype == bool:
        return _mask("terminal", given, (num_states,))
    mask = np.zeros(num_states, bool)
    mask[checks.indices("terminal states", given, num_states)] = True
    if mask.sum() != given.size:  # most likely a mask of zeros and ones
        raise ValueError("terminal names a state twice; a mask must be boolean, not 0 and 1")
    return mask


def _start(start: Any, live: np.ndarray) -> np.ndarray:
    if not live.any():
        raise ValueError("every state is terminal, so no episode can start")
    if start is None:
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
