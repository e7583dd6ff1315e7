"""Figures from Sutton and Barto."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from qcade.benchmarks import textbook
from qcade.envs.render.colours import ORANGE, SKY
from qcade.plots.curves import draw_series
from qcade.plots.figure import Plot

_FIGURES = {  # the experiment, a factor on the seeds, the axis and its range, and the best
    "cliff": (textbook.cliff, 1, "return while learning", (-100, 0), -13),
    "windy": (textbook.windy, 1, "steps in the episode", (0, 300), 15),
    "maximisation-bias": (textbook.maximisation_bias, 10, "% that go left", (0, 100), 5),
    "dyna": (textbook.dyna, 1, "steps in the episode", (0, 800), 14),
}


def textbook_figures(seeds: int) -> Iterator[tuple[str, Plot]]:
    for name, (experiment, times, label, span, best) in _FIGURES.items():
        figure, curves = Plot((6.4, 4), layout="constrained"), experiment(seeds * times)
        axes = figure.add_subplot()
        series = {key: (np.arange(1, y.shape[1] + 1), y) for key, y in curves.items()}
        meaning = "the least with ε = 0.1" if times > 1 else "optimum"
        draw_series(axes, series, best, meaning, "lower right" if best < 0 else "upper right")
        title = f"{name.replace('-', ' ').capitalize()}, {seeds * times:,} seeds"
        axes.set(title=title, xlabel="episode", ylabel=label, ylim=span)
        yield name, figure
    yield "random-walk", _random_walk(seeds)
    yield "blackjack", _blackjack()


def _random_walk(seeds: int) -> Plot:
    figure = Plot((11, 4.2), layout="constrained")
    short, long = figure.subplots(1, 2)
    errors = {key: (np.arange(y.shape[1]), y) for key, y in textbook.random_walk(seeds).items()}
    draw_series(short, errors, corner="upper right")
    short.set(title=f"Random walk of 5 states, {seeds:,} seeds", xlabel="episode")
    short.set(ylabel="RMS error", ylim=(0, 0.25))
    errors = {key: (textbook.WALK_RATES, y) for key, y in textbook.n_step_walk(seeds).items()}
    draw_series(long, errors, corner="lower left")
    long.set(title="n-step TD on a walk of 19 states", xlabel="learning rate α")
    long.set(ylabel="RMS error over the first 10 episodes", ylim=(0.1, 0.55))
    return figure


def _blackjack() -> Plot:
    figure, (hits, values) = Plot((11, 4.8), layout="constrained"), textbook.blackjack()
    figure.suptitle("Blackjack's optimal policy, with the exact value of each hand")
    colours, dealer = ListedColormap([SKY, ORANGE]), ["A", *map(str, range(2, 11))]
    for axes, usable in zip(figure.subplots(1, 2), (1, 0), strict=True):
        totals = np.arange(11, 22)[usable:]  # a usable ace makes at least 12
        axes.pcolormesh(range(10), totals, hits[usable, usable:], cmap=colours, alpha=0.6)
        for (row, column), value in np.ndenumerate(values[usable, usable:]):
            axes.text(column, totals[row], f"{value:z.2f}", ha="center", va="center", size=8)
        axes.set_xticks(range(10), dealer)
        axes.set(title="Usable ace" if usable else "No usable ace", yticks=totals)
        axes.set(xlabel="dealer showing", ylabel="player's sum", ylim=(10.5, 21.5))
        axes.spines[["top", "right"]].set_visible(False)
    keys = [Patch(color=colour, alpha=0.6) for colour in (SKY, ORANGE)]
    figure.legend(keys, ["stick", "hit"], loc="outside upper right", ncols=2, frameon=False)
    return figure
