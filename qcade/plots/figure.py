"""Figures are drawn without pyplot, so with no display. Only those for users are handed to it."""

import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_MOST_SAVED = 10  # that stay open, so that a loop which saves plots does not pile them up


class Plot(Figure):
    saved = False

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        super().savefig(*arguments, **keywords)
        self.saved = True

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()

    def _repr_mimebundle_(self, **_: Any) -> None:
        """A notebook is showing it as a cell's value, and would show it again if it stayed open."""
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)


def shown(figure: Plot) -> Plot:
    """Hand it to pyplot, so that `plt.show()` and a notebook show it."""
    from matplotlib import _pylab_helpers, pyplot

    figures = [manager.canvas.figure for manager in _pylab_helpers.Gcf.get_all_fig_managers()]
    for old in [each for each in figures if isinstance(each, Plot) and each.saved][:-_MOST_SAVED]:
        pyplot.close(old)
    adopt: Any = lambda **_: figure  # noqa: E731
    pyplot.figure(FigureClass=adopt)
    return figure


def axes_of(ax: Any) -> list[Axes]:
    """From one, or from a list or an array of them."""
    axes = np.ravel(np.array(ax, object)).tolist()
    if not (axes and all(isinstance(each, Axes) for each in axes)):
        raise ValueError(f"ax must be matplotlib Axes, or a list of them, not {type(ax).__name__}")
    return axes


def as_text(label: object) -> str:
    """Matplotlib reads what stands between dollar signs as mathematics."""
    return str(label).replace("$", r"\$")
