"""Discrete observations of any shape, as rows of a table."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from qcade import checks

MAX_BOX_ROWS = 100_000_000
_INTEGERS = (int, np.integer)


class Indexer:
    """Numbers the values of discrete spaces and bounded integer Boxes, also in Tuples and Dicts."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        self._digits = list(_digits(space))
        self.sizes = tuple(count for _, count in self._digits)
        self.size = math.prod(self.sizes)
        if self.size > MAX_BOX_ROWS and _has_box(space):
            raise _too_many(space)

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
            if not isinstance(part, _INTEGERS) or not 0 <= int(part) - start < count:
                return int(self.many(observation))
            index = index * count + int(part) - start
        return index

    def observation(self, index: int) -> int | tuple[int, ...]:
        """The integers of the observation with that index, as a dict's key would hold them."""
        parts = []
        for start, count in reversed(self._digits):
            index, digit = divmod(index, count)
            parts.append(start + digit)
        return parts[0] if isinstance(self.space, spaces.Discrete) else tuple(reversed(parts))

    def many(self, observations: Any) -> np.ndarray:
        """The indices of one observation or a batch, in the batch's shape."""
        index = np.zeros((), np.int64)
        try:
            parts = _parts(self.space, observations)
            for part, (start, count) in zip(parts, self._digits, strict=True):
                digit = np.asarray(part) - np.int64(start)  # in int64, where nothing wraps
                index = index * count + checks.indices("its parts", digit, count)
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
        for part in _subspaces(space):
            yield from _digits(part)
    elif isinstance(space, spaces.Box) and _is_countable(space):
        if np.log(space.high - space.low.astype(float) + 1).sum() > math.log(2 * MAX_BOX_ROWS):
            raise _too_many(space)
        for low, high in zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True):
            yield int(low), high - low + 1
    else:
        raise ValueError(
            f"a tabular agent needs discrete observations, or a Box of bounded integers that is no "
            f'image; not this {type(space).__name__}. On a qcade world, use obs="index"'
        )


def _is_countable(box: spaces.Box) -> bool:
    is_image = len(box.shape) > 1 and box.dtype == np.uint8 and (box.high == 255).all()
    return box.dtype.kind in "biu" and box.is_bounded() and not is_image


def _subspaces(space: spaces.Tuple | spaces.Dict) -> Iterable[spaces.Space]:
    return space.values() if isinstance(space, spaces.Dict) else space


def _has_box(space: spaces.Space) -> bool:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return any(map(_has_box, _subspaces(space)))
    return isinstance(space, spaces.Box)


def _too_many(space: spaces.Space) -> ValueError:
    return ValueError(
        f"a tabular agent needs discrete observations that fit in a table, and {space} has more "
        f'than {MAX_BOX_ROWS:,} values. Tighten its bounds or, on a qcade world, use obs="index"'
    )


def _parts(space: spaces.Space, observations: Any) -> Iterator[Any]:
    if isinstance(space, spaces.Discrete):
        yield observations
    elif isinstance(space, spaces.Dict):
        for key, part in space.items():
            listed = isinstance(observations, list)
            column = [each[key] for each in observations] if listed else observations[key]
            yield from _parts(part, column)
    elif isinstance(space, spaces.Tuple):
        # A tuple holds one batch for each part, as vector envs give it; a list holds observations.
        columns = observations if isinstance(observations, tuple) else _columns(observations)
        for part, column in zip(space, columns, strict=True):
            yield from _parts(part, column)
    else:
        array = np.asarray(observations)
        batch = array.shape[: array.ndim - len(space.shape or ())]
        yield from np.moveaxis(array.reshape(*batch, -1), -1, 0)


def _columns(observations: Any) -> Any:
    if isinstance(observations, list) and all(type(each) is tuple for each in observations):
        return [*map(list, zip(*observations, strict=True))]  # their parts may differ in shape
    return np.asarray(observations).T
