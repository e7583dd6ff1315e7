"""Release 0.1.0, as a peer to be timed against."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

_COMMIT = "d46e527"


def unpack_release(folder: Path) -> Path:
    """From git, unless it is there already. The folder goes on `PYTHONPATH`."""
    if not folder.exists():
        clone = Path(__file__).resolve().parents[1]
        done = subprocess.run(["git", "archive", _COMMIT], cwd=clone, capture_output=True)
        if done.returncode:
            sys.exit("timing against release 0.1.0 needs a git clone")
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
            archive.extractall(folder, filter="data")
    return folder
