"""Step 5: the pandas UDF that averages the trees' leaves."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from spark_rotforest.core.audit import audit
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.table import Table
from spark_rotforest.ml.columns import select_features
from spark_rotforest.ml.compat import as_rows
from spark_rotforest.ml.producers import Fields
from spark_rotforest.ml.shipping import ship
from spark_rotforest.ml.tasks import read_features, task_threads

Producer = Callable[[Forest, Table, int], Fields]

_MOST_SPLIT = 32


def score(
    frame: DataFrame,
    forest: Forest,
    schema: Schema,
    producers: Sequence[Producer],
    audits: Any = None,
    most_rows: int | None = None,
) -> tuple[DataFrame, dict[str, Column]]:
    """The frame with a last column that holds the producers' fields; and each field.

    `audits` is an accumulator. `most_rows` cuts batches up, for producers whose rows are large.
    """
    features, parcel = select_features(frame, schema), ship(forest, frame.sparkSession)
    empty = _produce(producers, forest, Table([np.empty((0, schema.n_cells))]))  # shows the names and types

    def score_batches(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        for columns in batches:
            table = read_features(list(map(_from_pandas, columns if isinstance(columns, tuple) else [columns])), schema)
            if audits is not None:
                audits.add(audit(table, schema, parcel.value.encoder))
            for start in range(0, len(table), step := most_rows or max(len(table), 1)):
                yield _to_pandas(_produce(producers, parcel.value, table.take(slice(start, start + step))))

    make_udf: Any = F.pandas_udf
    name, parts = f"scores_{uuid.uuid4().hex}", {key: _parts(values) for key, values in empty.items()}
    fields = pa.schema([(f"f{place}", array.type) for place, array in enumerate(chain(*parts.values()))])
    scores, unused, columns = make_udf(score_batches, from_arrow_schema(fields))(*features), iter(fields.names), {}
    for key, arrays in parts.items():
        taken = [F.col(name)[field] for field in islice(unused, len(arrays))]
        columns[key] = F.array(*taken) if _is_narrow(empty[key]) else taken[0]
    return as_rows(frame).select("*", scores.alias(name)), columns


def _is_narrow(values: Any) -> bool:
    """Spark converts a list column row by row in Python, so a matrix of few columns travels as those columns."""
    return isinstance(values, np.ndarray) and values.ndim == 2 and values.shape[1] <= _MOST_SPLIT


def _parts(values: Any) -> list[pa.Array]:
    if isinstance(values, pa.Array):
        return [values]
    return list(map(pa.array, values.T)) if _is_narrow(values) else [_from_numpy(values)]


def _to_pandas(fields: Fields) -> pd.DataFrame:
    """Backed by Arrow, which spares making a Python object of each row."""
    arrays = chain(*map(_parts, fields.values()))
    return pd.DataFrame({f"f{place}": pd.arrays.ArrowExtensionArray(array) for place, array in enumerate(arrays)})


def _produce(producers: Sequence[Producer], forest: Forest, table: Table) -> Fields:
    return dict(field for produce in producers for field in produce(forest, table, task_threads()).items())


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
