"""Learning curves, with their intervals over seeds."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from qcade.agents.tabular import TabularAgent
from qcade.benchmarks.leaderboard.statistics import band
from qcade.envs.render.colours import BLACK, LINES
from qcade.evaluation.evaluator import evaluate
from qcade.plots.figure import Plot, as_text

Series = dict[str, tuple[np.ndarray, np.ndarray]]  # by label: x [points], and y [seeds, points]

_POINTS = 200


def plot_curves(agents: Any, env: Any = None) -> Plot:
    """What tabular agents earned while learning, and what their greedy policies were worth.

    A band is the 95% interval over seeds or, below ten seeds, the range.

    Args:
        agents: One, a list of seeds, or a dict of either by label. The second panel, of exact
            returns, needs `learn(evaluate_every=...)`.
        env: If given, its optimum is drawn too.
    """
    groups = {
        str(label): list(group) if isinstance(group, list | tuple) else [group]
        for label, group in (agents if isinstance(agents, Mapping) else {"": agents}).items()
    }
    everyone = [agent for group in groups.values() for agent in group]
    tabular = all(isinstance(agent, TabularAgent) for agent in everyone)
    if not (groups and all(groups.values()) and tabular):
        raise ValueError("plot_curves takes a tabular agent, a list of them, or a dict of either")
    panels = {"return while learning": {label: _earned(group) for label, group in groups.items()}}
    if all(agent.curve_points for agent in everyone):
        panels["exact return of the greedy policy"] = {k: _exact(g) for k, g in groups.items()}
    optimum = None
    if env is not None and everyone[0].facts.mdp is not None:
        optimum = evaluate(everyone[0], env, everyone[0].max_episode_steps).optimal_return
    return plot_series(panels, "steps", optimum)


def plot_series(panels: dict[str, Series], across: str, optimum: float | None = None) -> Plot:
    figure = Plot((5.2 * len(panels), 3.7))
    figure.subplots_adjust(0.15 / len(panels), 0.14, 0.97, 0.91)
    for place, (title, series) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), place)
        draw_series(axes, series, optimum)
        axes.set(title=title, xlabel=across)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure


def draw_series(
    axes: Axes,
    series: Series,
    optimum: float | None = None,
    best: str = "optimum",
    corner: Any = "lower right",
) -> None:
    styles = zip(itertools.cycle(LINES), itertools.cycle(["-", "--", "-.", (0, (1, 1))]))
    legend = []
    for (label, (x, y)), (colour, dash) in zip(series.items(), styles, strict=False):
        marker = "o" if len(x) < 3 else ""
        [line] = axes.plot(x, y.mean(axis=0), color=colour, linestyle=dash, marker=marker)
        if len(y) > 1 and len(x):
            axes.fill_between(x, *band(y), color=colour, alpha=0.2, linewidth=0)
        legend += [(line, as_text(label))] * bool(label)
    if optimum is not None:
        legend.append((axes.axhline(optimum, color=BLACK, linewidth=1, linestyle=":"), best))
    if legend:
        axes.legend(*zip(*legend, strict=True), frameon=False, loc=corner)
    axes.spines[["top", "right"]].set_visible(False)


def _earned(group: list[TabularAgent]) -> tuple[np.ndarray, np.ndarray]:
    """The mean return of the episodes that end in each span of steps."""
    edges = np.linspace(0, min(agent.steps for agent in group), _POINTS + 1)
    rows = []
    for agent in group:
        ends, episodes = agent.episode_ends, agent.episode_counts
        counts = np.histogram(ends, edges, weights=episodes)[0]
        totals = np.histogram(ends, edges, weights=episodes * agent.episode_returns)[0]
        if not counts.any():
            return np.empty(0), np.empty((len(group), 0))
        filled = counts > 0
        rows.append(np.interp(edges[1:], edges[1:][filled], totals[filled] / counts[filled]))
    return edges[1:], np.array(rows)


def _exact(group: list[TabularAgent]) -> tuple[np.ndarray, np.ndarray]:
    steps = group[0].curve.steps
    if not all(np.array_equal(agent.curve.steps, steps) for agent in group):
        raise ValueError("the seeds of one curve need the same steps and the same evaluate_every")
    return steps, np.array([agent.curve.returns for agent in group])
