"""Telling state values from the policies that look like them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qcade.evaluation.inspection import inspect_env


def state_values(given: Any, env: Any) -> np.ndarray | None:
    """[S], if `given` is a number for each state that is no action: an array, a map or a dict."""
    if not isinstance(given, Mapping | np.ndarray | list | tuple):
        return None
    try:
        numbers = np.asarray([*given.values()] if isinstance(given, Mapping) else given)
    except ValueError:  # rows of different lengths
        return None
    if numbers.dtype.kind not in "iuf" or not numbers.size:
        return None
    facts = inspect_env(env)
    mdp, grid = facts.require_mdp(), facts.description.grid
    rows = mdp.num_states if facts.rows is None else int(facts.rows.max()) + 1
    shapes: list[tuple[int, ...]] = [(rows,), (rows, 1)]
    if grid is not None:
        shapes += [(grid.layers, *grid.cells.shape), *[grid.cells.shape] * (grid.layers == 1)]
    fits = numbers.ndim == 1 if isinstance(given, Mapping) else numbers.shape in shapes
    if (
        not fits
        or numbers.shape == (rows, mdp.num_actions)
        or _are_actions(numbers, mdp.num_actions)
    ):
        return None
    if not isinstance(given, Mapping):
        return facts.by_state(numbers.astype(float).ravel())
    names = mdp.states if facts.rows is None else range(rows)
    if not given.keys() <= {*names}:  # as the (state, action) of a Q-table
        return None
    values = np.array([given.get(name, np.nan) for name in names], float)
    return facts.by_state(values)


def _are_actions(numbers: np.ndarray, num_actions: int) -> bool:
    """Floats that are all 0 or 1 are what the first sweeps of value iteration give."""
    in_range = np.isin(numbers, np.arange(num_actions)).all()
    return bool(in_range and (numbers.dtype.kind != "f" or numbers.max() > 1))
