"""A look as people see it: the backdrop, the tiles and the creatures of the large picture."""

import functools
import math

import numpy as np
import pygame

from qcade.envs.render.sky import sky
from qcade.envs.render.sprites import PALETTE, sprite
from qcade.envs.scrolling import art, scenery, tiles
from qcade.envs.scrolling.looks import LAYERS, PLAIN, RGB, Looks
from qcade.envs.scrolling.scenery import DARK, LIGHT, MIDDLE

CELL = 32  # picture pixels to a tile
SIDE, SIZE = tiles.VIEW * CELL, (CELL, CELL)
_ART_CELL = 16  # art pixels to a tile
# Far to near: how fast each range of hills scrolls, its colour, its height and its waves.
_HILLS = (
    (0.15, (168, 200, 236), 0.5, ((2, 30), (5, 14), (11, 4))),
    (0.3, (150, 206, 190), 0.62, ((3, 20), (4, 10))),
    (0.5, (120, 188, 156), 0.74, ((2, 10), (7, 8))),
)


class Theme:
    """The plain look."""

    lettering = PALETTE["k"]  # a colour that stands out against the sky

    def backdrop(self, height: int, edge: int) -> pygame.Surface:
        """A fresh picture, for a view whose left side is so many pixels into the level."""
        surface = _sky(height).copy()
        for pace, strip in _hills():
            shift = round(edge * pace) % SIDE
            surface.blit(strip, (0, height - strip.height), (shift, 0, SIDE, SIDE))
        surface.blit(_gloom(), (0, height - _gloom().height))
        return surface

    def draw_tile(
        self, surface: pygame.Surface, tile: int, at: tuple[int, int], uppermost: bool
    ) -> None:
        if tile == tiles.GROUND:
            surface.blit(sprite(art.EARTH, SIZE), at)
        if tile == tiles.PLATFORM or (tile == tiles.GROUND and uppermost):
            surface.blit(sprite(art.TURF, (CELL, 14)), at)
        elif tile == tiles.BRICK:
            surface.blit(sprite(art.BRICK, SIZE), at)
        elif tile == tiles.PIPE:
            surface.fill((110, 186, 214), (at[0] + 4, at[1], CELL - 8, CELL))
            surface.blit(sprite(art.PIPE_MOUTH if uppermost else art.PIPE, SIZE), at)

    def draw_pipe_mouth(self, surface: pygame.Surface, at: tuple[float, float]) -> None:
        """In front of a plant, which shows through it."""
        surface.blit(sprite(art.PIPE_MOUTH, SIZE), at)

    def creature(self, pose: str, flipped: bool = False) -> pygame.Surface:
        return sprite(pose, SIZE, flipped)


class _Varied(Theme):
    """`look` has a record for each of red, green and blue."""

    def __init__(self, look: np.ndarray) -> None:
        self._look, self._shades = look[0], np.moveaxis(look["shades"], 0, -1)
        self._is_night = look["sky"].mean() < 128
        self.lettering = PALETTE["w" if self._is_night else "k"]
        top, bottom = look["sky"].T
        fade = np.linspace(top, bottom, scenery.HIGH * _ART_CELL).astype(np.uint8)
        size = SIDE, scenery.HIGH * CELL
        self._sky = pygame.transform.scale(pygame.surfarray.make_surface(fade[None]), size)
        self._layers = [
            _silhouette(kind, colour)
            for kind, colour in zip(look[0]["layers"], look["layer_shades"].T, strict=True)
        ]
        self._made: dict[tuple[object, bool], pygame.Surface] = {}

    def backdrop(self, height: int, edge: int) -> pygame.Surface:
        surface, top = pygame.Surface((SIDE, height)), height - scenery.HIGH * CELL
        surface.blit(self._sky, (0, top))
        for depth, layer in enumerate(self._layers):
            shift, lift = (int(self._look[name][depth]) * CELL for name in ("shifts", "lifts"))
            shift = ((edge >> LAYERS - depth) + shift) % (scenery.WIDE * CELL)
            surface.blit(layer, (-shift, top - lift))
            if depth:  # land goes on downwards
                surface.fill(layer.get_palette_at(1), (0, height - lift, SIDE, lift))
        surface.blit(_gloom(), (0, height - _gloom().height))
        return surface

    def draw_tile(
        self, surface: pygame.Surface, tile: int, at: tuple[int, int], uppermost: bool
    ) -> None:
        if (tile, uppermost) not in self._made:
            tones = scenery.textures(_ART_CELL)[self._look["variants"][tile]]
            pixels = self._shades[tile][tones[: _ART_CELL // (1 + (tile == tiles.PLATFORM))]]
            if uppermost or tile == tiles.PLATFORM:  # where the hero can stand
                pixels[0], pixels[1:3] = PALETTE["k"], (255 + 2.0 * self._shades[tile, LIGHT]) // 3
                pixels[3] = 0.7 * self._shades[tile, DARK]
            if tile != tiles.GROUND:
                pixels[-1] = pixels[:, -1] = 0.6 * self._shades[tile, DARK]
            image = pygame.surfarray.make_surface(pixels.swapaxes(0, 1))
            self._made[tile, uppermost] = pygame.transform.scale_by(image, CELL // _ART_CELL)
        surface.blit(self._made[tile, uppermost], at)

    def draw_pipe_mouth(self, surface: pygame.Surface, at: tuple[float, float]) -> None:
        glass = pygame.Surface((CELL, 2 * CELL), pygame.SRCALPHA)
        glass.fill((*self._shades[tiles.PIPE, MIDDLE].tolist(), 130))
        surface.blit(glass, at)

    def creature(self, pose: str, flipped: bool = False) -> pygame.Surface:
        """One that can be stomped is pale, as agents see it. At night outlines are light."""
        if (pose, flipped) not in self._made:
            image, pale = sprite(pose, SIZE, flipped).copy(), self._shades[tiles.WALKER, LIGHT]
            swaps = {"p": pale.tolist(), "P": (pale * 0.75).astype(int).tolist()}
            with pygame.PixelArray(image) as pixels:
                for letter, colour in swaps.items():
                    pixels.replace(PALETTE[letter], tuple(colour))
            if self._is_night:
                pygame.draw.lines(image, PALETTE["t"], True, _outline(image), 2)
            self._made[pose, flipped] = image
        return self._made[pose, flipped]


def theme_of(looks: Looks, level: int) -> Theme:
    number = looks.number(level)
    return Theme() if number == PLAIN else _varied(looks, number)


@functools.lru_cache(maxsize=16)
def _varied(looks: Looks, number: int) -> Theme:
    return _Varied(looks.of([number], RGB)[0])


def _outline(image: pygame.Surface) -> list[tuple[int, int]]:
    return pygame.mask.from_surface(image).connected_component().outline()


def _silhouette(kind: int, colour: np.ndarray) -> pygame.Surface:
    surface = _layer(int(kind)).copy()
    surface.set_palette_at(1, colour.tolist())
    return surface


@functools.cache
def _layer(kind: int) -> pygame.Surface:
    mask = scenery.layer(kind, _ART_CELL).T.astype(np.uint8)
    surface = pygame.transform.scale_by(pygame.surfarray.make_surface(mask), CELL // _ART_CELL)
    surface.set_colorkey(0)
    return surface


@functools.cache
def _sky(height: int) -> pygame.Surface:
    surface = sky(SIDE, height, clouds=False)
    pygame.draw.aacircle(surface, PALETTE["Y"], (0.82 * SIDE, height - SIDE + 0.17 * SIDE), 26)
    return surface


@functools.cache
def _hills() -> list[tuple[float, pygame.Surface]]:
    """Strips two views wide, which repeat after one."""
    clouds = pygame.Surface((2 * SIDE, SIDE), pygame.SRCALPHA)
    for x, y in ((60, 90), (210, 140), (350, 70)):
        for repeat in (0, SIDE):
            for left, top, width in ((-36, 0, 72), (-22, -12, 36), (0, -7, 26)):
                puff = (x + repeat + left, y + top, width, 18)
                pygame.draw.rect(clouds, (244, 250, 255), puff, border_radius=9)
    strips = [(0.07, clouds)]
    for pace, colour, height, waves in _HILLS:
        strip = pygame.Surface((2 * SIDE, SIDE), pygame.SRCALPHA)
        for x in range(0, 2 * SIDE, 4):
            rise = sum(size * math.sin(2 * math.pi * n * x / SIDE + n) for n, size in waves)
            strip.fill(colour, (x, (height * SIDE + rise) // 4 * 4, 4, SIDE))
        strips.append((pace, strip.subsurface(strip.get_bounding_rect())))
    return strips


@functools.cache
def _gloom() -> pygame.Surface:
    """So that a pit looks like one."""
    gloom = pygame.Surface((SIDE, 3 * CELL), pygame.SRCALPHA)
    for y in range(0, gloom.height, 4):
        gloom.fill((*PALETTE["k"], 250 * y // gloom.height), (0, y, SIDE, 4))
    return gloom
