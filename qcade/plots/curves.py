"""Learning curves, with their intervals over seeds."""

import itertools
import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from qcade.agents.tabular import TabularAgent
from qcade.benchmarks.leaderboard.statistics import band
from qcade.envs.render.colours import BLACK, LINES
from qcade.evaluation.inspection import inspect_env
from qcade.mdp.returns import exact_optimum
from qcade.plots.figure import Plot, as_text, axes_of, shown

Series = dict[str, tuple[np.ndarray, np.ndarray]]  # by label: x [points], and y [seeds, points]

_POINTS, _MOST_EPISODES = 200, 500
_EARNED, _EXACT = "return while learning", "exact return of the greedy policy"
_TAKES = "plot_curves takes a tabular agent or an array of returns, a list of them, or a dict"


def plot_curves(agents: Any, env: Any = None, ax: Any = None) -> Any:
    """Plot the training returns, and the exact returns of tabular agents' greedy policies.

    A band is the 95% interval over seeds or, below ten seeds, the range.

    Args:
        agents: A tabular agent, a `curve`, or each episode's return as an array [episodes]; a list
            of seeds, as in [seeds, episodes]; or a dict of any of these by label. The second panel,
            of exact returns, needs `learn(evaluate_every=...)`.
        env: If given, its optimum is drawn too.
        ax: Axes to draw the first panel in, or two for both.

    Returns:
        A new figure, or `ax`.
    """
    if ax is None:
        return shown(curves_figure(agents, env))
    panels, across, optimum = _panels(agents, env)
    _draw_panels(axes_of(ax), panels, across, optimum)
    return ax


def curves_figure(agents: Any, env: Any = None) -> Plot:
    return plot_series(*_panels(agents, env))


def plot_series(panels: dict[str, Series], across: str, optimum: float | None = None) -> Plot:
    figure = Plot((5.2 * len(panels), 3.7))
    figure.subplots_adjust(0.15 / len(panels), 0.14, 0.97, 0.91)
    _draw_panels(axes_of(figure.subplots(1, len(panels))), panels, across, optimum)
    return figure


def _draw_panels(
    places: list[Axes], panels: dict[str, Series], across: str, optimum: float | None
) -> None:
    for axes, (title, series) in zip(places, panels.items(), strict=False):
        draw_series(axes, series, optimum)
        axes.set(title=title, xlabel=across)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _panels(agents: Any, env: Any) -> tuple[dict[str, Series], str, float | None]:
    """Each panel's series by its title, what lies across, and the optimum."""
    labelled = agents.items() if isinstance(agents, Mapping) else [("", agents)]
    groups = {str(label): _seeds(group) for label, group in labelled}
    everyone = [run for group in groups.values() for run in group]
    if not groups:
        raise ValueError(_TAKES)
    across, limit, panels = "steps", None, {}
    if all(isinstance(run, TabularAgent) for run in everyone):
        limit = everyone[0].max_episode_steps
        panels[_EARNED] = {label: _earned(group) for label, group in groups.items()}
    curves = {k: [getattr(run, "curve", run) for run in group] for k, group in groups.items()}
    if all(len(getattr(c, "returns", ())) for group in curves.values() for c in group):
        panels[_EXACT] = {label: _exact(group) for label, group in curves.items()}
    if not panels:
        across, panels[_EARNED] = _by_episode(groups)
    facts = None if env is None else inspect_env(env)
    if facts is None or facts.mdp is None:
        return panels, across, None
    return panels, across, exact_optimum(facts.mdp, facts.episode_limit(limit))


def _seeds(group: Any) -> list[Any]:
    """A list of runs, from one run or from several."""
    if isinstance(group, TabularAgent) or hasattr(group, "curve") or hasattr(group, "returns"):
        return [group]
    if not isinstance(group, Collection) or isinstance(group, str) or not len(group):
        raise ValueError(_TAKES)
    group = np.asarray(group) if hasattr(group, "__array__") else group
    first = next(iter(group))
    return [group] if isinstance(first, Real) or getattr(first, "ndim", 1) == 0 else list(group)


def _by_episode(groups: dict[str, list[Any]]) -> tuple[str, Series]:
    """Seeds are cut to the shortest. Long runs are shown by the means of blocks of episodes."""
    tables = {}
    for label, group in groups.items():
        try:
            runs = [np.asarray(getattr(run, "episode_returns", run), float) for run in group]
        except (TypeError, ValueError):
            raise ValueError(_TAKES) from None
        if not all(run.ndim == 1 and len(run) and np.isfinite(run).all() for run in runs):
            raise ValueError("returns must be finite numbers, as [episodes] or [seeds, episodes]")
        table = np.array([run[: min(map(len, runs))] for run in runs])
        tables[label] = table.T if table.shape[1] == 1 else table  # a column is one run
    block = math.ceil(max(table.shape[1] for table in tables.values()) / _MOST_EPISODES)
    series = {}
    for label, table in tables.items():
        starts = np.arange(0, table.shape[1], block)
        ends = np.append(starts[1:], table.shape[1])
        series[label] = ends, np.add.reduceat(table, starts, axis=1) / (ends - starts)
    return "episodes" + f", in means of {block:,}" * (block > 1), series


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


def _exact(curves: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    steps = np.asarray(curves[0].steps)
    if not all(np.array_equal(curve.steps, steps) for curve in curves):
        raise ValueError("the seeds of one curve need the same steps and the same evaluate_every")
    return steps, np.array([curve.returns for curve in curves])
