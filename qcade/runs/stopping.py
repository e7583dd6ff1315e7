"""Being stopped without losing work: every signal to stop acts as Ctrl-C, and none cuts a save."""

import contextlib
import signal
import sys
import time
from collections.abc import Callable, Iterator

CHECKPOINT_SECONDS = 30

_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
_received: list[int] = []
_uninterrupted: list[None] = []  # one for each such block that is open


@contextlib.contextmanager
def signals_as_interrupts() -> Iterator[list[int]]:
    """Yields the signals received. One that is ignored, as under nohup, stays so."""

    def receive(number: int, _: object) -> None:
        _received.append(number)
        _interrupt_if_asked()

    heard = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, receive) for number in heard}
    try:
        yield _received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        _received.clear()


def under_way() -> bool:
    """Whether a KeyboardInterrupt is being handled, or an error that followed from one."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal waits for the end of the block."""
    _uninterrupted.append(None)
    try:
        yield
    finally:
        _uninterrupted.pop()
    _interrupt_if_asked()


@contextlib.contextmanager
def on_stop(action: Callable[[], object]) -> Iterator[None]:
    """If the block is interrupted, act before passing that on. Further signals change nothing."""
    try:
        yield
    except BaseException:
        if under_way():
            action()
        raise


class Checkpoints:
    """Calls `save` often enough that a process which is killed outright loses little."""

    def __init__(self, save: Callable[[], object]) -> None:
        self._save, self._saved_at = save, time.monotonic()

    def save(self) -> None:
        with uninterrupted():
            self._save()
            self._saved_at = time.monotonic()

    def save_if_due(self) -> None:
        _interrupt_if_asked()  # Python drops an interrupt that lands in a finalizer
        if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self.save()


def _interrupt_if_asked() -> None:
    if _received and not _uninterrupted and not under_way():
        raise KeyboardInterrupt
