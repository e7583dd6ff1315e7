"""Levels in groups, each solved shortly before it is played, and dropped afterwards."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qcade.envs.solvable import SolvableEnv
from qcade.evaluation.solved_levels import SolvedLevels

Label = Callable[[np.ndarray], np.ndarray]  # from states to Q

_KEPT_BYTES = 1e8  # so that a small set is solved only once


class Group(NamedTuple):
    key: SolvableEnv  # the variant of the game that these levels are of
    levels: Sequence[int]
    label: Label


class LevelStream:
    """Endless groups of `size` levels, of each of the `keys` in turn. A finite set comes round.

    `position` counts the levels that have been handed out, and the stream goes on from it.
    """

    def __init__(
        self, keys: Sequence[SolvableEnv], levels: Sequence[int], size: int, gamma: float,
        noise: float, position: int = 0,
    ) -> None:  # fmt: skip
        self._keys, self._levels, self.position = keys, levels, position
        self._size = size = min(size, math.ceil(len(levels) / len(keys)))

        def solve(place: int) -> Any:
            return keys[place // size % len(keys)].solve_level(levels[place], gamma, noise)

        self._solved = SolvedLevels(solve, _KEPT_BYTES)

    def __call__(self) -> Group:
        """The next group. The one after it is then solved in the background."""
        places = self._places(self.position % len(self._levels))
        self.position += len(places)
        later = dict(zip(places, self._places(self.position % len(self._levels)), strict=False))
        key = self._keys[places[0] // self._size % len(self._keys)]
        levels = [self._levels[place] for place in places]
        solved = dict(zip(levels, self._solved.get(places, later.get), strict=True))

        def label(states: np.ndarray) -> np.ndarray:
            numbers = states[:, 0].tolist() if len(solved) > 1 else levels[:1]
            return key.action_values([solved[number] for number in numbers], states)

        return Group(key, levels, label)

    def _places(self, first: int) -> range:
        return range(first, min(first - first % self._size + self._size, len(self._levels)))
