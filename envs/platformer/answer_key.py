"""A level's action values in little memory: 12 bytes a state. One step of physics gives Q back."""

from collections.abc import Callable

import numpy as np

from qcade.envs.platformer.physics import NUM_ACTIONS, advance
from qcade.envs.platformer.search import enumerate_level
from qcade.envs.platformer.state import OUTCOME_SHIFT, PLAYING
from qcade.envs.platformer.tiles import Level
from qcade.jit import kernel
from qcade.mdp.solver import solve_mdp

_TOLERANCE = 0.2  # of the proof; the values are much closer than a network can fit


def solve(level: Level, gamma: float, slip: float) -> Callable[[np.ndarray], np.ndarray]:
    enumeration = enumerate_level(level, slip)
    known, solution = enumeration.keys, solve_mdp(enumeration.mdp, gamma, tolerance=_TOLERANCE)
    values = solution.v.clip(min=-100).astype(np.float32)

    def action_values(states: np.ndarray) -> np.ndarray:
        q = np.empty((len(states), NUM_ACTIONS), np.float32)
        _look_ahead(level, known, values, gamma, states[:, -1].copy(), q)
        return (1 - slip) * q + slip * q.mean(axis=1, keepdims=True)

    return action_values


@kernel
def _look_ahead(
    level: np.ndarray, known: np.ndarray, values: np.ndarray, gamma: float, keys: np.ndarray,
    q: np.ndarray,
) -> None:  # fmt: skip
    for i in range(len(keys)):
        for action in range(NUM_ACTIONS):
            key, q[i, action], _ = advance(level, keys[i], action)
            if key >> OUTCOME_SHIFT == PLAYING:
                low, count = 0, len(known)
                while count > 1:
                    half = count >> 1
                    low, count = low + half * (known[low + half] <= key), count - half
                q[i, action] += gamma * values[low]
