"""CoinGrid: a gridworld with coins to collect and edges to fall off."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from qcade import checks
from qcade.envs.description import CLOCKWISE, EXIT, Grid
from qcade.envs.finite.maps import read_map, read_wind
from qcade.envs.finite.world import World, bits
from qcade.envs.layout import Layout, Source
from qcade.mdp.core import MDP, check_size

if TYPE_CHECKING:
    from qcade.envs.finite.drawing.scene import Scene

DEFAULT_LAYOUT = """
    . . . # . . G
    . H . . . # .
    . . . # . . .
    . # . H . H .
    . . . . . # C
"""
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # up, right, down, left


class CoinGrid(World):
    """The state is `taken * cells + row * columns + column`, where bit i of `taken` is coin i."""

    action_names = CLOCKWISE

    def __init__(
        self,
        layout: Source = DEFAULT_LAYOUT,
        slip: float = 0.0,
        step_reward: float = -1.0,
        fall_reward: float = -10.0,
        coin_reward: float = 10.0,
        goal_reward: float = 10.0,
        edges: str = "fall",
        falls: str = "respawn",
        legend: Mapping[Any, str | float] | str | None = None,
        wind: Sequence[int] | str | None = None,
    ) -> None:
        slip = checks.probability("slip", slip)
        rewards = {
            "step_reward": checks.number("step_reward", step_reward),
            "fall_reward": checks.number("fall_reward", fall_reward),
            "coin_reward": checks.number("coin_reward", coin_reward),
            "goal_reward": checks.number("goal_reward", goal_reward),
        }
        self.edges = checks.choice("edges", edges, ["fall", "wall"])
        self.falls = checks.choice("falls", falls, ["respawn", "end"])
        grid, self.exits = read_map(layout, legend)
        self.rows, self.shape = grid.rows, grid.cells.shape
        self.wind = read_wind(wind, self.shape[1])
        self.num_cells = grid.cells.size
        self.coins = np.flatnonzero(grid.find("C"))
        num_states = self.num_cells << len(self.coins)
        cause = f"a map with {self.num_cells:,} cells and {len(self.coins)} coins"
        check_size(num_states, num_states * (12 if slip else 4), f"{cause}, each doubling it,")

        target, fell = self._moves(grid)
        distance = _distance_to_end(grid, target, [*self.exits])
        starts = _start_cells(grid, distance)
        if self.exits:  # the way that counts is to the best one, and taking it is a step
            most = max(self.exits.values())
            best = [cell for cell, pay in self.exits.items() if pay == most]
            further = _distance_to_end(grid, target, best)
            distance = np.where(np.isfinite(further), further, distance) + (
                not grid.find("G").any()
            )
        self.steps_to_goal = int(distance[starts].max())
        # Room to cross the map and return for each coin, with as much again to spare.
        farthest = int(distance[np.isfinite(distance)].max())
        self.default_limit = max(100, 4 * farthest * (1 + len(self.coins)))

        start = np.zeros(num_states)
        start[starts] = 1 / len(starts)
        super().__init__(_with_slip(*self._steps(grid, target, fell, rewards), start, slip))
        # The stored map is in the usual symbols, so it needs no legend.
        self.arguments = {"layout": self._typed(), "legend": None, "wind": [*self.wind] or None}
        self.arguments.update(rewards, slip=slip, edges=edges, falls=falls)

    def _typed(self) -> list[str]:
        """Rows that are read as this map."""
        if not self.exits:
            return self.rows
        pays = (repr(pay).removesuffix(".0") for pay in self.exits.values())
        return [" ".join(next(pays) if s == EXIT else s for s in row) for row in self.rows]

    def _neighbours(self) -> np.ndarray:
        """For each cell and direction: the cell that the move is aimed at, or -1 off the map."""
        here = np.arange(self.num_cells, dtype=np.int32).reshape(self.shape)
        ringed = np.pad(here, 1, constant_values=-1)
        rows, columns = self.shape
        beside = [ringed[1 + down :][:rows, 1 + right :][:, :columns] for down, right in MOVES]
        return np.stack(beside, axis=-1).reshape(-1, 4)

    def _blown(self, walls: np.ndarray) -> np.ndarray:
        """Where each move ends in the wind of the column that it leaves: sideways, then up or down.

        Walls and edges stop the wind, and what it carries the agent over does not count.
        """
        rows, columns = self.shape
        row, column = np.indices(self.shape).reshape(2, -1, 1)
        down, right = np.array(MOVES).T
        drop = down - np.array(self.wind)[column]
        beside = (column + right).clip(0, columns - 1)
        beside = np.where(walls[row, beside], column, beside)
        heights = np.arange(rows).reshape(-1, 1)
        highest = np.maximum.accumulate(np.where(walls, heights + 1, 0))
        lowest = np.minimum.accumulate(np.where(walls, heights - 1, rows - 1)[::-1])[::-1]
        after = np.clip(row + drop, highest[row, beside], lowest[row, beside])
        target = (after.clip(0) * columns + beside).astype(np.int32)
        # Only the agent's own move takes it off the map, unless the wind holds it back.
        leaves = (self._neighbours() < 0) & ((right != 0) | (drop * down > 0))
        return np.where(leaves & (self.edges == "fall"), -1, target)

    def _moves(self, grid: Layout) -> tuple[np.ndarray, np.ndarray]:
        """For each cell and direction: the cell where the move ends, and whether it was a fall."""
        target = self._blown(grid.find("#")) if any(self.wind) else self._neighbours()
        stay = np.arange(self.num_cells, dtype=np.int32).reshape(-1, 1)
        off, standing = target < 0, grid.find(".SC").reshape(-1, 1)
        target = np.where(off | ~standing | grid.find("#").ravel()[target], stay, target)
        fell = standing & (grid.find("H").ravel()[target] | (off & (self.edges == "fall")))
        if self.falls == "respawn" and fell.any():
            target[fell] = _landing_cell(grid)
        return target, fell

    def _steps(
        self, grid: Layout, target: np.ndarray, fell: np.ndarray, rewards: dict[str, float]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each state and direction: the next state, the reward and whether the episode ends."""
        coin_bit = np.zeros(self.num_cells, np.int32)
        coin_bit[self.coins] = 1 << np.arange(len(self.coins))
        taken = np.arange(1 << len(self.coins), dtype=np.int32).reshape(-1, 1, 1)
        found = coin_bit[target] & ~taken
        won = grid.find("G").ravel()[target]
        unused = grid.find("#HG" + EXIT).reshape(-1, 1)  # no episode goes on from these cells
        pays = np.zeros(unused.shape)
        pays[[*self.exits], 0] = [*self.exits.values()]

        reward = rewards["step_reward"] + rewards["fall_reward"] * fell
        reward = reward + rewards["goal_reward"] * won + rewards["coin_reward"] * (found > 0)
        ends = won | unused | (fell & (self.falls == "end"))
        return (
            ((taken | found) * self.num_cells + target).astype(np.uint32).reshape(-1, 4),
            np.where(unused, pays, reward).reshape(-1, 4),
            np.broadcast_to(ends, found.shape).reshape(-1, 4),
        )

    @cached_property
    def grid(self) -> Grid:
        cells = np.array(self.rows).view("U1").reshape(self.shape)
        return Grid(cells, coins=self.coins, exits=self.exits, wind=self.wind)

    def locate(self, state: int) -> tuple[int, int, int]:
        """The mask of coins taken, the row and the column."""
        taken, cell = divmod(state, self.num_cells)
        return taken, cell // self.shape[1], cell % self.shape[1]

    def coins_left(self, taken: int) -> list[tuple[int, int]]:
        cells = self.coins.tolist()
        return [divmod(cell, self.shape[1]) for i, cell in enumerate(cells) if not taken >> i & 1]

    def features(self, states: np.ndarray) -> np.ndarray:
        taken, cell = np.divmod(states, self.num_cells)
        last = np.maximum(np.array(self.shape) - 1, 1)
        place = np.stack(np.divmod(cell, self.shape[1]), 1) / last
        return np.hstack([place, bits(taken, len(self.coins))], dtype=np.float32)

    def text(self, state: int) -> str:
        taken, row, column = self.locate(state)
        rows = [list(line.replace("C", ".")) for line in self.rows]
        for y, x in self.coins_left(taken):
            rows[y][x] = "C"
        width = 1
        for y, x, pay in self.grid.exit_labels():
            rows[y][x], width = pay, max(width, len(pay))
        rows[row][column] = "@"
        return "".join(" ".join(cell.rjust(width) for cell in row) + "\n" for row in rows)

    def build_scene(self) -> "Scene":
        from qcade.envs.finite.drawing.grid import GridScene

        return GridScene(self)


def _landing_cell(grid: Layout) -> int:
    rows, columns = grid.cells.shape
    if grid.find(".S")[-1, 0]:
        return (rows - 1) * columns
    marked = np.flatnonzero(grid.find("S"))
    if not len(marked):
        problem = "nowhere to land after a fall. Make this bottom-left cell floor, or add an S"
        raise grid.error(rows - 1, 0, problem)
    return int(marked[0])


def _distance_to_end(grid: Layout, target: np.ndarray, exits: list[int]) -> np.ndarray:
    """To the nearest goal, or one of those exits."""
    goals = [*np.flatnonzero(grid.find("G")), *exits]
    if not len(goals):
        rows, columns = grid.cells.shape
        raise grid.error(rows - 1, columns, "the map ends here with no goal. Add a G, or a number")
    edges = (np.ones(target.size), target.ravel(), np.arange(0, target.size + 1, 4, dtype=np.int32))
    backwards = sparse.csr_array(edges, shape=(len(target), len(target))).T
    return csgraph.dijkstra(backwards, indices=goals, min_only=True)


def _start_cells(grid: Layout, distance: np.ndarray) -> np.ndarray:
    marked = np.flatnonzero(grid.find("S"))
    if stuck := marked[np.isinf(distance[marked])].tolist():
        raise grid.error_at(stuck[0], "no goal can be reached from this start")
    floor = np.flatnonzero(grid.find(".").ravel() & (distance < np.inf))
    starts = marked if len(marked) else floor
    if not len(starts):
        goal = int(grid.find("G" + EXIT).argmax())
        raise grid.error_at(goal, "this goal cannot be reached from any floor cell")
    return starts


def _with_slip(
    next_state: np.ndarray, reward: np.ndarray, ends: np.ndarray, start: np.ndarray, slip: float
) -> MDP:
    """The MDP in which each action goes its own way or, by slipping, to either side."""
    turns = [(turn, p) for turn, p in ((0, 1 - slip), (1, slip / 2), (3, slip / 2)) if p > 0]
    directions = [(action + turn) % 4 for action in range(4) for turn, _ in turns]
    return MDP(
        np.arange(0, next_state.size * len(turns) + 1, len(turns), dtype=np.uint32),
        np.tile([p for _, p in turns], next_state.size),
        next_state.take(directions, axis=1).ravel(),
        reward.take(directions, axis=1).ravel(),
        ends.take(directions, axis=1).ravel(),
        start,
    )
