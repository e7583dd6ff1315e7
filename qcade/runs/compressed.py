"""Observations that stay compressed in memory, each by itself, so that any can be drawn at once."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

LEVEL = 3  # on frames it is as quick as 1 and a fifth smaller, and 4 takes twice as long
_LEAST_BYTES = 1024  # of a row that is worth compressing by itself
_BLOCK_BYTES = 8 << 20
_PIECE_BYTES = 16 << 10  # of a zlib stream, which unpacks to at most a thousand times as much


@dataclass(eq=False)
class CompressedRows:
    """Like an array, as far as `len`, `shape`, `dtype`, `nbytes`, slices and `take` go."""

    row_shape: tuple[int, ...]
    dtype: np.dtype
    streams: list[bytes] = field(default_factory=list, repr=False)

    @classmethod
    def from_stream(cls, data: np.ndarray, shape: tuple[int, ...], dtype: np.dtype) -> "Rows":
        """From one zlib stream of them all. Large ones are never all unpacked together."""
        rows, stream, pending = cls(shape[1:], dtype), zlib.decompressobj(), bytearray()
        size = row_bytes(rows)
        if not are_large(rows):
            return np.frombuffer(stream.decompress(data.data, shape[0] * size), dtype).reshape(
                shape
            )
        for start in range(0, len(data), _PIECE_BYTES):
            pending += stream.decompress(data[start : start + _PIECE_BYTES].data)
            while len(pending) >= size:
                rows.streams.append(zlib.compress(pending[:size], LEVEL))
                del pending[:size]
            if len(rows) > shape[0]:
                break
        return rows

    def __len__(self) -> int:
        return len(self.streams)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.row_shape

    @property
    def nbytes(self) -> int:
        """Once unpacked."""
        return len(self) * row_bytes(self)

    def append(self, row: Any) -> None:
        row = np.ascontiguousarray(row, self.dtype)
        if row.shape != (self.row_shape or (1,)):
            raise ValueError(f"observations differ in shape: {self.row_shape} and {row.shape}")
        self.streams.append(zlib.compress(row.tobytes(), LEVEL))

    def __getitem__(self, part: slice) -> "CompressedRows":
        return replace(self, streams=self.streams[part])

    def take(self, indices: Any, axis: int = 0) -> np.ndarray:
        size = row_bytes(self)
        unpacked = np.empty((len(indices), size), np.uint8)
        try:
            for row, index in zip(unpacked, indices, strict=True):
                row.data[:] = zlib.decompressobj().decompress(self.streams[index], size + 1)
        except (ValueError, zlib.error):
            raise ValueError("a stored observation is damaged") from None
        return unpacked.view(self.dtype).reshape(len(indices), *self.row_shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.take(range(len(self))).astype(dtype or self.dtype, copy=False)


Rows = np.ndarray | CompressedRows


def row_bytes(rows: Rows) -> int:
    return math.prod(rows.shape[1:]) * rows.dtype.itemsize


def are_large(rows: Rows) -> bool:
    return row_bytes(rows) >= _LEAST_BYTES


def slices(rows: Rows) -> Iterator[slice]:
    """That cover them, a few megabytes at a time."""
    count = _BLOCK_BYTES // max(1, row_bytes(rows)) + 1
    return (slice(start, start + count) for start in range(0, len(rows), count))


def joined(parts: Sequence[Rows], dtype: Any = None) -> Rows:
    """End to end, in that dtype or their common one, and compressed if they are large."""
    dtype = np.dtype(np.result_type(*{part.dtype for part in parts}) if dtype is None else dtype)
    rows = CompressedRows(parts[0].shape[1:], dtype)
    if not are_large(rows):
        return np.concatenate([np.asarray(part, dtype) for part in parts])
    for part in parts:
        if isinstance(part, CompressedRows) and part.dtype == dtype:
            rows.streams += part.streams
            continue
        for some in slices(part):
            for row in np.asarray(part[some]):
                rows.append(row)
    return rows
