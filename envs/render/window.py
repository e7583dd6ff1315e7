"""A window of its own for each env, so that closing one leaves the others alone."""

import os
import time

import numpy as np
import pygame

from qcade.envs.render.sprites import to_surface

_MOST_UNREAD = 512  # of pygame's own events, left for a program that may never read them
_ROOM, _SMALL = (
    0.85,
    700,
)  # a new window's share of the desktop, and the side below which it is enlarged


class Window:
    """Shows pictures at a steady rate. Once its user has closed it, it stays closed.

    Unless it `takes_events`, they stay in pygame's queue for the program's own loop.
    """

    def __init__(self, title: str, takes_events: bool = True) -> None:
        self.title, self.takes_events = title, takes_events
        self.closed = False
        self.presses: list[int] = []  # keys that went down and have not been taken yet
        self.held: set[int] = set()
        self._window: pygame.Window | None = None
        self._due = 0.0

    def show(self, picture: np.ndarray, fps: float) -> None:
        if self.closed:
            return
        image = to_surface(picture)
        window = self._open(image.size)
        screen = window.get_surface()
        if screen.size != image.size:
            screen.fill((0, 0, 0))
            image = pygame.transform.smoothscale(
                image, image.get_rect().fit(screen.get_rect()).size
            )
        screen.blit(image, image.get_rect(center=screen.get_rect().center))
        window.flip()

        self._due = max(self._due + 1 / fps, time.perf_counter())
        self._listen()
        while not self.closed and (wait := self._due - time.perf_counter()) > 0:
            time.sleep(min(wait, 0.01))
            self._listen()  # a window that does not take its events freezes

    def close(self) -> None:
        if self._window is not None and pygame.display.get_init():
            self._window.destroy()
        self._window, self.closed = None, True
        _open_windows.discard(self)

    def _open(self, size: tuple[int, int]) -> pygame.Window:
        if not pygame.display.get_init():
            self._window = None  # someone's pygame.quit() has destroyed it
        if self._window is None:
            require_display()
            self._window = pygame.Window(self.title, _comfortable(size), resizable=True)
            _open_windows.add(self)
        return self._window

    def _listen(self) -> None:
        """There is one queue for all windows, and only taking an event shows whose it is."""
        left = []
        for event in pygame.event.get():
            source = getattr(event, "window", None)
            owners = [w for w in _open_windows if w._window is source or event.type == pygame.QUIT]
            if not hasattr(event, "qcade_seen"):  # or an old QUIT would close each new window
                event.qcade_seen = True
                for owner in owners:
                    owner._note(event)
            if not any(owner.takes_events for owner in owners):
                left.append(event)
        excess = sum(event.type < pygame.USEREVENT for event in left) - _MOST_UNREAD
        for event in left:
            if excess > 0 and event.type < pygame.USEREVENT:
                excess -= 1
            else:
                pygame.event.post(event)

    def _note(self, event: pygame.Event) -> None:
        if event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
            self.close()
        elif event.type == pygame.KEYDOWN:
            self.presses = [*self.presses[-15:], event.key]
            self.held.add(event.key)
        elif event.type == pygame.KEYUP:
            self.held.discard(event.key)


_open_windows: set[Window] = set()


def _comfortable(size: tuple[int, int]) -> tuple[int, int]:
    """Small art grows by halves, up to twice its size, and a large picture shrinks to fit."""
    desktop = pygame.display.get_desktop_sizes()[0]
    zoom = _ROOM * min(desktop[0] / size[0], desktop[1] / size[1])
    if zoom > 1:
        zoom = min(int(2 * zoom) / 2, 2 if max(size) < _SMALL else 1)
    return round(size[0] * zoom), round(size[1] * zoom)


def require_display() -> None:
    """SDL falls back to drawing nowhere, which would leave a user waiting for a window."""
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SIGTERM would only close the window
    try:
        pygame.display.init()
        hidden = pygame.display.get_driver() in ("offscreen", "dummy")
    except pygame.error as error:
        raise OSError(f"cannot open a window: {error}") from None
    if hidden and "SDL_VIDEODRIVER" not in os.environ:
        raise OSError("cannot open a window: there is no display. Render to rgb_array or a GIF")
