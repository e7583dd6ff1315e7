"""Map files on the command line."""

from pathlib import Path

import pytest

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
