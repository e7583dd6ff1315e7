"""Values, policies and errors: on the map where a world is a grid, and otherwise by state."""

import functools
import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from qcade.envs.description import Grid
from qcade.envs.render.colours import LINES, VERMILION
from qcade.evaluation.answer_key import policy_values, probabilities_of
from qcade.evaluation.inspection import EnvFacts
from qcade.evaluation.policies import as_policy
from qcade.evaluation.policy import Policy
from qcade.mdp.policy_evaluation import PolicyValues
from qcade.mdp.returns import visited_states
from qcade.mdp.solver import solve_mdp
from qcade.plots.figure import Plot

MOST_LAYERS = 8
_GAMMA = 0.99  # for a policy that has neither values nor a discount
_MOST_ARROWS, _MOST_NUMBERS, _MOST_POINTS = 60, 14, 5000  # cells a side, twice; and states


def plot_values(agent: Any, env: Any, gamma: float | None = None) -> Plot:
    """The value and greedy action of each state.

    Args:
        agent: Any policy that `evaluate` takes. One without action values is shown with its exact
            values and its likeliest actions.
        env: Anything that `evaluate` takes, with an answer key and one level.
        gamma: The discount of those exact values. By default it is the agent's own, or 0.99.
    """
    policy = as_policy(agent, env)
    if policy.has_values:
        q = policy.q(_plotted_states(policy.facts))
        return _plot(policy.facts, q, q, None, "value", "viridis")
    own = _exact_values(policy, gamma)
    label = f"exact value at γ = {own.gamma:g}"
    return _plot(policy.facts, probabilities_of(policy), own.v, None, label, "viridis")


def plot_errors(agent: Any, env: Any, gamma: float | None = None) -> Plot:
    """Each state's largest distance from Q*. A frame marks a greedy action that is worse.

    Args:
        agent: As for `plot_values`. For one without action values, it shows how far the policy's
            exact value falls short of V*.
        env: As for `plot_values`.
        gamma: The discount of Q*. By default it is the agent's own, or 0.99 if it has no values.
    """
    policy = as_policy(agent, env)
    facts = policy.facts
    if not policy.has_values:
        own, table = _exact_values(policy, gamma), probabilities_of(policy)
        exact, label = solve_mdp(facts.require_mdp(), own.gamma), f"V* − V at γ = {own.gamma:g}"
        lost = np.subtract(exact.v, own.v, out=np.zeros_like(own.v), where=exact.v > own.v)
        return _plot(facts, table, lost, exact.mistakes(table), label, "Blues")
    if (gamma := policy.gamma if gamma is None else gamma) is None:
        raise ValueError("give the gamma that these values were learned with")
    q, exact = policy.q(_plotted_states(facts)), solve_mdp(facts.require_mdp(), gamma)
    return _plot(facts, q, np.abs(q - exact.q), exact.mistakes(q), "|Q − Q*|", "Blues")


def _exact_values(policy: Policy, gamma: float | None) -> PolicyValues:
    gamma = policy.gamma if gamma is None else gamma
    return policy_values(policy, policy.facts.env, _GAMMA if gamma is None else gamma)


def _plotted_states(facts: EnvFacts) -> np.ndarray:
    states = visited_states(facts.require_mdp())
    return states if facts.description.grid else states[:: 1 + len(states) // _MOST_POINTS]


def _plot(
    facts: EnvFacts, q: np.ndarray, shown: np.ndarray, wrong: np.ndarray | None, label: str,
    colours: str,
) -> Plot:  # fmt: skip
    """The arrows follow `q`. `shown` is [S, A] or [S]."""
    shown = shown.reshape(len(shown), -1)
    mdp, grid, policy = facts.require_mdp(), facts.description.grid, q.argmax(axis=1)
    states = _plotted_states(facts)
    if grid is None:
        return _by_state(facts, shown, states, label)
    values = np.full(mdp.num_states, np.nan)
    values[states] = shown.max(axis=1)[states]
    layers = grid.layers_of(visited_states(mdp, policy))[:MOST_LAYERS]
    finite = np.ma.masked_invalid([grid.of(values, layer) for layer in layers]).compressed()
    scale = Normalize(*((finite.min(), finite.max() + 1e-9) if finite.size else (0, 1)))

    (rows, columns), abreast = grid.cells.shape, min(len(layers), 2)
    unit, stacked = min(0.7, 7 / max(rows, columns)), math.ceil(len(layers) / abreast)
    width, height = abreast * (columns * unit + 0.2) + 1.1, stacked * (max(rows * unit, 1) + 0.5)
    figure = Plot((width, height))
    figure.subplots_adjust(0.1 / width, 0.1 / height, 1 - 1.1 / width, 1 - 0.4 / height, 0.05, 0.15)
    ramp = colormaps[colours].with_extremes(bad="#e8e8ec")
    for place, layer in enumerate(layers, 1):
        axes = figure.add_subplot(stacked, abreast, place)
        image = axes.imshow(grid.of(values, layer), ramp, scale, interpolation="nearest")
        axes.set_axis_off()
        axes.set_title(grid.title(layer))
        _annotate(axes, grid, layer, image, policy, wrong, unit)
    figure.colorbar(image, figure.add_axes((1 - 1 / width, 0.1, 0.15 / width, 0.75)), label=label)
    return figure


def _annotate(
    axes: Axes, grid: Grid, layer: int, image: Any, policy: np.ndarray, wrong: np.ndarray | None,
    unit: float,
) -> None:  # fmt: skip
    symbols, values, side = grid.symbols(layer), image.get_array(), max(grid.cells.shape)
    walls = np.where((symbols == "#")[..., None], [60, 60, 70, 255], 0).astype(np.uint8)
    axes.imshow(walls, interpolation="nearest")
    if side > _MOST_ARROWS:
        return
    write: Any = functools.partial(axes.text, ha="center", va="center")
    for row, column in np.argwhere(np.isin(symbols, list("HGC"))):
        write(column, row, symbols[row, column], size=28 * unit, weight="bold", color="#444444")
    live = ~np.ma.getmaskarray(values)
    rows, columns = np.nonzero(live)
    lightness = image.to_rgba(values[live].data)[:, :3] @ [0.3, 0.6, 0.1]
    ink = np.where(lightness > 0.5, "black", "white")
    angle = grid.directions[grid.of(policy, layer)[live]] * np.pi / 2
    lift = 0.13 if side <= _MOST_NUMBERS else 0  # of the arrows, to make room for the numbers
    axes.quiver(
        columns, rows - lift, np.sin(angle), np.cos(angle), color=ink, pivot="middle", units="x",
        scale=2.3 if lift else 1.4, width=0.05 if lift else 0.1, headwidth=4,
        headlength=4, headaxislength=4,
    )  # fmt: skip
    if lift:
        for row, column, value, colour in zip(rows, columns, values[live], ink, strict=True):
            form = ".2f" if abs(value) < 1 else ".0f" if 100 < abs(value) < 1e5 else ".3g"
            write(column, row + 0.3, format(value, form), size=13 * unit, color=colour)
    if wrong is not None:
        rows, columns = np.nonzero(grid.of(wrong, layer) & live)
        frame: Any = {"marker": "s", "facecolors": "none", "edgecolors": VERMILION}
        axes.scatter(columns, rows, (62 * unit) ** 2, linewidths=4 * unit, **frame)


def _by_state(facts: EnvFacts, shown: np.ndarray, states: np.ndarray, label: str) -> Plot:
    figure = Plot((6.4, 3.8), layout="constrained")
    axes, names = figure.add_subplot(), facts.action_names
    if shown.shape[1] != len(names):
        columns = {"the policy": shown[:, 0]}
    elif len(names) > len(LINES):
        columns = {"largest": shown.max(axis=1)}
    else:
        columns = dict(zip(names, shown.T, strict=True))
    for (name, values), colour, marker in zip(columns.items(), LINES, "os^vDPX", strict=False):
        size = 8 if len(states) < 30 else 3
        axes.plot(states, values[states], marker, color=colour, markersize=size, label=name)
    axes.set(xlabel="state", ylabel=label, **({"xticks": states} if len(states) <= 12 else {}))
    figure.legend(loc="outside right center", frameon=False)
    return figure
