"""Watching value iteration or policy iteration, sweep by sweep."""

import functools
import itertools
import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pygame

from qcade.envs.render.gif import save_gif
from qcade.envs.render.window import Window, require_display
from qcade.evaluation.planning import Sweeps
from qcade.mdp.dynamic_programming import Sweep
from qcade.mdp.solver import Solution
from qcade.viewer.notebook import in_notebook, show_inline
from qcade.viewer.sweep_screen import SweepScreen

_FPS, _GIF_FPS = 30, 2
_SPEEDS = (1, 2, 5, 10, 30, 300)  # sweeps a second
_SINGLE_SWEEPS, _LEAP = 20, 1.25  # in a GIF
_MOST_KEPT = 20_000_000  # action values, to step back through
_KEYS = "space plays or pauses, right and left step, up and down set the speed, Esc closes"


def watch_sweeps(sweeps: Sweeps, best: Solution, gif: Path | None, title: str) -> None:
    """In a GIF if one is named, and otherwise in the notebook or a window."""
    screen, first = SweepScreen(sweeps.facts, sweeps.method, best), next(sweeps, None)
    if first is None or first.number:
        raise ValueError("these sweeps have been iterated over. Call `sweeps` again to watch them")
    whole = itertools.chain([first], sweeps)
    if gif is not None:
        save_gif(_pictures(whole, screen), gif.expanduser(), _GIF_FPS)
    elif in_notebook():
        show_inline(_pictures(whole, screen), _GIF_FPS)
    else:
        SweepPlayer(whole, screen).run(title)


def _pictures(sweeps: Iterator[Sweep], screen: SweepScreen) -> Iterator[np.ndarray]:
    """Sweep by sweep at first, and then in ever longer leaps to the last."""
    due, sweep = 0, next(sweeps)
    for following in sweeps:
        if sweep.number >= due:
            yield screen.draw(sweep)
            due = due + 1 if due < _SINGLE_SWEEPS else math.ceil(due * _LEAP)
        sweep = following
    yield screen.draw(sweep, last=True)


class SweepPlayer:
    """Which sweep a window shows. It starts paused, so that a lecturer sets the pace."""

    def __init__(self, sweeps: Iterator[Sweep], screen: SweepScreen) -> None:
        self._sweeps, self.screen = sweeps, screen
        self.sweep, self.paused, self.speed = next(sweeps), True, 1
        self._earlier = deque[Sweep](maxlen=1 + _MOST_KEPT // self.sweep.q.size)
        self._later = [next(sweeps)]  # the nearest last. It is empty only at the end
        self._owed = 0.0

    def run(self, title: str) -> None:
        require_display()
        window = Window(title)
        draw = functools.lru_cache(1)(lambda page, *shown: self.screen.draw(*shown))
        while not window.closed:
            status = "paused" if self.paused else f"{_SPEEDS[self.speed]} a second"
            hint = f"{status}   |   {_KEYS}"
            window.show(draw(self.screen.page, self.sweep, not self._later, hint), _FPS)
            if window.presses:
                if (key := pygame.key.name(window.presses.pop(0))) == "escape":
                    window.close()
                self.press(key)
            self.tick()

    def press(self, key: str) -> None:
        if key == "space":
            self.paused, self._owed = not self.paused, 0
        elif key == "right":
            self._step_on()
            self.paused = True
        elif key == "left":
            self._step_back()
            self.paused = True
        elif key in ("up", "down"):
            self.speed = min(max(self.speed + (1 if key == "up" else -1), 0), len(_SPEEDS) - 1)
        elif key == "l":
            self.screen.turn_page()

    def tick(self) -> None:
        """Let one frame's time pass."""
        self._owed += 0 if self.paused else _SPEEDS[self.speed] / _FPS
        for _ in range(int(self._owed)):
            self._step_on()
        self._owed %= 1
        self.paused |= not self._later

    def _step_on(self) -> None:
        if self._later:
            self._earlier.append(self.sweep)
            self.sweep = self._later.pop()
            if not self._later and (following := next(self._sweeps, None)):
                self._later.append(following)

    def _step_back(self) -> None:
        if self._earlier:
            self._later.append(self.sweep)
            self.sweep = self._earlier.pop()
