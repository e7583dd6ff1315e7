"""A level's optimal values, by value iteration over its graph with all 16 phases at once.

The camera never goes back, so each camera column is swept until it settles, from the flag to the
start. Values are an array [nodes, planes, phases], in points. Plane 0 is a state's value given
that no action sticks. Under sticky actions, plane 1 + p is its value after the action p.
"""

from typing import Any, NamedTuple

import numpy as np

from qcade import checks, lanes
from qcade.envs.scrolling.graph import ENDED, START, Graph, graph_of
from qcade.envs.scrolling.physics import NOTHING, NUM_ACTIONS
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.search import MAX_STATES, TooLarge
from qcade.envs.scrolling.state import PERIOD
from qcade.envs.scrolling.tiles import COIN, FINISHED, HOPPER, WALKER, Level
from qcade.envs.scrolling.values import LevelValues
from qcade.jit import inlined, kernel

_BACKUPS_PER_CALL = 10_000_000  # Ctrl-C is heard between calls
_MOST_CALLS = 100
_TOLL = 2.0**-24  # too little to change a choice, and still exact in a sum


class _Backup(NamedTuple):
    gamma: float
    slip: float
    sticky: float
    tolerance: float  # a column has settled once a sweep changes no value by more
    toll: float = 0.0  # charged on each step
    held: int = 0  # a bit for each phase whose values stay as they are


def solve_level(
    rules: Rules, level: Level, gamma: float, slip: float = 0.0, sticky: float = 0.0
) -> LevelValues:
    """The optimal values with no time limit. Threads can solve levels side by side.

    Args:
        rules: The game's.
        level: The tiles, from `Levels.level`.
        gamma: The discount. At 1, a state that may never reach an end is worth -inf.
        slip: The chance that a uniformly random action replaces the chosen one.
        sticky: The chance that the last executed action is repeated, whatever was chosen.
    """
    graph, values, backup = _prepare(rules, level, gamma, slip, sticky)
    if backup.gamma < 1:
        values[START:] = rules.step_reward * rules.points / (1 - backup.gamma)  # idling for ever
    elif backup.slip or backup.sticky:
        _mark_endless(rules, graph, values, backup)
    else:
        values[START:] = -np.inf
    _settle(graph, values, backup)
    kept = np.empty((len(values), PERIOD), np.float32)
    np.multiply(values[:, 0], 1 / rules.points, out=kept)
    return LevelValues(rules, level.copy(), graph.keys.copy(), kept, *backup[:3])


def optimal_return(
    rules: Rules, level: Level, limit: int, slip: float = 0.0, sticky: float = 0.0
) -> float:
    """The most that any policy can expect within `limit` steps, one that watches the clock too.

    It is exact with no slip and no sticky actions, and otherwise good to about 1e-11.
    """
    left = checks.integer("limit", limit, 0)
    graph, values, backup = _prepare(rules, level, 1.0, slip, sticky)
    if not backup.slip and not backup.sticky:
        values[START:] = -np.inf
        _settle(graph, values, backup._replace(tolerance=0.0, toll=_TOLL))
        best = np.rint(values[START, 0, 0])  # of the episodes that end, in any number of steps
        # The tolls count its steps. If it fits, only an episode that is cut off could beat it.
        if (
            best >= _most_when_cut_off(rules, level, left)
            and best - values[START, 0, 0] <= left * _TOLL
        ):
            return float(best / rules.points)

    # Backward induction. The phase tells the time, so with the lane of time `left` held, the
    # others settle on the 15 times before it. Once those repeat the last 15, so will all earlier.
    values[:] = 0
    backup = backup._replace(tolerance=rules.points / 1e12)
    while left > 0 and _settle(graph, values, backup._replace(held=1 << left % PERIOD)):
        left -= PERIOD - 1
    return float(values[START, 1 + NOTHING if backup.sticky else 0, 0] / rules.points)


def _prepare(
    rules: Rules, level: Level, gamma: float, slip: float, sticky: float
) -> tuple[Graph, np.ndarray, _Backup]:
    gamma, slip = checks.probability("gamma", gamma), checks.probability("slip", slip)
    sticky = checks.probability("sticky", sticky)
    planes = 1 + NUM_ACTIONS if sticky else 1
    graph = graph_of(rules, level, MAX_STATES // planes)
    size = len(graph.keys) * planes * PERIOD
    memory = np.zeros(size + 8)
    values = memory[-memory.ctypes.data % 64 // 8 :][:size]  # on whole cache lines
    slip = slip if sticky < 1 else 0.0  # no choice, so no slip
    backup = _Backup(gamma, slip, sticky, rules.points / 1e7)
    return graph, values.reshape(-1, planes, PERIOD), backup


def _most_when_cut_off(rules: Rules, level: Level, limit: int) -> float:
    """No episode that is still going at the limit has earned more points."""
    tiles = level[:, : rules.rows]
    prizes = tiles == COIN, (tiles == WALKER) | (tiles == HOPPER)
    coins, stomps = ((each.any(axis=1) if rules.clears_behind else each).sum() for each in prizes)
    most = coins * rules.coin_reward + stomps * rules.stomp_reward + limit * rules.step_reward
    return rules.points * (most + np.count_nonzero(level[:, FINISHED] == 0) * rules.progress_reward)


def _mark_endless(rules: Rules, graph: Graph, values: np.ndarray, backup: _Backup) -> None:
    """Set to -inf the states from which no policy is sure to end, and the rest to a low guess.

    Backups spread infinities: -inf to what must risk it, then +inf from the end to what can get
    there safely. What stays finite cannot, and may have been another state's safe way out.
    """
    backup = backup._replace(tolerance=1e300)
    while True:
        values[ENDED] = np.inf
        _settle(graph, values, backup)
        stuck = np.isfinite(values)
        values[values == np.inf] = rules.death_reward * rules.points
        values[stuck], values[ENDED] = -np.inf, 0
        if not stuck.any():
            return
        _settle(graph, values, backup)


def _settle(graph: Graph, values: np.ndarray, backup: _Backup) -> bool:
    """Returns whether any value changed."""
    column, changed, q = len(graph.columns) - 1, False, np.empty((NUM_ACTIONS, PERIOD))
    for _ in range(_MOST_CALLS):
        column, moved = _sweep_columns(graph, values, backup, column, q)
        changed |= moved
        if not column:
            return changed
    raise TooLarge(
        "this level's values do not settle, because chance can keep the hero in one place for so "
        "long. It can still be played. To solve it, lower gamma, slip or sticky"
    )


@kernel
def _sweep_columns(
    graph: Graph, values: np.ndarray, backup: _Backup, column: int, q: np.ndarray
) -> tuple[int, bool]:
    """Returns how many columns are still to settle, and whether any value changed."""
    backups, changed = 0, False
    while column and backups < _BACKUPS_PER_CALL:
        begin, end, moved = graph.columns[column - 1], graph.columns[column], False
        for place in range(end - 1, begin - 1, -1):
            moved |= _back_up(graph, values, backup, np.uint64(place), q)
        column, backups, changed = column - (not moved), backups + end - begin, changed | moved
    return column, changed


@inlined
def _back_up(
    graph: Graph, values: np.ndarray, backup: _Backup, place: np.uint64, q: np.ndarray
) -> bool:
    """One node's Bellman backup. Lane p of `q` is an executed action's value on arrival at p."""
    k, node, sticks = np.uint64(graph.first[place]), graph.order[place], backup.sticky > 0
    edges, best, total = graph.edges, lanes.full(-np.inf), lanes.full(0.0)
    for action in range(NUM_ACTIONS):
        plane = 1 + action if sticks else 0
        value = _along(edges[k], values, plane, backup.gamma)
        while edges[k]["others"]:
            others, k = edges[k]["others"], k + np.uint64(1)
            value = lanes.where(others, _along(edges[k], values, plane, backup.gamma), value)
        k, best, total = k + np.uint64(1), lanes.maximum(value, best), total + value
        if sticks:
            lanes.store(q[action], value)

    chosen = _mix(best, total * lanes.full(1 / NUM_ACTIONS), backup.slip)
    changed = _update(values[node, 0], chosen, backup)
    for previous in range(NUM_ACTIONS if sticks else 0):
        value = _mix(chosen, lanes.load(q[previous]), backup.sticky)
        changed |= _update(values[node, 1 + previous], value, backup)
    return changed


@inlined
def _along(edge: Any, values: np.ndarray, plane: int, gamma: float) -> Any:
    return lanes.full(edge.reward) + lanes.full(gamma) * lanes.load(values[edge.node, plane])


@inlined
def _mix(usual: Any, other: Any, chance: float) -> Any:
    if chance in (0, 1):  # 0 times an infinity would be NaN
        return other if chance else usual
    return lanes.full(1 - chance) * usual + lanes.full(chance) * other


@inlined
def _update(row: np.ndarray, on_arrival: Any, backup: _Backup) -> bool:
    old, margin = lanes.load(row), lanes.full(backup.tolerance)
    new = lanes.rotated(on_arrival) + lanes.full(-backup.toll)
    new = lanes.maximum(new, lanes.full(-np.inf))  # any risk of -inf outweighs +inf
    new = lanes.where(backup.held, old, new)
    lanes.store(row, new)
    return lanes.above(new, old + margin) | lanes.above(old, new + margin) != 0
