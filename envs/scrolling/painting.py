"""What the cameras paint with. Frames are square."""

import numpy as np

from qcade.envs.scrolling import tiles
from qcade.jit import inlined

HERO, STEM, EDGE = tiles.START, tiles.PLATFORM + 1, tiles.PLATFORM + 2
_PLAIN = {  # each kind has a gray of its own, which picks its colour
    tiles.AIR: (0, (132, 196, 244)),
    tiles.GROUND: (80, (150, 102, 66)),
    tiles.BRICK: (96, (196, 108, 72)),
    tiles.PIPE: (64, (52, 140, 140)),
    tiles.COIN: (128, (255, 214, 74)),
    tiles.WALKER: (160, (172, 102, 206)),
    tiles.URCHIN: (216, (38, 32, 52)),
    tiles.FLYER: (200, (240, 130, 30)),
    tiles.PLANT: (184, (226, 50, 66)),
    tiles.FLAG: (40, (255, 250, 238)),
    HERO: (255, (30, 70, 190)),
    tiles.HOPPER: (148, (214, 120, 226)),
    tiles.PLATFORM: (112, (84, 170, 84)),
    STEM: (184, (226, 50, 66)),
    EDGE: (24, (92, 140, 180)),  # past which the hero cannot go
}
GRAYS = np.array([gray for gray, _ in _PLAIN.values()], np.uint8)
COLOURS = np.zeros((256, 3), np.uint8)
COLOURS[GRAYS] = [colour for _, colour in _PLAIN.values()]


def shapes_of(drawn: dict[int, str]) -> np.ndarray:
    """Masks [kinds, size, size], from rows of # and . with spaces between them."""
    size = len(drawn[HERO].split())
    shapes = np.zeros((len(GRAYS), size, size), bool)
    for kind, rows in drawn.items():
        shapes[kind] = [[pixel == "#" for pixel in row] for row in rows.split()]
    return shapes


@inlined
def stamp(frame: np.ndarray, side: int, shapes: np.ndarray, kind: int, left: int, top: int) -> None:
    size = shapes.shape[1]
    for y in range(max(top, 0), min(top + size, side)):
        for x in range(max(left, 0), min(left + size, side)):
            if shapes[kind, np.uint64(y - top), np.uint64(x - left)]:
                frame[np.uint64(y), np.uint64(x)] = GRAYS[kind]
