"""Map files on the command line."""

from pathlib import Path

import pytest
from PIL import Image

CLIFF = "\n".join(["." * 12] * 3 + ["S" + "C" * 10 + "G"])


@pytest.mark.parametrize(
    ("line", "read"),
    [
        ("solve cliff.txt", "4×12, 10 coins, no holes"),
        ("train cliff.txt --steps 20000 --set legend=C:hole", "4×12, no coins, 10 holes"),
        ("solve CoinGrid --set layout=cliff.txt legend={'C':'wall'}", "4×12, no coins, no holes"),
    ],
)
def test_the_first_line_says_what_was_read(qcade, line, read):
    Path("cliff.txt").write_text(CLIFF)
    status, out, _ = qcade(line)
    assert (status, out.splitlines()[0], out.count(read)) == (0, f"cliff.txt: {read}", 1)


def test_exits_and_wind_are_told_beside_the_json_and_drawn(qcade):
    Path("map.csv").write_text("S,,10\n,#,-100")
    result = qcade("solve map.csv --json --gamma 1 --set wind=0,1,0")
    assert result.json["start_value"] == 8
    assert "2×3, no coins, no holes, 2 exits (+10, -100), wind in 1 column" in result.err
    assert "S→  →  +10\n ↑  # -100" in qcade("solve map.csv").out


def test_a_run_is_watched_in_a_map_that_needs_a_legend(qcade):
    Path("map.txt").write_text("S..\n.xG")
    assert qcade("train map.txt --steps 2000 --set legend=x:hole --out run").status == 0
    for options, frames in ("--world map.txt --set legend=x:hole", 4), ("--max-episode-steps 1", 2):
        assert qcade(f"watch run {options} --gif a.gif").status == 0
        with Image.open("a.gif") as gif:
            assert gif.n_frames == frames
    assert "--world" in qcade("watch run --set legend=x:hole").err
