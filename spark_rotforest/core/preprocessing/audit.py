"""Counting the gaps and surprises in a table that is being scored."""

from bisect import bisect
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from spark_rotforest.core.data.categories import codes_of
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.preprocessing.encoder import Encoder


@dataclass(frozen=True)
class Audit:
    n_rows: int = 0
    n_missing: Any = 0  # cells, for each column
    n_unseen: Any = 0  # categories without an indicator, for each column

    def __add__(self, other: "Audit") -> "Audit":
        return Audit(self.n_rows + other.n_rows, self.n_missing + other.n_missing, self.n_unseen + other.n_unseen)


def audit(table: Table, schema: Schema, encoder: Encoder) -> Audit:
    missing, unseen = np.zeros((2, table.width), np.int64)
    for _, cells in table.chunks():
        missing += (~np.isfinite(cells)).sum(axis=0)
    indicated = encoder.sources[encoder.width - len(encoder.levels) :]
    for feature in schema.nominal_features:
        cells = table.column(feature)
        is_known = np.isin(cells, [*encoder.levels[indicated == feature], *_sole_level(schema, feature)])
        unseen[feature] = (np.isfinite(cells) & ~is_known).sum()
    parts_each = [column.n_features // column.length for column in schema.columns]  # a missing date is one cell
    return Audit(
        len(table),
        np.add.reduceat(missing, schema.feature_offsets) // parts_each,
        np.add.reduceat(unseen, schema.feature_offsets),
    )


def _sole_level(schema: Schema, feature: int) -> np.ndarray:
    """A level that fills its whole column was seen, but needs no indicator."""
    levels = schema.columns[bisect(schema.feature_offsets, feature) - 1].levels
    return codes_of(pa.array(levels[:1], pa.string()))
