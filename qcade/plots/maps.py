"""Values, policies and errors: on the map where a world is a grid, and otherwise by state."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from qcade import checks
from qcade.envs.description import EXIT, Grid
from qcade.envs.render.colours import LINES, VERMILION
from qcade.evaluation.answer_key import policy_values, probabilities_of
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.evaluation.policies import as_policy
from qcade.evaluation.policy import Policy
from qcade.evaluation.untried import untried_by
from qcade.mdp.model import action_values, model_of
from qcade.mdp.policy_evaluation import PolicyValues
from qcade.mdp.returns import visited_states
from qcade.mdp.solver import Solution, solve_mdp
from qcade.plots.figure import Plot, axes_of, shown
from qcade.plots.state_values import state_values

MOST_LAYERS = 8
_GAMMA = 0.99  # for a policy that has neither values nor a discount
_MOST_ARROWS, _MOST_NUMBERS, _MOST_POINTS = 60, 14, 5000  # cells a side, twice; and states


class _Content(NamedTuple):
    """What a plot shows of each state."""

    facts: EnvFacts
    numbers: np.ndarray  # [S] or [S, A]; NaN where there is none
    label: str
    choices: np.ndarray | None = None  # [S, A], whose largest gets the arrow
    wrong: np.ndarray | None = None
    colours: str = "viridis"


def plot_values(agent: Any, env: Any, gamma: float | None = None, ax: Any = None) -> Any:
    """Plot the value and greedy action of each state. States that were never visited are grey.

    Args:
        agent: State values, as floats [S], in the map's shape, in a dict or as an object's `v`. Or
            any policy that `evaluate` takes: one without action values is shown with its exact
            values and its likeliest actions.
        env: Anything that `evaluate` takes, with an answer key and one level.
        gamma: The discount of those exact values. By default it is the agent's own, or 0.99. State
            values get arrows, one step ahead, if it is given.
        ax: Axes to draw in, or a list with one for each set of coins taken.

    Returns:
        A new figure, or `ax`.
    """
    return _show(_values(agent, env, gamma), ax)


def plot_errors(agent: Any, env: Any, gamma: float | None = None, ax: Any = None) -> Any:
    """Plot each state's largest distance from Q*. A frame marks a suboptimal greedy action.

    Args:
        agent: As for `plot_values`. For state values it shows their distance from V*, and for a
            policy without values, how far its exact value falls short of V*.
        env: As for `plot_values`.
        gamma: The discount of Q*. By default it is the agent's own, or 0.99 if it has no values.
        ax: As for `plot_values`.

    Returns:
        A new figure, or `ax`.
    """
    return _show(_errors(agent, env, gamma)._replace(colours="Blues"), ax)


def values_figure(agent: Any, env: Any) -> Plot:
    return _figure(_values(agent, env, None))


def _values(agent: Any, env: Any, gamma: float | None) -> _Content:
    if (v := _state_values(agent, env)) is not None:
        facts, q = inspect_env(env), getattr(agent, "q", None)
        if q is None and gamma is not None:
            gamma, ahead = checks.probability("gamma", gamma), np.append(np.nan_to_num(v), 0)
            q = action_values(model_of(facts.require_mdp()), gamma, ahead)
        return _Content(facts, v, "value", q)
    policy = as_policy(agent, env)
    if policy.has_values:
        q = policy.q(_plotted_states(policy.facts))
        unvisited = untried_by(policy, q).all(axis=1, keepdims=True)
        return _Content(policy.facts, np.where(unvisited, np.nan, q), "value", q)
    own = _exact_values(policy, gamma)
    label = f"exact value at γ = {own.gamma:g}"
    return _Content(policy.facts, own.v, label, probabilities_of(policy))


def _errors(agent: Any, env: Any, gamma: float | None) -> _Content:
    if not hasattr(agent, "q") and (v := _state_values(agent, env)) is not None:
        facts = inspect_env(env)
        exact = solve_mdp(facts.require_mdp(), _own_gamma(agent, gamma))
        return _Content(facts, np.abs(v - exact.v), "|V − V*|")
    policy = as_policy(agent, env)
    facts = policy.facts
    if not policy.has_values:
        own, table = _exact_values(policy, gamma), probabilities_of(policy)
        exact, label = solve_mdp(facts.require_mdp(), own.gamma), f"V* − V at γ = {own.gamma:g}"
        lost = np.subtract(exact.v, own.v, out=np.zeros_like(own.v), where=exact.v > own.v)
        return _Content(facts, lost, label, table, exact.mistakes(table))
    exact = solve_mdp(facts.require_mdp(), _own_gamma(policy, gamma))
    q = policy.q(_plotted_states(facts))
    return _Content(facts, np.abs(q - exact.q), "|Q − Q*|", q, exact.mistakes(q))


def _state_values(agent: Any, env: Any) -> np.ndarray | None:
    if isinstance(agent, Solution):  # its action values say more
        return None
    if not isinstance(v := getattr(agent, "v", None), np.ndarray):
        return state_values(agent, env)
    return v if v.shape == (inspect_env(env).require_mdp().num_states,) else None


def _own_gamma(agent: Any, gamma: float | None) -> float:
    if (gamma := getattr(agent, "gamma", None) if gamma is None else gamma) is None:
        raise ValueError("give the gamma that these values were learned with")
    return gamma


def _exact_values(policy: Policy, gamma: float | None) -> PolicyValues:
    gamma = policy.gamma if gamma is None else gamma
    return policy_values(policy, policy.facts.env, _GAMMA if gamma is None else gamma)


def _plotted_states(facts: EnvFacts) -> np.ndarray:
    states = visited_states(facts.require_mdp())
    return states if facts.description.grid else states[:: 1 + len(states) // _MOST_POINTS]


def _show(content: _Content, ax: Any) -> Any:
    if ax is None:
        return shown(_figure(content))
    places, grid = axes_of(ax), content.facts.description.grid
    if grid is None:
        _by_state(places[0], content)
        places[0].legend(frameon=False)
        return ax
    layers = _layers(content, grid)[: len(places)]
    places, figure = places[: len(layers)], places[0].figure
    width, height = np.array(places[0].bbox.size) / figure.dpi
    unit = min(0.7, height / grid.cells.shape[0], 0.8 * width / grid.cells.shape[1])
    image = _draw_layers(places, layers, content, grid, unit)
    figure.colorbar(image, ax=places[-1], shrink=0.7, label=content.label)
    return ax


def _figure(content: _Content) -> Plot:
    if (grid := content.facts.description.grid) is None:
        figure = Plot((6.4, 3.8), layout="constrained")
        _by_state(figure.add_subplot(), content)
        figure.legend(loc="outside right center", frameon=False)
        return figure
    layers = _layers(content, grid)
    (rows, columns), abreast = grid.cells.shape, min(len(layers), 2)
    unit, stacked = min(0.7, 7 / max(rows, columns)), math.ceil(len(layers) / abreast)
    below = 0.1 + 0.3 * any(grid.wind)
    width = abreast * (columns * unit + 0.2) + 1.1
    height = stacked * (max(rows * unit, 1) + 0.4 + below)
    figure = Plot((width, height))
    figure.subplots_adjust(
        0.1 / width, below / height, 1 - 1.1 / width, 1 - 0.4 / height, 0.05, 0.15 + below - 0.1
    )
    places = [figure.add_subplot(stacked, abreast, place + 1) for place in range(len(layers))]
    image = _draw_layers(places, layers, content, grid, unit)
    bar = figure.add_axes((1 - 1 / width, 0.1, 0.15 / width, 0.75))
    figure.colorbar(image, bar, label=content.label)
    return figure


def _layers(content: _Content, grid: Grid) -> list[int]:
    """Those that the arrows lead to."""
    policy = None if content.choices is None else content.choices.argmax(axis=1)
    return grid.layers_of(visited_states(content.facts.require_mdp(), policy))[:MOST_LAYERS]


def _draw_layers(
    places: list[Axes], layers: list[int], content: _Content, grid: Grid, unit: float
) -> Any:
    """On one scale. `unit` is a cell's side in inches. Returns an image for the colour bar."""
    states, values = _plotted_states(content.facts), np.full(len(content.numbers), np.nan)
    values[states] = content.numbers.reshape(len(values), -1).max(axis=1)[states]
    finite = np.ma.masked_invalid([grid.of(values, layer) for layer in layers]).compressed()
    scale = Normalize(*((finite.min(), finite.max() + 1e-9) if finite.size else (0, 1)))
    ramp = colormaps[content.colours].with_extremes(bad="#e8e8ec")
    for axes, layer in zip(places, layers, strict=True):
        image = axes.imshow(grid.of(values, layer), ramp, scale, interpolation="nearest")
        axes.set_axis_off()
        if grid.layers > 1:
            axes.set_title(grid.title(layer))
        walls = np.where((grid.cells == "#")[..., None], [60, 60, 70, 255], 0).astype(np.uint8)
        axes.imshow(walls, interpolation="nearest")
        if max(grid.cells.shape) <= _MOST_ARROWS:
            _mark_cells(axes, grid, layer, unit)
            _annotate(axes, grid, layer, image, content, unit)
    return image


def _mark_cells(axes: Axes, grid: Grid, layer: int, unit: float) -> None:
    """Holes, goals, coins, what exits pay, and the wind under each column."""
    symbols = grid.symbols(layer)
    write: Any = functools.partial(axes.text, ha="center", va="center", color="#444444")
    for row, column in np.argwhere(np.isin(symbols, list("HGC"))):
        write(column, row, symbols[row, column], size=28 * unit, weight="bold")
    plate = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": "#444444"}
    for row, column, pay in grid.exit_labels():
        write(column, row - 0.13, pay, size=16 * unit, weight="bold", bbox=plate)
    for column, strength in enumerate(grid.wind):
        if strength:
            gust = f"{'↑' if strength > 0 else '↓'}{abs(strength)}"
            write(column, len(symbols) - 0.42, gust, size=18 * unit, va="top")


def _annotate(
    axes: Axes, grid: Grid, layer: int, image: Any, content: _Content, unit: float
) -> None:
    """Arrows, numbers and frames."""
    values = image.get_array()
    live = ~np.ma.getmaskarray(values)
    rows, columns = np.nonzero(live)
    lightness = image.to_rgba(values.data)[..., :3][live] @ [0.3, 0.6, 0.1]
    ink = np.where(lightness > 0.5, "black", "white")
    numbered = max(grid.cells.shape) <= _MOST_NUMBERS
    if content.choices is not None:
        choices = grid.of(content.choices, layer)[live]
        prefers = (choices != choices[:, :1]).any(axis=1) & grid.standing(layer)[live]
        angle = grid.directions[choices[prefers].argmax(axis=1)] * np.pi / 2
        axes.quiver(
            columns[prefers], rows[prefers] - 0.13 * numbered, np.sin(angle), np.cos(angle),
            color=ink[prefers], pivot="middle", units="x", scale=2.3 if numbered else 1.4,
            width=0.05 if numbered else 0.1, headwidth=4, headlength=4, headaxislength=4,
        )  # fmt: skip
    if numbered:
        alone = content.choices is None
        for row, column, value, colour in zip(rows, columns, values[live], ink, strict=True):
            form = ".2f" if abs(value) < 1 else ".0f" if 100 < abs(value) < 1e5 else ".3g"
            down = 0 if alone and grid.cells[row, column] != EXIT else 0.3
            style: Any = {"size": (16 if alone else 13) * unit, "color": colour}
            text, x, y = format(value, form), float(column), float(row + down)
            axes.text(x, y, text, ha="center", va="center", **style)
    if content.wrong is not None:
        rows, columns = np.nonzero(grid.of(content.wrong, layer) & live)
        frame: Any = {"marker": "s", "facecolors": "none", "edgecolors": VERMILION}
        axes.scatter(columns, rows, (62 * unit) ** 2, linewidths=4 * unit, **frame)


def _by_state(axes: Axes, content: _Content) -> None:
    names, numbers = content.facts.action_names, content.numbers
    states = _plotted_states(content.facts)
    if numbers.ndim == 1:
        columns = {"the state": numbers}
    elif len(names) > len(LINES):
        columns = {"largest": numbers.max(axis=1)}
    else:
        columns = dict(zip(names, numbers.T, strict=True))
    for (name, values), colour, marker in zip(columns.items(), LINES, "os^vDPX", strict=False):
        size = 8 if len(states) < 30 else 3
        axes.plot(states, values[states], marker, color=colour, markersize=size, label=name)
    ticks = {"xticks": states} if len(states) <= 12 else {}
    axes.set(xlabel="state", ylabel=content.label, **ticks)
