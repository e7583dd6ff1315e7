"""Pictures as an animation, with no display."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

MOST_PIXELS = 2_000_000_000
_REST = 1500  # milliseconds on the last picture, before it loops


def save_gif(pictures: Iterable[np.ndarray], path: Path | BinaryIO, fps: float) -> None:
    animation = _Animation(1000 / fps)
    with ThreadPoolExecutor(1) as beside:  # one picture is compressed while the next is drawn
        added = None
        for count, picture in enumerate(pictures):
            if count * picture.size // 3 > MOST_PIXELS:
                raise ValueError(
                    f"the GIF passes the limit of {MOST_PIXELS:,} pixels in all. "
                    "Use a smaller world or a shorter time limit"
                )
            image = Image.fromarray(picture)
            if added:
                added.result()
            added = beside.submit(animation.add, image)
        assert added
        added.result()
    if isinstance(path, Path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(animation.finish())
    else:
        path.write(animation.finish())


class _Animation:
    """Stores only what each frame changes. Pillow's `save_all` is far slower at finding that."""

    def __init__(self, interval: float) -> None:
        self._interval, self._duration = interval, 0.0
        self._blocks: list[bytes] = []
        self._shown: Any = None

    def add(self, picture: Image.Image) -> None:
        image: Any = picture.quantize(255, Image.Quantize.FASTOCTREE)
        clear = image.getextrema()[1] + 1  # a spare colour, through which the frame before shows
        image.putpalette([*image.getpalette()[: 3 * clear], 0, 0, 0])
        colours = np.asarray(image.convert("RGBA")).view(np.uint32)[..., 0]
        if self._shown is None:
            self._blocks += GifImagePlugin.getheader(image.copy(), info={"loop": 0})[0]
            self._frame = image, (0, 0), clear
        elif box := Image.fromarray(changed := colours != self._shown).getbbox():
            self._write()
            image.paste(clear, mask=Image.fromarray(~changed))
            self._frame = image.crop(box), box[:2], clear
        self._shown = colours
        self._duration += self._interval

    def finish(self) -> bytes:
        self._duration += _REST - self._interval
        self._write()
        return b"".join([*self._blocks, b";"])

    def _write(self) -> None:
        image, offset, clear = self._frame
        self._blocks += GifImagePlugin.getdata(
            image, offset, duration=self._duration, transparency=clear, include_color_table=True
        )
        self._duration = 0.0
