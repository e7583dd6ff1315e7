"""A second pixel game, outside the package: cross a road of five lanes between the potholes."""

import functools

import gymnasium as gym
import numpy as np

import qcade
from qcade.envs.description import Description
from qcade.envs.solvable import SolvableEnv

LANES, LENGTH, VIEW, CELL = 5, 12, 5, 8
MOVES = {"up": -1, "right": 0, "down": 1}  # each also goes one column on


@functools.cache
def potholes(level):
    """[lanes, columns]. At most two lanes of every other column are blocked, so a way exists."""
    holes, rng = np.zeros((LANES, LENGTH + VIEW), bool), np.random.default_rng(level)
    for column in range(2, LENGTH, 2):
        holes[rng.choice(LANES, 2), column] = True
    return holes


def move(level, cell, action):
    """The next cell, the reward, and whether the episode ends. These are all the rules."""
    column, lane = divmod(cell, LANES)
    swerve = [*MOVES.values()][action]
    column, lane = min(column + 1, LENGTH), min(max(lane + swerve, 0), LANES - 1)
    crashed, arrived = bool(potholes(level)[lane, column]), column == LENGTH
    return column * LANES + lane, arrived - crashed - 0.05 * abs(swerve), crashed or arrived


def draw(level, cell):
    column, lane = divmod(cell, LANES)
    view = 120 * potholes(level)[:, column : column + VIEW].astype(np.uint8)
    view[lane, 0] = 255
    return view.repeat(CELL, axis=0).repeat(CELL, axis=1)


class Road(SolvableEnv):
    splits = {"test": range(20), "validation": range(20, 40), "train": range(40, 10**6)}
    description = Description(list(MOVES))
    observation_space = gym.spaces.Box(0, 255, (1, LANES * CELL, VIEW * CELL), np.uint8)
    action_space = gym.spaces.Discrete(len(MOVES))

    def __init__(self, levels="train", render_mode=None):
        super().__init__(render_mode)
        self.levels = self.splits[levels] if isinstance(levels, str) else list(levels)
        self.arguments = {"levels": levels if isinstance(levels, str) else self.levels}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        drawn = self.levels[self.np_random.integers(len(self.levels))]
        self.level, self.cell = (options or {}).get("level", drawn), LANES // 2
        return self.observe(self.state()[None])[0], {}

    def step(self, action):
        self.cell, reward, ended = move(self.level, self.cell, int(action))
        info = {"is_success": self.cell // LANES == LENGTH}
        return self.observe(self.state()[None])[0], reward, ended, False, info

    def state(self):
        return np.array([self.level, self.cell])

    def mdp_of(self, level):
        cells, actions = range(LANES * (LENGTH + 1)), range(len(MOVES))
        P = [[[(1, *move(level, cell, action))] for action in actions] for cell in cells]
        return qcade.MDP.from_table(P, start=LANES // 2)

    def observe(self, states):
        return np.array([[draw(*state)] for state in states.tolist()])

    def picture_of(self, state):
        return np.stack([draw(*state.tolist()).repeat(8, axis=0).repeat(8, axis=1)] * 3, axis=-1)


gym.register("Road-v0", Road, max_episode_steps=LENGTH)
