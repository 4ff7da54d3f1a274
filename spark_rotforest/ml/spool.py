"""Encoded rows between the executors, and on a tree task's disk, so that only a tree's own rows are in memory."""

import threading
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa

from spark_rotforest.core.rows import EncodedRows, Keys
from spark_rotforest.ml.blocks import CELL_BYTES, from_cells, scratch_file, to_cells

_READ_BYTES = 8 << 20


def _record(n_columns: int, n_values: int) -> np.dtype:
    key = [("labels", "u2"), ("hashes", "u8"), ("weights", "f4"), ("values", "f4", (n_values,))]
    return np.dtype([("features", "f4", (n_columns,)), ("key", key)])


def pack_rows(rows: EncodedRows) -> pa.Array:
    """Cells of whole rows, which may arrive in any order."""
    n_values = 0 if rows.keys.values is None else rows.keys.values.shape[1]
    records = np.zeros(len(rows.features), _record(rows.features.shape[1], n_values))
    records["features"] = rows.features
    for name, values in rows.keys._asdict().items():
        records["key"][name] = 0 if values is None else values
    return to_cells(records.view(np.uint8), max(CELL_BYTES // records.itemsize, 1) * records.itemsize)


class Spool:
    """The core's RowStore."""

    def __init__(self, n_columns: int, n_values: int, weighted: bool) -> None:
        self._n_columns, self._weighted, self._lock = n_columns, weighted, threading.Lock()
        self._record, self._keys, self._features = _record(n_columns, n_values), scratch_file(), scratch_file()

        self._n_rows = 0

    def close(self) -> None:
        self._keys.close()
        self._features.close()

    def add(self, cells: pa.Array) -> None:
        records = np.frombuffer(from_cells(cells), self._record)
        self._n_rows += len(records)
        self._keys.write(records["key"].tobytes())
        self._features.write(np.ascontiguousarray(records["features"]).data)

    def keys(self) -> Iterator[Keys]:
        for piece in self._read(self._keys, self._record["key"]):
            labels, hashes, weights, values = (piece[name].copy() for name in Keys._fields)
            yield Keys(labels, hashes, weights if self._weighted else None, values if values.size else None)

    def features(self, places: np.ndarray | slice) -> np.ndarray:
        places = np.arange(self._n_rows)[places] if isinstance(places, slice) else places
        features, targets, at = np.empty((len(places), self._n_columns), np.float32), np.argsort(places), 0
        ascending, row = places[targets], np.dtype((np.void, 4 * self._n_columns))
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
