"""A grid's action values as wedges, with the policy's arrows and its mistakes."""

import math

import numpy as np
import pygame

from qcade.envs.description import Grid
from qcade.envs.render import sprites
from qcade.viewer import pen
from qcade.viewer.pen import Pen

_TILES = {"#": sprites.WALL, "H": sprites.HOLE, "G": sprites.FLAG, "C": sprites.COIN}
_FLOOR, _LINE = np.array([(46, 42, 62), (29, 26, 40)], np.uint8)
_TITLE, _LEAST_UNIT, _LEAST_FOR_MARKS, _LEAST_FOR_NUMBERS = 24, 28, 6, 64


class GridPanel:
    """Shows a page of layers, side by side where they fit."""

    def __init__(self, grid: Grid, area: pygame.Rect) -> None:
        self.grid, (rows, columns) = grid, grid.cells.shape

        def unit(across: int, down: int) -> float:
            return min(
                (area.width / across - 8) / columns, (area.height / down - _TITLE) / rows, 130
            )

        tilings = [(1, 1), max((1, 2), (2, 1), key=lambda each: unit(*each)), (2, 2)]
        fitting = [
            t for t in tilings[1:] if math.prod(t) <= grid.layers and unit(*t) >= _LEAST_UNIT
        ]
        across, down = [tilings[0], *fitting][-1]
        self.unit = math.floor(unit(across, down)) or unit(across, down)
        self.size = max(1, int(columns * self.unit)), max(1, int(rows * self.unit))
        self.corners = [
            (
                area.left + ((2 * i + 1) * area.width // across - self.size[0]) // 2,
                area.top + j * area.height // down + _TITLE,
            )
            for j, i in np.ndindex(down, across)
        ]
        self.pages = grid.layers // len(self.corners)

        # For each pixel, the cell and action whose colour it takes. The last colour is the lines'.
        y, x = (np.indices(self.size[::-1]) + 0.5) / self.unit
        cell = y.astype(int).clip(max=rows - 1) * columns + x.astype(int).clip(max=columns - 1)
        y, x = y % 1 - 0.5, x % 1 - 0.5
        turn = np.where(np.abs(x) > np.abs(y), np.where(x > 0, 1, 3), np.where(y > 0, 2, 0))
        self._wedge = cell * 4 + np.argsort(grid.directions)[turn]
        if self.unit >= 2 * _LEAST_FOR_MARKS:
            self._wedge[np.maximum(x, y) > 0.5 - 1 / self.unit] = -1
        if self.unit >= _LEAST_FOR_MARKS:
            self._arrows = [
                pygame.transform.rotate(_arrow(int(self.unit)), -90 * d) for d in grid.directions
            ]
            self._frame = _frame(int(self.unit))

    def page_of(self, state: int) -> int:
        return state // self.grid.cells.size // len(self.corners)

    def states_on(self, page: int) -> slice:
        count = len(self.corners) * self.grid.cells.size
        return slice(page * count, (page + 1) * count)

    def draw(
        self, ink: Pen, page: int, numbers: np.ndarray, shades: np.ndarray, policy: np.ndarray,
        wrong: np.ndarray, state: int | None,
    ) -> None:  # fmt: skip
        """The arrays hold the states on the page."""
        grid, unit = self.grid, self.unit
        for part, (left, top) in enumerate(self.corners):
            layer = page * len(self.corners) + part
            ink.write(grid.title(layer), 20, pen.FAINT, bottomleft=(left, top - 3))
            standing, tones = grid.standing(layer), grid.of(shades, part)
            colours = np.where(standing[..., None, None], pen.RAMP[tones], _FLOOR)
            colours = np.vstack([colours.reshape(-1, 3), _LINE])
            pixels = colours.take(self._wedge, axis=0)
            ink.surface.blit(pygame.image.frombuffer(pixels.data, self.size, "RGB"), (left, top))

            def places(mask: np.ndarray, left: int = left, top: int = top) -> list[list[float]]:
                return (np.argwhere(mask)[:, ::-1] * unit + (left, top)).tolist()

            if unit >= _LEAST_FOR_MARKS:
                symbols, actions = grid.symbols(layer), grid.of(policy, part)
                marks = [
                    (sprites.sprite(art, (int(unit),) * 2), symbols == s)
                    for s, art in _TILES.items()
                    if s != "#" or unit >= _LEAST_UNIT
                ]
                marks += [
                    (arrow, standing & (actions == a)) for a, arrow in enumerate(self._arrows)
                ]
                for image, mask in [*marks, (self._frame, standing & grid.of(wrong, part))]:
                    ink.surface.fblits([(image, place) for place in places(mask)])
            if unit >= _LEAST_FOR_NUMBERS:
                rows = zip(
                    places(standing), grid.of(numbers, part)[standing], tones[standing], strict=True
                )
                for place, values, tone in rows:
                    self._numbers(ink, place, values, tone)
            if state is not None and state // grid.cells.size == layer:
                row, column = divmod(state % grid.cells.size, grid.cells.shape[1])
                robot = sprites.sprite(sprites.ROBOT, (max(16, round(unit * 0.6 / 16) * 16),) * 2)
                centre = left + (column + 0.5) * unit, top + (row + 0.5) * unit
                ink.surface.blit(robot, robot.get_rect(center=centre))

    def _numbers(self, ink: Pen, place: list[float], values: np.ndarray, tones: np.ndarray) -> None:
        for turn, value, tone in zip(self.grid.directions, values, tones, strict=True):
            across, down = pygame.Vector2(0, -0.34).rotate(90 * turn)
            offset = pygame.Vector2(0.5 + 0.9 * across, 0.5 + down)
            ink.write(
                pen.brief(value, 2),
                int(self.unit / 4.6),
                pen.ink_on(tone),
                center=place + offset * self.unit,
            )


def _arrow(unit: int) -> pygame.Surface:
    """Light with a dark edge, so that it shows on any colour."""
    large, reach = (
        pygame.Surface((128, 128), pygame.SRCALPHA),
        17 if unit >= _LEAST_FOR_NUMBERS else 21 if unit >= _LEAST_UNIT else 32,
    )
    points = [
        (64 + x * reach, 64 + y * reach) for x, y in ((0, -1.1), (0.8, 0.9), (0, 0.45), (-0.8, 0.9))
    ]
    pygame.draw.polygon(large, pen.PAPER, points, reach // 3)
    pygame.draw.polygon(large, pen.INK, points)
    return pygame.transform.smoothscale(large, (unit, unit))


def _frame(unit: int) -> pygame.Surface:
    frame, width = pygame.Surface((unit, unit), pygame.SRCALPHA), max(1, unit // 20)
    pygame.draw.rect(frame, pen.INK, (0, 0, unit - 1, unit - 1), width + (unit > 20))
    pygame.draw.rect(frame, pen.WRONG, (0, 0, unit - 1, unit - 1), width)
    return frame
