"""The figures of Sutton and Barto's cliff, wind, maximisation bias and Dyna maze."""

from collections.abc import Iterator

import numpy as np

from qcade.benchmarks import textbook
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
