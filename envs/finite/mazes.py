"""Coin mazes from a seed. A seed gives the same maze on every machine."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from qcade import checks, rng
from qcade.envs.finite.gridworld import CoinGrid
from qcade.envs.finite.world import World
from qcade.mdp.core import check_size


def coin_maze(
    seed: int = 0, size: int = 9, coins: int = 2, loops: float = 0.1, slip: float = 0.0
) -> World:
    """`size` is odd. `loops` is the share of the walls between rooms that are opened besides."""
    seed, size = checks.integer("seed", seed), checks.integer("size", size, 3, 2001)
    if size % 2 == 0:
        raise ValueError(f"size must be odd, so that walls stand between the rooms, not {size}")
    side, loops = (size + 1) // 2, checks.probability("loops", loops)
    coins = checks.integer("coins", coins, 0, min(side * side - 2, 30))
    check_size(size * size << coins, 0, f"a maze of size {size} with {coins} coins")

    rooms = np.arange(side * side, dtype=np.int32).reshape(side, side)
    one = np.concatenate([rooms[:, :-1].ravel(), rooms[:-1].ravel()])
    other = np.concatenate([rooms[:, 1:].ravel(), rooms[1:].ravel()])
    weights, extra, order = rng.block(seed, 3 * len(one)).reshape(3, -1)
    graph = sparse.csr_array((1 + weights, (one, other)), shape=(rooms.size, rooms.size))
    tree = csgraph.minimum_spanning_tree(graph).nonzero()
    doors = np.hstack([tree, np.array([one, other])[:, extra < loops]])

    cells = np.full((size, size), "#")
    cells[::2, ::2] = "."
    cells[(doors // side).sum(axis=0), (doors % side).sum(axis=0)] = "."
    start, goal = rooms[-1, 0], rooms[0, -1]
    free = np.setdiff1d(rooms, [start, goal])
    for symbol, chosen in (("S", start), ("G", goal), ("C", free[order[free].argsort()[:coins]])):
        cells[2 * (chosen // side), 2 * (chosen % side)] = symbol
    rows = ["".join(row) for row in cells.tolist()]
    # A coin is worth a detour across the maze and back.
    world = CoinGrid(rows, slip, coin_reward=2 * size, edges="wall")
    return world.built_from(seed=seed, size=size, coins=coins, loops=loops, slip=slip)
