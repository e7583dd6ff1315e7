import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

from qcade.envs.render import gif


def picture(*squares):
    drawn = np.full((20, 30, 3), (0, 64, 128), np.uint8)
    for left, colour in squares:
        drawn[5:9, left : left + 4] = colour
    return drawn


def test_a_gif_reads_back_as_its_pictures_and_a_repeat_only_lasts_longer():
    red, white = (255, 0, 0), (255, 255, 255)
    first, moved, both = picture((0, red)), picture((2, red)), picture((2, red), (26, white))
    gif.save_gif([first, moved, moved, both, first], file := io.BytesIO(), fps=10)
    frames = [
        (np.array(frame.convert("RGB")), frame.info["duration"])
        for frame in ImageSequence.Iterator(Image.open(file))
    ]
    assert np.array_equal([shown for shown, _ in frames], [first, moved, both, first])
    assert [duration for _, duration in frames] == [100, 200, 100, 1500]
    assert Image.open(file).info["loop"] == 0


def test_a_gif_past_the_limit_leaves_the_old_file(tmp_path, monkeypatch):
    monkeypatch.setattr(gif, "MOST_PIXELS", 1000)
    (path := tmp_path / "a.gif").write_text("old")
    with pytest.raises(ValueError, match="1,000 pixels"):
        gif.save_gif([picture()] * 3, path, fps=10)
    assert path.read_text() == "old"
