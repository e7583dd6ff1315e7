"""The sky behind every game."""

import numpy as np
import pygame

_SKY_TOP, _SKY_BOTTOM = np.array([122, 186, 240]), np.array([206, 234, 250])
_CLOUDS = (0.12, 0.07), (0.7, 0.05), (0.96, 0.5), (0.03, 0.66), (0.45, 0.97)
_PUFFS = (-1.2, 0.2, 0.7), (-0.3, -0.2, 1), (0.7, 0.1, 0.8), (1.5, 0.3, 0.55)  # of each cloud


def sky(width: int, height: int, clouds: bool) -> pygame.Surface:
    column = np.linspace(_SKY_TOP, _SKY_BOTTOM, height).astype(np.uint8)
    surface = pygame.Surface((width, height))
    surface.blit(pygame.transform.scale(pygame.surfarray.make_surface(column[None]), surface.size))
    size = min(width, height) / 24
    for across, down in _CLOUDS if clouds else ():
        for dx, dy, radius in _PUFFS:
            centre = (across * width + dx * size, down * height + dy * size)
            pygame.draw.aacircle(surface, (244, 250, 255), centre, radius * size)
    return surface
