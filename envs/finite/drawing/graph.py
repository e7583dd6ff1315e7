"""Any MDP: a small one as a graph of its moves, a large one as a lattice of states."""

import math
from collections.abc import Iterator

import numpy as np
import pygame

from qcade.envs.finite.drawing.scene import PIXELS_SIDE, Scene, Stamp, check_pixels_side
from qcade.envs.render import sprites
from qcade.envs.render.sprites import PALETTE
from qcade.mdp.core import MDP

_SIDE = 512
_MOST_ON_A_RING = 20
_PAPER, _LINE = (244, 240, 228), (150, 150, 168)


class GraphScene(Scene):
    def __init__(self, mdp: MDP) -> None:
        super().__init__()
        self.mdp = mdp
        self._columns = math.isqrt(mdp.num_states - 1) + 1

    def _layout(self, small: bool) -> tuple[bool, int, int]:
        """Whether the states lie on a ring, each one's size, and the picture's side."""
        if not small and self.mdp.num_states <= _MOST_ON_A_RING:
            return True, 64 if self.mdp.num_states <= 12 else 48, _SIDE
        side = PIXELS_SIDE if small else _SIDE
        size = max(3 if small else 2, side // self._columns)
        return False, size, max(side, size * self._columns)

    def _centre(self, state: int, small: bool) -> pygame.Vector2:
        ring, size, side = self._layout(small)
        if ring:
            spoke = pygame.Vector2(0, -0.37 * side).rotate(360 * state / self.mdp.num_states)
            return pygame.Vector2(side / 2) + spoke
        row, column = divmod(state, self._columns)
        return pygame.Vector2(column + 0.5, row + 0.5) * size

    def backdrop(self, small: bool) -> pygame.Surface:
        ring, size, side = self._layout(small)
        if small:
            check_pixels_side(side)
        surface = pygame.Surface((side, side))
        surface.fill(_PAPER)
        if ring:
            self._draw_moves(surface, size)
        if size < 6:
            return surface
        ends = np.zeros(self.mdp.num_states, bool)
        ends[self.mdp.next_state[self.mdp.terminated]] = True
        for state in range(self.mdp.num_states):
            centre = self._centre(state, small)
            pygame.draw.aacircle(surface, PALETTE["S"], centre, size * 0.48)
            pygame.draw.aacircle(surface, PALETTE["y" if ends[state] else "c"], centre, size * 0.43)
            if ring:
                outside = centre + (centre - pygame.Vector2(side / 2)) * 0.26
                sprites.write(surface, str(state), 26, PALETTE["k"], center=(outside.x, outside.y))
        return surface

    def _draw_moves(self, surface: pygame.Surface, size: int) -> None:
        first = self.mdp.first[:: self.mdp.num_actions]
        for state in range(self.mdp.num_states):
            successors = set(self.mdp.next_state[first[state] : first[state + 1]].tolist())
            for other in successors - {state}:
                source, target = self._centre(state, False), self._centre(other, False)
                along = (target - source).normalize()
                aside = along.rotate(90) * 6  # so that the way back is a line of its own
                tip = target - along * size * 0.5 + aside
                pygame.draw.aaline(surface, _LINE, source + aside, tip)
                barbs = [tip - along.rotate(turn) * 12 for turn in (-22, 22)]
                pygame.draw.polygon(surface, _LINE, [tip, *barbs])

    def stamps(self, state: int, small: bool) -> Iterator[Stamp]:
        ring, size, _ = self._layout(small)
        size = size * 3 // 4 if ring else size
        x, y = self._centre(state, small)
        yield sprites.ROBOT, int(x - size / 2), int(y - size / 2), size, size
