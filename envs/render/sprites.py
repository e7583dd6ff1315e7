"""Pixel art written as text: one letter for each pixel, and a dot for none."""

import functools
from typing import Any

import numpy as np
import pygame

from qcade.envs.description import pay_text

Colour = tuple[int, int, int]

PALETTE: dict[str, Colour] = {
    "k": (38, 32, 52),  # outline
    "w": (255, 250, 238),
    "e": (226, 214, 190),  # shaded white
    "y": (255, 214, 74),
    "Y": (255, 243, 166),
    "o": (226, 148, 42),
    "r": (226, 74, 66),
    "R": (160, 44, 62),
    "b": (74, 150, 232),
    "B": (46, 92, 170),
    "c": (150, 234, 244),
    "g": (112, 190, 92),
    "G": (62, 136, 78),
    "l": (170, 222, 116),
    "s": (146, 152, 170),  # stone
    "S": (98, 102, 126),
    "t": (190, 196, 208),
    "n": (168, 116, 74),  # earth
    "N": (116, 76, 58),
    "m": (206, 158, 104),
    "p": (172, 102, 206),
    "P": (110, 62, 152),
}

ROBOT = """
.......yy.......
.......kk.......
...kkkkkkkkkk...
..kwwwwwwwwwwk..
..kwkkkkkkkkek..
.kkwkcckkcckekk.
.krwkcckkcckerk.
.kkwkkkkkkkkekk.
..kweeeeeeeeek..
...kkkkkkkkkk...
...kbbbbbbbBk...
..kkbbbyybbBkk..
..kwkbbbbbBkwk..
...kkBBBBBBkk...
....kSk..kSk....
....kkk..kkk....
"""
COIN = """
................
................
.....kkkkkk.....
....kYYYyyyk....
...kYYyyyyyok...
...kYyyooyyok...
...kYyoyyYyok...
...kYyoyyYyok...
...kyyoyyYyok...
...kyyoyyYyok...
...kyyyYYyyok...
...kyyyyyyook...
....kooooook....
.....kkkkkk.....
................
................
"""
FLAG = """
...kk...........
..kyykkkkk......
...kkrrwwrkkkk..
...kkrrwwrrwwk..
...kkwwrrwrwwk..
...kkwwrrwwrrk..
...kkrrwwrwrrk..
...kkkkkkrrwwk..
...kk....kkkkk..
...kk...........
...kk...........
...kk...........
..kttk..........
.kttssk.........
.kkkkkk.........
................
"""
WALL = """
ttttttSttttttttS
tsssssStsssssssS
tsssssStsssssssS
tsssssStsssssssS
SSSSSSSSSSSSSSSS
tttSttttttttSttt
sssStsssssssStss
sssStsssssssStss
sssStsssssssStss
SSSSSSSSSSSSSSSS
tttttttSttttttts
tssssssStsssssss
SSSSSSSSSSSSSSSS
SSSkSSSSSSSkSSSS
SSSkSSSSSSSkSSSS
kkkkkkkkkkkkkkkk
"""
HOLE = """
................
....GGGGGGGG....
..GGnnnnnnnnGG..
.GnnnmnnnnmnnnG.
.GnNNNNNNNNNNnG.
GNNNNkkkkkkNNNNG
GNNkkkkkkkkkkNNG
GNkkkkkkkkkkkkNG
GkkkkkkkkkkkkkkG
GkkkkkkkkkkkkkkG
GkkkkkkkkkkkkkkG
.lkkkkkkkkkkkkl.
.lkkkkkkkkkkkkl.
..llkkkkkkkkll..
....llllllll....
................
"""
TUFTS = """
................
................
................
..........l.l...
...........l....
................
................
................
................
................
...G.G..........
....G...........
................
................
................
................
"""
START = """
................
................
...eeeeeeeeee...
..emmmmmmmmmme..
..emmmmmmmmmme..
..emmmmeemmmme..
..emmmeeeemmme..
..emmeeeeeemme..
..emmeeeeeemme..
..emmmeeeemmme..
..emmmmeemmmme..
..emmmmmmmmmme..
..emmmmmmmmmme..
...nnnnnnnnnn...
................
................
"""
CLIFF = """
GGgGGGGgGGGgGGGG
NGNNGnNGNNGNNnGN
nnmnnnnnnmnnnnnn
nnnnnNnnnnnnNnnn
NnnNNNNnnNNNNNnN
NNNNNNNNNNNNNNNN
.NNNN..NNNNN.NN.
..NN....NNN.....
"""
MUSHROOM = """
...kkkkkk...
..krrwwrrk..
.krrrwwrrRk.
krwwrrrrwwRk
krwwrrrrwwRk
kRRRRRRRRRRk
.kkkwwwekkk.
...kwwwek...
...kwwwek...
....kkkk....
"""
TREE = """
.......kk.......
......kgGk......
.....kggGGk.....
....kgggGGGk....
.....kgGGGk.....
....kgggGGGk....
...kgggggGGGk...
..kggggGGGGGGk..
...kkgggGGGkk...
..kggggggGGGGk..
.kggggggGGGGGGk.
kGGGGGGGGGGGGGGk
.kkkkkknNkkkkkk.
......knNk......
......knNk......
......kkkk......
"""


@functools.lru_cache(maxsize=512)
def sprite(art: str, size: tuple[int, int], flipped: bool = False) -> pygame.Surface:
    """The art as a surface of that size."""
    rows = art.split()
    colours = [[(*PALETTE[c], 255) if c != "." else (0, 0, 0, 0) for c in row] for row in rows]
    own = (len(rows[0]), len(rows))
    surface = pygame.image.frombytes(np.array(colours, np.uint8).tobytes(), own, "RGBA")
    surface = pygame.transform.flip(surface, flipped, False)
    if size[0] % own[0] == 0 and size[1] % own[1] == 0:
        return pygame.transform.scale(surface, size)
    return pygame.transform.smoothscale(pygame.transform.scale_by(surface, 8), size)


@functools.lru_cache(maxsize=256)
def exit_sign(pay: float, width: int, height: int | None = None) -> pygame.Surface:
    """A plate with what the exit pays: light for a gain, and dark for a loss."""
    sign = pygame.Surface((width, height or width), pygame.SRCALPHA)
    plate = sign.get_rect().inflate(-width // 12, -sign.height // 12)
    fill, ink = ("R", "w") if pay < 0 else ("Y", "k")
    pygame.draw.rect(sign, PALETTE[fill], plate, border_radius=width // 8)
    if width >= 12:
        pygame.draw.rect(sign, PALETTE["k"], plate, max(1, width // 32), border_radius=width // 8)
        text = pay_text(pay)
        size = min(0.9 * sign.height, 2.1 * width / max(len(text), 3))
        write(sign, text, int(size), PALETTE[ink], center=(width / 2, sign.height / 2 + size / 24))
    return sign


def draw_wind(surface: pygame.Surface, cell: pygame.Rect, strength: int, colour: Any) -> None:
    """A chevron for each cell that it blows, up to six, pointing its way."""
    unit = cell.width
    for gust in range(min(abs(strength), 6)):
        x, y = cell.left + 0.5 * unit, cell.top + (0.1 + 0.14 * gust) * unit
        tip, ends = (y, y + unit / 10) if strength > 0 else (y + unit / 10, y)
        points = [(x - unit / 8, ends), (x, tip), (x + unit / 8, ends)]
        pygame.draw.lines(surface, colour, False, points, max(1, unit // 16))


def to_array(surface: pygame.Surface) -> np.ndarray:
    """A fresh [height, width, 3] array."""
    pixels = np.frombuffer(pygame.image.tobytes(surface, "RGB"), np.uint8)
    return pixels.reshape(surface.height, surface.width, 3).copy()


def to_surface(picture: np.ndarray) -> pygame.Surface:
    """The inverse of `to_array`."""
    return pygame.image.frombytes(picture.tobytes(), picture.shape[1::-1], "RGB")


def write(
    surface: pygame.Surface, text: str, size: int, colour: Colour, **anchor: tuple[float, float]
) -> None:
    image = lettering(text, size, colour)
    surface.blit(image, image.get_rect(**anchor))


@functools.lru_cache(maxsize=256)
def lettering(text: str, size: int, colour: Colour) -> pygame.Surface:
    """The font is not kept, since anyone's `pygame.quit()` would break it."""
    pygame.font.init()
    return pygame.font.Font(None, size).render(text, True, colour)
