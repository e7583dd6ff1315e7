"""What agents see of each kind of thing: a few pixels, in the plain look and in the varied ones."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qcade.envs.scrolling import scenery, tiles
from qcade.envs.scrolling.scenery import DARK, LIGHT

# After the kinds of tile. The edge is that past which the hero can no longer go back.
HERO, STEM, EDGE = tiles.START, tiles.PLATFORM + 1, tiles.PLATFORM + 2
KINDS = EDGE + 1
WALLS = *tiles.SOLIDS, EDGE
TEXTURES, CREATURES = 8, 3  # how many of each there are to choose from
_TONES = {".": 0, "#": DARK, "o": LIGHT}


@dataclass(frozen=True, eq=False)
class Glyphs:
    """Each is rows of dark # and light o pixels, with spaces between the rows.

    A kind has its plain shape first, and then its varied ones.
    """

    size: int  # pixels to a tile
    drawn: Mapping[int, tuple[str, ...]]

    @functools.cached_property
    def plain(self) -> np.ndarray:
        """Masks [kinds, pixels]."""
        masks = np.zeros((KINDS, self.size, self.size), bool)
        masks[list(WALLS)] = masks[tiles.PLATFORM, : self.size // 2] = True
        for kind, shapes in self.drawn.items():
            masks[kind] = _tones(shapes[0]) > 0
        return masks.reshape(KINDS, -1)

    @functools.cached_property
    def varied(self) -> np.ndarray:
        """Tones [textures or creatures, kinds, pixels]."""
        textures = scenery.textures(self.size).reshape(TEXTURES, 1, -1)
        tones = (textures * self.plain).astype(np.uint8)
        for kind, (_, *shapes) in self.drawn.items():
            for variant in range(TEXTURES):
                tones[variant, kind] = _tones(shapes[variant % len(shapes)]).ravel()
        return tones


def _tones(shape: str) -> np.ndarray:
    return np.array([[_TONES[pixel] for pixel in row] for row in shape.split()])
