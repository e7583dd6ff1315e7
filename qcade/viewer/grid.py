"""A grid's action values as wedges, with the policy's arrows and its mistakes."""

import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np
import pygame

from qcade.envs.description import EXIT, Grid
from qcade.envs.render import sprites
from qcade.viewer import pen
from qcade.viewer.pen import Pen

_TILES = {"#": sprites.WALL, "H": sprites.HOLE, "G": sprites.FLAG, "C": sprites.COIN}
_TITLE, _WIND = 24, 22  # the heights of the strips above and below a layer
_LEAST_UNIT, _LEAST_FOR_MARKS, _LEAST_FOR_NUMBERS = 28, 6, 64

# The shades of the ramp, and after them the other colours. Each has a second for its stripes.
_UNTRIED, _FLOOR, _LINE = range(256, 259)
_COLOURS = np.vstack([pen.RAMP, pen.UNTRIED, (46, 42, 62), (29, 26, 40)]).astype(np.uint8)
_COLOURS = _COLOURS[:, None].repeat(2, axis=1)
_COLOURS[_UNTRIED, 1] = pen.HATCH


class Entries(NamedTuple):
    """What is drawn of some states' rows of a Q-table."""

    numbers: np.ndarray  # [states, A]: values or visits
    shades: np.ndarray  # their places on the ramp
    policy: np.ndarray
    wrong: np.ndarray  # where that is not the answer key's
    untried: np.ndarray | None = None  # [states, A]


class GridPanel:
    """Shows a page of layers, side by side where they fit."""

    def __init__(self, grid: Grid, area: pygame.Rect) -> None:
        self.grid, (rows, columns) = grid, grid.cells.shape

        def unit(across: int, down: int) -> float:
            width = area.width / across - 8
            height = area.height / down - _TITLE - _WIND * any(grid.wind)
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
        self._wedge = 2 * self._wedge + pen.hatching(self.size[::-1])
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

    def draw(
        self, ink: Pen, page: int, entries: Entries, state: int | None,
        updated: tuple[int, int] | None = None,
    ) -> None:  # fmt: skip
        """`entries` are those of the states on the page. `updated` is a state and an action."""
        grid, unit = self.grid, self.unit
        if entries.untried is None:
            entries = entries._replace(untried=np.zeros(entries.shades.shape, bool))
        for part, (left, top) in enumerate(self.corners):
            layer = page * len(self.corners) + part
            ink.write(grid.title(layer), 20, pen.FAINT, bottomleft=(left, top - 3))
            numbers, shades, policy, wrong, untried = (
                grid.of(np.asarray(each), part) for each in entries
            )
            standing, symbols = grid.standing(layer), grid.symbols(layer)
            exits = symbols == EXIT
            tones = np.where(untried, np.uint16(_UNTRIED), shades)
            tones[~(standing | exits)] = _FLOOR
            colours = _COLOURS.take(np.append(tones, _LINE), axis=0).reshape(-1, 3)
            ink.surface.blit(sprites.to_surface(colours.take(self._wedge, axis=0)), (left, top))

            def places(mask: np.ndarray, left: int = left, top: int = top) -> list[list[float]]:
                return (np.argwhere(mask)[:, ::-1] * unit + (left, top)).tolist()

            visited = ~untried.all(axis=-1)
            deciding = standing & visited
            if unit >= _LEAST_FOR_MARKS:
                tiles = [(tile, symbols == symbol) for symbol, tile in self._tiles.items()]
                for image, mask in [*tiles, (self._frame, deciding & wrong)]:
                    ink.surface.fblits([(image, place) for place in places(mask)])
            if updated is not None and (cell_area := self._cell_of(updated[0], layer)):
                self._light_up(ink, cell_area, grid.directions[updated[1]])
            if unit >= _LEAST_FOR_MARKS:
                for action, arrow in enumerate(self._arrows):
                    ink.surface.fblits([(arrow, p) for p in places(deciding & (policy == action))])
                for place, pay in zip(places(exits), grid.exits.values(), strict=True):
                    self._exit(ink, place, pay)
            if unit >= _LEAST_FOR_NUMBERS:
                for mask, turns in ((deciding, range(4)), (exits & visited, (0, 2))):
                    for cell in zip(places(mask), numbers[mask], tones[mask], strict=True):
                        self._numbers(ink, *cell, turns)
            self._wind(ink, left, top + self.size[1] + 2)
            if state is not None and (cell_area := self._cell_of(state, layer)):
                self._robot(ink, cell_area, exits.flat[state % exits.size])

    def _cell_of(self, state: int, layer: int) -> pygame.Rect | None:
        """The state's cell on the screen, if it is in that layer."""
        own_layer, row, column = np.unravel_index(state, (self.grid.layers, *self.grid.cells.shape))
        left, top = self.corners[layer % len(self.corners)]
        side = math.ceil(self.unit)
        cell = pygame.Rect(left + column * self.unit, top + row * self.unit, side, side)
        return cell if own_layer == layer else None

    def _light_up(self, ink: Pen, cell: pygame.Rect, turn: int) -> None:
        corners = [cell.topleft, cell.topright, cell.bottomright, cell.bottomleft, cell.topleft]
        wedge, width = [*corners[turn : turn + 2], cell.center], 2 + (self.unit >= _LEAST_UNIT)
        pygame.draw.polygon(ink.surface, pen.INK, wedge, width + 2)
        pygame.draw.polygon(ink.surface, pen.OWN, wedge, width)

    def _exit(self, ink: Pen, place: list[float], pay: float) -> None:
        unit = self.unit
        sign = sprites.exit_sign(pay, int(0.78 * unit), int(0.42 * unit))
        ink.surface.blit(sign, sign.get_rect(center=place + pygame.Vector2(unit / 2)))

    def _robot(self, ink: Pen, cell: pygame.Rect, on_exit: bool) -> None:
        """In the cell's corner, where the middle would hide a number."""
        if self.unit >= _LEAST_FOR_NUMBERS or (on_exit and self.unit >= _LEAST_UNIT):
            side = max(16, int(self.unit * 0.3))
            place = pygame.Rect(cell.topleft, (side, side))
        else:
            side = max(16, round(self.unit * 0.6 / 16) * 16)
            place = pygame.Rect(0, 0, side, side).move_to(center=cell.center)
        ink.surface.blit(sprites.sprite(sprites.ROBOT, place.size), place)

    def _wind(self, ink: Pen, left: int, top: int) -> None:
        """Under each column, its way and its strength."""
        for column, strength in enumerate(self.grid.wind):
            if not strength:
                continue
            strip = pygame.Rect(left + column * self.unit, top, max(1, self.unit - 1), _WIND - 4)
            ink.surface.fill(sprites.PALETTE["B"], strip)
            label = f"wind {abs(strength)}" if self.unit >= 60 else str(abs(strength))
            label = label if self.unit >= _LEAST_UNIT else ""
            x, y, way = (
                strip.centerx - 3 * len(label) - 2 * bool(label),
                strip.centery,
                np.sign(strength),
            )
            if self.unit >= 2 * _LEAST_FOR_MARKS:
                tip = [(x, y - 6 * way), (x - 4, y + 5 * way), (x + 4, y + 5 * way)]
                pygame.draw.polygon(ink.surface, pen.INK, tip)
                ink.write(label, 18, midleft=(x + 7, y + 1))

    def _numbers(
        self, ink: Pen, place: list[float], values: np.ndarray, tones: np.ndarray,
        turns: Container[int],
    ) -> None:  # fmt: skip
        for turn, value, tone in zip(self.grid.directions, values, tones, strict=True):
            if turn in turns:
                across, down = pygame.Vector2(0, -0.34).rotate(90 * turn)
                centre = place + pygame.Vector2(0.5 + 0.9 * across, 0.5 + down) * self.unit
                colour = pen.FAINT if tone == _UNTRIED else pen.ink_on(tone)
                ink.write(pen.brief(value, 2), int(min(self.unit / 4.6, 23)), colour, center=centre)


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
