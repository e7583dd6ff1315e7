"""The small charts beside the world."""

import math
from collections.abc import Sequence

import numpy as np
import pygame

from qcade.viewer import pen
from qcade.viewer.pen import Pen, hatching

MOST_BARS = 10
_NUMBER = 62  # the width of a column of numbers
_DIM = "#7c7792"


def bars(
    ink: Pen, area: pygame.Rect, names: Sequence[str], own: np.ndarray | None,
    exact: np.ndarray | None, whose: str = "agent", untried: np.ndarray | None = None,
    updated: int | None = None,
) -> None:  # fmt: skip
    """One state's action values, from one zero and on one scale. A frame marks each side's best."""
    columns = [(whose, own, pen.OWN), ("exact Q*", exact, pen.EXACT)]
    given = [(title, values, colour) for title, values, colour in columns if values is not None]
    rank = np.where(np.arange(len(names)) == updated, np.inf, given[0][1])
    actions = np.sort(np.argsort(-rank, kind="stable")[:MOST_BARS])
    height = min(36, (area.height - 22) // len(actions))
    track = pygame.Rect(area.left + 84, area.top + 22, area.width - 84 - 2 * _NUMBER, height - 3)
    zero, *ends = bar_ends([0, *(v for _, values, _ in given for v in values[actions])], track)
    rows = [track.move(0, place * height) for place in range(len(actions))]
    for row, action in zip(rows, actions, strict=True):
        ink.surface.fill(pen.PANEL, row)
        colour = pen.OWN if action == updated else pen.FAINT
        ink.write(names[action], 20, colour, midleft=(area.left, row.centery))
        if action == updated:
            pygame.draw.rect(ink.surface, pen.OWN, row.inflate(4, 4), 2)

    thickness = (track.height - 4) // len(given)
    for column, (title, values, colour) in enumerate(given):
        left = track.right + column * _NUMBER + 4
        ink.write(title, 18, colour, topright=(left + _NUMBER - 6, area.top + 3))
        for row, action in zip(rows, actions, strict=True):
            end, box = ends.pop(0), pygame.Rect(left, row.top, _NUMBER - 4, row.height)
            unknown = values is own and untried is not None and untried[action]
            if not unknown:
                top = row.top + 2 + column * thickness
                ink.surface.fill(colour, (min(zero, end), top, abs(end - zero) + 1, thickness))
            text, tone = pen.brief(values[action], 4), _DIM if unknown else colour
            ink.write(text, 19, tone, midright=(box.right - 4, box.centery))
            best = (
                values[action] >= values.max() - 1e-6
                if values is exact
                else action == values.argmax()
            )
            if best and not (unknown and untried is not None and untried.all()):
                pygame.draw.rect(ink.surface, pen.INK, box, 1)
    ink.surface.fill(pen.INK, (zero, track.top - 3, 1, rows[-1].bottom - track.top + 3))
    ink.write("0", 18, midbottom=(zero, track.top - 4))


def bar_ends(values: Sequence[float], track: pygame.Rect) -> list[int]:
    """Where each value lies across the track. An infinite one lies at its end."""
    finite = [value for value in values if math.isfinite(value)]
    span = min(finite), max(*finite, min(finite) + 1e-12)
    places = np.interp(np.nan_to_num(values), span, (track.left + 3, track.right - 4))
    return places.round().astype(int).tolist()


def curve(
    ink: Pen, area: pygame.Rect, points: list[tuple[int, float]], total: int, optimum: float | None
) -> None:
    """Returns against steps, on a log scale."""
    ink.write("return of the greedy policy", 20, pen.OWN, topleft=area.topleft)
    plot = pygame.Rect(area.left, area.top + 22, area.width, area.height - 42)
    ink.surface.fill(pen.PANEL, plot)
    across = f"steps, on a log scale, to {total:,}"
    ink.write(across, 18, pen.FAINT, topright=(plot.right, plot.bottom + 4))
    if not points:
        return
    steps, returns = np.array(points).T
    low, high = returns.min(), max(returns.max(), -math.inf if optimum is None else optimum)
    inner, axis = plot.inflate(-12, -48), ReturnAxis(low, high)
    for depth in (1 / 3, 2 / 3, 1) if high > low else ():
        level = inner.top + depth * inner.height
        ink.surface.fill(pen.HATCH, (inner.left, level, inner.width, 1))
        ink.write(pen.brief(axis.value_at(depth)), 18, pen.FAINT, topleft=(inner.left, level + 3))
    if optimum is not None:
        level = inner.top + inner.height * float(axis.depth_of(optimum))
        for left in range(inner.left, inner.right, 10):
            ink.surface.fill(pen.EXACT, (left, level - 1, 5, 2))
        best = f"optimum {pen.brief(optimum, 4)}"
        ink.write(best, 19, pen.EXACT, bottomleft=(inner.left, inner.top - 4))
    x = inner.left + inner.width * np.log1p(steps) / math.log1p(max(total, steps[-1], 1))
    line = np.stack([x, inner.top + inner.height * axis.depth_of(returns)], axis=1).tolist()
    pygame.draw.lines(ink.surface, pen.OWN, False, [line[0], *line], 2)
    now = f"now {pen.brief(returns[-1], 4)}"
    ink.write(now, 19, pen.OWN, bottomright=(inner.right, inner.top - 4))


class ReturnAxis:
    """Linear near the top and logarithmic far below, so that one deep dip flattens nothing."""

    def __init__(self, low: float, high: float) -> None:
        self._high, self._unit = high, max(abs(high) / 10, (high - low) / 2000, 1e-12)
        self._span = max(math.asinh((high - low) / self._unit), 1e-12)

    def depth_of(self, returns: np.ndarray | float) -> np.ndarray:
        """From 0 at the top to 1 at the bottom."""
        return np.arcsinh((self._high - returns) / self._unit) / self._span

    def value_at(self, depth: float) -> float:
        return self._high - self._unit * math.sinh(depth * self._span)


def scale(ink: Pen, area: pygame.Rect, label: str, low: str, high: str) -> None:
    """What the colours mean."""
    strip = pygame.Rect(area.left + 100, area.top, area.width - 106, 16)
    ramp = pygame.surfarray.make_surface(pen.RAMP[:, None])
    ink.surface.blit(pygame.transform.scale(ramp, strip.size), strip)
    ink.write(label, 20, pen.FAINT, midleft=(area.left, strip.centery))
    ink.write(low, 18, midleft=(strip.left + 4, strip.centery))
    ink.write(high, 18, pen.PAPER, midright=(strip.right - 4, strip.centery))
    pygame.draw.rect(ink.surface, pen.WRONG, (area.left, area.top + 24, 16, 16), 3)
    mistake = "the greedy action is not the answer key's"
    ink.write(mistake, 20, pen.FAINT, midleft=(area.left + 24, area.top + 32))


def marks(ink: Pen, area: pygame.Rect, untried: bool, updated: bool) -> None:
    """The line under `scale`, for those of its marks that are in use."""
    swatch = pygame.Rect(area.left, area.top + 46, 16, 16)
    if untried:
        stripes = np.where(hatching((16, 16))[..., None], pen.HATCH, pen.UNTRIED)
        ink.surface.blit(pygame.surfarray.make_surface(stripes), swatch)
        ink.write("never tried", 20, pen.FAINT, midleft=(swatch.left + 24, swatch.centery))
        swatch.left += 130
    if updated:
        pygame.draw.polygon(
            ink.surface, pen.OWN, [swatch.topleft, swatch.topright, swatch.midbottom], 3
        )
        ink.write("just updated", 20, pen.FAINT, midleft=(swatch.left + 24, swatch.centery))
