"""A grid's action values as wedges, with the policy's arrows and its mistakes."""

import math
from typing import NamedTuple

import numpy as np
import pygame

from qcade.envs.description import Grid
from qcade.envs.render import sprites
from qcade.viewer import pen
from qcade.viewer.pen import Pen

_TILES = {"#": sprites.WALL, "H": sprites.HOLE, "G": sprites.FLAG, "C": sprites.COIN}
_FLOOR, _LINE = np.array([(46, 42, 62), (29, 26, 40)], np.uint8)
_TITLE, _LEAST_UNIT, _LEAST_FOR_MARKS, _LEAST_FOR_NUMBERS = 24, 28, 6, 64


class Entries(NamedTuple):
    """What is drawn of some states' rows of a Q-table."""

    numbers: np.ndarray  # [states, A]: values or visits
    shades: np.ndarray  # their places on the ramp
    policy: np.ndarray
    wrong: np.ndarray  # where that is not the answer key's


class GridPanel:
    """Shows a page of layers, side by side where they fit."""

    def __init__(self, grid: Grid, area: pygame.Rect) -> None:
        self.grid, (rows, columns) = grid, grid.cells.shape

        def unit(across: int, down: int) -> float:
            width, height = area.width / across - 8, area.height / down - _TITLE
            return min(width / columns, height / rows, 130)

        tilings = [max((1, 2), (2, 1), key=lambda each: unit(*each)), (2, 2)]
        fitting = [t for t in tilings if math.prod(t) <= grid.layers and unit(*t) >= _LEAST_UNIT]
        across, down = fitting[-1] if fitting else (1, 1)
        self.unit = math.floor(unit(across, down)) or unit(across, down)
        self.size = max(1, int(columns * self.unit)), max(1, int(rows * self.unit))
        centres = [area.left + (2 * i + 1) * area.width // across / 2 for i in range(across)]
        tops = [area.top + j * area.height // down + _TITLE for j in range(down)]
        self.corners = [(math.floor(x - self.size[0] / 2), top) for top in tops for x in centres]
        self.pages = grid.layers // len(self.corners)

        # For each pixel, the cell and action whose colour it takes. The last colour is the lines'.
        y, x = (np.indices(self.size[::-1]) + 0.5) / self.unit
        cell = y.astype(int).clip(max=rows - 1) * columns + x.astype(int).clip(max=columns - 1)
        y, x = y % 1 - 0.5, x % 1 - 0.5
        turn = np.where(np.abs(x) > np.abs(y), np.where(x > 0, 1, 3), np.where(y > 0, 2, 0))
        self._wedge = cell * 4 + np.argsort(grid.directions)[turn]
        if self.unit >= 2 * _LEAST_FOR_MARKS:
            self._wedge[np.maximum(x, y) > 0.5 - 1 / self.unit] = -1
        if (side := int(self.unit)) >= _LEAST_FOR_MARKS:
            self._arrows = [pygame.transform.rotate(_arrow(side), -90 * d) for d in grid.directions]
            self._frame = _frame(side)
            self._tiles = {s: sprites.sprite(art, (side, side)) for s, art in _TILES.items()}
            if side < _LEAST_UNIT:
                del self._tiles["#"]

    def page_of(self, state: int) -> int:
        return state // self.grid.cells.size // len(self.corners)

    def states_on(self, page: int) -> slice:
        count = len(self.corners) * self.grid.cells.size
        return slice(page * count, (page + 1) * count)

    def draw(self, ink: Pen, page: int, entries: Entries, state: int | None) -> None:
        """`entries` are those of the states on the page."""
        grid, unit = self.grid, self.unit
        for part, (left, top) in enumerate(self.corners):
            layer = page * len(self.corners) + part
            ink.write(grid.title(layer), 20, pen.FAINT, bottomleft=(left, top - 3))
            numbers, shades, policy, wrong = (grid.of(each, part) for each in entries)
            standing, symbols = grid.standing(layer), grid.symbols(layer)
            colours = np.where(standing[..., None, None], pen.RAMP[shades], _FLOOR)
            pixels = np.vstack([colours.reshape(-1, 3), _LINE]).take(self._wedge, axis=0)
            ink.surface.blit(sprites.to_surface(pixels), (left, top))

            def places(mask: np.ndarray, left: int = left, top: int = top) -> list[list[float]]:
                return (np.argwhere(mask)[:, ::-1] * unit + (left, top)).tolist()

            if unit >= _LEAST_FOR_MARKS:
                tiles = [(tile, symbols == symbol) for symbol, tile in self._tiles.items()]
                arrows = [(arrow, standing & (policy == a)) for a, arrow in enumerate(self._arrows)]
                for image, mask in [*tiles, *arrows, (self._frame, standing & wrong)]:
                    ink.surface.fblits([(image, place) for place in places(mask)])
            if unit >= _LEAST_FOR_NUMBERS:
                for cell in zip(places(standing), numbers[standing], shades[standing], strict=True):
                    self._numbers(ink, *cell)
            if state is not None and state // grid.cells.size == layer:
                row, column = divmod(state % grid.cells.size, grid.cells.shape[1])
                robot = sprites.sprite(sprites.ROBOT, (max(16, round(unit * 0.6 / 16) * 16),) * 2)
                centre = left + (column + 0.5) * unit, top + (row + 0.5) * unit
                ink.surface.blit(robot, robot.get_rect(center=centre))

    def _numbers(self, ink: Pen, place: list[float], values: np.ndarray, tones: np.ndarray) -> None:
        for turn, value, tone in zip(self.grid.directions, values, tones, strict=True):
            across, down = pygame.Vector2(0, -0.34).rotate(90 * turn)
            centre = place + pygame.Vector2(0.5 + 0.9 * across, 0.5 + down) * self.unit
            ink.write(pen.brief(value, 2), int(self.unit / 4.6), pen.ink_on(tone), center=centre)


def _arrow(unit: int) -> pygame.Surface:
    """Light with a dark edge, so that it shows on any colour."""
    large = pygame.Surface((128, 128), pygame.SRCALPHA)
    reach = 17 if unit >= _LEAST_FOR_NUMBERS else 21 if unit >= _LEAST_UNIT else 32
    points = (64 + reach * np.array([(0, -1.1), (0.8, 0.9), (0, 0.45), (-0.8, 0.9)])).tolist()
    pygame.draw.polygon(large, pen.PAPER, points, reach // 3)
    pygame.draw.polygon(large, pen.INK, points)
    return pygame.transform.smoothscale(large, (unit, unit))


def _frame(unit: int) -> pygame.Surface:
    frame, width = pygame.Surface((unit, unit), pygame.SRCALPHA), max(1, unit // 20)
    pygame.draw.rect(frame, pen.INK, (0, 0, unit - 1, unit - 1), width + (unit > 20))
    pygame.draw.rect(frame, pen.WRONG, (0, 0, unit - 1, unit - 1), width)
    return frame
