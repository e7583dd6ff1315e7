"""Pictures as an animation, with no display."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

MOST_PIXELS = 2_000_000_000


def save_gif(pictures: Iterable[np.ndarray], path: Path | BinaryIO, fps: float) -> None:
    frames: list[Image.Image] = []
    for picture in pictures:
        if len(frames) * picture.size // 3 > MOST_PIXELS:
            raise ValueError(
                f"the GIF passes the limit of {MOST_PIXELS:,} pixels in all. "
                "Use a smaller world or a shorter time limit"
            )
        # With a colour to spare, Pillow stores only what has changed since the last frame.
        frames.append(Image.fromarray(picture).quantize(255, Image.Quantize.FASTOCTREE))
    durations = [1000 / fps] * (len(frames) - 1) + [1500]  # a rest on the last, before it loops
    if isinstance(path, Path):
        path.parent.mkdir(parents=True, exist_ok=True)
    frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
