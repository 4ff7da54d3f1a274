"""Step 5: the pandas UDF that averages the trees' leaves."""

import uuid
from collections.abc import Callable, Iterator, Sequence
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
    fields = pa.schema([(f"f{place}", array.type) for place, array in enumerate(empty.values())])
    name, scores = f"scores_{uuid.uuid4().hex}", make_udf(score_batches, from_arrow_schema(fields))(*features)
    columns = {key: F.col(name)[field] for key, field in zip(empty, fields.names, strict=True)}
    return as_rows(frame).select("*", scores.alias(name)), columns


def _to_pandas(fields: dict[str, pa.Array]) -> pd.DataFrame:
    """Backed by Arrow, which spares making a Python object of each row."""
    return pd.DataFrame(
        {f"f{place}": pd.arrays.ArrowExtensionArray(array) for place, array in enumerate(fields.values())}
    )


def _produce(producers: Sequence[Producer], forest: Forest, table: Table) -> dict[str, pa.Array]:
    fields = (field for produce in producers for field in produce(forest, table, task_threads()).items())
    return {name: values if isinstance(values, pa.Array) else _from_numpy(values) for name, values in fields}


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
