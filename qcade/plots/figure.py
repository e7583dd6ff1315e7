"""A figure that needs no pyplot, and so no display and no global state."""

import io

from matplotlib.figure import Figure


class Plot(Figure):
    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def as_text(label: object) -> str:
    """Matplotlib reads what stands between dollar signs as mathematics."""
    return str(label).replace("$", r"\$")
