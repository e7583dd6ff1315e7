"""Finished results, each kept for good as soon as it is known."""

import contextlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from qcade.benchmarks.leaderboard.jobs import Result

FILE, VERSION = "results.sqlite", 1


class Store:
    """SQLite makes each write whole or nothing, and lets sweeps take turns."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / FILE
        with self._open() as database:
            [version] = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise ValueError(f"{self._path} has format version {version}. Upgrade qcade")
            database.execute(
                "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, result TEXT)"
            )
            database.execute(f"PRAGMA user_version = {VERSION}")

    def get(self, keys: Iterable[str]) -> dict[str, Result]:
        with self._open() as database:
            query = "SELECT key, result FROM results WHERE key IN (SELECT value FROM json_each(?))"
            rows = database.execute(query, [json.dumps(list(keys))])
            return {key: json.loads(result) for key, result in rows}

    def put(self, results: dict[str, Result]) -> None:
        """A failure is not kept, so the next sweep tries it again."""
        rows = [(key, json.dumps(each)) for key, each in results.items() if "failed" not in each]
        with self._open() as database:
            database.executemany("INSERT OR IGNORE INTO results VALUES (?, ?)", rows)

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self._path, timeout=120)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise OSError(f"cannot use {self._path}: {error}") from None
