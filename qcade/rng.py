"""Random streams whose whole state is one 64-bit counter (SplitMix64).

A counter is cheap to keep for each env and each seed, is saved as a number, and gives the same
draws on every machine and NumPy version.
"""

import secrets
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.jit import inlined, kernel

Stream = Any  # np.uint64, which compiled code hands back to Python as an int

_STRIDE = 0x9E3779B97F4A7C15
_BLOCK = 256


@inlined
def scramble(bits: Stream) -> Stream:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform(stream: Stream) -> tuple[Stream, float]:
    """The advanced stream, and a draw from [0, 1)."""
    stream += np.uint64(_STRIDE)
    return stream, float(np.int64(scramble(stream) >> np.uint64(11))) * 2.0**-53


@inlined
def below(stream: Stream, count: int) -> tuple[Stream, int]:
    """The advanced stream, and a draw from 0 to count - 1."""
    stream, draw = uniform(stream)
    return stream, int(draw * count)


def checked_seed(seed: int | None) -> int:
    """The seed, or a fresh one for None."""
    return secrets.randbits(63) if seed is None else checks.integer("seed", seed)


def seeded(seed: int | None, count: int = 1) -> np.ndarray:
    """The streams of seed, seed + 1 and so on."""
    streams = np.empty(count, np.uint64)
    _seed_all(np.uint64(checked_seed(seed) % 2**64), streams)
    return streams


@kernel
def _seed_all(seed: Stream, streams: np.ndarray) -> None:
    for i in range(len(streams)):
        streams[i] = scramble(seed + np.uint64(i))


@kernel
def _fill(streams: np.ndarray, draws: np.ndarray) -> None:
    for i in range(len(draws)):
        streams[0], draws[i] = uniform(streams[0])


def block(seed: int, count: int) -> np.ndarray:
    """The first draws of a seed's stream."""
    draws = np.empty(count)
    _fill(seeded(seed), draws)
    return draws


class _OnFirstUse:
    """As `cached_property`, whose use of `__dict__` would slow every attribute of the env."""

    def __get__(self, env: Any, owner: type) -> Any:
        if env is None:
            return self
        assigned = env.np_random_seed == -1
        env._seed(int(env.np_random.integers(2**63)) if assigned else env.np_random_seed)
        return env._streams


class SeededOnFirstUse:
    """Gymnasium's rules for an env that draws from `_streams`, which its `_seed` sets.

    Copies of an env that has drawn nothing differ, and assigning `np_random` seeds it anew.
    """

    _streams: Any = _OnFirstUse()

    @property
    def np_random(self) -> np.random.Generator:
        return super().np_random  # type: ignore[misc]

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        gym.Env.np_random.fset(self, generator)  # type: ignore[attr-defined]
        vars(self).pop("_streams", None)


class Uniforms:
    """One stream for Python code, drawn in blocks to spread the cost of a call."""

    def __init__(self, seed: int) -> None:
        self._streams = seeded(seed)
        self._block: Iterator[float] = iter([])

    def draw(self) -> float:
        value = next(self._block, None)
        if value is None:
            draws = np.empty(_BLOCK)
            _fill(self._streams, draws)
            self._block = iter(draws.tolist())
            return next(self._block)
        return value
