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

from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.ml.driver.batch_sizes import warn_of_large_batches
from spark_rotforest.ml.driver.columns import select_features
from spark_rotforest.ml.executor.output_columns import OutputColumns
from spark_rotforest.ml.executor.scoring_task import as_columns, compute, is_narrow, score_batches
from spark_rotforest.ml.platform.sessions import as_rows
from spark_rotforest.ml.platform.support import check_session
from spark_rotforest.ml.transport.shipping import ship

_MOST_SCORES = 1 << 22  # in a batch


def score(
    frame: DataFrame,
    forest: Forest,
    schema: Schema,
    outputs: Sequence[OutputColumns],
    audits: Any = None,
    most_rows: int | None = None,
) -> tuple[DataFrame, dict[str, Column]]:
    """The frame with a last column that holds the outputs' fields; and each field.

    `audits` is an accumulator. `most_rows` cuts batches up, for outputs whose rows are large.
    """
    check_session(frame.sparkSession)
    warn_of_large_batches(frame.sparkSession, schema)
    (features, schema), handle = select_features(frame, schema), ship(forest, frame.sparkSession)
    most_rows = most_rows or max(_MOST_SCORES // forest.target.n_outputs, 1)
    empty = compute(outputs, forest, Table([np.empty((0, schema.n_features))]))  # shows the names and types

    def score_rows(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        return score_batches(batches, handle, schema, outputs, audits, most_rows)

    make_udf: Any = F.pandas_udf
    name, parts = f"scores_{uuid.uuid4().hex}", {key: as_columns(values) for key, values in empty.items()}
    fields = pa.schema([(f"f{index}", array.type) for index, array in enumerate(chain(*parts.values()))])
    scores, unused, columns = make_udf(score_rows, from_arrow_schema(fields))(*features), iter(fields.names), {}
    for key, arrays in parts.items():
        taken = [F.col(name)[field] for field in islice(unused, len(arrays))]
        columns[key] = F.array(*taken) if is_narrow(empty[key]) else taken[0]
    # Spark would copy a plain expression into a later filter, and so score twice. It never copies a generator, yet
    # filters on the input columns still pass through one to the scan.
    return as_rows(frame).select("*", F.explode(F.array(scores)).alias(name)), columns
