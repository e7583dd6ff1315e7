"""Endless levels: scenes of the genre in a style that drifts, with clutter all around them.

A scene only asks for ledges, and `path` sees to it that each can be reached.
"""

from typing import NamedTuple

import numpy as np

from qcade.envs.overworld.clutter import add_clutter, add_coins
from qcade.envs.overworld.path import (
    HIGHEST,
    KEPT,
    LOWEST,
    NO_FLOOR,
    PIPE,
    PLANK,
    SLAB,
    SOIL,
    WALL,
    Ledge,
    Style,
    add_ledge,
    fill,
    undercut,
)
from qcade.envs.overworld.rules import ROWS, RULES
from qcade.envs.scrolling import tiles
from qcade.envs.scrolling.levels import SET_SIZE, generate
from qcade.envs.scrolling.seeds import chance, fork, roll
from qcade.envs.scrolling.tiles import LEFT_MARGIN, RIGHT_MARGIN, Level, finish
from qcade.jit import inlined, outlined
from qcade.rng import Stream, scramble

SHORTEST, LONGEST = 152, 400  # in columns
COLUMNS = LEFT_MARGIN + LONGEST + RIGHT_MARGIN
_LAST_STRETCH = 5  # the columns that are left for the ground under the flag

_SCENE = np.dtype([
    ("most", "i8"),  # ledges
    ("gaps", "i8"),  # the chance of a gap before one, and its widths
    ("narrowest_gap", "i8"), ("widest_gap", "i8"),
    ("least_up", "i8"), ("most_up", "i8"),  # from the last ledge, or from the floor if it `stands`
    ("narrowest", "i8"), ("widest", "i8"),
    ("material", "i8"), ("other_material", "i8"),
    ("floored", "i8"),  # the chance that the floor goes on below
    ("stands", "i8"),  # the chance of a stretch of floor after each ledge
])  # fmt: skip
_SCENES = np.array([
    (2,   0,  0, 0,  0, 0, 8, 20, SOIL,  SOIL,    0,   0),  # open ground
    (3,  40,  1, 3,  0, 0, 6, 14, SOIL,  SOIL,    0,   0),  # fields
    (3,  25,  1, 4,  1, 4, 2,  3, PIPE,  WALL,   20, 100),  # obstacles
    (3, 100,  2, 8, -2, 2, 3, 10, SOIL,  SOIL,    0,   0),  # pits
    (6, 100,  1, 2,  0, 0, 1,  3, SOIL,  SOIL,    0,   0),  # holes
    (4,  20,  1, 4, -4, 4, 2,  9, SOIL,  SOIL,   20,   0),  # terraces
    (4,  20,  1, 4,  2, 5, 2,  2, PIPE,  PIPE,   40,  85),  # pipes
    (4,  10,  1, 3,  1, 4, 2,  2, PIPE,  PIPE,   60,  60),  # low pipes
    (5,  15,  1, 3,  1, 5, 1,  1, WALL,  WALL,   40,  85),  # walls and cannons
    (5, 100,  1, 7, -4, 4, 1,  2, PIPE,  WALL,   30,   0),  # pillars
    (7, 100,  1, 8, -5, 4, 2,  7, SLAB,  PLANK,   0,   0),  # tree tops
    (5,  70, -2, 4, -3, 4, 3,  9, PLANK, SOIL,   60,   0),  # hills
    (3,  80,  1, 5, -1, 4, 2, 10, SLAB,  SLAB,  100,   0),  # rows of bricks
    (9,  40,  1, 3, -5, 5, 1,  3, WALL,  SOIL,   50,   0),  # rubble
    (5, 100,  3, 6, -2, 3, 1,  1, SLAB,  WALL,    0,   0),  # stepping stones
], _SCENE)  # fmt: skip
_STONES, _STAIRS, _DEAD_END, _KINDS = range(len(_SCENES) - 1, len(_SCENES) + 3)


class Recipe(NamedTuple):
    """It has no settings. Its class picks this generator."""


@generate.register(Recipe)
def _(recipe: Recipe, level: Level, number: int) -> int:
    return _generate(level, number)


@outlined
def _generate(level: Level, number: int) -> int:
    """A level's length, modulo 8, tells its set. So no two sets can share a level."""
    seed, own_set = scramble(np.uint64(number) + np.uint64(1 << 50)), min(number // SET_SIZE, 2)
    most = LONGEST if chance(seed, 1, 12) else SHORTEST + 48
    length = SHORTEST + 8 * roll(seed, 2, 0, (most - SHORTEST) // 8 - 1)
    end = LEFT_MARGIN + length + (own_set if own_set < 2 else roll(seed, 3, 2, 7))
    for cell in range(level.size):
        level.flat[cell] = tiles.AIR

    style = _lay_path(level, fork(seed, 4), end)
    add_clutter(level, fork(seed, 5), style)
    add_coins(level, fork(seed, 6), end)
    for cell in range(level.size):
        level.flat[cell] *= level.flat[cell] != KEPT
    finish(RULES, level[: end + RIGHT_MARGIN], end)
    return end


@outlined
def _style(seed: Stream, end: int) -> Style:
    return Style(
        end,
        daring=max(roll(seed, 1, -25, 40), 3),
        enemies=roll(seed, 2, 15, 100),
        spikes=max(roll(seed, 3, -25, 45), 3),
        wings=max(roll(seed, 4, -25, 50), 5),
        plants=roll(seed, 7, 15, 90),
        hollow=max(roll(seed, 5, -200, 130), 0),
        rough=roll(seed, 6, 0, 35),
    )


@inlined
def _lay_path(level: Level, seed: Stream, end: int) -> Style:
    style, taste = _style(fork(seed, 1), end - _LAST_STRETCH), fork(seed, 2)
    floor = LOWEST - (roll(seed, 3, 0, 8) if chance(seed, 4, 50) else roll(seed, 3, 0, 1))
    ledge = Ledge(LEFT_MARGIN + roll(seed, 5, 3, 10), floor, 3)
    fill(level, LEFT_MARGIN, ledge.end, floor, ROWS, tiles.GROUND)
    fill(level, LEFT_MARGIN, ledge.end, floor - 2, floor, KEPT)
    level[LEFT_MARGIN + roll(seed, 6, 0, 2), floor - 1] = tiles.START
    stones_at = roll(seed, 7, 10, 40)
    while ledge.end < style.end - 3:
        seed = fork(seed, 0)
        if chance(seed, 1, 8):
            style, taste = _style(fork(seed, 2), style.end), fork(seed, 3)
        # A style has three favourite scenes.
        dice = fork(taste, roll(seed, 4, 0, 2)) if chance(seed, 5, 55) else fork(seed, 6)
        kind = roll(dice, 0, 0, _KINDS)  # stairs come twice as often
        if ledge.end > stones_at or kind == _STONES:  # no level is left to one who does not look
            kind, stones_at = _STONES, ledge.end + roll(seed, 12, 35, 60)
        begin = ledge.end
        if kind < len(_SCENES):
            ledge = _scene(level, fork(seed, 7), style, ledge, floor, kind)
        elif kind == _DEAD_END:
            ledge = _dead_end(level, fork(seed, 7), style, ledge, floor)
        else:
            ledge = _stairs(level, fork(seed, 7), style, ledge, floor)
        if chance(seed, 13, 10 + style.hollow):
            undercut(level, begin, ledge.end, floor)
        if chance(seed, 8, 15):
            floor = min(max(floor + roll(seed, 9, -3, 4), HIGHEST + 4), LOWEST)
        if kind == _DEAD_END or chance(seed, 10, 60):
            ledge = _to_floor(level, fork(seed, 11), style, ledge, floor, 14)

    calm = Style(end, 0, 0, 0, 0, 0, 0, 0)
    ledge = add_ledge(level, seed, calm, ledge, 0, floor, end - ledge.end, SOIL, NO_FLOOR)
    level[end - roll(seed, 12, 1, 3), ledge.row - 1] = tiles.FLAG
    return style


@outlined
def _to_floor(
    level: Level, seed: Stream, style: Style, last: Ledge, floor: int, widest: int
) -> Ledge:
    gap = roll(seed, 1, 1, 6) * chance(seed, 2, 10 + style.rough)
    width = roll(seed, 3, 1, widest)
    return add_ledge(level, seed, style, last, gap, floor, width, SOIL, NO_FLOOR)


@inlined
def _scene(level: Level, seed: Stream, style: Style, ledge: Ledge, floor: int, kind: int) -> Ledge:
    scene = _SCENES[kind]
    below = floor if chance(seed, 1, scene["floored"]) else NO_FLOOR
    usual = scene["material"] if chance(seed, 2, 50) else scene["other_material"]
    for _ in range(roll(seed, 3, 3 if kind == _STONES else 1, scene["most"])):
        seed = fork(seed, 0)
        gap = roll(seed, 1, scene["narrowest_gap"], scene["widest_gap"])
        gap *= chance(seed, 2, scene["gaps"])
        up = roll(seed, 3, scene["least_up"], scene["most_up"])
        row = (min(floor, ledge.row + 3) if scene["stands"] else ledge.row) - up
        width, material = roll(seed, 4, scene["narrowest"], scene["widest"]), usual
        if chance(seed, 5, style.rough) and kind != _STONES:
            row, material = row + roll(seed, 6, -2, 2), roll(seed, 7, SOIL, PLANK)
        width = 2 if material == PIPE else width
        ledge = add_ledge(level, seed, style, ledge, gap, row, width, material, below)
        if chance(seed, 8, scene["stands"]):
            ledge = _to_floor(level, fork(seed, 9), style, ledge, floor, 10)
    if below != NO_FLOOR and usual >= SLAB:  # the way below must lead somewhere
        ledge = add_ledge(level, seed, style, ledge, 0, floor, roll(seed, 10, 3, 6), SOIL, floor)
    return ledge


@inlined
def _stairs(level: Level, seed: Stream, style: Style, ledge: Ledge, floor: int) -> Ledge:
    """Up, and often over a gap and down again."""
    steps, height = roll(seed, 1, 2, 8), 1 + chance(seed, 2, 20)
    tread, below = max(roll(seed, 3, -2, 3), 1), floor if chance(seed, 4, 45) else NO_FLOOR
    material = SLAB if below == NO_FLOOR and chance(seed, 5, 25) else WALL
    way, gap, again = 1, 0, chance(seed, 6, 55)
    for step in range(steps * (1 + again)):
        seed = fork(seed, 0)
        row, width = ledge.row - way * height, tread + (step == steps - 1) * roll(seed, 1, 0, 2)
        gap = chance(seed, 2, style.rough // 3)
        if step == steps:
            way, gap, row = -1, roll(seed, 3, 0, 5), ledge.row + chance(seed, 4, 20)
        if row >= floor and way < 0:
            break
        ledge = add_ledge(level, seed, style, ledge, gap, row, width, material, below)
    return ledge


@inlined
def _dead_end(level: Level, seed: Stream, style: Style, ledge: Ledge, floor: int) -> Ledge:
    """The floor goes on to a wall that can be passed only from above. All of it fits in view."""
    ledge = add_ledge(level, seed, style, ledge, 0, floor, roll(seed, 1, 3, 6), SOIL, floor)
    floor, material = ledge.row, SLAB if chance(seed, 2, 75) else PLANK
    gap, row, width = roll(seed, 3, 0, 2), floor - roll(seed, 4, 3, 4), roll(seed, 5, 1, 5)
    ledge = add_ledge(level, fork(seed, 6), style, ledge, gap, row, width, material, floor)
    gap, row, width = roll(seed, 7, 0, 3), ledge.row - roll(seed, 8, 0, 4), roll(seed, 9, 1, 3)
    material = PIPE if width == 2 else WALL
    return add_ledge(level, fork(seed, 10), style, ledge, gap, row, width, material, floor)
