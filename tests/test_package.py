import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import qcade

ROOT = Path(__file__).parents[1]


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_every_subpackage_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"][
        "packages"
    ]
    found = {
        ".".join(["qcade", *path.parent.relative_to(ROOT).parts]).replace("qcade.qcade", "qcade")
        for top in ("qcade", "envs", "agents", "benchmarks")
        for path in (ROOT / top).rglob("__init__.py")
    }
    assert set(listed) == found | {"qcade"}


def test_every_public_name_loads():
    assert [getattr(qcade, name).__name__ for name in qcade.__all__] == qcade.__all__


def test_importing_only_registers():
    assert not {"numba", "torch", "pygame", "scipy"} & modules_after("import qcade")


@pytest.mark.slow
def test_a_tabular_run_needs_no_torch_and_no_import():
    code = """
import gymnasium as gym
env = gym.make("qcade:qcade/CoinGrid-v0")
import qcade
qcade.evaluate(qcade.QLearning(env).learn(50_000), env)
"""
    assert not {"torch", "pygame"} & modules_after(code)
