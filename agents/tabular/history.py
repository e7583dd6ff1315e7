"""The return of each training episode and, past two million of them, the mean of each block.

An entry stands for 2 ** `block_bits` episodes. The last entry's block may be unfinished.
"""

from typing import Any, NamedTuple

import numpy as np

from qcade.jit import inlined

MOST_ENTRIES = 2_000_000


class History(NamedTuple):
    """With room to spare at the end, since compiled code allocates nothing."""

    returns: np.ndarray
    ends: np.ndarray  # the step at which each entry's last episode ended


def entries(now: Any) -> int:
    return -(-int(now["episodes"]) >> int(now["block_bits"]))


@inlined
def record_episode(history: History, now: Any) -> None:
    entry, earlier = now.episodes >> now.block_bits, now.episodes & ((1 << now.block_bits) - 1)
    if earlier:
        history.returns[entry] += (now.episode_return - history.returns[entry]) / (earlier + 1)
    else:
        history.returns[entry] = now.episode_return
    history.ends[entry] = now.steps
    now.episodes += 1


def with_room(history: History, now: Any) -> History:
    """The history with room for another episode: longer or, at its longest, in larger blocks."""
    returns, ends = history
    if now["episodes"] < len(ends) << int(now["block_bits"]):
        return history
    if len(ends) >= MOST_ENTRIES:
        bits = (len(ends) // MOST_ENTRIES).bit_length()
        edges = np.append(np.arange(0, len(ends), 1 << bits), len(ends))
        returns, ends = np.add.reduceat(returns, edges[:-1]) / np.diff(edges), ends[edges[1:] - 1]
        now["block_bits"] += bits
    size = min(4 * len(ends) + 16_384, MOST_ENTRIES)
    longer = History(np.empty(size), np.empty(size, np.int64))
    longer.returns[: len(ends)], longer.ends[: len(ends)] = returns, ends
    return longer
