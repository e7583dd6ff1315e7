"""The games for people: art, a backdrop that scrolls, and motion between the steps."""

import functools
import math

import numpy as np
import pygame

from qcade.envs.render import sprites
from qcade.envs.render.sky import sky
from qcade.envs.render.sprites import PALETTE, sprite
from qcade.envs.scrolling import art, tiles
from qcade.envs.scrolling.physics import LEAD, place
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.state import DEAD, PERIOD, UNITS, WON, State, unpack
from qcade.envs.scrolling.tiles import NOTES, TILE, VIEW, Level
from qcade.envs.scrolling.views import things_in_view

_CELL = 32  # picture pixels to a tile
_SIDE = VIEW * _CELL
_MOST_ROWS = 16  # that are shown. The picture follows a hero who goes higher
_SIZE = (_CELL, _CELL)
_ENEMIES = {
    tiles.WALKER: art.WALKER,
    tiles.URCHIN: art.URCHIN,
    tiles.FLYER: art.FLYER,
    tiles.PLANT: art.PLANT,
    tiles.HOPPER: art.HOPPER,
}
# Far to near: how fast each range of hills scrolls, its colour, its height and its waves.
_HILLS = (
    (0.15, (168, 200, 236), 0.5, ((2, 30), (5, 14), (11, 4))),
    (0.3, (150, 206, 190), 0.62, ((3, 20), (4, 10))),
    (0.5, (120, 188, 156), 0.74, ((2, 10), (7, 8))),
)


def draw(rules: Rules, level: Level, record: np.void, moment: float) -> np.ndarray:
    """The game at a moment from 0, before its last step, to 1, after it."""
    before, now = (unpack(key) for key in record["keys"][-2:].tolist())
    # The view glides after the hero's farthest point, where an agent's jumps a tile at a time.
    farthest = _between(record["farthest"][0], record["farthest"][1], moment) / UNITS
    edge = round((farthest - LEAD - 1 + 1 / UNITS) * _CELL)
    surface = _sky(rules.rows * _CELL).copy()
    for pace, strip in _hills():
        shift = round(edge * pace) % _SIDE
        surface.blit(strip, (0, surface.height - strip.height), (shift, 0, _SIDE, _SIDE))

    _draw_terrain(surface, level, now.camera, edge)
    for kind, column, row, gone in things_in_view(rules, level, now):
        places = [place(kind, column, row, state.phase) for state in (before, now)]
        x, y = (_between(a, b, moment) * _CELL / TILE for a, b in zip(*places, strict=True))
        gone |= kind == tiles.COIN and column < now.camera  # the state has forgotten those
        if gone and kind == tiles.WALKER:
            surface.blit(sprite(art.SQUASHED, _SIZE), (column * _CELL - edge, y))
        elif kind == tiles.COIN and not gone:
            turn = abs(math.cos(2 * math.pi * (now.phase + moment) / PERIOD + column))
            width = 2 * round(5 + 11 * turn)
            surface.blit(sprite(sprites.COIN, (width, _CELL)), (x - edge + (_CELL - width) / 2, y))
        elif not gone:
            if kind == tiles.PLANT:
                stem = (0, 0, _CELL, max(0, row * _CELL + 8 - y))
                surface.blit(sprite(art.STEM, _SIZE), (x - edge, y + _CELL), stem)
            pose = _ENEMIES[kind][now.phase // (1 if kind == tiles.FLYER else 2) % 2]
            surface.blit(sprite(pose, _SIZE, places[1][0] < places[0][0]), (x - edge, y))
            if kind == tiles.PLANT:
                surface.blit(sprite(art.PIPE_MOUTH, _SIZE), (x - edge, (row + 1) * _CELL))
    _draw_hero(surface, before, now, moment, edge)
    height = min(rules.rows, _MOST_ROWS) * _CELL
    above_hero = round(_between(before.y, now.y, moment) / UNITS * _CELL) - _CELL
    surface = surface.subsurface(0, min(max(above_hero, 0), surface.height - height), _SIDE, height)
    _draw_score(surface, record, now)
    return sprites.to_array(surface)


def _between(start: float, end: float, moment: float) -> float:
    return start + (end - start) * moment


def _draw_terrain(surface: pygame.Surface, level: Level, camera: int, edge: int) -> None:
    first = max(camera - 2, 0)
    for column, cells in enumerate(level[first : camera + VIEW + 1, :-NOTES].tolist(), first):
        x = column * _CELL - edge
        for row, tile in enumerate(cells):
            at, uppermost = (x, row * _CELL), row == 0 or cells[row - 1] != tile
            if tile == tiles.GROUND:
                surface.blit(sprite(art.EARTH, _SIZE), at)
                if uppermost:
                    surface.blit(sprite(art.TURF, (_CELL, 14)), at)
            elif tile == tiles.PLATFORM:
                surface.blit(sprite(art.TURF, (_CELL, 14)), at)
            elif tile == tiles.BRICK:
                surface.blit(sprite(art.BRICK, _SIZE), at)
            elif tile == tiles.PIPE:
                surface.fill((110, 186, 214), (x + 4, at[1], _CELL - 8, _CELL))
                surface.blit(sprite(art.PIPE_MOUTH if uppermost else art.PIPE, _SIZE), at)
            elif tile == tiles.FLAG:
                for up, piece in enumerate([art.POLE] * 3 + [art.BANNER]):
                    surface.blit(sprite(piece, _SIZE), (x, (row - up) * _CELL))


def _draw_hero(
    surface: pygame.Surface, before: State, now: State, moment: float, edge: int
) -> None:
    x_before, x = (state.camera * UNITS + state.offset for state in (before, now))
    pose = art.STANDING
    if now.outcome == DEAD:
        pose = art.BROKEN
    elif now.y != before.y or now.rise:
        pose = art.JUMPING
    elif x != x_before and int((now.phase + moment) * max(now.speed, 1)) % 2:
        pose = art.STRIDING
    left = _between(x_before, x, moment) * _CELL / UNITS - edge - _CELL // 7
    top = _between(before.y, now.y, moment) * _CELL / UNITS
    surface.blit(sprite(pose, _SIZE, x < x_before), (left, top))


def _draw_score(surface: pygame.Surface, record: np.void, now: State) -> None:
    fields = (
        f"LEVEL {record['level']}" if record["level"] >= 0 else "YOUR LEVEL",
        f"COINS {record['coins']}",
        f"SCORE {record['score']:.2f}",
        f"STEP {record['steps']}",
    )
    surface.fill(PALETTE["k"], (0, 0, _SIDE, 22))
    shown = fields if record["steps"] >= 0 else fields[:1]  # a state alone has no score
    for left, field in zip((8, 186, 268, 376), shown, strict=False):
        surface.blit(sprites.lettering(field, 20, PALETTE["w"]), (left, 5))
    if now.outcome in (DEAD, WON):
        word = sprites.lettering("CLEARED!" if now.outcome == WON else "OUCH!", 64, PALETTE["k"])
        surface.blit(word, word.get_rect(center=(_SIDE / 2, _SIDE / 4)))


@functools.cache
def _sky(height: int) -> pygame.Surface:
    surface = sky(_SIDE, height, clouds=False)
    pygame.draw.aacircle(surface, PALETTE["Y"], (0.82 * _SIDE, height - _SIDE + 0.17 * _SIDE), 26)
    return surface


@functools.cache
def _hills() -> list[tuple[float, pygame.Surface]]:
    """Strips two views wide, which repeat after one."""
    clouds = pygame.Surface((2 * _SIDE, _SIDE), pygame.SRCALPHA)
    for x, y in ((60, 90), (210, 140), (350, 70)):
        for repeat in (0, _SIDE):
            for left, top, width in ((-36, 0, 72), (-22, -12, 36), (0, -7, 26)):
                puff = (x + repeat + left, y + top, width, 18)
                pygame.draw.rect(clouds, (244, 250, 255), puff, border_radius=9)
    strips = [(0.07, clouds)]
    for pace, colour, height, waves in _HILLS:
        strip = pygame.Surface((2 * _SIDE, _SIDE), pygame.SRCALPHA)
        for x in range(0, 2 * _SIDE, 4):
            rise = sum(size * math.sin(2 * math.pi * n * x / _SIDE + n) for n, size in waves)
            strip.fill(colour, (x, (height * _SIDE + rise) // 4 * 4, 4, _SIDE))
        strips.append((pace, strip.subsurface(strip.get_bounding_rect())))
    gloom = pygame.Surface((2 * _SIDE, 3 * _CELL), pygame.SRCALPHA)  # so that a pit looks like one
    for y in range(0, gloom.height, 4):
        gloom.fill((*PALETTE["k"], 250 * y // gloom.height), (0, y, 2 * _SIDE, 4))
    return [*strips, (0, gloom)]
