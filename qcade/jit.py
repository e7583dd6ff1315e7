"""How every hot loop is compiled, and where the compiled code is kept.

No other file leans on Numba's internals; lanes.py uses its public way to extend it. Run
tests/test_jit.py before raising the upper bound on its version.
"""

import contextlib
import dataclasses
import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba import extending
from numba.core import caching, cgutils, codegen, compiler, imputils, registry, serialize
from numba.core.typing.templates import AttributeTemplate
from numba.extending import intrinsic, overload

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the runtime (_nrt), passing arrays between helpers costs no reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def cache_folder() -> Path:
    """Where qcade keeps what it can recompute. Deleting it loses nothing."""
    return Path(os.environ.get("QCADE_CACHE_DIR") or platformdirs.user_cache_dir("qcade"))


@functools.cache
def source_digest(*places: Path) -> str:
    """A short hash of those files, and of the Python files below those folders."""
    digest = hashlib.sha256()
    for place in places:
        for path in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing and checks no index, and free the GIL in it."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return _compile(function, forceinline=True)


def outlined(function: Function) -> Function:
    """A helper with loops and many callers, whose copies would be slow to compile and to run."""
    return _compile(function, _Outlined, forceinline=False)


def by_class(function: Callable[..., Any]) -> Any:
    """As `functools.singledispatch`, for kernels: a named tuple's class picks the body to compile.

    A kernel that was handed a function instead could not be cached.
    """
    generic = functools.singledispatch(function)
    options = {**_OPTIONS, "forceinline": True, "pipeline_class": _pipeline(_ForLinking)}
    overload(generic, options, strict=False)(
        lambda *types: generic.dispatch(types[0].instance_class)
    )
    return generic


class Constants:
    """The base of a frozen dataclass of numbers, which kernels read as if they were written in.

    Its values are part of its type, so a kernel is compiled, and cached, for each set of them.
    """

    @functools.cached_property
    def _numba_type_(self) -> Any:
        return _ConstantsType(dataclasses.asdict(cast(Any, self)))

    def __getstate__(self) -> dict[str, Any]:
        return dataclasses.asdict(cast(Any, self))


class _ConstantsType(numba.types.Dummy):
    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values
        super().__init__(f"Constants_{hashlib.sha256(repr(values).encode()).hexdigest()[:16]}")


@extending.infer_getattr
class _ConstantsFields(AttributeTemplate):
    key = _ConstantsType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return numba.typeof(kind.values[name]) if name in kind.values else None


@extending.lower_getattr_generic(_ConstantsType)
def _constant_field(context: Any, builder: Any, kind: Any, _: Any, name: str) -> Any:
    return context.get_constant(numba.typeof(kind.values[name]), kind.values[name])


extending.register_model(_ConstantsType)(extending.models.OpaqueModel)
extending.unbox(_ConstantsType)(lambda _, value, __: extending.NativeValue(value))
imputils.lower_constant(_ConstantsType)(lambda context, *_: context.get_dummy_value())


def specialised(compiled: Function, *example: Any) -> Function:
    """The kernel for arguments of the example's types, which it then takes on trust.

    Working out the types costs more than a short kernel's own work, so callers in a Python loop
    do it once.
    """
    if numba.config.DISABLE_JIT:
        return compiled
    return cast(Any, compiled).compile(tuple(map(_type_of, example)))


_array_types: dict[tuple[np.dtype, int, int], Any] = {}


def _type_of(value: Any) -> Any:
    """As `numba.typeof`, which over arrays of records takes longer than making a whole env."""
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types([*map(_type_of, value)], type(value))
    if not isinstance(value, np.ndarray):
        return numba.typeof(value)
    if (kind := (value.dtype, value.ndim, value.flags.num)) not in _array_types:
        _array_types[kind] = numba.typeof(value)
    return _array_types[kind]


@intrinsic
def local_copy(_: Any, record: Any) -> Any:
    """A copy of a record that no array can alias, so that its fields stay in registers."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        copy = cgutils.alloca_once(builder, arguments[0].type.pointee)
        copy.align = 8
        cgutils.raw_memcpy(builder, copy, arguments[0], cgutils.intp_t(record.size), 1)
        return copy

    return record(record), build


@intrinsic
def copy_back(_: Any, record: Any, copy: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.raw_memcpy(builder, *arguments, cgutils.intp_t(record.size), 1)

    return numba.void(record, copy), build


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache. It is safe past the end."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, arguments[1:]), cgutils.voidptr_t)
        values = [address, *map(cgutils.int32_t, (0, 3, 1))]  # to read, into each cache, as data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, values)

    return numba.void(array, numba.uint64), build


prefetch: Any = (lambda *_: None) if numba.config.DISABLE_JIT else _prefetch


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would still unpickle, and then crash or compute nonsense."""

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        code = serialize.dumps(super().reduce(result))
        return hashlib.sha256(code).digest(), code

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        checksum, code = stored
        if hashlib.sha256(code).digest() != checksum:
            return None
        return super().rebuild(context, pickle.loads(code))


class _Cache(caching.FunctionCache):
    """Holds only qcade's own code, and takes whatever it cannot read for a miss."""

    _impl_class = _Checksummed

    def load_overload(self, types: Any, context: Any) -> Any:
        try:
            result = super().load_overload(types, context)
        except Exception:  # a damaged pickle may raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None
        # Processes that compile side by side may give one file's name to two signatures.
        return result if result and result.signature.args == tuple(types) else None

    def save_overload(self, types: Any, result: Any) -> None:
        if all(map(_is_own_type, types)):
            with contextlib.suppress(OSError):  # a full disk costs only the next start its time
                super().save_overload(types, result)


def _is_own_type(numba_type: Any) -> bool:
    """A user's named tuple brings in code that may change or vanish unseen by the cache."""
    if isinstance(numba_type, numba.types.BaseNamedTuple) and not _is_own(
        numba_type.instance_class
    ):
        return False
    return not isinstance(numba_type, numba.types.BaseTuple) or all(map(_is_own_type, numba_type))


def _is_own(definition: Any) -> bool:
    return str(definition.__module__).startswith("qcade.")


class _ForLinking(codegen.JITCodeLibrary):
    """Code that only other kernels call.

    They optimise it and make machine code of it. Doing so here too is slow and gains nothing.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        self._codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no code to give one
        return 0


class _Outlined(_ForLinking):
    def add_ir_module(self, module: ir.Module) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("noinline")
        super().add_ir_module(module)


@functools.cache
def _pipeline(library: type) -> type:
    class Pipeline(compiler.Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            return super().compile_extra(function)

    return Pipeline


class _Kernel(registry.CPUDispatcher):
    """Python calls this, and other kernels call its `helper`."""

    helper: Any

    @property
    def _numba_type_(self) -> Any:
        return self.helper._numba_type_


def _compile(function: Function, library: type = _ForLinking, **options: bool) -> Function:
    compiled = numba.njit(**_OPTIONS, **options)(function)
    if numba.config.DISABLE_JIT:
        return cast(Function, compiled)
    linked = {"no_cpython_wrapper": True, "pipeline_class": _pipeline(library)}
    helper = numba.njit(**_OPTIONS, **options, **linked)(function)
    # Left alone, Numba compiles a helper again for each constant that it is called with.
    template = helper.get_call_template
    helper.get_call_template = lambda args, kws: template([*map(numba.types.unliteral, args)], kws)
    compiled.__class__, compiled.helper = _Kernel, helper
    # The cache does not tell code that checks its indices from code that does not.
    if numba.config.BOUNDSCHECK or not _is_own(function):
        return cast(Function, compiled)

    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(compiled_folder(function.__module__.split(".")[1]))
    try:
        with contextlib.suppress(RuntimeError):  # nowhere to write: compile on each start
            compiled._cache = _Cache(function)
    finally:
        numba.config.CACHE_DIR = theirs
    return cast(Function, compiled)


def compiled_folder(subpackage: str) -> Path:
    """Named after all the source that its kernels can call into.

    Numba watches only a function's own file, so an edited helper would leave its callers stale.
    """
    return Path(numba.config.CACHE_DIR or cache_folder()) / "compiled" / _digest_for(subpackage)


@functools.cache
def _digest_for(subpackage: str) -> str:
    """Kernels call into their own subpackage of qcade, `mdp`, and the modules beside this one."""
    here, own = Path(__file__).parent, sys.modules[f"qcade.{subpackage}"]
    return source_digest(
        *sorted(here.glob("*.py")), here / "mdp", *map(Path, getattr(own, "__path__", []))
    )
