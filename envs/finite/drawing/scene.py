"""How a finite world is drawn: a still backdrop, and a few sprites on it for each state."""

import functools
from collections.abc import Iterable

import numpy as np
import pygame

from qcade.envs.render.sprites import sprite, to_array, to_surface

PIXELS_SIDE = 84
MAX_PIXELS_SIDE = 2048

Stamp = tuple[str, int, int, int, int]  # art, x, y, width, height


class Scene:
    """Each method is told whether it draws `small`, for a network, or large, for people."""

    def __init__(self) -> None:
        self._backdrops: dict[bool, np.ndarray] = {}
        self._patch = functools.lru_cache(maxsize=1024)(self._blend)

    def backdrop(self, small: bool) -> pygame.Surface:
        raise NotImplementedError

    def stamps(self, state: int, small: bool) -> Iterable[Stamp]:
        """Sprites inside the backdrop. Where two overlap, the later one's rectangle wins."""
        raise NotImplementedError

    def picture(self, state: int, small: bool = False) -> np.ndarray:
        if small not in self._backdrops:
            self._backdrops[small] = to_array(self.backdrop(small))
        frame = self._backdrops[small].copy()
        for stamp in self.stamps(state, small):
            _, x, y, width, height = stamp
            frame[y : y + height, x : x + width] = self._patch(stamp, small)
        return frame

    def _blend(self, stamp: Stamp, small: bool) -> np.ndarray:
        art, x, y, width, height = stamp
        patch = to_surface(self._backdrops[small][y : y + height, x : x + width])
        patch.blit(sprite(art, (width, height)))
        return to_array(patch)


def check_pixels_side(side: int) -> None:
    if side > MAX_PIXELS_SIDE:
        raise ValueError(
            f'this world needs {side:,} pixels a side to tell its states apart; obs="pixels" '
            f"allows {MAX_PIXELS_SIDE:,}"
        )
