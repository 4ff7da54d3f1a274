"""How objects and encoded rows travel through Spark: as small binary cells.

Spark may put 10,000 cells in one Arrow batch whatever their size, so no cell is much larger than 4 KB.
"""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from spark_rotforest.core.rows import EncodedRows

_CELL_BYTES = 4096


def _cells(content: Any, cell_bytes: int) -> pa.Array:
    """Cut a buffer into binary cells, without copying."""
    buffer = pa.py_buffer(content)
    bounds = np.append(np.arange(0, buffer.size, cell_bytes), buffer.size).astype(np.int32)
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), buffer])


def _content(cells: pa.Array) -> pa.Buffer:
    """The cells' bytes end to end, without copying."""
    bounds = np.frombuffer(cells.buffers()[1], np.int64 if cells.type == pa.large_binary() else np.int32)
    return cells.buffers()[2][int(bounds[cells.offset]) : int(bounds[cells.offset + len(cells)])]


def pack_object(item: Any) -> dict[str, pa.Array]:
    """Columns `cell` and `last`, which must stay in order. These pickles never leave the application."""
    cells = _cells(pickle.dumps(item, protocol=5), _CELL_BYTES)
    return {"cell": cells, "last": pa.array(np.arange(len(cells)) == len(cells) - 1)}


def unpack_objects(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    pending: list[pa.Buffer] = []
    for batch in batches:
        cells, start = batch["cell"], 0
        for end in (np.flatnonzero(batch["last"].to_numpy(zero_copy_only=False)) + 1).tolist():
            yield pickle.loads(b"".join([*pending, _content(cells[start:end])]))
            pending, start = [], end
        if start < len(cells):
            pending.append(_content(cells[start:]))


def _record(n_columns: int) -> np.dtype:
    return np.dtype([("features", "f4", (n_columns,)), ("labels", "u2"), ("hashes", "u8"), ("weights", "f4")])


def pack_rows(rows: EncodedRows) -> pa.Array:
    """Cells of whole rows, which may arrive in any order."""
    records = np.zeros(len(rows.labels), _record(rows.features.shape[1]))
    for name, values in rows._asdict().items():
        if values is not None:
            records[name] = values
    return _cells(records.view(np.uint8), max(_CELL_BYTES // records.itemsize, 1) * records.itemsize)


def unpack_rows(cells: pa.Array, n_columns: int, weighted: bool) -> EncodedRows:
    records = np.frombuffer(_content(cells), _record(n_columns))
    return EncodedRows(
        records["features"], records["labels"], records["hashes"], records["weights"] if weighted else None
    )
