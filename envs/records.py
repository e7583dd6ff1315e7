"""Keeps a record in registers for the length of a kernel."""

from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic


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
