"""The optima of platformer levels, which are kept on disk because each takes a second to find."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from qcade.envs import platformer
from qcade.envs.platformer.levels import Levels
from qcade.envs.platformer.search import TooLarge, enumerate_level
from qcade.jit import cache_folder, source_digest
from qcade.mdp import horizon
from qcade.mdp.model import model_of
from qcade.threads import cores

MOST_KEPT = 100_000  # about 6 MB; the oldest make way
MOST_THREADS = 4  # each holds a level's table


def mean_optimum(world: Levels, numbers: Sequence[int], limit: int) -> float | None:
    """None if a level is too large to solve."""

    def optimum(number: int) -> float:
        level = world.level(number)
        source = source_digest(Path(platformer.__file__).parent, Path(horizon.__file__).parent)
        key = hashlib.sha256(f"{source} {world.slip!r} {limit}".encode() + level.tobytes()).digest()
        if known := _ask("SELECT value FROM optima WHERE key = ?", key[:16]):
            return known[0][0]
        mdp = (enumerate_level(level, world.slip) if world.no_table else world.enumeration).mdp
        value = horizon.optimal_return(model_of(mdp), mdp.start, limit)
        _ask("INSERT OR IGNORE INTO optima VALUES (?, ?)", key[:16], value)
        _ask("DELETE FROM optima WHERE rowid <= (SELECT max(rowid) FROM optima) - ?", MOST_KEPT)
        return value

    distinct = sorted(set(numbers))
    with ThreadPoolExecutor(min(cores(), MOST_THREADS)) as pool:
        try:
            optima = dict(zip(distinct, pool.map(optimum, distinct), strict=True))
        except TooLarge:
            return None
    return float(np.mean([optima[number] for number in numbers]))


def _ask(statement: str, *values: object) -> list[tuple[float]]:
    """A cache that cannot be read or written is only an empty one."""
    with contextlib.suppress(sqlite3.Error, OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(cache_folder() / "optima.sqlite")) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS optima (key BLOB UNIQUE, value REAL)")
            return store.execute(statement, values).fetchall()
    return []
