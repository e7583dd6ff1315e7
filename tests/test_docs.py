import re
import runpy
from pathlib import Path

import pytest

import qcade

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text("utf-8")],
    ids=lambda page: page.name,
)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), names)
    assert names["env"].reset(seed=0)[0] in names["env"].observation_space


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    listed = re.findall(r"^\.\. auto\w+:: qcade\.(\w+)$", page, re.MULTILINE)
    assert sorted(listed) == sorted(qcade.__all__)


@pytest.mark.parametrize("name", ["own_map", "own_mdp", "own_agent", "cliff"])
def test_an_example_learns_its_world(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(ROOT / "examples" / f"{name}.py", run_name="__main__")
    assert names["report"].score > 0.97


@pytest.mark.slow
def test_a_loop_of_ones_own_sees_its_errors_shrink(tmp_path):
    path = ROOT / "examples" / "own_loop.py"
    names = runpy.run_path(path)
    checks = names["train"]()
    names["plot"](checks, tmp_path / "a.png")
    _, overestimation, regret = checks.T
    assert abs(overestimation[-1]) < abs(overestimation).max() / 4
    assert 0 <= regret[-1] < regret[0] / 20
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert len(path.read_text("utf-8").splitlines()) < 100
