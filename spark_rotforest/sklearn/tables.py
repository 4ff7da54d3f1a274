"""From scikit-learn's X to the core's tables: arrays, sparse matrices, and pandas, Polars or Arrow tables."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from spark_rotforest.core.data.arrow import kind_of, read_table, require_kind, without_markers
from spark_rotforest.core.data.schema import (
    Column,
    Kind,
    Schema,
    match_names,
    matrix_schema,
    quote_all,
    require_columns,
)
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.data.vectors import vector_lengths
from spark_rotforest.core.errors import InputError, warn
from spark_rotforest.core.preprocessing.inference import infer_from_arrays
from spark_rotforest.core.text.shapes import is_text
from spark_rotforest.sklearn.frames import as_frame, columns_of, names_of, with_nan_for_gaps


def read_training_features(X: Any, estimator: BaseEstimator) -> tuple[Table, Schema]:
    X = as_frame(X)
    names = names_of(X)
    if names is None or (_is_plain(X) and not any(isinstance(name, str) for name in X.columns)):
        table = _read_matrix(X, estimator)
        return table, matrix_schema(table.width, names if names and len(set(names)) == len(names) else ())
    require_columns(names, names)
    if not names or not len(X):
        raise InputError(f"X has {len(X)} row(s) and {len(names)} column(s), so there is nothing to learn from.")
    if _is_plain(X):
        return _read_plain(X), Schema(tuple(Column(name, Kind.NUMBER) for name in names), True)
    arrays = columns_of(X)
    schema = Schema(tuple(map(_infer_column, names, arrays)), True)
    schema = infer_from_arrays(schema, arrays, [at for at, array in enumerate(arrays) if is_text(array.type)])
    return read_table(arrays, schema), schema


def read_features(X: Any, schema: Schema, estimator: BaseEstimator) -> Table:
    """Columns are matched by name where both sides have names, and otherwise by position."""
    X = as_frame(X, schema)
    names = names_of(X)
    has_names = names is not None and (not _is_plain(X) or any(isinstance(name, str) for name in X.columns))
    if names is not None and ((schema.named and has_names) or schema.names[0] in names):
        if names != schema.names:
            require_columns(schema.names, names)
            index_of = {name: index for index, name in enumerate(names)}
            X = _select(X, [index_of[name] for name in schema.names])
        if schema.named or _holds_vectors(X):
            is_plain = _is_plain(X) and all(column.kind == Kind.NUMBER for column in schema.columns)
            return without_markers(_read_plain(X), schema) if is_plain else read_table(columns_of(X), schema)
    if schema.named:
        schema.as_vector("X")
        warnings.warn("X does not have valid feature names, so its columns are matched by position.", stacklevel=4)
    elif (names := names_of(X)) is not None and schema.columns[0].slot_names:
        X = _in_slot_order(X, names, schema.columns[0].slot_names)
    table = _read_matrix(X, estimator)
    if table.width != schema.n_features:
        raise InputError(
            f"X has {table.width} features, but {type(estimator).__name__} "
            f"is expecting {schema.n_features} features as input."
        )
    return without_markers(table, schema)


def _select(X: Any, indices: list[int]) -> Any:
    return X.iloc[:, indices] if isinstance(X, pd.DataFrame) else X.select(indices)


def _in_slot_order(X: Any, names: list[str], slot_names: Sequence[str]) -> Any:
    is_bare = names == list(map(str, range(len(slot_names)))) and set(names) != set(slot_names)  # a wrapped array
    if not is_bare and (order := match_names(slot_names, names, "X")):
        return _select(X, order)
    warn(f"X lacks the names of the model's columns ({quote_all(slot_names, 5)}), so they are matched by position.")
    return X


def _is_plain(X: Any) -> bool:
    """Whether X is a pandas table of NumPy numbers, which needs no conversion column by column."""
    return isinstance(X, pd.DataFrame) and all(isinstance(t, np.dtype) and t.kind in "fiu" for t in set(X.dtypes))


def _read_plain(X: pd.DataFrame) -> Table:
    return Table([X.to_numpy()])


def _holds_vectors(X: Any) -> bool:
    return kind_of(columns_of(X)[0].type) == Kind.VECTOR


def _read_matrix(X: Any, estimator: BaseEstimator) -> Table:
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f"):  # spares one row the checks
        X = check_array(
            with_nan_for_gaps(X),
            "csr",
            dtype=(np.float64, np.float32),
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )
    return Table([X])


def _infer_column(name: str, array: pa.Array) -> Column:
    kind = require_kind(name, kind_of(array.type), array.type)
    if kind != Kind.VECTOR:
        return Column(
            name, kind, has_value_levels=pa.types.is_dictionary(array.type) and not is_text(array.type.value_type)
        )
    lengths = vector_lengths(array)
    return Column(name, kind, int(lengths[(lengths > 0).argmax()].clip(1)))
