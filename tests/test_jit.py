"""What qcade asks of Numba's internals, and the cache of compiled code."""

import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from qcade.jit import copy_back, inlined, kernel, local_copy, prefetch, specialised

cached = pytest.mark.skipif("NUMBA_BOUNDSCHECK" in os.environ, reason="checked code is not cached")

SUMS = """
import numpy as np
from qcade.mdp.sampling import accumulate
for dtype in (np.float64, np.float32):
    sums = np.zeros(2, dtype)
    accumulate(np.array([0, 2]), np.array([1, 2], dtype), sums)
    assert sums.tolist() == [1, 3]
print(sum(accumulate.stats.cache_hits.values()))
"""

RULE = """
from qcade.agents.tabular import TabularAgent
from qcade.jit import inlined

@inlined
def constant(agent, now, step):
    agent.q[step.state, step.action] = {value}
    return 0.0, 0.0

class Agent(TabularAgent):
    name, update = "constant", constant
"""

LEARN = """
import gymnasium as gym, qcade
from {module} import {kind} as Agent
agent = Agent(gym.make("qcade/Mushrooms-v0"), learning_rate=0)
agent.step()
print(agent.q.max())
"""


def run(program, folder):
    environment = {**os.environ, "QCADE_CACHE_DIR": str(folder / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-B", "-c", program]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return float(done.stdout)


def test_a_helper_is_called_from_python_and_from_kernels():
    @inlined
    def double(x):
        return 2 * x

    @kernel
    def quadruple(x):
        return double(double(x))

    assert quadruple(3) == 12
    assert not double.signatures  # no machine code of its own yet
    assert (double(1.5), quadruple(1.5)) == (3, 6)


def truncate(files):
    for file in files:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def garble_the_code(files):
    for file in files:
        content = bytearray(file.read_bytes())
        content[600:700] = bytes(byte ^ 255 for byte in content[600:700])
        file.write_bytes(content)


def swap(files):
    contents = [file.read_bytes() for file in files]
    for file, content in zip(files, reversed(contents), strict=True):
        file.write_bytes(content)


@cached
def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path):
    assert run(SUMS, tmp_path) == 0
    for damage, files in (
        (truncate, "*.nbi"),
        (truncate, "*.nbc"),
        (garble_the_code, "*.nbc"),
        (swap, "*.nbc"),
    ):
        damage(list(tmp_path.rglob(files)))
        assert run(SUMS, tmp_path) == 0
    assert run(SUMS, tmp_path) == 2


@cached
@pytest.mark.slow
def test_a_users_rule_neither_goes_stale_nor_outlives_its_file(tmp_path):
    for value in (1, 2):
        (tmp_path / "mine.py").write_text(RULE.format(value=value))
        assert run(LEARN.format(module="mine", kind="Agent"), tmp_path) == value
    assert not any(b"mine" in file.read_bytes() for file in tmp_path.rglob("*.nbi"))
    (tmp_path / "mine.py").unlink()
    assert run(LEARN.format(module="qcade", kind="QLearning"), tmp_path) == 0


@cached
@pytest.mark.slow
def test_an_agent_of_ours_is_compiled_only_once(tmp_path):
    hits = "from qcade.agents.tabular.learning import step_on_model as s\n"
    program = LEARN.format(module="qcade", kind="DynaQ").replace(
        "agent.q.max()", "len(s.stats.cache_hits)"
    )
    assert [run(hits + program, tmp_path) for _ in range(2)] == [0, 1]


def test_a_rule_defined_again_in_one_process_is_the_new_one():
    for value in (1, 2):
        names = {}
        exec(RULE.format(value=value), names)
        agent = names["Agent"](gym.make("qcade/Mushrooms-v0"))
        agent.step()
        assert agent.q.max() == value


def test_a_copied_record_changes_nothing_until_it_is_copied_back():
    @kernel
    def add(records, amount):
        copy = local_copy(records[0])
        copy.total += amount
        before = records[0].total
        copy_back(records[0], copy)
        return before

    records = np.array([(1, 5.0)], np.dtype([("count", "i8"), ("total", "f8")], align=True))
    assert specialised(add, records, 0.0)(records, 2.0) == 5
    assert records.tolist() == [(1, 7)]


def test_a_prefetch_changes_nothing_and_is_safe_past_the_end():
    @kernel
    def first(numbers):
        prefetch(numbers, 10**12)
        return numbers[0]

    assert first(np.array([7.0])) == 7


def test_a_helper_is_compiled_once_for_all_constants():
    @inlined
    def double(number):
        return 2 * number

    @kernel
    def total():
        return double(1) + double(20)

    assert total() == 42
    assert len(double.helper.signatures) == 1
