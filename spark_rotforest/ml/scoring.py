"""Step 5: the pandas UDF that averages the trees' leaves."""

import uuid
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from spark_rotforest.core.forest import Forest
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.table import Table
from spark_rotforest.ml.columns import select_features
from spark_rotforest.ml.compat import as_rows
from spark_rotforest.ml.producers import Producer
from spark_rotforest.ml.scoring_task import as_columns, is_narrow, produce, score_batches
from spark_rotforest.ml.shipping import ship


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
    empty = produce(producers, forest, Table([np.empty((0, schema.n_cells))]))  # shows the names and types

    def score_rows(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        return score_batches(batches, parcel, schema, producers, audits, most_rows)

    make_udf: Any = F.pandas_udf
    name, parts = f"scores_{uuid.uuid4().hex}", {key: as_columns(values) for key, values in empty.items()}
    fields = pa.schema([(f"f{place}", array.type) for place, array in enumerate(chain(*parts.values()))])
    scores, unused, columns = make_udf(score_rows, from_arrow_schema(fields))(*features), iter(fields.names), {}
    for key, arrays in parts.items():
        taken = [F.col(name)[field] for field in islice(unused, len(arrays))]
        columns[key] = F.array(*taken) if is_narrow(empty[key]) else taken[0]
    return as_rows(frame).select("*", scores.alias(name)), columns
