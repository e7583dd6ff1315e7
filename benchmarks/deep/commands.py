"""The wall time of whole commands on all cores, ours and release 0.1.0's. Run nothing else."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tyro

from qcade.benchmarks.deep.pixels import SHORT_UPDATES, SHORTEST_UPDATES
from qcade.benchmarks.release import unpack_release

_NORMAL = "pretrain Platformer --set difficulty=normal --updates"
_COMMANDS = (  # whether it is the release's, the command, and a short one that compiles for it
    (True, "pretrain Platformer", "--levels 2 --updates 2"),
    (False, "pretrain Platformer", "--levels 2 --updates 2"),
    (False, f"{_NORMAL} {SHORT_UPDATES}", ""),
    (False, f"{_NORMAL} {SHORTEST_UPDATES}", ""),
    (False, "train Platformer", "--steps 1"),
    (True, "train Platformer --steps 1200000", "--steps 6000"),
)


def main(only: str = "") -> None:
    """Args:
    only: Time only the rows that contain this.
    """
    with tempfile.TemporaryDirectory() as folder:
        release = {"PYTHONPATH": str(unpack_release(Path(folder, "release")))}
        for is_release, command, warm_up in _COMMANDS:
            name = f"{'0.1.0' if is_release else 'now'}: qcade {command}"
            if only not in name:
                continue
            for more in dict.fromkeys([warm_up, ""]):
                words = f"-m qcade {command} {more} --json --out run --overwrite".split()
                began = time.perf_counter()
                done = subprocess.run(
                    [sys.executable, *words], cwd=folder, capture_output=True, check=True,
                    env=os.environ | (release if is_release else {}),
                )  # fmt: skip
            seconds, cleared = time.perf_counter() - began, json.loads(done.stdout)["success_rate"]
            print(f"{name}: {seconds:.0f} s, {cleared:.1%} of the test levels", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
