"""The viewer's colours and lettering."""

import functools
from typing import Any

import numpy as np
import pygame
from matplotlib import colormaps

from qcade.envs.render.colours import ORANGE, SKY, VERMILION

PAPER, PANEL, INK, FAINT = "#1d1a28", "#2e2a3e", "#fffaee", "#b4b0c4"
OWN, EXACT, WRONG = SKY, ORANGE, VERMILION
UNTRIED, HATCH = (46, 42, 62), (72, 67, 92)  # stripes, so that it is no shade of the ramp
# Cividis gets lighter all the way, and looks almost the same to the colour-blind.
RAMP: np.ndarray = colormaps["cividis"](np.arange(256), bytes=True)[:, :3]


class Pen:
    def __init__(self, surface: pygame.Surface) -> None:
        pygame.font.init()
        self.surface = surface
        self._font = functools.cache(lambda size: pygame.font.Font(None, size))

    def write(self, text: str, size: int = 22, colour: Any = INK, **anchor: Any) -> None:
        image = self._font(size).render(text, True, colour)
        self.surface.blit(image, image.get_rect(**anchor))


def shades(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Places on the ramp."""
    return (np.clip((values - low) / max(high - low, 1e-12), 0, 1) * 255).astype(np.uint8)


def hatching(shape: tuple[int, int]) -> np.ndarray:
    """A mask of slanting stripes."""
    return np.indices(shape).sum(axis=0) % 6 == 0


def ink_on(shade: int) -> str:
    return PAPER if shade > 130 else INK


def brief(value: float, digits: int = 3) -> str:
    if abs(value) >= 10**digits - 0.5:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}" if abs(value) >= 0.1 else f"{round(value, digits) + 0:g}"
