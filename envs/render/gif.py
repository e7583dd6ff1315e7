"""Pictures as an animation, with no display."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image


def save_gif(pictures: Iterable[np.ndarray], path: Path, fps: float) -> None:
    frames = [
        Image.fromarray(picture).quantize(method=Image.Quantize.FASTOCTREE) for picture in pictures
    ]
    durations = [1000 / fps] * (len(frames) - 1) + [1500]  # a rest on the last, before it loops
    path.parent.mkdir(parents=True, exist_ok=True)
    frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
