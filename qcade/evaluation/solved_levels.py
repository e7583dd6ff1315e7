"""Levels that are solved when first needed, across cores, and kept within a budget of memory."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from qcade.threads import bounded_pool


class SolvedLevels:
    """`solve(level)` gives anything with `nbytes`. The oldest make way, unless they are in use."""

    def __init__(self, solve: Callable[[int], Any], max_bytes: float) -> None:
        self._solve, self._max_bytes = solve, max_bytes
        self.kept: dict[int, Any] = {}
        self.nbytes = 0
        self._pending: dict[int, Future[Any]] = {}
        self._pool: tuple[int, ThreadPoolExecutor] | None = None

    def get(
        self, levels: Sequence[int], after: Callable[[int], int | None] | None = None
    ) -> list[Any]:
        """`after` names the level that will follow each, which is then solved in the background."""
        kept = self.kept
        try:
            return [kept[level] for level in levels]
        except KeyError:
            missing = [level for level in dict.fromkeys(levels) if level not in kept]
        # A lone level is solved in this thread, where its solver may use the other cores.
        self._start(missing if len(missing) > 1 else [])
        needed = {level: self._pending.pop(level) for level in missing if level in self._pending}
        try:
            if after is not None:
                self._start(level for level in map(after, missing) if level not in missing)
                for stale in list(self._pending)[: -len(levels)]:
                    self._pending.pop(stale).cancel()
            for level in missing:
                kept[level] = needed[level].result() if level in needed else self._solve(level)
                self.nbytes += kept[level].nbytes
                self._make_room(levels)
        finally:
            for future in needed.values():  # after Ctrl-C or an error
                future.cancel()
        return [kept[level] for level in levels]

    def _start(self, levels: Iterable[int | None]) -> None:
        if self._pool is None or self._pool[0] != os.getpid():  # a fork inherits no threads
            self._pool = os.getpid(), bounded_pool()
            self._pending = {}
        for level in levels:
            if level is not None and level not in self.kept and level not in self._pending:
                self._pending[level] = self._pool[1].submit(self._solve, level)

    def _make_room(self, in_use: Sequence[int]) -> None:
        if self.nbytes > self._max_bytes:
            spared = set(in_use)
            for level in [level for level in self.kept if level not in spared]:
                self.nbytes -= self.kept.pop(level).nbytes
                if self.nbytes <= self._max_bytes:
                    break

    def __reduce__(self) -> tuple[Any, ...]:
        return SolvedLevels, (self._solve, self._max_bytes)
