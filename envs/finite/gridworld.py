"""CoinGrid: a gridworld with coins to collect and edges to fall off."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from qcade import checks
from qcade.envs.description import CLOCKWISE, Grid
from qcade.envs.finite.world import World, bits
from qcade.envs.layout import Layout, Source, read_layout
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
_MEANINGS = ("floor", "floor", "wall", "hole", "coin", "goal", "start")
LEGEND = dict(zip(".F#HCGS", _MEANINGS, strict=True))
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # up, right, down, left


class CoinGrid(World):
    """The state is `taken * cells + row * columns + column`, where bit i of `taken` is coin i."""

    action_names = CLOCKWISE
    wind: tuple[int, ...] = ()  # to draw: how many cells each column blows a move upwards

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
        grid = read_layout(layout, LEGEND)
        self.rows = [row.replace("F", ".") for row in grid.rows]
        self.shape = grid.cells.shape
        self.num_cells = grid.cells.size
        self.coins = np.flatnonzero(grid.find("C"))
        num_states = self.num_cells << len(self.coins)
        cause = f"a map with {self.num_cells:,} cells and {len(self.coins)} coins"
        check_size(num_states, num_states * (12 if slip else 4), f"{cause}, each doubling it,")

        target, fell = self._moves(grid)
        distance = _distance_to_goal(grid, target)
        starts = _start_cells(grid, distance)
        self.steps_to_goal = int(distance[starts].max())
        # Room to cross the map and return for each coin, with as much again to spare.
        farthest = int(distance[np.isfinite(distance)].max())
        self.default_limit = max(100, 4 * farthest * (1 + len(self.coins)))

        start = np.zeros(num_states)
        start[starts] = 1 / len(starts)
        super().__init__(_with_slip(*self._steps(grid, target, fell, rewards), start, slip))
        self.arguments = {"layout": self.rows, "slip": slip, "edges": edges, "falls": falls}
        self.arguments.update(rewards)

    def neighbours(self) -> np.ndarray:
        """For each cell and direction: the cell that the move is aimed at, or -1 off the map."""
        here = np.arange(self.num_cells, dtype=np.int32).reshape(self.shape)
        ringed = np.pad(here, 1, constant_values=-1)
        rows, columns = self.shape
        beside = [ringed[1 + down :][:rows, 1 + right :][:, :columns] for down, right in MOVES]
        return np.stack(beside, axis=-1).reshape(-1, 4)

    def _moves(self, grid: Layout) -> tuple[np.ndarray, np.ndarray]:
        """For each cell and direction: the cell where the move ends, and whether it was a fall."""
        target, stay = self.neighbours(), np.arange(self.num_cells, dtype=np.int32).reshape(-1, 1)
        off, standing = target < 0, grid.find(".FSC").reshape(-1, 1)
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
        unused = grid.find("#HG").reshape(-1, 1)  # no episode goes on from these cells

        reward = rewards["step_reward"] + rewards["fall_reward"] * fell
        reward = reward + rewards["goal_reward"] * won + rewards["coin_reward"] * (found > 0)
        ends = won | unused | (fell & (self.falls == "end"))
        return (
            ((taken | found) * self.num_cells + target).astype(np.uint32).reshape(-1, 4),
            np.where(unused, 0.0, reward).reshape(-1, 4),
            np.broadcast_to(ends, found.shape).reshape(-1, 4),
        )

    @cached_property
    def grid(self) -> Grid:
        return Grid(np.array(self.rows).view("U1").reshape(self.shape), coins=self.coins)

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
        rows[row][column] = "@"
        return "".join(" ".join(row) + "\n" for row in rows)

    def build_scene(self) -> "Scene":
        from qcade.envs.finite.drawing.grid import GridScene

        return GridScene(self)


def _landing_cell(grid: Layout) -> int:
    rows, columns = grid.cells.shape
    if grid.find(".FS")[-1, 0]:
        return (rows - 1) * columns
    marked = np.flatnonzero(grid.find("S"))
    if not len(marked):
        problem = "nowhere to land after a fall. Make this bottom-left cell floor, or add an S"
        raise grid.error(rows - 1, 0, problem)
    return int(marked[0])


def _distance_to_goal(grid: Layout, target: np.ndarray) -> np.ndarray:
    goals = np.flatnonzero(grid.find("G"))
    if not len(goals):
        rows, columns = grid.cells.shape
        raise grid.error(rows - 1, columns, "the map ends here with no goal. Add a G")
    edges = (np.ones(target.size), target.ravel(), np.arange(0, target.size + 1, 4, dtype=np.int32))
    backwards = sparse.csr_array(edges, shape=(len(target), len(target))).T
    return csgraph.dijkstra(backwards, indices=goals, min_only=True)


def _start_cells(grid: Layout, distance: np.ndarray) -> np.ndarray:
    marked = np.flatnonzero(grid.find("S"))
    if stuck := marked[np.isinf(distance[marked])].tolist():
        raise grid.error_at(stuck[0], "no goal can be reached from this start")
    floor = np.flatnonzero(grid.find(".F").ravel() & (distance < np.inf))
    starts = marked if len(marked) else floor
    if not len(starts):
        goal = int(grid.find("G").argmax())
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
