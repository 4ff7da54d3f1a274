"""From Arrow columns to a `Table` of raw cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.schema import Column, Kind, Schema
from spark_rotforest.core.table import Table
from spark_rotforest.core.vectors import read_vectors


def read_table(arrays: Sequence[pa.Array], schema: Schema) -> Table:
    """`arrays` holds the schema's columns, in order."""
    return Table([_read_column(array, column) for array, column in zip(arrays, schema.columns, strict=True)])


def _read_column(array: pa.Array, column: Column) -> Any:
    if column.kind == Kind.VECTOR:
        return read_vectors(array, column)
    return read_numbers(array)[:, None]


def read_numbers(array: pa.Array) -> np.ndarray:
    """float64, with NaN for null."""
    return pc.cast(array, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
