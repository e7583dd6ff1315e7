"""Problems from the textbooks. Cells are (row, column), and actions those of CoinGrid."""

from qcade import checks
from qcade.envs.finite.gridworld import CoinGrid
from qcade.envs.finite.world import World
from qcade.mdp.core import MDP


def four_by_three(step_reward: float = -0.04, slip: float = 0.2) -> World:
    """Russell and Norvig's: one end pays 1, and the one below it costs 1."""
    world = CoinGrid(["...G", ".#.H", "S..."], slip, step_reward, -1, 0, 1, "wall", "end")
    return world.built_from(step_reward=step_reward, slip=slip)


def dyna_maze() -> World:
    """Sutton and Barto's example 8.1. Only the goal pays."""
    rows = [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."]
    return CoinGrid(rows, step_reward=0, goal_reward=1, edges="wall").built_from()


def windy_grid() -> World:
    """Sutton and Barto's example 6.5. The wind of the column that a move leaves blows it up."""
    rows = ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3
    wind = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
    return CoinGrid(rows, goal_reward=0, edges="wall", wind=wind).built_from()


def maximisation_bias() -> World:
    """Sutton and Barto's example 6.7. In state 0, actions 0 to 4 go left and the others right.

    Right ends with nothing. Left leads to state 1, whose every action ends with a reward of mean
    -0.1 and deviation 1.
    """
    left, right = [(1, 1, 0, False)], [(1, 2, 0, True)]
    gamble = [(0.5, 2, -1.1, True), (0.5, 2, 0.9, True)]
    P = [[left] * 5 + [right] * 5, [gamble] * 10, [right] * 10]
    return World(MDP.from_table(P, 0)).built_from()


class RiverSwim(World):
    """Strehl and Littman's. Action 0 drifts left to a small reward; 1 swims towards a large one."""

    action_names = ("left", "right")

    def __init__(self, states: int = 6) -> None:
        last = checks.integer("states", states, 2, 10_000) - 1
        drift = [[(1, max(s - 1, 0), 5 * (s == 0), False)] for s in range(last + 1)]
        swim = [[(0.3, 1, 0, False), (0.7, 0, 0, False)]]
        for s in range(1, last):
            swim.append([(0.3, s + 1, 0, False), (0.6, s, 0, False), (0.1, s - 1, 0, False)])
        swim.append([(0.3, last, 10_000, False), (0.7, last - 1, 0, False)])
        super().__init__(MDP.from_table(list(zip(drift, swim, strict=True)), 0))
        self.built_from(states=last + 1)
