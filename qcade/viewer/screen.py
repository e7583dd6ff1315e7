"""One picture of an agent in its world, with the answer key beside it."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pygame

from qcade.envs.render.sprites import to_array, to_surface
from qcade.evaluation.inspection import EnvFacts
from qcade.evaluation.untried import untried_pairs
from qcade.mdp.solver import Solution, solve_mdp
from qcade.viewer import charts, pen
from qcade.viewer.grid import Entries, GridPanel
from qcade.viewer.motion import seen_picture
from qcade.viewer.pen import Pen

SIZE = (1040, 700)
_WORLD = pygame.Rect(16, 40, 648, 560)
_BARS = pygame.Rect(684, 66, 340, 208)
_SCALE = pygame.Rect(684, 286, 340, 62)
_CURVE = pygame.Rect(684, 364, 340, 236)
_SEEN = pygame.Rect(684, 340, 340, 260)  # in place of the scale and the curve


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
    exact: np.ndarray | None = None  # Q*, where the screen has not solved the state's level
    policy: np.ndarray | None = None  # [S, A], if `q` is this policy's exact Q and not its own
    updated: tuple[int, int] | None = None  # the state and action of the last update to `q`
    untried: np.ndarray | None = None  # [S, A], where there are no `visits` to tell
    observation: Any = None

    @property
    def focus(self) -> int | None:
        """The state whose values stand beside the world: the one in the formula, if any."""
        return self.state if self.updated is None else self.updated[0]


class Screen:
    def __init__(self, facts: EnvFacts, gamma: float) -> None:
        self.facts, self.names, self.gamma = facts, facts.action_names, gamma
        self.exact: Solution | None = None
        with contextlib.suppress(ValueError):  # no MDP, one too large, or no finite values
            self.exact = solve_mdp(facts.require_mdp(), gamma) if facts.tabular else None
        grid = facts.description.grid
        self.panel = grid and GridPanel(grid, _WORLD)
        self.page, self.follows, self.shows_visits = 0, True, False
        self._ink = Pen(pygame.Surface(SIZE))

    def turn_page(self) -> None:
        self.page, self.follows = (self.page + 1) % (self.panel.pages if self.panel else 1), False

    def draw(self, moment: Moment, hint: str = "") -> np.ndarray:
        ink, state = self._ink, moment.focus
        ink.surface.fill(pen.PAPER)
        ink.write(moment.title, 26, topleft=(16, 12))
        if moment.picture is not None:
            image = to_surface(moment.picture)
            place = image.get_rect().fit(_WORLD)
            if 0.75 * place.width < image.width <= place.width:  # it is sharper as it is
                place = image.get_rect(center=_WORLD.center)
            ink.surface.blit(pygame.transform.smoothscale(image, place.size), place)
        if moment.q is not None and (self.panel or self.facts.description.landmarks(state or 0)):
            self._draw_table(moment, moment.q)
        self._draw_bars(moment)
        if moment.curve is not None:
            charts.curve(ink, _CURVE, *moment.curve)
        elif moment.q is None and (seen := seen_picture(moment.observation, _SEEN.size)):
            ink.write("what the agent sees", 20, bottomleft=(_SEEN.left, _SEEN.top - 6))
            ink.surface.blit(seen, _SEEN)
        for number, line in enumerate(moment.lines):
            ink.write(line, 23, topleft=(16, 608 + 22 * number))
        ink.write(hint, 20, pen.FAINT, bottomleft=(16, SIZE[1] - 6))
        return to_array(ink.surface)

    def _draw_bars(self, moment: Moment) -> None:
        state, values, action, untried = moment.focus, moment.values, None, None
        if moment.q is not None and moment.updated is not None:
            values, action = moment.q[state], moment.updated[1]
        if values is None and moment.exact is None:
            return
        named = state is not None and self.facts.tabular
        where = self.facts.description.state_name(state or 0) if named else "action values"
        where = "s = " * (action is not None) + where
        if state is not None and moment.q is not None:
            untried = _untried(moment, moment.q, slice(state, state + 1))[0]
        if state is not None and moment.visits is not None:
            visits = moment.visits[state].sum()
            where += f": {visits:,} visit{'s' * int(visits != 1)}"
        self._ink.write(where, 20, bottomleft=(_BARS.left, _BARS.top - 6))
        exact = moment.exact if self.exact is None or state is None else self.exact.q[state]
        whose = "agent" if moment.policy is None else "its Q"
        charts.bars(self._ink, _BARS, self.names, values, exact, whose, untried, action)

    def _draw_table(self, moment: Moment, q: np.ndarray) -> None:
        if self.panel and self.follows and moment.focus is not None:
            self.page = self.panel.page_of(moment.focus)
        shown = self.panel.states_on(self.page) if self.panel else slice(None)
        untried = _untried(moment, q, shown)
        q, choices = q[shown], (q if moment.policy is None else moment.policy)[shown]
        wrong = self.exact.mistakes(choices, shown) if self.exact else np.zeros(len(q), bool)
        if self.shows_visits and moment.visits is not None:
            numbers = moment.visits[shown]
            label, low, high = "visits", 0.0, numbers.max()
            shades = pen.shades(np.log1p(numbers), 0, np.log1p(high))
        else:
            numbers, label, (low, high) = q, "Q", _colour_range(q, untried)
            shades = pen.shades(q, low, high)
        charts.scale(self._ink, _SCALE, label, pen.brief(low), pen.brief(high))
        counted = moment.visits is not None or bool(untried.any())
        charts.marks(self._ink, _SCALE, counted, moment.updated is not None)
        entries = Entries(numbers, shades, choices.argmax(axis=1), wrong, untried)
        if self.panel:
            self.panel.draw(self._ink, self.page, entries, moment.state, moment.updated)
        elif moment.state is not None:
            self._draw_cards(moment.state, entries, moment.updated)

    def _draw_cards(self, state: int, entries: Entries, updated: tuple[int, int] | None) -> None:
        """At each of the picture's landmarks: what the agent would do there, as things stand."""
        ink = self._ink
        for other, x, y in self.facts.description.landmarks(state):
            numbers, shades, greedy, wrong, untried = (np.asarray(each)[other] for each in entries)
            card = pygame.Rect(0, 0, 136, 20 * len(self.names))
            card.midtop = (_WORLD.centerx + x, _WORLD.centery + y)
            card.clamp_ip(_WORLD)
            for action, name in enumerate(self.names):
                row = pygame.Rect(card.left, card.top + 20 * action, card.width, 20)
                tried = not untried[action]
                ink.surface.fill(pen.RAMP[shades[action]].tolist() if tried else pen.UNTRIED, row)
                label = f"> {name}" if action == greedy and not untried.all() else name
                colour = pen.ink_on(shades[action]) if tried else pen.FAINT
                inside = row.inflate(-8, 0)
                ink.write(label, 19, colour, midleft=inside.midleft)
                ink.write(pen.brief(numbers[action]), 19, colour, midright=inside.midright)
                if (other, action) == updated:
                    pygame.draw.rect(ink.surface, pen.OWN, row, 2)
            edge, width = (pen.WRONG, 4) if wrong and not untried.all() else (pen.PAPER, 1)
            pygame.draw.rect(ink.surface, edge, card.inflate(6, 6), width)


def _untried(moment: Moment, q: np.ndarray, states: slice) -> np.ndarray:
    if moment.visits is not None:
        return untried_pairs(q[states], moment.visits[states])
    return np.zeros(q[states].shape, bool) if moment.untried is None else moment.untried[states]


def _colour_range(q: np.ndarray, untried: np.ndarray) -> tuple[float, float]:
    """From the worst state's best action, or one cliff would leave all else the same colour."""
    if untried.all():
        return 0, 0
    best = np.where(untried, -np.inf, q).max(axis=1)[~untried.all(axis=1)]
    least = q.min(where=~untried, initial=np.inf)
    return max(least, best.min() - np.ptp(best) / 2) if np.ptp(best) else least, best.max()
