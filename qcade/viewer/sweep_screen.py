"""One picture of a sweep: values and greedy arrows on a grid, or else a row for each state."""

import math
from collections.abc import Callable

import numpy as np
import pygame

from qcade.envs.description import EXIT
from qcade.envs.render import sprites
from qcade.evaluation.inspection import EnvFacts
from qcade.mdp.dynamic_programming import Sweep
from qcade.mdp.returns import visited_states
from qcade.mdp.solver import Solution
from qcade.viewer import pen
from qcade.viewer.grid import GridPanel
from qcade.viewer.pen import Pen
from qcade.viewer.screen import SIZE

_AREA = pygame.Rect(16, 40, SIZE[0] - 32, 540)
_LEAST_FOR_ARROWS, _LEAST_FOR_NUMBERS = 10, 36  # pixels in a cell
_ROWS, _ROW_HEIGHT, _MOST_ACTIONS, _NAME_WIDTH = 20, 25, 6, 270
_RULES = {
    "value_iteration": "V(s) := max over a of E [r + γ V(s')]",
    "policy_iteration": "Solve V(s) = E [r + γ V(s')] for the policy. "
    "The greedy actions are the next policy",
    "modified_policy_iteration": "V(s) := E [r + γ V(s')] under the policy. "
    "Every few sweeps it takes the greedy actions",
}

Shade = Callable[[np.ndarray], np.ndarray]  # from values to their places on the ramp


class ValuePanel(GridPanel):
    """A grid with one value in each cell."""

    def draw_layer(self, ink: Pen, page: int, part: int, sweep: Sweep, shade: Shade) -> None:
        grid, unit, (left, top) = self.grid, self.unit, self.corners[part]
        layer = page * len(self.corners) + part
        ink.write(grid.title(layer), 20, pen.FAINT, bottomleft=(left, top - 3))
        self._wind(ink, left, top + self.size[1] + 2)
        v, greedy = grid.of(sweep.v, layer), grid.of(sweep.greedy, layer)
        symbols, standing, shades = grid.symbols(layer), grid.standing(layer), shade(v)
        valued = standing | (symbols == EXIT)
        colours = np.where(valued[..., None], pen.RAMP[shades], pygame.Color(pen.PANEL)[:3])
        image = sprites.to_surface(colours.astype(np.uint8))
        ink.surface.blit(pygame.transform.scale(image, self.size), (left, top))
        if unit < _LEAST_FOR_ARROWS:
            return
        for (row, column), symbol in np.ndenumerate(symbols):
            cell = pygame.Rect(left + column * unit, top + row * unit, unit, unit)
            colour = pen.ink_on(shades.item(row, column))
            if standing[row, column]:
                for turn in grid.directions[greedy[row, column]]:
                    pygame.draw.polygon(ink.surface, colour, _arrowhead(cell, turn))
            elif symbol == EXIT:
                pay = grid.exits[row * symbols.shape[1] + column]
                sign = sprites.exit_sign(pay, int(0.6 * unit), int(0.3 * unit))
                ink.surface.blit(sign, sign.get_rect(midtop=cell.move(0, 3).midtop))
            elif symbol in self._tiles:
                ink.surface.blit(self._tiles[symbol], cell)
            if valued[row, column] and unit >= _LEAST_FOR_NUMBERS:
                ink.write(_number(v.item(row, column)), int(unit / 3.1), colour, center=cell.center)
            pygame.draw.rect(ink.surface, pen.PAPER, cell, 1)


class SweepScreen:
    def __init__(self, facts: EnvFacts, method: str, best: Solution) -> None:
        self.facts, self.method, self.best = facts, method, best
        self._live = visited_states(facts.require_mdp())
        self._optimal = best.q >= best.v[:, None] - 2 * best.error - 1e-9
        grid = facts.description.grid
        self.panel = grid and ValuePanel(grid, _AREA)
        self.page = 0
        self.pages = self.panel.pages if self.panel else math.ceil(len(self._live) / _ROWS)
        self._ink = Pen(pygame.Surface(SIZE))

    def turn_page(self) -> None:
        self.page = (self.page + 1) % self.pages

    def draw(self, sweep: Sweep, last: bool = False, hint: str = "") -> np.ndarray:
        ink = self._ink
        ink.surface.fill(pen.PAPER)
        title = f"{self.method.replace('_', ' ')} at γ = {sweep.gamma:g}: sweep {sweep.number:,}"
        ink.write(title + ", the last" * last, 26, topleft=(16, 12))
        if self.pages > 1:
            page = f"page {self.page + 1:,} of {self.pages:,}" + ", L turns it" * bool(hint)
            ink.write(page, 20, pen.FAINT, topright=(_AREA.right, 14))
        # The scale takes in V*, so that the colours hold still while the values grow towards it.
        values = np.append(sweep.v[self._live], self.best.v[self._live])
        low, high = min(values.min(), 0), max(values.max(), 0)

        def shade(values: np.ndarray) -> np.ndarray:
            return pen.shades(values, low, high)

        if self.panel:
            for part in range(len(self.panel.corners)):
                self.panel.draw_layer(ink, self.page, part, sweep, shade)
        else:
            self._draw_rows(sweep, shade)
        for number, line in enumerate([_RULES[self.method], self.summary(sweep)]):
            ink.write(line, 23, topleft=(16, 616 + 24 * number))
        ink.write(hint, 20, pen.FAINT, bottomleft=(16, SIZE[1] - 6))
        return sprites.to_array(ink.surface)

    def summary(self, sweep: Sweep) -> str:
        """How far the sweep is from the answer key, in the states that an episode can reach."""
        live = self._live
        error = np.abs(sweep.v - self.best.v)[live].max()
        right = np.count_nonzero((self._optimal | ~sweep.greedy)[live].all(axis=1))
        change = f"largest change {sweep.change:.3g};  " if sweep.number else ""
        return (
            f"{change}largest error {error if error > self.best.error + 1e-9 else 0:.3g};  "
            f"the greedy actions are optimal in {right:,} of {len(live):,} states"
        )

    def _draw_rows(self, sweep: Sweep, shade: Shade) -> None:
        """Each state's value, its greedy actions and, where they fit, its action values."""
        ink, names = self._ink, self.facts.action_names
        listed = names if len(names) <= _MOST_ACTIONS else ()
        width = min(130, (_AREA.width - _NAME_WIDTH) // (2 + len(listed)))

        def cell(row: int, column: int) -> pygame.Rect:
            left, top = _AREA.left + _NAME_WIDTH + column * width, _AREA.top + 12
            return pygame.Rect(left, top + row * _ROW_HEIGHT, width - 4, _ROW_HEIGHT - 2)

        for column, title in enumerate(["V", *(f"Q: {name}" for name in listed)]):
            ink.write(title, 20, pen.FAINT, center=cell(0, column).center)
        ink.write("greedy", 20, pen.FAINT, midleft=cell(0, 1 + len(listed)).move(8, 0).midleft)
        for row, state in enumerate(self._live[self.page * _ROWS :][:_ROWS].tolist(), 1):
            name = self.facts.description.state_name(state)
            ink.write(name, 20, midleft=(_AREA.left, cell(row, 0).centery))
            values = np.append(sweep.v[state], sweep.q[state, : len(listed)])
            for column, (value, tone) in enumerate(zip(values, shade(values), strict=True)):
                ink.surface.fill(pen.RAMP[tone].tolist(), box := cell(row, column))
                ink.write(_number(value), 21, pen.ink_on(tone), center=box.center)
                if column and sweep.greedy[state, column - 1]:
                    pygame.draw.rect(ink.surface, pen.OWN, box, 2)
            chosen = [names[action] for action in np.flatnonzero(sweep.greedy[state])]
            text = ", ".join(chosen) if len(chosen) <= 2 else f"{len(chosen)} tie"
            ink.write(text, 20, pen.OWN, midleft=cell(row, len(values)).move(8, 0).midleft)


def _arrowhead(cell: pygame.Rect, turn: int) -> list[pygame.Vector2]:
    """At the cell's edge, and larger where there is no number to keep clear of."""
    half, foot = (0.08, -0.36) if cell.width >= _LEAST_FOR_NUMBERS else (0.17, -0.12)
    points = (0, -0.46), (half, foot), (-half, foot)
    return [cell.center + pygame.Vector2(each).rotate(90 * turn) * cell.width for each in points]


def _number(value: float) -> str:
    """Two decimals, as in the lectures, while they fit."""
    size = abs(value)
    return (
        f"{value:z.{2 if size < 10 else 1 if size < 100 else 0}f}" if size < 1e6 else f"{value:.0e}"
    )
