"""A student's file as a policy, with its values and an account of how it was read."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qcade.evaluation import tables
from qcade.evaluation.grading.files import Sheet, read_file
from qcade.evaluation.grading.layout import DoesNotFit, Layout
from qcade.evaluation.grading.records import as_array
from qcade.evaluation.grading.sheets import read_sheet
from qcade.evaluation.inspection import EnvFacts
from qcade.evaluation.policy import Policy
from qcade.evaluation.table_policy import QTablePolicy, TablePolicy
from qcade.mdp.model import action_values, model_of


@dataclass
class SavedTable:
    policy: Policy
    read_as: str
    v: np.ndarray | None = None  # by state, if it holds state values


def read_saved_table(path: Path, facts: EnvFacts, gamma: float) -> SavedTable:
    """State values give the policy that looks one step ahead, with `gamma`."""
    layout, remarks = Layout(facts), list[str]()
    try:
        given = read_file(path)
        given = read_sheet(given, layout, remarks) if isinstance(given, Sheet) else given
        array = as_array(given, layout, remarks)
        table = _as_policy(_by_state(array, layout, remarks), layout, gamma)
    except DoesNotFit as error:
        raise DoesNotFit(f"{path} does not fit the world: {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} cannot be graded: {error}") from None
    table.read_as = ", ".join([f"{table.read_as}, {'×'.join(map(str, array.shape))}", *remarks])
    return table


def _by_state(array: np.ndarray, layout: Layout, remarks: list[str]) -> np.ndarray:
    """[S, A] or [S]."""
    states, actions, grid = layout.states, layout.actions, layout.grid
    if array.shape == (states, actions):
        return array
    shape = tuple(size for size in array.shape if size != 1)
    array, flipped = array.reshape(shape), grid and grid[0] != grid[1] and grid[::-1]
    if shape in ((actions, states), (actions, *(grid or ()))) and shape[:2] != grid:
        remarks.append("transposed")
        array = np.moveaxis(array, 0, -1)
    elif flipped and shape in (flipped, (*flipped, actions)):
        remarks.append("transposed")
        array = array.swapaxes(0, 1)
    has_actions = array.shape[-1:] == (actions,) and math.prod(array.shape[:-1]) == states
    if has_actions or shape == (states * actions,):
        return array.reshape(states, actions)
    if shape == (states,) or shape in (grid, flipped, layout.indexer.sizes):
        return array.reshape(states)
    if (cells := layout.facts.description.grid) and shape == (cells.layers, *cells.cells.shape):
        return array.reshape(states)
    raise DoesNotFit(
        f"its shape is {shape}, where Q-values need {(states, actions)}, and actions or state "
        f"values {(states,)}"
    )


def _as_policy(array: np.ndarray, layout: Layout, gamma: float) -> SavedTable:
    """Nothing counts of what it holds for a wall or a terminal state."""
    facts, live = layout.facts, layout.live
    if array.dtype.kind in "UO":
        array = array.astype(object)
        is_text = np.frompyfunc(lambda entry: isinstance(entry, str), 1, 1)(array).astype(bool)
        is_text[live] = False
        array[is_text] = None
        if array.ndim == 1:
            named = [layout.action_named(entry) for entry in array]
            array = np.array(
                [e if a is None else a for e, a in zip(array, named, strict=True)], object
            )
    elif array.dtype.kind not in "biuf":
        raise ValueError(f"it holds {array.dtype}, not plain numbers")
    array = array.astype(float)
    array[~live] = np.nan_to_num(array[~live], posinf=0, neginf=0)
    if array.ndim == 2:
        if (blank := np.isnan(array).any(axis=1)).any():
            raise ValueError(f"a value of state {blank.argmax()} is NaN or missing")
        policy = TablePolicy(array, array, facts, 0)
        return SavedTable(policy, "Q-values" if policy.has_values else "probabilities")
    given = live & ~np.isnan(array)
    if not given.any():
        raise ValueError("it has no number for any state in which there is a choice")
    if (
        np.isin(array[given], range(tables.MISSING, layout.actions)).all()
        and array[given].max() >= 0
    ):
        chosen = {s: int(array[s]) for s in np.flatnonzero(given & (array >= 0)).tolist()}
        actions = {layout.indexer.observation(s): action for s, action in chosen.items()}
        return SavedTable(TablePolicy(actions, actions, facts, 0), "actions")
    if np.isinf(array).any():
        raise ValueError(f"the value of state {np.isinf(array).argmax()} is infinite")
    v = facts.by_state(np.nan_to_num(array))
    q = np.zeros((layout.states, layout.actions))
    ahead = action_values(model_of(facts.require_mdp()), gamma, np.append(v, 0))
    q[slice(None) if facts.rows is None else facts.rows] = ahead
    return SavedTable(QTablePolicy(q, q, facts, 0), "state values", v)
