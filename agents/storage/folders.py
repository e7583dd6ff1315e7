"""Reading and writing a run folder's two files.

`run.json` names its arrays file by that file's hash and is replaced last, so at every moment the
folder holds a whole run: the old one or the new.
"""

import contextlib
import hashlib
import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

RUN, DEMONSTRATIONS = "qcade-run", "qcade-demonstrations"
VERSION = 1
MANIFEST = "run.json"
MAX_MANIFEST_BYTES = 200_000_000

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
    elif folder.exists() and (not folder.is_dir() or any(map(_is_foreign, folder.iterdir()))):
        raise FileExistsError(f"{folder} exists and is not a run folder. Choose another")
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise PermissionError(f"cannot save to {folder}: {nearest} is not a writable folder")


def write(
    folder: Path, manifest: dict[str, Any], arrays: Arrays, overwrite: bool, kind: str = RUN
) -> None:
    check_destination(folder, overwrite, kind)
    blob = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})
    digest = hashlib.sha256(blob).hexdigest()
    manifest = {"format": kind, "version": VERSION, **manifest, "arrays_sha256": digest}
    text = json.dumps(manifest, indent=2, allow_nan=False) + "\n"
    files = {_arrays_name(digest): blob, MANIFEST: text.encode()}

    try:
        _put(folder, files, digest)
    except OSError as error:
        raise OSError(f"cannot save to {folder}: {error.strerror or error}") from None


def _put(folder: Path, files: dict[str, bytes], digest: str) -> None:
    if folder.exists():
        replaced = set(folder.glob(_arrays_name("*"))) - {folder / _arrays_name(digest)}
        with _scratch(folder, files) as scratch:
            for name in files:
                os.replace(scratch / name, folder / name)
        for path in replaced:
            path.unlink(missing_ok=True)
    else:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _scratch(folder.parent, files) as scratch:
            scratch.rename(folder)  # fails, rather than overwrite, if another run got there first


def remove(folder: Path) -> None:
    """A run's own files, and the folder if nothing else is in it."""
    for path in (folder / MANIFEST, *folder.glob(_arrays_name("*"))):
        path.unlink()
    with contextlib.suppress(OSError):
        folder.rmdir()


def read(folder: Path, kind: str = RUN) -> tuple[dict[str, Any], Arrays]:
    if folder.name == MANIFEST and folder.is_file():
        folder = folder.parent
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
    if version != VERSION:
        raise ValueError(
            f"{folder} has format version {version!r}, and this qcade reads up to {VERSION}. "
            "Upgrade qcade"
        )
    with reading(folder):
        path = folder / _arrays_name(bytes.fromhex(manifest["arrays_sha256"]).hex())
        if not path.is_file():
            raise ValueError(f"{path.name} is missing")
        blob = path.read_bytes()
        if hashlib.sha256(blob).hexdigest() != manifest["arrays_sha256"]:
            raise ValueError(f"{path.name} does not match its checksum")
        return manifest, safetensors.numpy.load(blob)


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
        ValueError, TypeError, AttributeError, OverflowError,
        safetensors.SafetensorError, IndexError, zlib.error, AssertionError, RuntimeError,
        ZeroDivisionError,
    ) as error:  # fmt: skip
        raise ValueError(f"the run in {folder} is damaged: {error.__cause__ or error}") from None


def _is_foreign(path: Path) -> bool:
    """Anything but what a killed save may have left."""
    return not (path.match(".saving-*") or path.match(_arrays_name("?" * 12)))


def _arrays_name(digest: str) -> str:
    return f"arrays-{digest[:12]}.safetensors"


@contextlib.contextmanager
def _scratch(parent: Path, files: dict[str, bytes]) -> Iterator[Path]:
    """A hidden folder that holds the files, safely on disk."""
    scratch = parent / f".saving-{secrets.token_hex(6)}"
    scratch.mkdir()
    try:
        for name, content in files.items():
            with (scratch / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
