"""Reading and writing a run folder's two files.

`run.json` names its arrays file by that file's hash and is replaced last, so at every moment the
folder holds a whole run: the old one or the new.
"""

import contextlib
import glob
import hashlib
import json
import os
import shutil
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import safetensors
import safetensors.numpy

RUN, DEMONSTRATIONS = "qcade-run", "qcade-demonstrations"
VERSIONS = {RUN: 1, DEMONSTRATIONS: 2}  # those written; every earlier one is read too
MANIFEST = "run.json"
MAX_MANIFEST_BYTES = 200_000_000

_CLUTTER = (".DS_Store", "._*", "desktop.ini", "Thumbs.db", "~$*")  # of file managers and Excel
_REREADINGS = 20
_LOCK, _SCRATCH = ".qcade-lock", ".saving-"
_PATIENCE = 30  # the seconds that one save waits for another
_REPLACING = 2  # the seconds that it waits for a file which someone has open
_NAMES = {RUN: "a run", DEMONSTRATIONS: "demonstrations"}

Arrays = dict[str, np.ndarray]


def check_destination(folder: Path, overwrite: bool, kind: str = RUN) -> None:
    """Refuse a place where saving would destroy something, or cannot succeed."""
    if (folder / MANIFEST).exists():
        if not overwrite:
            raise FileExistsError(
                f"{folder} already holds a run. Choose another folder, or ask to overwrite it"
            )
        with (folder / MANIFEST).open("rb") as file:  # our own files begin with their format
            beginning = file.read(64).decode("latin-1")
        if other := next((name for name in _NAMES if name != kind and name in beginning), None):
            raise FileExistsError(f"{folder} holds {_NAMES[other]}. Choose another folder")
    elif folder.is_file() or _holds_other_files(folder):
        raise FileExistsError(f"{folder} exists and is not a run folder. Choose another")
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise PermissionError(f"cannot save to {folder}: {nearest} is not a writable folder")


@contextlib.contextmanager
def locked(folder: Path, patience: float = _PATIENCE) -> Iterator[None]:
    """Keep other writers out. The system frees the lock of a process that is killed.

    The thread that holds it may take it again. Folders made for it go again if they stay empty.
    """
    made = [place for place in (folder, *folder.parents) if not place.exists()]
    lock = filelock.FileLock(folder.resolve() / _LOCK, is_singleton=True)
    try:
        while True:
            with contextlib.suppress(FileNotFoundError):  # its last holder just removed the folder
                lock.acquire(patience)
                break
    except filelock.Timeout:
        raise FileExistsError(f"{folder} is in use: another process is saving to it") from None
    except OSError as error:
        raise OSError(f"cannot save to {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with contextlib.suppress(OSError):  # on Windows, releasing removes it
                os.unlink(lock.lock_file)
        lock.release()
        with contextlib.suppress(OSError):
            for place in made:
                place.rmdir()


@contextlib.contextmanager
def reserved(folder: Path, overwrite: bool, kind: str = RUN, patience: float = 0) -> Iterator[None]:
    """A folder that can take a run, and that nobody else saves to meanwhile."""
    check_destination(folder, overwrite, kind)
    with locked(folder, patience):
        check_destination(folder, overwrite, kind)  # another may have saved in between
        yield


def write(
    folder: Path, manifest: dict[str, Any], arrays: Arrays, overwrite: bool, kind: str = RUN
) -> None:
    with reserved(folder, overwrite, kind, _PATIENCE):
        scratch = folder / _SCRATCH
        try:
            scratch.mkdir(exist_ok=True)
            name = _fill(scratch, {"format": kind, "version": VERSIONS[kind], **manifest}, arrays)
            for each in (name, MANIFEST):
                replace(scratch / each, folder / each)
            for path in set(folder.glob(_arrays_name("*"))) - {folder / name}:
                discard(path)
        except (OSError, safetensors.SafetensorError) as error:
            cause = getattr(error, "strerror", None) or str(error).rpartition("I/O error: ")[2]
            raise OSError(f"cannot save to {folder}: {cause}") from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def replace(source: Path, target: Path) -> None:
    """Windows refuses while the target is open, as it is for a moment in a virus scanner."""
    ends = time.monotonic() + _REPLACING
    while time.monotonic() < ends:
        with contextlib.suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.01)
    raise PermissionError(
        f"{target} cannot be replaced. If it is open in a program such as Excel, close it"
    )


def discard(path: Path) -> None:
    """Remove a file that is out of date. One that is open on Windows stays until the next save."""
    with contextlib.suppress(FileNotFoundError, PermissionError):
        path.unlink()


def is_clutter(path: Path) -> bool:
    return any(map(path.match, _CLUTTER))


def _fill(scratch: Path, manifest: dict[str, Any], arrays: Arrays) -> str:
    """Put both files safely on disk, and return the name of the arrays' one."""
    path = scratch / "arrays"
    safetensors.numpy.save_file({k: np.ascontiguousarray(v) for k, v in arrays.items()}, path)
    digest = _digest(path)
    text = json.dumps({**manifest, "arrays_sha256": digest}, indent=2, allow_nan=False) + "\n"
    (scratch / MANIFEST).write_bytes(text.encode())
    with contextlib.suppress(OSError):  # a mounted drive may have no modes
        shutil.copymode(scratch / MANIFEST, path)  # safetensors would let only the owner read it
    for each in (path, scratch / MANIFEST):
        with each.open("r+b") as file:
            os.fsync(file.fileno())
    return path.replace(scratch / _arrays_name(digest)).name


def remove(folder: Path) -> None:
    """A run's own files, and the folder if nothing else is in it."""
    for path in (folder / MANIFEST, *folder.glob(_arrays_name("*"))):
        path.unlink()
    with contextlib.suppress(OSError):
        folder.rmdir()


def read(folder: Path, kind: str = RUN) -> tuple[dict[str, Any], Arrays]:
    if folder.name == MANIFEST and folder.is_file():
        folder = folder.parent
    for _ in range(_REREADINGS):  # a save may replace the arrays just as they are read
        with contextlib.suppress(_Missing, PermissionError):  # the latter on Windows
            return _read(folder, kind)
    return _read(folder, kind)


class _Missing(ValueError):
    pass


def _read(folder: Path, kind: str) -> tuple[dict[str, Any], Arrays]:
    if not folder.exists():
        raise FileNotFoundError(f"there is no run folder at {folder}")
    if not (folder / MANIFEST).is_file():
        raise ValueError(
            f"{folder} is not a run folder, which holds a {MANIFEST}. "
            "Pickles and zips are never opened"
        )
    with reading(folder):
        if (folder / MANIFEST).stat().st_size > MAX_MANIFEST_BYTES:
            raise ValueError(f"{MANIFEST} is past the limit of {MAX_MANIFEST_BYTES:,} bytes")
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] not in (RUN, DEMONSTRATIONS):
            raise ValueError(f"{MANIFEST} was not written by qcade")
        version = manifest["version"]
    if manifest["format"] != kind:
        raise ValueError(f"{folder} holds {_NAMES[manifest['format']]}, not {_NAMES[kind]}")
    if version not in range(1, VERSIONS[kind] + 1):
        raise ValueError(
            f"{folder} has format version {version!r}, and this qcade reads up to "
            f"{VERSIONS[kind]}. Upgrade qcade"
        )
    with reading(folder):
        path = folder / _arrays_name(bytes.fromhex(manifest["arrays_sha256"]).hex())
        try:
            if _digest(path) != manifest["arrays_sha256"]:
                raise ValueError(f"{path.name} does not match its checksum")
            return manifest, safetensors.numpy.load_file(path)
        except FileNotFoundError:
            missing = f"the run in {folder} is damaged: {path.name} is missing"
    raise _Missing(missing)


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Report whatever is wrong with a folder's contents as damage to it."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"the run in {folder} is damaged: {error} is missing") from None
    except MemoryError as error:
        raise ValueError(f"the run in {folder} needs more memory than there is: {error}") from None
    except json.JSONDecodeError as error:
        raise ValueError(
            f"the run in {folder} is damaged: {MANIFEST} is not JSON: {error}"
        ) from None
    except (
        ValueError, TypeError, OverflowError, safetensors.SafetensorError, IndexError, zlib.error,
        AssertionError, RecursionError, ZeroDivisionError,
    ) as error:  # fmt: skip
        raise ValueError(f"the run in {folder} is damaged: {error.__cause__ or error}") from None


def _holds_other_files(folder: Path) -> bool:
    """Anything but what a save makes, or leaves when it is killed."""
    ours = (MANIFEST, _LOCK, f"{_SCRATCH}*", _arrays_name("?" * 12))
    names = glob.glob("*", root_dir=folder, include_hidden=True)
    return not all(is_clutter(path) or any(map(path.match, ours)) for path in map(Path, names))


def _arrays_name(digest: str) -> str:
    return f"arrays-{digest[:12]}.safetensors"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
