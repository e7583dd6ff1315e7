"""What the varied looks are made of: backdrops and textures, at any number of pixels to a tile.

Only exactly rounded arithmetic is used, so a look is the same on every machine.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

WIDE, HIGH = 32, 20  # a layer's tiles. It repeats sideways, and its last row is the level's
DARK, MIDDLE, LIGHT = 1, 2, 3  # the tones of a texture or a sprite. 0 lets the backdrop through

Shape = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from x and y, in tiles, to a mask


def _spread(count: int, x: np.ndarray) -> Iterator[tuple[np.ndarray, float, float]]:
    """For each of so many things along a layer: the distance from it, and two numbers below 1."""
    for i in range(count):
        one, other = (i + 1) * 0.618034 % 1, (i + 1) * 0.754878 % 1
        middle = (i + 0.6 * other) * WIDE / count
        yield (x - middle + WIDE / 2) % WIDE - WIDE / 2, one, other


def _disc(x: np.ndarray, y: np.ndarray, radius: float) -> np.ndarray:
    return x * x + y * y < radius * radius


def _each(count: int) -> Callable[[Callable[..., np.ndarray]], Shape]:
    """Make a layer out of one thing, given the distance from it, y, and two numbers to vary it."""

    def layer_of(thing: Callable[..., np.ndarray]) -> Shape:
        return lambda x, y: np.any([thing(dx, y, a, b) for dx, a, b in _spread(count, x)], axis=0)

    return layer_of


@_each(6)
def _clouds(x: np.ndarray, y: np.ndarray, height: float, size: float) -> np.ndarray:
    x, y = x / (0.7 + size / 2), (y - 6 - 7 * height) / (0.7 + size / 2)
    return (_disc(x, y + 0.3, 1) | _disc(abs(x) - 1.2, y, 0.7)) & (y < 0.5)


@_each(28)
def _sparkles(x: np.ndarray, y: np.ndarray, height: float, size: float) -> np.ndarray:
    y, reach = y - 3 - 11 * height, 0.2 + size / 4
    return (abs(x) + abs(y) < reach) & (np.minimum(abs(x), abs(y)) < 0.14)


@_each(9)
def _streaks(x: np.ndarray, y: np.ndarray, height: float, size: float) -> np.ndarray:
    return _disc(np.maximum(abs(x) - 1 - 2 * size, 0), y - 4 - 10 * height, 0.25)


@_each(4)
def _moons(x: np.ndarray, y: np.ndarray, height: float, size: float) -> np.ndarray:
    y, radius = y - 6 - 5 * height, 0.7 + 1.2 * size
    return _disc(x, y, radius) & ~_disc(x - 4 * height * radius, y + 0.3, radius)


@_each(5)
def _hills(x: np.ndarray, y: np.ndarray, height: float, size: float) -> np.ndarray:
    return y > 16.5 - 2.5 * height + x * x / (5 + 9 * size)


@_each(6)
def _peaks(x: np.ndarray, y: np.ndarray, height: float, size: float) -> np.ndarray:
    return y > 16 - 4 * height + abs(x) * (0.8 + size / 2)


@_each(11)
def _towers(x: np.ndarray, y: np.ndarray, height: float, size: float) -> np.ndarray:
    y, half = y - 17 + 4.5 * height, 0.75 + 0.5 * round(size)
    windows = (abs(abs(x) - half / 2) < 0.15) & (y % 1 > 0.55)
    return (y > 0) & (abs(x) < half) & ~windows


@_each(15)
def _firs(x: np.ndarray, y: np.ndarray, height: float, size: float) -> np.ndarray:
    y = y - 16 + 2.5 * height
    return (y > 0) & (abs(x) < y % 1 * 0.45 + np.minimum(y // 1, 3) * (0.15 + size / 8))


@_each(9)
def _trees(x: np.ndarray, y: np.ndarray, height: float, size: float) -> np.ndarray:
    y = y - 16.5 + 2.5 * height
    return _disc(x, y * 1.2, 0.9 + size / 2) | ((y > 0) & (abs(x) < 0.2))


@_each(8)
def _arches(x: np.ndarray, y: np.ndarray, height: float, size: float) -> np.ndarray:
    y = y - 15.5 + round(1.4 * height)
    return (y > 0) & (abs(x) < 1.9) & ~_disc(x, np.minimum(y - 2, 0), 0.9 + size / 3)


SKIES = _clouds, _sparkles, _streaks, _moons
LANDS = _hills, _peaks, _towers, _firs, _trees, _arches
_HORIZON = 18.5  # below which every land is filled


def layer(kind: int, size: int) -> np.ndarray:
    """One of the skies and then the lands, as a mask that is half as wide again as its period."""
    x, y = (np.arange(WIDE * size) + 0.5) / size, (np.arange(HIGH * size)[:, None] + 0.5) / size
    mask = (SKIES + LANDS)[kind](x, y) | ((y > _HORIZON) & (kind >= len(SKIES)))
    return np.hstack([mask, mask[:, : WIDE * size // 2]])


@functools.cache
def layers(size: int) -> np.ndarray:
    """All of them, in bytes of 255 and 0."""
    return np.stack([layer(kind, size) for kind in range(len(SKIES + LANDS))]) * np.uint8(255)


def textures(size: int) -> np.ndarray:
    """Tones [8, size, size], each of which fills a tile."""
    y, x = np.mgrid[:size, :size]
    half, line = size // 2, max(size // 8, 1)
    middle = np.maximum(abs(2 * x + 1 - size), abs(2 * y + 1 - size)) < half + 1
    grains = (x // line * 7 + y // line * 11 + x // line * (y // line)) % 6
    dark_and_light = [
        ((y % half >= half - line) | ((x + y // half * half) % size < line), False),  # courses
        ((x // half + y // half) % 2 == 0, False),  # checks
        ((x + y) % size < line, (x + y + half) % size < line),  # slants
        (False, middle),  # studs
        (np.maximum(x, y) >= size - line, np.minimum(x, y) < line),  # bevels
        (y >= size - line, y < line),  # planks
        (x >= size - line, (x >= line) & (x < 2 * line)),  # flutes
        (grains == 0, grains == 3),  # gravel
    ]
    plain = np.full((size, size), MIDDLE, np.uint8)
    return np.array(
        [np.where(dark, DARK, np.where(light, LIGHT, plain)) for dark, light in dark_and_light]
    )
