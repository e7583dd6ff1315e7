"""Matplotlib figures. A notebook or `plt.show()` shows them, and `savefig` writes them."""

from qcade.plots.curves import plot_curves
from qcade.plots.maps import plot_errors, plot_values

__all__ = ["plot_curves", "plot_errors", "plot_values"]
