"""From Arrow columns to a `Table` of raw features."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.data.categories import codes_of
from spark_rotforest.core.data.schema import Column, Kind, Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.data.times import time_cells
from spark_rotforest.core.data.vectors import VECTOR_FIELDS, read_vectors
from spark_rotforest.core.errors import InputError

_NUMERIC = {Kind.NUMBER, Kind.BOOLEAN}
_TIMES = {Kind.DATE, Kind.TIMESTAMP}

# What may stand in at scoring time for a column that was learnt as another kind.
_ACCEPTED = {
    Kind.NUMBER: _NUMERIC,
    Kind.BOOLEAN: _NUMERIC,
    Kind.CATEGORY: {Kind.CATEGORY, *_NUMERIC},
    Kind.DATE: _TIMES,
    Kind.TIMESTAMP: _TIMES,
    Kind.VECTOR: {Kind.VECTOR},
}


def kind_of(data_type: pa.DataType) -> Kind | None:
    """None if a column of this type cannot be a feature."""
    types = pa.types
    if (
        types.is_integer(data_type)
        or types.is_floating(data_type)
        or types.is_decimal(data_type)
        or types.is_null(data_type)
    ):
        return Kind.NUMBER
    if types.is_boolean(data_type):
        return Kind.BOOLEAN
    if types.is_dictionary(data_type) or data_type in (pa.string(), pa.large_string(), pa.string_view()):
        return Kind.CATEGORY
    if types.is_date(data_type) or types.is_timestamp(data_type):
        return Kind.DATE if types.is_date(data_type) else Kind.TIMESTAMP
    if types.is_struct(data_type):
        return Kind.VECTOR if {field.name for field in data_type} >= VECTOR_FIELDS else None
    is_list = types.is_list(data_type) or types.is_large_list(data_type) or types.is_fixed_size_list(data_type)
    return Kind.VECTOR if is_list and kind_of(data_type.value_type) in _NUMERIC else None


def require_kind(name: str, kind: Kind | None, type_name: object) -> Kind:
    if kind is None:
        raise InputError(
            f"Column {name!r} is {type_name}, which cannot be a feature. "
            "Convert it to a number, boolean, string, date, timestamp or vector, or leave it out."
        )
    return kind


def check_kind(column: Column, kind: Kind | None, type_name: object) -> None:
    if kind not in _ACCEPTED[column.kind]:
        raise InputError(
            f"Column {column.name!r} is {type_name}, but the model learnt it as a {column.kind}. Convert it."
        )


def read_table(arrays: Sequence[pa.Array], schema: Schema) -> Table:
    """`arrays` holds the schema's columns, in order."""
    parts: list[Any] = []
    dictionaries: dict[int, pa.Array] = {}
    placed = zip(arrays, schema.columns, schema.feature_offsets, strict=True)
    for is_vector, run in groupby(placed, lambda each: each[1].kind == Kind.VECTOR):
        entries = [(_checked(array, column), column, feature) for array, column, feature in run]
        if is_vector:
            parts += [read_vectors(array, column) for array, column, _ in entries]
            continue
        # Neighbouring columns share one matrix, so that a chunk of a wide table is one copy.
        first = entries[0][2]
        matrix = np.empty((sum(column.n_features for _, column, _ in entries), len(arrays[0])))
        for array, column, feature in entries:
            cells = matrix[feature - first : feature - first + column.n_features]
            if column.kind == Kind.CATEGORY:
                cells[:], dictionaries[feature] = _read_categories(array)
            else:
                cells[:] = time_cells(array) if pa.types.is_temporal(array.type) else read_numbers(array)
        parts.append(matrix.T)
    return Table(parts, dictionaries)


def _checked(array: pa.Array, column: Column) -> pa.Array:
    if pa.types.is_dictionary(array.type) and column.kind != Kind.CATEGORY:
        array = array.dictionary_decode()
    if array.null_count == len(array):  # a column without values has no type worth the name
        return pa.nulls(len(array))
    check_kind(column, kind_of(array.type), array.type)
    return array


def read_numbers(array: pa.Array) -> np.ndarray:
    """float64, with NaN for null."""
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # rounds correctly, which the direct cast does not
    return pc.cast(array, pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _read_categories(array: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each cell's code, or NaN, and the texts that the codes stand for."""
    if not pa.types.is_dictionary(array.type):
        array = (array.cast(pa.string()) if pa.types.is_null(array.type) else array).dictionary_encode()
    values = array.dictionary
    texts = values.cast(pa.large_string())
    codes = np.append(codes_of(texts), np.nan)
    codes[:-1][values.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)] = np.nan
    return codes[array.indices.cast(pa.int64()).fill_null(-1).to_numpy()], texts.drop_null()
