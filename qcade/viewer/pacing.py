"""When to draw, and how much to learn between two pictures: for a window, or for a GIF."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pygame

from qcade.envs.render.gif import save_gif
from qcade.envs.render.window import Window, require_display
from qcade.evaluation.inspection import EnvFacts
from qcade.viewer.notebook import in_notebook, show_inline
from qcade.viewer.screen import Moment, Screen

FPS, ALL = 40, 2**60
SPEEDS = (1, 3, 10, 40, 400, 4000, 40_000, 400_000, ALL)  # steps a second
_FOLLOWED = 40  # at more steps a second, following the agent from layer to layer would flicker
_SINGLE_STEPS, _LEAPS, _GIF_FPS = 20, 60, 6
_KEYS = "space pauses, right steps, up and down set the speed, V visits, L layers, Esc closes"

Look = Callable[[], Moment]


class Live:
    """A window. Once it is closed, the rest runs at full speed."""

    def __init__(self, screen: Screen, title: str, speed: int = 2) -> None:
        require_display()
        self.screen, self.window = screen, Window(title)
        self.speed, self.paused = speed, False
        self.look: Look  # whatever is watched sets it
        self._owed, self._batch, self._pinned = 0.0, 0, False
        self._left_at, self._overhead = time.perf_counter(), math.inf

    def next_steps(self) -> int:
        """Show pictures until it is time for more steps, and say how many."""
        # As many steps as take a quarter of a frame, or as long as a call's own overhead.
        took = max(time.perf_counter() - self._left_at, 1e-6)
        self._overhead = min(self._overhead, took) if self._batch else math.inf
        allowed = max(0.25 / FPS, 2 * self._overhead)
        most = max(100, int(self._batch * min(max(allowed / took, 0.5), 2)))
        while self._owed < 1 and not self.window.closed:
            self._show(self._status())
            self._owed += 0 if self.paused else SPEEDS[self.speed] / FPS
        self._batch, self._owed = min(int(self._owed), most) or 1, self._owed % 1
        self._left_at = time.perf_counter()
        return ALL if self.window.closed else self._batch

    def finish(self) -> None:
        while not self.window.closed:
            self._show("finished")

    def _status(self) -> str:
        speed = SPEEDS[self.speed]
        return "paused" if self.paused else "full speed" if speed == ALL else f"{speed:,} a second"

    def _show(self, status: str) -> None:
        self.screen.follows = not self._pinned and (self.paused or SPEEDS[self.speed] <= _FOLLOWED)
        self.window.show(self.screen.draw(self.look(), f"{status}   |   {_KEYS}"), FPS)
        if self.window.presses:
            self._press(pygame.key.name(self.window.presses.pop(0)))

    def _press(self, key: str) -> None:
        if key == "space":
            self.paused, self._owed = not self.paused, 0
        elif key == "right":
            self.paused, self._owed = True, 1
        elif key in ("up", "down"):
            self.speed = min(max(self.speed + (1 if key == "up" else -1), 0), len(SPEEDS) - 1)
        elif key == "v":
            self.screen.shows_visits ^= True
        elif key == "l":
            self.screen.turn_page()
            self._pinned = self.screen.page != 0
        elif key == "escape":
            self.window.close()


class GifRecorder:
    """A GIF: step by step at first, and then in ever longer leaps to the total.

    Without a path, it is shown in the notebook.
    """

    def __init__(self, screen: Screen, path: Path | None, total: int) -> None:
        self.screen, self.path = screen, path
        leaps = np.geomspace(_SINGLE_STEPS, max(total, _SINGLE_STEPS), _LEAPS).round()
        stops = np.union1d(np.arange(_SINGLE_STEPS), leaps).astype(int)
        self._steps = iter(np.diff(stops).tolist())
        self._pictures: list[np.ndarray] = []
        self.look: Look  # whatever is watched sets it

    def next_steps(self) -> int:
        self.screen.follows = len(self._pictures) < _SINGLE_STEPS
        self._pictures.append(self.screen.draw(self.look()))
        return next(self._steps, ALL)

    def finish(self) -> None:
        pictures = [*self._pictures, self.screen.draw(self.look())]
        if self.path is None:
            show_inline(pictures, _GIF_FPS)
        else:
            save_gif(pictures, self.path, _GIF_FPS)


Pacer = Live | GifRecorder


def pacer_for(facts: EnvFacts, gamma: float, steps: int, gif: Path | None, title: str) -> Pacer:
    if facts.no_key:
        raise ValueError(f"the viewer needs a world with an answer key: {facts.no_key}")
    screen = Screen(facts, gamma)
    if gif is None and not in_notebook():
        return Live(screen, title)
    return GifRecorder(screen, gif and gif.expanduser(), steps)
