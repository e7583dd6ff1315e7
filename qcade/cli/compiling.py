"""A notice for the wait while Numba compiles. Code that it finds in the cache causes none."""

import sys
import threading
import time
from contextlib import AbstractContextManager

from numba.core import event

PATIENCE = 0.5  # seconds of compiling, in all
NOTICE = "Compiling. This takes some seconds the first time, and later runs start faster."


def notice_when_slow() -> AbstractContextManager[object]:
    return event.install_listener("numba:compile", _Notice())


class _Notice(event.Listener):
    """Numba compiles in one thread at a time, and a function's helpers within its own turn."""

    def __init__(self) -> None:
        self._depth, self._spent, self._told = 0, 0.0, False

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self._began = time.perf_counter()
            self._timer = threading.Timer(PATIENCE - self._spent, self._tell)
            self._timer.daemon = True
            self._timer.start()

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._timer.cancel()
            self._spent += time.perf_counter() - self._began

    def _tell(self) -> None:
        if not self._told:
            self._told = True
            print(NOTICE, file=sys.stderr)  # which rich puts above a progress bar
