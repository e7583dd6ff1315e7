"""The mushroom worlds: patches on a ring in a forest clearing."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pygame

from qcade.envs.finite.drawing.scene import PIXELS_SIDE, Scene, Stamp
from qcade.envs.render import sprites
from qcade.envs.render.sprites import PALETTE, sprite

if TYPE_CHECKING:
    from qcade.envs.finite.mushrooms import Clearing

_SIDE = 512
_RING = 0.34  # its radius, as a share of the side
# Where a patch's mushrooms grow, in mushroom widths and heights from its centre.
_SPOTS = ((0, 0), (-1, 0), (1, 0), (-0.5, -1), (0.5, 1), (0.5, -1), (-0.5, 1))


class ClearingScene(Scene):
    def __init__(self, world: "Clearing") -> None:
        super().__init__()
        self.world = world
        # A patch's radius, such that neighbours never touch.
        self._patch_radius = min(0.125, 0.92 * _RING * math.sin(math.pi / world.num_patches))

    def _place(self, patch: int, radius: float, side: int) -> tuple[float, float]:
        """Patch 0 is on the left, and the rest follow clockwise."""
        angle = math.pi + 2 * math.pi * patch / self.world.num_patches
        return side * (0.5 + radius * math.cos(angle)), side * (0.5 + radius * math.sin(angle))

    def foot_of(self, patch: int) -> tuple[float, float]:
        """A place just below a patch, from the centre of the large picture."""
        x, y = self._place(patch, _RING, _SIDE)
        return x - _SIDE / 2, y + (0.85 * self._patch_radius - 0.5) * _SIDE

    def backdrop(self, small: bool) -> pygame.Surface:
        surface, middle = pygame.Surface((_SIDE, _SIDE)), (_SIDE / 2, _SIDE / 2)
        surface.fill((52, 112, 74))
        tree = sprite(sprites.TREE, (64, 64))
        for row in range(-1, 13):
            surface.fblits([(tree, (x - 28 * (row % 2), 40 * row)) for x in range(0, 570, 56)])
        pygame.draw.aacircle(surface, PALETTE["G"], middle, 0.495 * _SIDE)
        pygame.draw.aacircle(surface, (126, 200, 100), middle, 0.485 * _SIDE)
        for i in range(40):
            reach, angle = 0.42 * _SIDE * math.sqrt((i + 0.5) / 40), 2.4 * i
            x, y = middle[0] + reach * math.cos(angle), middle[1] + reach * math.sin(angle)
            surface.blit(sprite(sprites.TUFTS, (32, 32)), (x - 16, y - 16))
        pygame.draw.aacircle(surface, (222, 196, 140), middle, _RING * _SIDE + 9, 18)
        for patch in range(self.world.num_patches):
            centre, radius = self._place(patch, _RING, _SIDE), self._patch_radius * _SIDE
            pygame.draw.aacircle(surface, PALETTE["N"], centre, radius)
            pygame.draw.aacircle(surface, PALETTE["n"], centre, radius - 4)
        return pygame.transform.smoothscale(surface, (PIXELS_SIDE,) * 2) if small else surface

    def stamps(self, state: int, small: bool) -> Iterator[Stamp]:
        side = PIXELS_SIDE if small else _SIDE
        here, fullness = self.world.look(state)
        width = max(3, int(self._patch_radius * side * 0.57))
        height = max(3, width * 5 // 6)
        for patch, share in enumerate(fullness):
            x, y = self._place(patch, _RING, side)
            for across, down in _SPOTS[: math.ceil(share * len(_SPOTS) - 0.25)]:
                left, top = int(x + (across - 0.5) * width), int(y + (down - 0.5) * height)
                yield sprites.MUSHROOM, left, top, width, height
        x, y = self._place(here, _RING - self._patch_radius - 0.078, side)
        size = side // 8
        yield sprites.ROBOT, int(x - size / 2), int(y - size / 2), size, size
