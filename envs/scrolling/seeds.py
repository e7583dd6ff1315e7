"""The generators' chance: each choice is an integer hash, the same on every machine."""

import numpy as np

from qcade.jit import inlined, kernel
from qcade.rng import Stream, scramble


@inlined
def fork(seed: Stream, branch: int) -> Stream:
    return scramble(seed + np.uint64(branch + 1) * np.uint64(0xD1B54A32D192ED03))


@kernel
def roll(seed: Stream, branch: int, low: int, high: int) -> int:
    """A number from low to high. Each branch of the same seed gives an independent one."""
    return low + int(np.int64(fork(seed, branch) >> np.uint64(33))) % (high - low + 1)


@inlined
def chance(seed: Stream, branch: int, percent: int) -> bool:
    return (fork(seed, branch) >> np.uint64(32)) * np.uint64(100) >> np.uint64(32) < percent
