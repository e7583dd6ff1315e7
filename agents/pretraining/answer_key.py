"""Labels for the platformer: the exact action values of many levels, in little memory."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from qcade.envs.platformer.levels import Levels
from qcade.envs.platformer.physics import NUM_ACTIONS, advance
from qcade.envs.platformer.search import enumerate_level
from qcade.envs.platformer.state import OUTCOME_SHIFT, PLAYING
from qcade.jit import kernel
from qcade.mdp import solve
from qcade.threads import cores

_TOLERANCE = 0.2  # of the proof; the values are much closer than a network can fit
_MOST_THREADS = 8  # each holds a level's table


class AnswerKey:
    """Keeps each state's key and value, 12 bytes. One step of physics gives Q back."""

    def __init__(
        self, world: Levels, numbers: Sequence[int], gamma: float, noise: float,
        solved: Callable[[int], object],
    ) -> None:  # fmt: skip
        def answer(number: int) -> tuple[np.ndarray, np.ndarray]:
            level = enumerate_level(world.level(number), noise)
            values = solve(level.mdp, gamma, tolerance=_TOLERANCE).v
            return level.keys, values.clip(min=-100).astype(np.float32)

        self.gamma, self.noise, self.tiles = gamma, noise, world.stacked(numbers)
        self._answers: list[tuple[np.ndarray, np.ndarray]] = []
        with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
            for each in pool.map(answer, numbers):
                self._answers.append(each)
                solved(len(self._answers))

    def __call__(self, levels: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Q* for states, each in the level at that place of `numbers`."""
        q, order = np.empty((len(keys), NUM_ACTIONS), np.float32), np.argsort(levels, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(levels[order])) + 1):
            level = levels[group[0]]
            known, values = self._answers[level]
            _look_ahead(self.tiles[level], known, values, self.gamma, keys, group, q)
        return (1 - self.noise) * q + self.noise * q.mean(axis=1, keepdims=True)


@kernel
def _look_ahead(
    level: np.ndarray, known: np.ndarray, values: np.ndarray, gamma: float, keys: np.ndarray,
    group: np.ndarray, q: np.ndarray,
) -> None:  # fmt: skip
    for i in group:
        for action in range(NUM_ACTIONS):
            key, q[i, action], _ = advance(level, keys[i], action)
            if key >> OUTCOME_SHIFT == PLAYING:
                low, count = 0, len(known)
                while count > 1:
                    half = count >> 1
                    low, count = low + half * (known[low + half] <= key), count - half
                q[i, action] += gamma * values[low]
