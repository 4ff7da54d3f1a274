"""Step 5: the pandas UDF that averages the trees' probabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql.functions import pandas_udf

from spark_rotforest.core.audit import audit
from spark_rotforest.core.schema import Schema
from spark_rotforest.ml.shipping import Parcel
from spark_rotforest.ml.slots import Slots
from spark_rotforest.ml.tasks import read_features, task_threads


@dataclass(frozen=True)
class Scorer:
    parcel: Parcel
    schema: Schema
    slots: Slots
    thresholds: Sequence[float] | None
    with_leaves: bool
    audit: Any = None  # an accumulator of Audits

    def __call__(self, columns: Sequence[pd.Series | pd.DataFrame]) -> pd.DataFrame:
        forest, table = self.parcel.value, read_features([_to_arrow(column) for column in columns], self.schema)
        probabilities = self.slots.spread(forest.predict(table, task_threads()))
        scores = {
            "probability": _to_lists(probabilities),
            "prediction": self.slots.choose(probabilities, self.thresholds),
        }
        if self.audit is not None:
            self.audit.add(audit(table, self.schema, forest.encoder))
        if self.with_leaves:
            scores["leaves"] = _to_lists(forest.leaves(table, task_threads()).astype(float))
        return pd.DataFrame(scores)

    def apply(self, features: Sequence[Column]) -> Column:
        """A struct of probability, prediction and, if asked for, leaves."""

        def score(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
            for columns in batches:
                yield self(columns if isinstance(columns, tuple) else [columns])

        label_type = {bool: "boolean", str: "string", float: "double"}[type(self.slots.labels[0])]
        fields = f"probability array<double>, prediction {label_type}" + ", leaves array<double>" * self.with_leaves
        make_udf: Any = pandas_udf
        return make_udf(score, fields)(*features)


def _to_arrow(column: pd.Series | pd.DataFrame) -> pa.Array:
    if isinstance(column, pd.DataFrame):
        return pa.StructArray.from_arrays([_to_arrow(column[field]) for field in column], list(column))
    array = pa.array(column, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _to_lists(matrix: np.ndarray) -> pd.Series:
    """Backed by Arrow, which spares making a Python object of each row."""
    bounds = np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.int32)
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.ListArray.from_arrays(bounds, matrix.ravel())))
