"""Encoded rows between the executors, and on a tree task's disk, so that only a tree's own rows are in memory."""

import threading
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa

from spark_rotforest.core.data.rows import EncodedRows, RowMetadata
from spark_rotforest.ml.transport.chunks import CHUNK_BYTES, from_chunks, scratch_file, to_chunks

_READ_BYTES = 8 << 20


def _record(n_columns: int, n_values: int, n_tables: int) -> np.dtype:
    key = [("labels", "u2"), ("hashes", "u8"), ("weights", "f4"), ("values", "f4", (n_values,))]
    return np.dtype([("features", "f4", (n_columns,)), ("key", [*key, ("levels", "u4", (n_tables,))])])


def pack_rows(rows: EncodedRows) -> pa.Array:
    """Chunks of whole rows, which may arrive in any order."""
    n_values, n_tables = (0 if each is None else each.shape[1] for each in (rows.metadata.values, rows.metadata.levels))
    records = np.zeros(len(rows.features), _record(rows.features.shape[1], n_values, n_tables))
    records["features"] = rows.features
    for name, values in rows.metadata._asdict().items():
        records["key"][name] = 0 if values is None else values
    return to_chunks(records.view(np.uint8), max(CHUNK_BYTES // records.itemsize, 1) * records.itemsize)


class SpillStore:
    """The core's RowStore."""

    def __init__(self, n_columns: int, n_values: int, n_tables: int, weighted: bool) -> None:
        self._n_columns, self._weighted, self._lock = n_columns, weighted, threading.Lock()
        self._record, self._metadata, self._features = (
            _record(n_columns, n_values, n_tables),
            scratch_file(),
            scratch_file(),
        )

        self._n_rows = 0

    def close(self) -> None:
        self._metadata.close()
        self._features.close()

    def add(self, chunks: pa.Array) -> None:
        records = np.frombuffer(from_chunks(chunks), self._record)
        self._n_rows += len(records)
        self._metadata.write(records["key"].tobytes())
        self._features.write(np.ascontiguousarray(records["features"]).data)

    def metadata(self) -> Iterator[RowMetadata]:
        for piece in self._read(self._metadata, self._record["key"]):
            labels, hashes, weights, values, levels = (piece[name].copy() for name in RowMetadata._fields)
            yield RowMetadata(
                labels,
                hashes,
                weights if self._weighted else None,
                values if values.size else None,
                levels if levels.size else None,
            )

    def features(self, indices: np.ndarray | slice) -> np.ndarray:
        indices = np.arange(self._n_rows)[indices] if isinstance(indices, slice) else indices
        features, targets, at = np.empty((len(indices), self._n_columns), np.float32), np.argsort(indices), 0
        ascending, row = indices[targets], np.dtype((np.void, 4 * self._n_columns))
        for piece in self._read(self._features, row):
            first, end = np.searchsorted(ascending, [at, at + len(piece)])
            features.view(row)[targets[first:end], 0] = piece[ascending[first:end] - at]
            at += len(piece)
        return features

    def _read(self, file: IO[bytes], dtype: Any) -> Iterator[np.ndarray]:
        at, step = 0, max(_READ_BYTES // dtype.itemsize, 1) * dtype.itemsize
        while True:
            with self._lock:
                file.seek(at)
                content = file.read(step)
            if not content:
                return
            yield np.frombuffer(content, dtype)
            at += step
