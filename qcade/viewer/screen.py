"""One picture of an agent in its world, with the answer key beside it."""

import contextlib
from dataclasses import dataclass, field

import numpy as np
import pygame

from qcade.envs.render.sprites import to_array
from qcade.evaluation.inspection import EnvFacts
from qcade.mdp.solver import Solution, solve_mdp
from qcade.viewer import charts, pen
from qcade.viewer.grid import GridPanel
from qcade.viewer.pen import Pen

SIZE = (1040, 700)
_WORLD = pygame.Rect(16, 40, 648, 560)
_BARS = pygame.Rect(684, 66, 340, 220)
_SCALE = pygame.Rect(684, 300, 340, 44)
_CURVE = pygame.Rect(684, 364, 340, 236)


@dataclass
class Moment:
    """Where `q` is known, `values` is its row for the state. A grid needs no `picture`."""

    title: str
    state: int | None
    values: np.ndarray | None
    picture: np.ndarray | None = None
    q: np.ndarray | None = None
    visits: np.ndarray | None = None
    lines: list[str] = field(default_factory=list)
    curve: tuple[list[tuple[int, float]], int, float | None] | None = None  # for `charts.curve`


class Screen:
    def __init__(self, facts: EnvFacts, gamma: float) -> None:
        self.facts, self.names = facts, facts.action_names
        self.exact: Solution | None = None
        with contextlib.suppress(ValueError):  # no MDP, one too large, or no finite values
            self.exact = solve_mdp(facts.require_mdp(), gamma)
        grid = facts.description.grid
        self.panel = grid and GridPanel(grid, _WORLD)
        self.page, self.follows, self.shows_visits = 0, True, False
        self._ink = Pen(pygame.Surface(SIZE))

    def turn_page(self) -> None:
        self.page, self.follows = (self.page + 1) % (self.panel.pages if self.panel else 1), False

    def draw(self, moment: Moment, hint: str = "") -> np.ndarray:
        ink, state = self._ink, moment.state
        ink.surface.fill(pen.PAPER)
        ink.write(moment.title, 26, topleft=(16, 12))
        if moment.picture is not None:
            image = pygame.image.frombuffer(
                moment.picture.tobytes(), moment.picture.shape[1::-1], "RGB"
            )
            place = image.get_rect().fit(_WORLD)
            place = (
                image.get_rect(center=_WORLD.center)
                if 0.75 * place.width < image.width <= place.width
                else place
            )
            ink.surface.blit(pygame.transform.smoothscale(image, place.size), place)
        if moment.q is not None and (self.panel or self.facts.description.landmarks(state or 0)):
            self._draw_table(moment, moment.q)
        if moment.values is not None:
            named = state is not None and self.facts.tabular
            where = self.facts.description.state_name(state or 0) if named else "action values"
            if state is not None and moment.visits is not None:
                where += f": {moment.visits[state].sum():,} visits"
            ink.write(where, 20, bottomleft=(_BARS.left, _BARS.top - 6))
            exact = None if self.exact is None or state is None else self.exact.q[state]
            charts.bars(ink, _BARS, self.names, moment.values, exact)
        if moment.curve is not None:
            charts.curve(ink, _CURVE, *moment.curve)
        for number, line in enumerate(moment.lines):
            ink.write(line, 23, topleft=(16, 608 + 22 * number))
        ink.write(hint, 20, pen.FAINT, bottomleft=(16, SIZE[1] - 6))
        return to_array(ink.surface)

    def _draw_table(self, moment: Moment, q: np.ndarray) -> None:
        if self.panel and self.follows and moment.state is not None:
            self.page = self.panel.page_of(moment.state)
        shown = self.panel.states_on(self.page) if self.panel else slice(None)
        q = q[shown]
        wrong = np.zeros(len(q), bool) if self.exact is None else self.exact.mistakes(q, shown)
        if self.shows_visits and moment.visits is not None:
            numbers, label, low, high = (
                moment.visits[shown],
                "visits",
                0,
                moment.visits[shown].max(),
            )
            shades = pen.shades(np.log1p(numbers), 0, np.log1p(high))
        else:
            # From the worst state's best action, or one cliff would leave all else the same colour.
            best = q.max(axis=1)
            numbers, label, high = q, "Q", best.max()
            low = max(q.min(), best.min() - np.ptp(best) / 2) if np.ptp(best) else q.min()
            shades = pen.shades(q, low, high)
        charts.scale(self._ink, _SCALE, label, pen.brief(low), pen.brief(high))
        if self.panel:
            self.panel.draw(
                self._ink, self.page, numbers, shades, q.argmax(axis=1), wrong, moment.state
            )
        elif moment.state is not None:
            self._draw_cards(moment.state, numbers, shades, q, wrong)

    def _draw_cards(
        self, state: int, numbers: np.ndarray, shades: np.ndarray, q: np.ndarray, wrong: np.ndarray
    ) -> None:
        """At each of the picture's landmarks: what the agent would do there, as things stand."""
        ink = self._ink
        for other, x, y in self.facts.description.landmarks(state):
            card = pygame.Rect(0, 0, 136, 20 * len(self.names))
            card.midtop = (_WORLD.centerx + x, _WORLD.centery + y)
            card.clamp_ip(_WORLD)
            for action, name in enumerate(self.names):
                row, shade = (
                    pygame.Rect(card.left, card.top + 20 * action, card.width, 20),
                    shades[other, action],
                )
                ink.surface.fill(pen.RAMP[shade].tolist(), row)
                mark = "> " * int(action == q[other].argmax())
                ink.write(mark + name, 19, pen.ink_on(shade), midleft=(row.left + 4, row.centery))
                ink.write(
                    pen.brief(numbers[other, action]),
                    19,
                    pen.ink_on(shade),
                    midright=(row.right - 4, row.centery),
                )
            pygame.draw.rect(
                ink.surface,
                pen.WRONG if wrong[other] else pen.PAPER,
                card.inflate(6, 6),
                4 if wrong[other] else 1,
            )
