"""From scikit-learn's X to the core's tables: arrays, sparse matrices, and pandas, Polars or Arrow tables."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from spark_rotforest.core.data.arrow import kind_of, read_table, require_kind
from spark_rotforest.core.data.schema import Column, Kind, Schema, matrix_schema, require_columns
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.data.vectors import to_arrow_vectors, vector_lengths
from spark_rotforest.core.errors import InputError


def read_training_features(X: Any, estimator: BaseEstimator) -> tuple[Table, Schema]:
    X = as_frame(X)
    names = names_of(X)
    if names is None or (_is_plain(X) and not any(isinstance(name, str) for name in X.columns)):
        table = _read_matrix(X, estimator)
        return table, matrix_schema(table.width)
    require_columns(names, names)
    if not names or not len(X):
        raise InputError(f"X has {len(X)} row(s) and {len(names)} column(s), so there is nothing to learn from.")
    if _is_plain(X):
        return _read_plain(X), Schema(tuple(Column(name, Kind.NUMBER) for name in names), True)
    arrays = columns_of(X)
    schema = Schema(tuple(map(_infer_column, names, arrays)), True)
    return read_table(arrays, schema), schema


def read_features(X: Any, schema: Schema, estimator: BaseEstimator) -> Table:
    """Columns are matched by name where both sides have names, and otherwise by position."""
    X = as_frame(X)
    names = names_of(X)
    has_names = names is not None and (not _is_plain(X) or any(isinstance(name, str) for name in X.columns))
    if names is not None and ((schema.named and has_names) or schema.names[0] in names):
        if names != schema.names:
            require_columns(schema.names, names)
            indices = {name: index for index, name in enumerate(names)}
            wanted = [indices[name] for name in schema.names]
            X = X.iloc[:, wanted] if isinstance(X, pd.DataFrame) else X.select(wanted)
        if schema.named or _holds_vectors(X):
            is_plain = _is_plain(X) and all(column.kind == Kind.NUMBER for column in schema.columns)
            return _read_plain(X) if is_plain else read_table(columns_of(X), schema)
    if schema.named:
        schema.as_vector("X")
        warnings.warn("X does not have valid feature names, so its columns are matched by position.", stacklevel=4)
    table = _read_matrix(X, estimator)
    if table.width != schema.n_features:
        raise InputError(
            f"X has {table.width} features, but {type(estimator).__name__} "
            f"is expecting {schema.n_features} features as input."
        )
    return table


def as_frame(X: Any) -> Any:
    """Polars, and any other table that speaks Arrow, becomes an Arrow table."""
    is_foreign = hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns") and not isinstance(X, pd.DataFrame)
    return pa.table(X) if is_foreign else X


def names_of(X: Any) -> list[str] | None:
    if isinstance(X, pd.DataFrame):
        return list(map(str, X.columns))
    return X.column_names if isinstance(X, pa.Table) else None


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
            X, "csr", dtype=(np.float64, np.float32), ensure_all_finite=False, estimator=estimator, input_name="X"
        )
    return Table([X])


def columns_of(X: Any) -> list[pa.Array]:
    columns = [from_pandas(series) for _, series in X.items()] if isinstance(X, pd.DataFrame) else X.columns
    return [column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column for column in columns]


def from_pandas(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype == object and hasattr(next(iter(series.dropna()), None), "toArray"):
        return to_arrow_vectors(series)
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"Column {series.name!r} mixes types ({error}). Convert it to one type.") from error


def _infer_column(name: str, array: pa.Array) -> Column:
    kind = require_kind(name, kind_of(array.type), array.type)
    if kind != Kind.VECTOR:
        return Column(name, kind)
    lengths = vector_lengths(array)
    return Column(name, kind, int(lengths[(lengths > 0).argmax()].clip(1)))
