"""From the tables and cells that Python programs hold to Arrow."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from spark_rotforest.core.data.objects import is_gap, to_arrow
from spark_rotforest.core.data.schema import Kind, Schema
from spark_rotforest.core.errors import InputError


def as_frame(X: Any, schema: Schema | None = None) -> Any:
    """Records and dicts become a pandas table; Polars, and any other that speaks Arrow, an Arrow table.

    `schema` is a fitted model's, which tells a dict or Series that is one row from one that holds columns.
    """
    if isinstance(X, pd.Series) and schema:
        return X.to_frame() if schema.names == [X.name] else pd.DataFrame([X.to_dict()])
    if (isinstance(X, Mapping) and not sparse.issparse(X)) or _is_record(X):
        cells = _as_dict(X)
        vectors = {column.name for column in schema.columns if column.kind == Kind.VECTOR} if schema else ()
        has_columns = all(
            isinstance(value, Mapping) or np.ndim(value) > (name in vectors) for name, value in cells.items()
        )
        if has_columns:
            return pd.DataFrame({name: list(value) if name in vectors else value for name, value in cells.items()})
        return pd.DataFrame([cells])
    if isinstance(X, list | tuple) and X and (isinstance(X[0], Mapping | pd.Series) or _is_record(X[0])):
        return pd.DataFrame(list(map(_as_dict, X)))
    if isinstance(X, np.ndarray) and X.dtype.names:
        return pd.DataFrame(X)
    is_foreign = hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns") and not isinstance(X, pd.DataFrame)
    return pa.table(X) if is_foreign else X


def _is_record(row: Any) -> bool:
    """Spark's Row, or a named tuple."""
    return isinstance(row, tuple) and (hasattr(row, "asDict") or hasattr(row, "_fields"))


def _as_dict(row: Any) -> dict[Any, Any]:
    if hasattr(row, "asDict"):
        return row.asDict()
    return dict(zip(row._fields, row, strict=True)) if _is_record(row) else dict(row)


def names_of(X: Any) -> list[str] | None:
    if isinstance(X, pd.DataFrame):
        return list(map(str, X.columns))
    return X.column_names if isinstance(X, pa.Table) else None


def columns_of(X: Any) -> list[pa.Array]:
    columns = [from_pandas(series) for _, series in X.items()] if isinstance(X, pd.DataFrame) else X.columns
    return [column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column for column in columns]


def from_pandas(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.IntervalDtype):
        series = series.astype("category")
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels, codes = series.cat.categories, series.cat.codes.to_numpy()
        if levels.inferred_type in ("interval", "period", "timedelta64") or "mixed" in levels.inferred_type:
            return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), list(map(str, levels)))
    try:
        return to_arrow(series)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        cause = "mixes types" if series.dtype == object else f"is {series.dtype}, which cannot be used"
        raise InputError(f"Column {series.name!r} {cause} ({error}). Convert it to numbers, text or dates.") from error


def with_nan_for_gaps(X: Any) -> Any:
    """An array-like of numbers, in which every way of saying missing has become NaN."""
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float), np.nan)
    cells = np.asarray(X) if isinstance(X, list | tuple | np.ndarray | pd.Series | pd.DataFrame) else None
    if cells is None or cells.dtype != object:
        return X
    return np.vectorize(lambda cell: np.nan if is_gap(cell) else cell, otypes=[object])(cells)
