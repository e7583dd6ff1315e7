"""How every hot loop is compiled, and where the compiled code is kept."""

import contextlib
import functools
import hashlib
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the runtime (_nrt), passing arrays between helpers costs no reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def cache_folder() -> Path:
    """Where qcade keeps what it can recompute. Deleting it loses nothing."""
    return Path(os.environ.get("QCADE_CACHE_DIR") or platformdirs.user_cache_dir("qcade"))


@functools.cache
def source_digest(*folders: Path) -> str:
    """A short hash of the Python files below the folders."""
    digest = hashlib.sha256()
    for folder in folders:
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing and checks no index, and free the GIL in it."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return _compile(function, forceinline=True)


def by_class(function: Callable[..., Any]) -> Any:
    """As `functools.singledispatch`, for kernels: a named tuple's class picks the body to compile.

    A kernel that was handed a function instead could not be cached.
    """
    generic = functools.singledispatch(function)
    options = {**_OPTIONS, "forceinline": True}
    overload(generic, options, strict=False)(
        lambda *types: generic.dispatch(types[0].instance_class)
    )
    return generic


def specialised(compiled: Function, *example: Any) -> Function:
    """The kernel for arguments of the example's types, which it then takes on trust.

    Working out the types costs more than a short kernel's own work, so callers in a Python loop
    do it once.
    """
    if numba.config.DISABLE_JIT:
        return compiled
    return cast(Any, compiled).compile(tuple(numba.typeof(value) for value in example))


def _compile(function: Function, **options: bool) -> Function:
    compiled = numba.njit(**_OPTIONS, **options)(function)
    if numba.config.DISABLE_JIT:
        return cast(Function, compiled)
    # Left alone, Numba compiles a helper again for each constant that it is called with.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(
        [*map(numba.types.unliteral, args)], kws
    )
    if numba.config.BOUNDSCHECK:  # the cache does not tell checked code from unchecked
        return cast(Function, compiled)

    # Numba watches only a function's own file, so an edited helper would leave its callers stale.
    # The cache is therefore named after all the source that the function can call into.
    digest = source_digest(Path(__file__).parent, _top_folder(function))
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(theirs or cache_folder()) / "compiled" / digest)
    try:
        with contextlib.suppress(RuntimeError):  # nowhere to write: compile on each start
            compiled.enable_caching()
    finally:
        numba.config.CACHE_DIR = theirs
    return cast(Function, compiled)


def _top_folder(function: Callable[..., Any]) -> Path:
    """The folder of the subpackage of qcade that defines the function."""
    return Path(inspect.getfile(function)).parents[function.__module__.count(".") - 2]
