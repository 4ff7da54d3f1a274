"""How objects, rows and moments travel through Spark: as small binary chunks.

Spark 3.5 puts 10,000 chunks in an Arrow batch whatever their size, so no chunk is much larger than 4 KB.
"""

import os
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa

CHUNK_BYTES = 4096
_KEPT_IN_MEMORY = 64 << 20

Mapper = Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]


def to_chunks(content: Any, chunk_bytes: int = CHUNK_BYTES) -> pa.Array:
    """Cut a buffer into binary chunks, without copying."""
    buffer = pa.py_buffer(content)
    bounds = np.append(np.arange(0, buffer.size, chunk_bytes), buffer.size).astype(np.int32)
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), buffer])


def from_chunks(chunks: pa.Array) -> pa.Buffer:
    """The chunks' bytes end to end, without copying."""
    bounds = np.frombuffer(chunks.buffers()[1], np.int64 if chunks.type == pa.large_binary() else np.int32)
    return chunks.buffers()[2][int(bounds[chunks.offset]) : int(bounds[chunks.offset + len(chunks)])]


def pack_object(item: Any, tag: int) -> pa.RecordBatch:
    """Chunks that must stay in order. These pickles never leave the application."""
    chunks = to_chunks(pickle.dumps(item, protocol=5))
    return pa.record_batch(
        {"chunk": chunks, "last": np.arange(len(chunks)) == len(chunks) - 1, "tag": np.full(len(chunks), tag)}
    )


def unpack_objects(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    pending: list[pa.Buffer] = []
    for batch in batches:
        chunks, start = batch["chunk"], 0
        for end in (np.flatnonzero(batch["last"].to_numpy(zero_copy_only=False)) + 1).tolist():
            yield pickle.loads(b"".join([*pending, from_chunks(chunks[start:end])]))
            pending, start = [], end
        if start < len(chunks):
            pending.append(from_chunks(chunks[start:]))


def scratch_file() -> IO[bytes]:
    """In memory while small, then on the executor's disk. Having no name, it vanishes with a killed worker."""
    folder = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
    return tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY, dir=folder)


def after_input(function: Mapper) -> Mapper:
    """Hold back a function's output until its input is read.

    A worker that writes much while its socket is full of unread input can stall for good: some Linux kernels then
    drop the JVM's window updates.
    """

    def held_back(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with scratch_file() as file:
            layouts = [(batch.schema, file.write(batch.serialize())) for batch in function(batches)]
            deque(batches, maxlen=0)
            file.seek(0)
            for schema, size in layouts:
                yield pa.ipc.read_record_batch(pa.py_buffer(file.read(size)), schema)

    return held_back
