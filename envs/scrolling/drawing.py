"""The games for people: art, a backdrop that scrolls, and motion between the steps."""

import math

import numpy as np
import pygame

from qcade.envs.render import sprites
from qcade.envs.render.sprites import PALETTE, sprite
from qcade.envs.scrolling import art, tiles
from qcade.envs.scrolling.physics import LEAD, place
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.state import DEAD, PERIOD, UNITS, WON, State, unpack
from qcade.envs.scrolling.themes import CELL, SIDE, SIZE, Theme
from qcade.envs.scrolling.tiles import NOTES, TILE, VIEW, Level
from qcade.envs.scrolling.views import things_in_view

_MOST_ROWS = 16  # that are shown. The picture follows a hero who goes higher
_ENEMIES = {
    tiles.WALKER: art.WALKER,
    tiles.URCHIN: art.URCHIN,
    tiles.FLYER: art.FLYER,
    tiles.PLANT: art.PLANT,
    tiles.HOPPER: art.HOPPER,
}


def draw(rules: Rules, level: Level, record: np.void, moment: float, theme: Theme) -> np.ndarray:
    """The game at a moment from 0, before its last step, to 1, after it."""
    before, now = (unpack(key) for key in record["keys"][-2:].tolist())
    # The view glides after the hero's farthest point, where an agent's jumps a tile at a time.
    farthest = _between(record["farthest"][0], record["farthest"][1], moment) / UNITS
    edge = round((farthest - LEAD - 1 + 1 / UNITS) * CELL)
    surface = theme.backdrop(rules.rows * CELL, edge)
    _draw_terrain(surface, level, now.camera, edge, theme)
    for kind, column, row, gone in things_in_view(rules, level, now):
        places = [place(kind, column, row, state.phase) for state in (before, now)]
        x, y = (_between(a, b, moment) * CELL / TILE for a, b in zip(*places, strict=True))
        gone |= kind == tiles.COIN and column < now.camera  # the state has forgotten those
        if gone and kind == tiles.WALKER:
            surface.blit(theme.creature(art.SQUASHED), (column * CELL - edge, y))
        elif kind == tiles.COIN and not gone:
            turn = abs(math.cos(2 * math.pi * (now.phase + moment) / PERIOD + column))
            width = 2 * round(5 + 11 * turn)
            surface.blit(sprite(sprites.COIN, (width, CELL)), (x - edge + (CELL - width) / 2, y))
        elif not gone:
            if kind == tiles.PLANT:
                stem = (0, 0, CELL, max(0, row * CELL + 8 - y))
                surface.blit(sprite(art.STEM, SIZE), (x - edge, y + CELL), stem)
            pose = _ENEMIES[kind][now.phase // (1 if kind == tiles.FLYER else 2) % 2]
            surface.blit(theme.creature(pose, places[1][0] < places[0][0]), (x - edge, y))
            if kind == tiles.PLANT:
                theme.draw_pipe_mouth(surface, (x - edge, (row + 1) * CELL))
    _draw_hero(surface, before, now, moment, edge, theme)
    height = min(rules.rows, _MOST_ROWS) * CELL
    above_hero = round(_between(before.y, now.y, moment) / UNITS * CELL) - CELL
    surface = surface.subsurface(0, min(max(above_hero, 0), surface.height - height), SIDE, height)
    _draw_score(surface, record, now, theme)
    return sprites.to_array(surface)


def _between(start: float, end: float, moment: float) -> float:
    return start + (end - start) * moment


def _draw_terrain(
    surface: pygame.Surface, level: Level, camera: int, edge: int, theme: Theme
) -> None:
    first = max(camera - 2, 0)
    for column, cells in enumerate(level[first : camera + VIEW + 1, :-NOTES].tolist(), first):
        x = column * CELL - edge
        for row, tile in enumerate(cells):
            if tile in tiles.SOLIDS or tile == tiles.PLATFORM:
                theme.draw_tile(surface, tile, (x, row * CELL), row == 0 or cells[row - 1] != tile)
            elif tile == tiles.FLAG:
                for up, piece in enumerate([art.POLE] * 3 + [art.BANNER]):
                    surface.blit(sprite(piece, SIZE), (x, (row - up) * CELL))


def _draw_hero(
    surface: pygame.Surface, before: State, now: State, moment: float, edge: int, theme: Theme
) -> None:
    x_before, x = (state.camera * UNITS + state.offset for state in (before, now))
    pose = art.STANDING
    if now.outcome == DEAD:
        pose = art.BROKEN
    elif now.y != before.y or now.rise:
        pose = art.JUMPING
    elif x != x_before and int((now.phase + moment) * max(now.speed, 1)) % 2:
        pose = art.STRIDING
    left = _between(x_before, x, moment) * CELL / UNITS - edge - CELL // 7
    top = _between(before.y, now.y, moment) * CELL / UNITS
    surface.blit(theme.creature(pose, x < x_before), (left, top))


def _draw_score(surface: pygame.Surface, record: np.void, now: State, theme: Theme) -> None:
    fields = (
        f"LEVEL {record['level']}" if record["level"] >= 0 else "YOUR LEVEL",
        f"COINS {record['coins']}",
        f"SCORE {record['score']:.2f}",
        f"STEP {record['steps']}",
    )
    surface.fill(PALETTE["k"], (0, 0, SIDE, 22))
    shown = fields if record["steps"] >= 0 else fields[:1]  # a state alone has no score
    for left, field in zip((8, 186, 268, 376), shown, strict=False):
        surface.blit(sprites.lettering(field, 20, PALETTE["w"]), (left, 5))
    if now.outcome in (DEAD, WON):
        word = sprites.lettering("CLEARED!" if now.outcome == WON else "OUCH!", 64, theme.lettering)
        surface.blit(word, word.get_rect(center=(SIDE / 2, SIDE / 4)))
