"""An animation in a notebook's cell. It is plain HTML, so it needs no widgets and no display."""

import base64
import io
import sys
from collections.abc import Iterable

import numpy as np

from qcade.envs.render.gif import save_gif

MOST_FRAMES, MOST_BYTES = 100, 3_000_000


def in_notebook() -> bool:
    """Jupyter, Colab and editors' notebooks have a kernel. IPython in a terminal has none."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def show_inline(pictures: Iterable[np.ndarray], fps: float) -> None:
    """Of too many pictures, every second or fourth and so on is shown, and always the last."""
    frames, stride = _thinned(pictures)
    while True:
        save_gif(frames, gif := io.BytesIO(), max(fps / stride, min(fps, 4)))
        if gif.tell() <= MOST_BYTES or len(frames) <= 2:
            break
        frames, stride = [*frames[:-1:2], frames[-1]], 2 * stride
    source = "data:image/gif;base64," + base64.b64encode(gif.getvalue()).decode()
    about = f"An animation of {len(frames)} frames"
    html = f'<img src="{source}" alt="{about}" style="max-width: 100%">'
    sys.modules["IPython.display"].display({"text/html": html, "text/plain": about}, raw=True)


def _thinned(pictures: Iterable[np.ndarray]) -> tuple[list[np.ndarray], int]:
    frames, stride, last = [], 1, []
    for number, picture in enumerate(pictures):
        last = [picture]
        if number % stride == 0:
            frames.append(last.pop())
        if len(frames) == MOST_FRAMES:
            frames, stride, last = frames[::2], 2 * stride, [picture]
    return frames + last, stride
