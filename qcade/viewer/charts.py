"""The small charts beside the world."""

import math
from collections.abc import Sequence

import numpy as np
import pygame

from qcade.viewer import pen
from qcade.viewer.pen import Pen

MOST_BARS = 10


def bars(
    ink: Pen, area: pygame.Rect, names: Sequence[str], own: np.ndarray | None,
    exact: np.ndarray | None, whose: str = "agent",
) -> None:  # fmt: skip
    """One state's action values. Each column has its own scale, and a frame marks its best."""
    ranked = next(values for values in (own, exact) if values is not None)
    actions = np.sort(np.argsort(-ranked, kind="stable")[:MOST_BARS])
    height, width = min(28, (area.height - 22) // len(actions)), (area.width - 100) // 2
    tops = [area.top + 22 + place * height for place in range(len(actions))]
    for top, action in zip(tops, actions, strict=True):
        ink.write(names[action], 20, pen.FAINT, midleft=(area.left, top + height / 2))
    columns = (whose, own, pen.OWN), ("exact Q*", exact, pen.EXACT)
    for column, (title, values, colour) in enumerate(columns):
        if values is None:
            continue
        left, finite = area.left + 100 + column * width, values[np.isfinite(values)]
        lengths = pen.shades(values, finite.min(), finite.max()) if len(finite) else 0 * actions
        ink.write(title, 20, colour, topleft=(left, area.top))
        for top, action in zip(tops, actions, strict=True):
            row = pygame.Rect(left, top, width - 6, height - 3)
            length = 3 + int(lengths[action]) * (row.width - 64) // 255
            ink.surface.fill(pen.PANEL, row)
            ink.surface.fill(colour, (left, top, length, row.height))
            ink.write(pen.brief(values[action], 4), 19, midright=(row.right - 4, row.centery))
            if action == values.argmax() or (column and values[action] >= values.max() - 1e-6):
                pygame.draw.rect(ink.surface, pen.INK, row, 1)


def curve(
    ink: Pen, area: pygame.Rect, points: list[tuple[int, float]], total: int, optimum: float | None
) -> None:
    """Returns against steps, on a log scale."""
    ink.write("return of the greedy policy", 20, pen.OWN, topleft=area.topleft)
    plot = pygame.Rect(area.left, area.top + 22, area.width, area.height - 42)
    ink.surface.fill(pen.PANEL, plot)
    axis = f"steps, on a log scale, to {total:,}"
    ink.write(axis, 18, pen.FAINT, topright=(plot.right, plot.bottom + 4))
    if not points:
        return
    steps, returns = np.array(points).T
    low, high = returns.min(), returns.max() if optimum is None else optimum
    inner = plot.inflate(-12, -48)
    x = inner.left + inner.width * np.log1p(steps) / math.log1p(max(total, steps[-1], 1))
    y = inner.bottom - inner.height * (returns - low) / max(high - low, 1e-12)
    if optimum is not None:
        for left in range(inner.left, inner.right, 10):
            ink.surface.fill(pen.EXACT, (left, inner.top - 1, 5, 2))
        best = f"optimum {pen.brief(optimum, 4)}"
        ink.write(best, 19, pen.EXACT, bottomleft=(inner.left, inner.top - 4))
    line = np.stack([x, y], axis=1).tolist()
    pygame.draw.lines(ink.surface, pen.OWN, False, [line[0], *line], 2)
    now = f"now {pen.brief(returns[-1], 4)}"
    ink.write(now, 19, pen.OWN, bottomright=(inner.right, inner.top - 4))
    ink.write(pen.brief(low), 18, pen.FAINT, topleft=(inner.left, inner.bottom + 5))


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
