"""What executors run to score. Fields travel as the numbered columns of one struct."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.preprocessing.audit import audit, report_levels
from spark_rotforest.ml.executor.output_columns import Fields, OutputColumns
from spark_rotforest.ml.executor.tasks import read_features, task_threads
from spark_rotforest.ml.transport.shipping import ModelHandle

_MOST_SPLIT = 32


def score_batches(
    batches: Iterable[Any],
    handle: ModelHandle,
    schema: Schema,
    outputs: Sequence[OutputColumns],
    audits: Any,
    most_rows: int | None,
) -> Iterator[pd.DataFrame]:
    for columns in batches:
        table = read_features(list(map(_from_pandas, columns if isinstance(columns, tuple) else [columns])), schema)
        if audits is not None:
            audits.add(audit(table, schema, handle.value.encoder))
        else:
            report_levels(table, schema)
        for start in range(0, len(table), step := most_rows or max(len(table), 1)):
            yield _to_pandas(compute(outputs, handle.value, table.take(slice(start, start + step))))


def is_narrow(values: Any) -> bool:
    """Spark converts a list column row by row in Python, so a matrix of few columns travels as those columns."""
    return isinstance(values, np.ndarray) and values.ndim == 2 and values.shape[1] <= _MOST_SPLIT


def as_columns(values: Any) -> list[pa.Array]:
    if isinstance(values, pa.Array):
        return [values]
    return list(map(pa.array, values.T)) if is_narrow(values) else [_from_numpy(values)]


def _to_pandas(fields: Fields) -> pd.DataFrame:
    """Backed by Arrow, which spares making a Python object of each row."""
    arrays = chain(*map(as_columns, fields.values()))
    return pd.DataFrame({f"f{index}": pd.arrays.ArrowExtensionArray(array) for index, array in enumerate(arrays)})


def compute(outputs: Sequence[OutputColumns], forest: Forest, table: Table) -> Fields:
    return dict(field for output in outputs for field in output(forest, table, task_threads()).items())


def _from_pandas(column: pd.Series | pd.DataFrame) -> pa.Array:
    if isinstance(column, pd.DataFrame):
        return pa.StructArray.from_arrays([_from_pandas(column[field]) for field in column], list(column))
    array = pa.array(column, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _from_numpy(values: np.ndarray) -> pa.Array:
    if values.ndim == 1:
        return pa.array(values)
    items = _from_numpy(values.reshape(-1, *values.shape[2:]))
    return pa.ListArray.from_arrays(np.arange(0, len(items) + 1, values.shape[1], dtype=np.int32), items)
