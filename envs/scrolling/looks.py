"""How a level looks. A look is a number, and changes nothing but the pixels.

In every varied look the backdrop is all darker or all lighter than the terrain, and only creatures
have both black and white. So a person can tell what is solid and what is deadly, even in gray.
"""

import colorsys
import zlib
from typing import Any

import numpy as np

from qcade import checks
from qcade.envs.scrolling import scenery, tiles
from qcade.envs.scrolling.glyphs import CREATURES, EDGE, HERO, KINDS, STEM, TEXTURES, Glyphs
from qcade.envs.scrolling.levels import LAST_LEVEL, SET_SIZE, Levels
from qcade.envs.scrolling.scenery import DARK, LIGHT, MIDDLE
from qcade.envs.scrolling.seeds import chance, fork, roll
from qcade.jit import inlined, kernel
from qcade.rng import Stream, scramble

PLAIN = -1  # the plain look's number
GRAY, RGB = 1, 3  # how many channels a frame has
LAYERS = 3  # of the backdrop, from far to near
# A look in one channel.
LOOK = np.dtype([
    ("number", "i8"),
    ("sky", "u1", 2),  # its shade at the top, and at the bottom
    ("layers", "u1", LAYERS), ("layer_shades", "u1", LAYERS),
    ("lifts", "u1", LAYERS), ("shifts", "u1", LAYERS),  # of each layer, in tiles
    ("variants", "u1", KINDS),  # which texture or creature each kind has
    ("shades", "u1", (KINDS, LIGHT + 1)),  # by tone
    ("pixels", "u1", KINDS * tiles.TILE**2),  # each kind's square, row by row. 0 is see-through
], align=True)  # fmt: skip

_PLAIN = {  # each kind's gray and colour
    tiles.AIR: (0, 132, 196, 244),
    tiles.GROUND: (80, 150, 102, 66),
    tiles.BRICK: (96, 196, 108, 72),
    tiles.PIPE: (64, 52, 140, 140),
    tiles.COIN: (128, 255, 214, 74),
    tiles.WALKER: (160, 172, 102, 206),
    tiles.URCHIN: (216, 38, 32, 52),
    tiles.FLYER: (200, 240, 130, 30),
    tiles.PLANT: (184, 226, 50, 66),
    tiles.FLAG: (40, 255, 250, 238),
    HERO: (255, 30, 70, 190),
    tiles.HOPPER: (148, 214, 120, 226),
    tiles.PLATFORM: (112, 84, 170, 84),
    STEM: (184, 226, 50, 66),
    EDGE: (24, 92, 140, 180),
}
GRAYS = np.array([shades[0] for shades in _PLAIN.values()], np.uint8)
_COLOURS = np.array([shades[1:] for shades in _PLAIN.values()], np.uint8)

_NIGHT, _DAY, _BACKDROP_RANGE = 20, 184, 52  # the darkest gray of each, and how many follow
_TERRAIN = 100, 156
_HUES, _GOLD, _BLUE = 24, 3, 14
_WHEEL = np.array([colorsys.hsv_to_rgb(hue / _HUES, 1, 1) for hue in range(_HUES)])
# What each hue adds to red, green and blue, in hundredths, so that its gray stays as it was.
_TINTS = np.rint(100 * (_WHEEL - (_WHEEL * (0.299, 0.587, 0.114)).sum(1)[:, None])).astype(int)
_TINTS = np.column_stack([np.zeros(_HUES, int), _TINTS])  # and nothing to the gray itself
_SKIES, _LANDS = len(scenery.SKIES), len(scenery.LANDS)


class Looks:
    """Which look each of a world's levels has, under the argument `look`."""

    def __init__(self, look: Any, world: Levels, glyphs: Glyphs) -> None:
        if isinstance(look, str):
            checks.choice("look", look, ("plain", "varied"))
        else:
            look = checks.integer('a look other than "plain" and "varied"', look, 0, LAST_LEVEL)
        self.argument, self._glyphs = look, glyphs
        self.fixed: int | None = {"plain": PLAIN, "varied": None}.get(look, look)
        if self.fixed is None and world.drawn is not None:  # one of the test set's
            self.fixed = zlib.crc32(world.drawn.tobytes()) % SET_SIZE

    @property
    def layers(self) -> np.ndarray | None:
        return None if self.fixed == PLAIN else scenery.layers(self._glyphs.size)

    def number(self, level: int) -> int:
        return int(level) if self.fixed is None else self.fixed

    def of(self, levels: Any, channels: int) -> np.ndarray:
        """[N, channels] for the numbers of N levels, or [1, channels] if they all share one."""
        numbers = np.array(levels if self.fixed is None else [self.fixed], np.int64)
        looks = np.zeros((len(numbers), channels), LOOK)
        looks["number"] = PLAIN
        if self.fixed != PLAIN:
            choose_looks(self._glyphs.varied, numbers, looks)
            return looks
        for look, shades in zip(looks[0], [GRAYS] if channels == GRAY else _COLOURS.T, strict=True):
            look["sky"] = shades[tiles.AIR]
            look["pixels"][: self._glyphs.plain.size] = (self._glyphs.plain.T * shades).T.ravel()
        return looks

    def follow(self, games: np.ndarray, looks: np.ndarray) -> None:
        """Bring what `of` gave up to date with the games' levels, in place."""
        if self.fixed is None:
            choose_looks(self._glyphs.varied, games["level"].copy(), looks)


@kernel
def choose_looks(tones: np.ndarray, numbers: np.ndarray, looks: np.ndarray) -> None:
    """Fill `looks` [N, channels], except those that have their number already."""
    area = tones.shape[2]
    for i in range(len(numbers)):
        for channel in range(looks.shape[1] if looks[i, 0].number != numbers[i] else 0):
            look = looks[i, channel]
            _choose(look, numbers[i], channel + (looks.shape[1] == RGB))
            for kind in range(KINDS):
                shades, own = look.shades[kind], tones[look.variants[kind], kind]
                for pixel in range(area):
                    look.pixels[np.uint64(kind * area + pixel)] = shades[own[np.uint64(pixel)]]


@inlined
def _choose(look: Any, number: int, channel: int) -> None:
    """Channel 0 is gray. The ground's texture, the near land and the creatures tell a look's set.

    So a test look has a combination of those that no training look has.
    """
    seed, look.number = scramble(np.uint64(number) + np.uint64(1 << 51)), number
    near, creatures = roll(seed, 1, 0, _LANDS - 1), roll(seed, 2, 0, CREATURES - 1)
    own_set = number // SET_SIZE if 0 <= number < 2 * SET_SIZE else roll(seed, 3, 2, TEXTURES - 1)
    _choose_backdrop(look, fork(seed, 4), near, channel)
    for kind in range(1, KINDS):
        dice = fork(seed, 10 + kind)
        if tiles.is_solid(kind) or kind in (tiles.PLATFORM, EDGE):
            _choose_terrain(look, dice, kind, channel)
            continue
        dark, light, hue = (
            roll(dice, 1, 2, 14),
            roll(dice, 2, 241, 254),
            roll(dice, 3, 0, _HUES - 1),
        )
        if kind in (tiles.COIN, tiles.FLAG):
            dark, light, hue = roll(dice, 1, 82, 94), roll(dice, 2, 162, 174), _GOLD
        elif kind == HERO:
            dark, hue = 88, _BLUE
        look.variants[kind] = creatures
        look.shades[kind, DARK] = _shade(dark, hue, 200, channel)
        look.shades[kind, LIGHT] = _shade(light, hue, 200, channel)
    look.variants[tiles.GROUND] = (own_set - near - creatures) % TEXTURES


@inlined
def _choose_backdrop(look: Any, seed: Stream, near: int, channel: int) -> None:
    darkest = _NIGHT if chance(seed, 1, 40) else _DAY
    hue, chroma = roll(seed, 2, 0, _HUES - 1), roll(seed, 3, 25, 75)
    for end in range(2):
        gray = darkest + roll(seed, 4 + end, 0, _BACKDROP_RANGE)
        look.sky[end] = _shade(gray, hue + end * roll(seed, 6, -3, 3), chroma, channel)
    look.layers[0] = roll(seed, 7, 0, _SKIES - 1)
    look.layers[1], look.layers[2] = _SKIES + roll(seed, 8, 0, _LANDS - 1), _SKIES + near
    for depth in range(LAYERS):
        dice = fork(seed, 10 + depth)
        gray = darkest + roll(dice, 1, 0, _BACKDROP_RANGE)
        look.layer_shades[depth] = _shade(gray, hue + roll(dice, 2, -4, 4), chroma, channel)
        look.lifts[depth] = roll(dice, 3, 0, 2) + 3 * (depth == 1)
        look.shifts[depth] = roll(dice, 4, 0, scenery.WIDE - 1)


@inlined
def _choose_terrain(look: Any, seed: Stream, kind: int, channel: int) -> None:
    contrast, hue, chroma = (
        roll(seed, 1, 7, 18),
        roll(seed, 2, 0, _HUES - 1),
        roll(seed, 3, 15, 110),
    )
    gray = roll(seed, 4, _TERRAIN[0] + contrast, _TERRAIN[1] - contrast)
    look.variants[kind] = roll(seed, 5, 0, TEXTURES - 1)
    for tone in range(DARK, LIGHT + 1):
        look.shades[kind, tone] = _shade(gray + (tone - MIDDLE) * contrast, hue, chroma, channel)


@kernel
def _shade(gray: int, hue: int, chroma: int, channel: int) -> int:
    """One channel of the colour of that gray, with as much of the chroma as fits from 1 to 255."""
    tints = _TINTS[hue % _HUES]
    for other in range(1, 4 if channel else 0):
        room = 255 - gray if tints[other] > 0 else gray - 1
        chroma = min(chroma, 100 * room // max(abs(tints[other]), 1))
    return gray + chroma * tints[channel] // 100
