"""From Arrow columns to a `Table` of raw features."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.data.categories import codes_of
from spark_rotforest.core.data.schema import Column, Kind, Schema
from spark_rotforest.core.data.table import LevelCounts, Table
from spark_rotforest.core.data.times import time_cells
from spark_rotforest.core.data.vectors import VECTOR_FIELDS, read_vectors
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.text.parsing import UnclearTextError, parse_booleans, parse_numbers, parse_times
from spark_rotforest.core.text.shapes import clean, is_text, without

_NUMERIC = {Kind.NUMBER, Kind.BOOLEAN}
_TIMES = {Kind.DATE, Kind.TIMESTAMP}

# What may stand in at scoring time for a column that was learnt as another kind.
_ACCEPTED = {
    Kind.NUMBER: {Kind.CATEGORY, *_NUMERIC},
    Kind.BOOLEAN: {Kind.CATEGORY, *_NUMERIC},
    Kind.CATEGORY: {Kind.CATEGORY, *_NUMERIC, *_TIMES},
    Kind.DATE: {Kind.CATEGORY, *_TIMES},
    Kind.TIMESTAMP: {Kind.CATEGORY, *_TIMES},
    Kind.VECTOR: {Kind.VECTOR},
}
_PARSERS = {
    Kind.NUMBER: parse_numbers,
    Kind.BOOLEAN: parse_booleans,
    Kind.DATE: parse_times,
    Kind.TIMESTAMP: parse_times,
}


def kind_of(data_type: pa.DataType) -> Kind | None:
    """None if a column of this type cannot be a feature."""
    types = pa.types
    if (
        types.is_integer(data_type)
        or types.is_floating(data_type)
        or types.is_decimal(data_type)
        or types.is_duration(data_type)
        or types.is_null(data_type)
    ):
        return Kind.NUMBER
    if types.is_boolean(data_type):
        return Kind.BOOLEAN
    if types.is_dictionary(data_type) or is_text(data_type):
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
    dictionaries, counts = dict[int, pa.Array](), dict[int, LevelCounts]()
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
                cells[:], dictionaries[feature], counts[feature] = _read_categories(array, column)
            else:
                cells[:] = time_cells(array) if kind_of(array.type) in _TIMES else read_numbers(array)
        parts.append(matrix.T)
    return without_markers(Table(parts, dictionaries, counts), schema)


def _checked(array: pa.Array, column: Column) -> pa.Array:
    if pa.types.is_dictionary(array.type) and column.kind != Kind.CATEGORY:
        array = array.dictionary_decode()
    if array.null_count == len(array):  # a column without values has no type worth the name
        return pa.nulls(len(array))
    check_kind(column, kind_of(array.type), array.type)
    if column.kind == Kind.CATEGORY or not is_text(array.type):
        return array
    try:
        return read_text(array, column)
    except UnclearTextError as error:
        raise InputError(
            f"Column {column.name!r} is read as a {column.kind}, but {error}. "
            "Mend it, or make it null if it marks a gap. If the column holds codes, fit again with it as a category."
        ) from None


def read_text(texts: pa.Array, column: Column) -> pa.Array:
    """The values that a column's texts spell, with null for its markers."""
    texts, spelling = texts.cast(pa.string()), column.spelling
    if column.kind != Kind.CATEGORY:
        values = _PARSERS[column.kind](texts, spelling)
        return values.cast(pa.date32()) if column.kind == Kind.DATE else values
    return without(clean(texts) if spelling.is_trimmed else texts, spelling.missing)


def without_markers(table: Table, schema: Schema) -> Table:
    """With NaN for the numbers that stand for a gap. The table's own arrays are left as they are."""
    if not len(schema.missing_numbers):
        return table
    parts, first = [], 0
    for part in table.parts:
        part, markers = part.astype(float), schema.missing_numbers[:, first : first + part.shape[1]]
        cells, own = (part, markers) if isinstance(part, np.ndarray) else (part.data, markers[:, part.indices])
        for marker in own:
            with np.errstate(over="ignore"):  # a float32 column holds the nearest float32
                cells[(cells == marker) | (cells == marker.astype(np.float32))] = np.nan
        parts.append(part)
        first += part.shape[1]
    return replace(table, parts=parts)


def reread_texts(table: Table, before: Schema, after: Schema) -> Table:
    """A table in which some columns that were read as categories have become numbers or dates."""
    parts, dictionaries = [], dict[int, pa.Array]()
    for old, new, first, new_first in zip(
        before.columns, after.columns, before.feature_offsets, after.feature_offsets, strict=True
    ):
        if old.kind == new.kind:
            parts.append(table.columns(first, old.n_features))
            dictionaries |= {new_first: table.dictionaries[first]} if first in table.dictionaries else {}
        else:
            dictionary = table.dictionaries[first]
            texts = dictionary.take(pc.index_in(table.column(first), pa.array(codes_of(dictionary))))
            parts += read_table([texts], Schema((new,), True)).parts
    return Table(parts, dictionaries)


def read_numbers(array: pa.Array) -> np.ndarray:
    """float64, with NaN for null. A duration counts in seconds."""
    if pa.types.is_duration(array.type):
        return array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # rounds correctly, which the direct cast does not
    return pc.cast(array, pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _read_categories(array: pa.Array, column: Column) -> tuple[np.ndarray, pa.Array, LevelCounts]:
    """Each cell's code, or NaN; the texts that the codes stand for; and how they compare with the column's levels."""
    if not pa.types.is_dictionary(array.type):
        array = (array.cast(pa.string()) if pa.types.is_null(array.type) else array).dictionary_encode()
    values, indices = array.dictionary, array.indices.cast(pa.int64()).fill_null(len(array.dictionary)).to_numpy()
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    texts = written = read_text(values, column).cast(pa.large_string())
    counts = LevelCounts(0, 0, 0)
    if column.levels or column.has_other_levels:
        texts = column.matcher.match(written, column.has_value_levels or not is_text(values.type))
        n_cells = np.bincount(indices, minlength=len(texts) + 1)[:-1]
        kinds = texts.is_valid(), pc.is_in(texts, column.matcher.levels), pc.not_equal(texts, written).fill_null(False)
        n_values, n_known, n_respelt = (int(n_cells @ each.to_numpy(zero_copy_only=False)) for each in kinds)
        counts = LevelCounts(n_values, n_values - n_known, n_respelt)
    codes = np.append(codes_of(texts), np.nan)
    if texts.null_count:
        codes[:-1][texts.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return codes[indices], texts.drop_null(), counts
