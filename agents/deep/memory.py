"""Refusing sizes that cannot fit in memory, by the name of the setting that asks for them."""

import math

import psutil
from gymnasium import spaces

from qcade.agents.deep.networks import parts_of

_BESIDES = 48  # bytes of a step's action, reward, flags and frame numbers


class TooLarge(ValueError, MemoryError):
    """A bad argument on this machine, though a larger one may take it."""


def step_bytes(space: spaces.Space, observations: float = 1) -> float:
    """Of one transition, which holds so many observations."""
    size = sum(math.prod(part.shape) * part.dtype.itemsize for part in parts_of(space))
    return size * observations + _BESIDES


def check_memory(what: str, needed: float, setting: str) -> None:
    if needed > (memory := psutil.virtual_memory().total):
        raise TooLarge(
            f"{what} would take {needed / 1e9:,.1f} GB, but this machine has "
            f"{memory / 1e9:,.1f} GB of memory. Lower {setting}"
        )


def check_replay(buffer_size: int, space: spaces.Space, copies: float) -> None:
    """The replay holds `copies` of an observation for each step."""
    needed = buffer_size * step_bytes(space, copies)
    check_memory(f"a replay of {buffer_size:,} steps", needed, "buffer_size")


def check_batch(batch_size: int, n_steps: int, space: spaces.Space) -> None:
    """Each transition that is sampled has two observations and `n_steps` rewards."""
    check_memory(f"a batch of {batch_size:,}", batch_size * step_bytes(space, 2), "batch_size")
    check_memory(f"a batch of {n_steps:,}-step returns", batch_size * n_steps * 8, "n_steps")


def check_rollout(n_steps: int, n_envs: int, space: spaces.Space) -> None:
    check_memory(f"a step of {n_envs:,} envs", n_envs * step_bytes(space), "n_envs")
    what = f"a rollout of {n_steps:,} steps × {n_envs:,} envs"
    check_memory(what, n_steps * n_envs * step_bytes(space), "n_steps")
