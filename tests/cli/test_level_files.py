import json
from pathlib import Path

import pytest


@pytest.fixture
def levels(qcade):
    Path("levels").mkdir()
    Path("levels/flat.txt").write_text("-----\n-----\nXXXXX\n")
    Path("levels/wide.txt").write_text("-" * 18 + "\nXXX" + "-" * 12 + "XXX\n")
    Path("levels/README.md").write_text("Two levels")


def rows(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_check_tells_what_can_be_finished(qcade, levels):
    flat, wide = rows(qcade("check levels --json"))
    # The flag, and four columns of progress, which take seven steps from a standstill.
    assert (flat["status"], flat["optimal_return"]) == ("can be finished", 10.393)
    # From the last third of column 3, a running jump lives for 13 steps of two thirds each.
    assert (wide["status"], wide["column"]) == ("cannot be finished", 12)
    Path("levels/typo.txt").write_text("--z--\nXXXXX")
    result = qcade("check levels")
    assert result.status == 1
    assert "unknown symbol 'z'" in result.out
    assert "1 of 3 can be finished" in result.out


def test_solve_takes_a_level_file(qcade, levels):
    report = qcade("solve levels/flat.txt --json").json
    assert report["mean_return"] == pytest.approx(10.393)
    assert report["start_value"] == pytest.approx(10.393)


def test_evaluate_gives_a_row_for_each_level_and_a_total(qcade, levels):
    assert qcade("train levels/flat.txt --steps 256 --out run").status == 0
    alone = qcade("evaluate run --world levels/flat.txt --json").json
    flat, wide, total = rows(qcade("evaluate run --world levels --json --csv scores.csv"))
    assert flat["mean_return"] == total["mean_return"] == alone["mean_return"]
    assert (wide["status"], total["levels"]) == ("cannot be finished", 1)
    assert len(Path("scores.csv").read_text("utf-8").splitlines()) == 4


def test_a_class_is_graded_under_one_look(qcade, levels):
    assert qcade("train levels/flat.txt --set look=plain --steps 256 --out run").status == 0
    notes = qcade("evaluate run --world levels/flat.txt --json").json["notes"]
    assert any("it was made with look" in note for note in notes)


@pytest.mark.parametrize("name", ["blank.txt", "blank.level", "blank.csv"])
@pytest.mark.parametrize("text", ["", " \n\n", "\ufeff,,\r\n"])
def test_an_empty_file_is_called_empty(qcade, name, text):
    Path(name).write_text(text, "utf-8")
    assert qcade(f"check {name} --json").json["error"] == f"{name} is empty"
    assert f"{name} is empty" in qcade(f"solve {name}").err
