"""Discrete observations of any shape, as rows of a table."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from qcade import checks


class Indexer:
    """Numbers the values of Discrete, MultiDiscrete and MultiBinary, and of Tuples and Dicts."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        self._digits = list(_digits(space))
        self.size = math.prod(count for _, count in self._digits)

    @classmethod
    def of(cls, space: spaces.Space) -> "Indexer | None":
        """None for a space that is not discrete."""
        try:
            return cls(space)
        except ValueError:
            return None

    def one(self, observation: Any) -> int:
        index = 0
        if len(self._digits) == 1 and type(observation) is int:
            parts: Any = (observation,)
        else:
            parts = observation if type(observation) is tuple else ()
        if len(parts) != len(self._digits):
            return int(self.many(observation))
        for part, (start, count) in zip(parts, self._digits, strict=True):
            if type(part) is not int or not 0 <= part - start < count:
                return int(self.many(observation))
            index = index * count + part - start
        return index

    def many(self, observations: Any) -> np.ndarray:
        """The indices of one observation or a batch, in the batch's shape."""
        index = np.zeros((), np.int64)
        try:
            parts = _parts(self.space, observations)
            for part, (start, count) in zip(parts, self._digits, strict=True):
                index = index * count + checks.indices("its parts", np.asarray(part) - start, count)
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"the observation does not fit {self.space}: {error}") from None
        return index


def _digits(space: spaces.Space) -> Iterator[tuple[int, int]]:
    """The least value and the number of values of each integer in an observation."""
    if isinstance(space, spaces.Discrete):
        yield int(space.start), int(space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        yield from zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)
    elif isinstance(space, spaces.MultiBinary):
        yield from [(0, 2)] * math.prod(space.shape)
    elif isinstance(space, spaces.Tuple | spaces.Dict):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _digits(part)
    else:
        raise ValueError(
            f"a tabular agent needs discrete observations, not a {type(space).__name__}. "
            'On a qcade world, use obs="index"'
        )


def _parts(space: spaces.Space, observations: Any) -> Iterator[Any]:
    if isinstance(space, spaces.Discrete):
        yield observations
    elif isinstance(space, spaces.Dict):
        for key, part in space.items():
            yield from _parts(part, observations[key])
    elif isinstance(space, spaces.Tuple):
        # A tuple holds one batch for each part, as vector envs give it; a list holds observations.
        columns = observations if isinstance(observations, tuple) else np.asarray(observations).T
        for part, column in zip(space, columns, strict=True):
            yield from _parts(part, column)
    else:
        array = np.asarray(observations)
        batch = array.shape[: array.ndim - len(space.shape or ())]
        yield from np.moveaxis(array.reshape(*batch, -1), -1, 0)
