"""Vector columns: Arrow lists, and the struct in which Spark keeps dense and sparse vectors."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.data.schema import Column
from spark_rotforest.core.errors import InputError

VECTOR_FIELDS = {"size", "indices", "values"}

_NULL = -1


def vector_lengths(array: pa.Array) -> np.ndarray:
    """Each row's length, or -1 for a null."""
    if pa.types.is_struct(array.type):
        return pc.coalesce(pc.struct_field(array, "size").cast(pa.int64()), _counts(_values(array))).to_numpy()
    return _counts(array).to_numpy()


def read_vectors(array: pa.Array, column: Column) -> Any:
    """A matrix with NaN in null rows. It is sparse unless every cell is given."""
    lengths, shape = vector_lengths(array), (len(array), column.length)
    is_null = lengths == _NULL
    wrong = lengths[(lengths != column.length) & ~is_null]
    if len(wrong):
        raise InputError(
            f"Column {column.name!r} has a vector of length {wrong[0]} where length {column.length} is expected. "
            "Give every row the same features, in training and in scoring."
        )
    if is_null.all():
        return np.broadcast_to(np.nan, shape)
    values = _values(array).flatten().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if len(values) == shape[0] * shape[1]:
        return values.reshape(shape)
    return _to_sparse(array, values, is_null, shape)


def _to_sparse(array: pa.Array, values: np.ndarray, is_null: np.ndarray, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array  # slow to import, and dense data never needs it

    counts = np.where(is_null, shape[1], _counts(_values(array)).to_numpy())
    starts = np.concatenate([[0], np.cumsum(counts)])
    cells = np.full(starts[-1], np.nan)
    cells[np.repeat(~is_null, counts)] = values
    slots = np.arange(starts[-1]) - np.repeat(starts[:-1], counts)
    if pa.types.is_struct(array.type):
        indices = pc.struct_field(array, "indices").cast(pa.list_(pa.int64()))
        is_sparse = pc.struct_field(array, "size").is_valid().to_numpy(zero_copy_only=False)
        slots[np.repeat(is_sparse, counts)] = indices.flatten().to_numpy()
    matrix = csr_array((cells, slots, starts), shape=shape)
    matrix.check_format()  # SciPy would otherwise write through a bad index
    return matrix


def _values(array: pa.Array) -> pa.Array:
    return pc.struct_field(array, "values") if pa.types.is_struct(array.type) else array


def _counts(lists: pa.Array) -> pa.Array:
    counts = lists if pa.types.is_null(lists.type) else pc.list_value_length(lists)
    return counts.cast(pa.int64()).fill_null(_NULL)
