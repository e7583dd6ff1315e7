"""CoinGrid: an island in the sky, or a walled garden."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pygame

from qcade.envs.description import EXIT
from qcade.envs.finite.drawing.scene import PIXELS_SIDE, Scene, Stamp, check_pixels_side
from qcade.envs.render import sprites
from qcade.envs.render.sky import sky
from qcade.envs.render.sprites import sprite

if TYPE_CHECKING:
    from qcade.envs.finite.gridworld import CoinGrid

_GRASS = ((126, 200, 100), (116, 192, 94))
_TILES = {"#": sprites.WALL, "H": sprites.HOLE, "G": sprites.FLAG, "S": sprites.START}


class GridScene(Scene):
    def __init__(self, world: "CoinGrid") -> None:
        super().__init__()
        self.world = world
        self._frames = {small: self._frame(small) for small in (False, True)}

    def _frame(self, small: bool) -> tuple[int, int, int, int, int]:
        """A cell's side, the picture's width and height, and where the map begins in it."""
        rows, columns = self.world.shape
        longest = max(rows, columns)
        if small:
            unit = max(3, PIXELS_SIDE // longest)
            width, height = max(columns * unit, PIXELS_SIDE), max(rows * unit, PIXELS_SIDE)
        else:
            # Multiples of the sprites' 16 pixels keep them crisp; even sizes suit video encoders.
            sizes = ((7, 64), (12, 48), (28, 32), (60, 16), (120, 8), (250, 4))
            unit = next((unit for most, unit in sizes if longest <= most), 2)
            width, height = (columns + 2) * unit, (rows + 2) * unit
        return unit, width, height, (width - columns * unit) // 2, (height - rows * unit) // 2

    def backdrop(self, small: bool) -> pygame.Surface:
        unit, width, height, left, top = self._frames[small]
        if small:
            check_pixels_side(max(width, height))
        rows, columns = self.world.shape
        surface = sky(width, height, clouds=not small)
        if self.world.edges == "wall":
            island = pygame.Rect(left, top, columns * unit, rows * unit)
            fence = island.inflate(unit // 2, unit // 2)
            pygame.draw.rect(surface, sprites.PALETTE["S"], fence, border_radius=unit // 4)
        else:
            cliff = sprite(sprites.CLIFF, (unit, max(1, unit // 2)))
            surface.fblits([(cliff, (left + i * unit, top + rows * unit)) for i in range(columns)])

        tiles = {}
        for shade, grass in enumerate(_GRASS):
            for symbol in ".C#HGS" + EXIT:
                tile = tiles[symbol, shade] = pygame.Surface((unit, unit))
                tile.fill(grass)
                if symbol in _TILES or shade:
                    tile.blit(sprite(_TILES.get(symbol, sprites.TUFTS), (unit, unit)))
        for row, symbols in enumerate(self.world.rows):
            surface.fblits(
                (tiles[symbol, (row + column) % 2], (left + column * unit, top + row * unit))
                for column, symbol in enumerate(symbols)
            )
        for column, strength in enumerate(self.world.wind):
            for row in range(rows if strength else 0):
                if self.world.rows[row][column] != "#":
                    cell = pygame.Rect(left + column * unit, top + row * unit, unit, unit)
                    sprites.draw_wind(surface, cell, strength, sprites.PALETTE["w"])
        for cell_index, pay in self.world.exits.items():
            row, column = divmod(cell_index, columns)
            surface.blit(sprites.exit_sign(pay, unit), (left + column * unit, top + row * unit))
        return surface

    def stamps(self, state: int, small: bool) -> Iterator[Stamp]:
        unit, _, _, left, top = self._frames[small]
        taken, here_row, here_column = self.world.locate(state)
        things = [(sprites.COIN, *coin) for coin in self.world.coins_left(taken)]
        for art, row, column in [*things, (sprites.ROBOT, here_row, here_column)]:
            yield art, left + column * unit, top + row * unit, unit, unit
