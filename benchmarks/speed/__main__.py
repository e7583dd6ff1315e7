"""Runs each comparison, one side after the other, and prints the ratios as Markdown."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import tyro

from qcade.benchmarks.release import unpack_release
from qcade.benchmarks.speed import comparisons
from qcade.benchmarks.speed.comparisons import COMPARISONS, OURSELVES, RELEASE, Call, Comparison
from qcade.jit import cache_folder

Measurement = tuple[float, float]  # the figure, and the process's peak memory in MB


def main(
    only: str = "",
    skip: tuple[str, ...] = (),
    rounds: int = 3,
    python: str = sys.executable,
    peers: Path | None = None,
) -> None:
    """Time qcade beside its peers. Let nothing else run meanwhile.

    Args:
        only: Run only the rows whose name contains this.
        skip: Leave out the rows with these peers.
        rounds: How often the two sides take turns. Each keeps its best.
        python: The Python, 3.12 or 3.13, with which to make the peers' virtual environment.
        peers: That environment's folder. By default it is in qcade's cache.
    """
    chosen = [
        row for row in COMPARISONS if only.lower() in row.name.lower() and row.peer not in skip
    ]
    if not chosen:
        sys.exit(f"no row's name contains {only!r}")
    home = (peers or cache_folder() / "peers").absolute()
    theirs = with_sbx = ""
    if any(row.peer not in ("", OURSELVES) and row.module == "ours" for row in chosen):
        theirs = _install(python, home, comparisons.REQUIREMENTS)
    if any(row.peer == "SBX" for row in chosen):
        with_sbx = _install(sys.executable, home / "sbx", comparisons.SBX, sees_ours=True)
    print("| Path | qcade | Peer | Its figure | Ratio | Target | Met |", "|---" * 7 + "|", sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(__file__).parent, Path(folder, "speed"))  # for the peers to import
        for row in chosen:
            module, ours, peer = f"{__package__}.{row.module}", [], []
            for _ in range(max(1, rounds)):
                ours.append(_measure(sys.executable, module, row.ours, folder))
                if row.peer == RELEASE:
                    release = unpack_release(home / "release")
                    peer.append(_measure(sys.executable, "speed.both", row.theirs, folder, release))
                elif row.module == "networks" or row.peer == OURSELVES:
                    runner = with_sbx if row.peer == "SBX" else sys.executable
                    peer.append(_measure(runner, module, row.theirs, folder))
                elif row.peer:
                    peer.append(_measure(theirs, "speed.peers", row.theirs, folder))
            if row.gpu_target and _has_gpu():
                row = row._replace(target=row.gpu_target)
            best = max if row.unit == "/s" else min
            print(table_row(row, best(ours), best(peer, default=None)), flush=True)


def table_row(row: Comparison, ours: Measurement, theirs: Measurement | None) -> str:
    if theirs is None:
        cells, met = ["", "", "", f"under {row.target:g} {row.unit}"], ours[0] < row.target
    else:
        ratio = ours[0] / theirs[0] if row.unit == "/s" else theirs[0] / ours[0]
        cells = [
            row.peer,
            _figure(row, theirs),
            f"{ratio:,.{1 + (ratio < 1)}f}×",
            f"{row.target:g}×",
        ]
        met = ratio >= row.target
    return f"| {' | '.join([row.name, _figure(row, ours), *cells, 'yes' if met else 'no'])} |"


def _figure(row: Comparison, measurement: Measurement) -> str:
    figure, memory = measurement
    if row.unit == "B":
        return f"{figure / 1e3:.3g} kB a step"
    if row.unit == "%":
        return f"{figure:.0f} %"
    if row.unit == "s":
        elsewhere = "added_import", "added_by_a_seed", "command", "first_run", "viewer"
        in_process = row.ours[0] not in elsewhere
        return f"{figure:.3g} s" + f", {memory:,.0f} MB" * in_process
    size, prefix = next(pair for pair in ((1e6, "M"), (1e3, "k"), (1, "")) if figure >= pair[0])
    return f"{figure / size:.3g}{prefix}/s"


def _has_gpu() -> bool:
    from qcade.agents.deep import devices

    return devices.resolve("auto").type == "cuda"  # as the deep rows pick their device


def _measure(
    python: str, module: str, call: Call, folder: str, path: Path | None = None
) -> Measurement:
    # These two would hold OpenBLAS to a slower kernel than the machine's own.
    env = {
        k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    env.update({"PYTHONPATH": str(path)} if path else {})
    command = [python, "-m", module, json.dumps(call)]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{call} failed:\n{done.stderr}")
    figure, memory = json.loads(done.stdout.splitlines()[-1])
    return figure, memory


def _install(python: str, folder: Path, requirements: list[str], sees_ours: bool = False) -> str:
    theirs = folder / "bin" / "python"
    try:
        if not theirs.exists():
            if not sees_ours:
                recent = "import sys; sys.exit(sys.version_info < (3, 12))"
                subprocess.run([python, "-c", recent], check=True)
            subprocess.run([python, "-m", "venv", folder], check=True)
        if sees_ours:
            link = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
            (next(folder.glob("lib/*/site-packages")) / "qcade.pth").write_text(link)
        subprocess.run([theirs, "-m", "pip", "install", "--quiet", *requirements], check=True)
    except (OSError, subprocess.CalledProcessError):
        sys.exit(
            f"could not install the peers in {folder}. They need a package index, and --python "
            "3.12 or 3.13. --skip leaves rows out"
        )
    return str(theirs)


if __name__ == "__main__":
    tyro.cli(main)
