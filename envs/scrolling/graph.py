"""A level's states without their clock, and the steps between them.

The hero's move does not depend on the clock; only what the hero meets does. So one node stands for
a state at all 16 phases, and an edge says at which of them it is taken.
"""

from typing import NamedTuple

import numpy as np

from qcade.envs.scrolling.physics import (
    NUM_ACTIONS,
    SPAN,
    TOP_FALL,
    TOP_SPEED,
    arrive,
    move,
    start_of,
    touches,
)
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.search import TooLarge, add, hash_table
from qcade.envs.scrolling.state import DEAD, OUTCOME_SHIFT, PERIOD, PLAYING, UNITS, State, unpack
from qcade.envs.scrolling.tiles import Level, is_thing
from qcade.jit import inlined, kernel

ENDED, START = 0, 1  # the first two nodes
ALL_PHASES = (1 << PERIOD) - 1

# An action's edges follow one another. `others` has a bit for each phase of arrival that is left
# to the later ones, so it is 0 on the last.
EDGE = np.dtype([("node", np.uint32), ("reward", np.int16), ("others", np.uint16)])
_NEARBY = 16  # more places than the hero can take up while the camera stands still
_RISES = 8
_FIRST_ROOMS = 1 << 16, 1 << 19  # starting over is cheap beside the next size


class Graph(NamedTuple):
    keys: np.ndarray  # each node's, at phase 0
    order: np.ndarray  # the nodes in play, by camera column
    columns: np.ndarray  # where each column begins in `order`, and where the last ends
    first: np.ndarray  # the first edge of each node in `order`
    edges: np.ndarray


def graph_of(rules: Rules, level: Level, most: int) -> Graph:
    """All that the start leads to, were the clock free to show any phase, up to `most` nodes."""
    bodies = _NEARBY * _heights(rules) * _RISES * (TOP_SPEED + 1)
    rooms = [room for room in _FIRST_ROOMS if 512 * len(level) < room < most]
    touching = np.zeros((len(level) * UNITS, _heights(rules)), np.uint16)
    unlike = np.zeros((*touching.shape, PERIOD), np.uint16)
    _find_contacts(rules, level, touching, unlike)
    begins = np.empty(NUM_ACTIONS, np.int64)  # of each action's edges, at one node
    for room in (*rooms, most):
        keys, order, first = np.empty(room, np.int64), *np.empty((2, room), np.uint32)
        keys[ENDED], keys[START] = DEAD << OUTCOME_SHIFT, start_of(rules, level)
        columns, edges = np.zeros(len(level), np.int64), np.empty(2 * NUM_ACTIONS * room, EDGE)
        graph, slots = Graph(keys, order, columns, first, edges), hash_table(keys[:2], 2 * room)
        moves, known = np.empty((bodies, NUM_ACTIONS, 5), np.int8), np.zeros(bodies, np.int16)
        if count := _explore(rules, level, touching, unlike, moves, known, begins, slots, graph):
            return graph._replace(keys=keys[:count], columns=columns[: columns.argmax() + 1])
    raise TooLarge.beyond(most * PERIOD)


@inlined
def _heights(rules: Rules) -> int:
    return rules.rows * UNITS + 1


@kernel
def _find_contacts(rules: Rules, level: Level, touching: np.ndarray, unlike: np.ndarray) -> None:
    """For a hero at each place, the phases at which anything is touched, as bits.

    `unlike[x, y, phase]` gets those at which the things touched are not the same as at `phase`.
    """
    for tile in range(len(level) * rules.rows):
        column, row = tile // rules.rows, tile % rules.rows
        kind = level[column, row]
        if not is_thing(kind):
            continue
        for x in range(column * UNITS - SPAN, column * UNITS + SPAN + 1):
            for y in range(
                max(row * UNITS - SPAN, 0), min(row * UNITS + SPAN + 1, _heights(rules))
            ):
                phases = 0
                for phase in range(PERIOD):
                    phases |= touches(kind, column, row, phase, x, y) << phase
                touching[x, y] |= phases
                for phase in range(PERIOD if phases else 0):
                    unlike[x, y, phase] |= ~phases if phases >> phase & 1 else phases


@kernel
def _explore(
    rules: Rules, level: Level, touching: np.ndarray, unlike: np.ndarray, moves: np.ndarray,
    known: np.ndarray, begins: np.ndarray, slots: np.ndarray, graph: Graph,
) -> int:  # fmt: skip
    """Breadth first, a camera column at a time. Returns the number of nodes, or 0 if too many."""
    keys, order, columns, first, edges = graph
    count, done, size, column, begin = START + 1, 0, 0, 0, START
    while done < count - 1:
        # This column's nodes lie among those found since the last column began.
        node, begin, camera = begin, count, unpack(keys[START]).camera + column
        while node < count:
            state, node = unpack(keys[node]), node + 1
            if state.camera != camera:
                continue
            if min(len(keys) - count, len(edges) - size) < NUM_ACTIONS * PERIOD:
                return 0
            order[done], first[done], done = node - 1, size, done + 1
            ways = moves[_find_moves(rules, level, state, moves, known)]
            for action in range(NUM_ACTIONS):
                begins[action], twin = size, ways[action, 4]
                if twin < action:  # actions that move alike have the same edges
                    for k in range(begins[twin], begins[twin + 1]):
                        edges[np.uint64(size)], size = edges[np.uint64(k)], size + 1
                    continue
                moved = ways[action, 0], ways[action, 1], ways[action, 2], ways[action, 3]
                x, y = np.uint64(camera * UNITS + state.offset + moved[0]), np.uint64(moved[1])
                others, phase = ALL_PHASES, 0
                while others:
                    while not others >> phase & 1:
                        phase += 1
                    may_touch = touching[x, y] >> phase & 1 == 1
                    key, reward, _ = arrive(rules, level, state, moved, phase, may_touch)
                    others &= unlike[x, y, phase] if touching[x, y] else 0
                    playing = key >> OUTCOME_SHIFT == PLAYING
                    after = add(keys, slots, count, key - phase) if playing else ENDED
                    edge = edges[np.uint64(size)]
                    edge.node, edge.reward, edge.others = (
                        after,
                        np.rint(reward * rules.points),
                        others,
                    )
                    count, size = count + (after == count), size + 1
        column += 1
        columns[column] = done
    return count


@inlined
def _find_moves(
    rules: Rules, level: Level, state: State, moves: np.ndarray, known: np.ndarray
) -> int:
    """Where each action's move is kept, with the first action that moves alike.

    States that have the hero in common share them.
    """
    x = state.camera * UNITS + state.offset
    place = x % _NEARBY * _heights(rules) + state.y
    body = (place * _RISES + state.rise + TOP_FALL) * (TOP_SPEED + 1) + state.speed
    mark = x if state.offset else -x  # the view's edge is a wall
    if known[body] != mark:
        known[body] = mark
        for action in range(NUM_ACTIONS):
            way = moves[body, action]
            way[0], way[1], way[2], way[3] = moved = move(rules, level, state, action)
            for twin in range(action, -1, -1):
                other = moves[body, twin]
                if (other[0], other[1], other[2], other[3]) == moved:
                    way[4] = twin
    return body
