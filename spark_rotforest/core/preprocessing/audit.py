"""Counting the gaps and surprises in a table that is being scored."""

from bisect import bisect
from dataclasses import dataclass
from functools import lru_cache
from operator import add
from typing import Any

import numpy as np

from spark_rotforest.core.data.schema import Schema, quote_all
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.errors import log, warn
from spark_rotforest.core.preprocessing.encoder import Encoder
from spark_rotforest.core.preprocessing.level_tables import keys_of


@dataclass(frozen=True)
class Audit:
    """Counts of cells, for each column."""

    n_rows: int = 0
    n_missing: Any = 0
    n_unseen: Any = 0  # categories that the model does not know
    n_respelt: Any = 0  # categories that were matched to a level of another spelling

    def __add__(self, other: "Audit") -> "Audit":
        return Audit(*map(add, vars(self).values(), vars(other).values()))


def audit(table: Table, schema: Schema, encoder: Encoder) -> Audit:
    missing, unseen, respelt = np.zeros((3, table.width), np.int64)
    for _, cells in table.chunks():
        missing += (~np.isfinite(cells)).sum(axis=0)
    for feature in schema.nominal_features:
        counts = table.level_counts.get(feature)
        if counts:
            unseen[feature], respelt[feature] = counts.n_new, counts.n_respelt
        # Only the encoder knows numbered levels, and those of a column with too many to list.
        if (not counts or counts.n_new) and len(known := encoder.known_keys(feature)):
            cells = table.column(feature)
            n_unknown = (np.isfinite(cells) & ~np.isin(keys_of(cells), known)).sum()
            unseen[feature] = min(n_unknown, counts.n_new) if counts else n_unknown
    missing, unseen, respelt = np.add.reduceat([missing, unseen, respelt], schema.feature_offsets, axis=1)
    parts_each = [column.n_features // column.length for column in schema.columns]  # a missing date is one cell
    return Audit(len(table), missing // parts_each, unseen, respelt)


def report_levels(table: Table, schema: Schema) -> None:
    """Say which columns had levels respelt, and warn of those whose values are mostly new."""
    for feature, counts in table.level_counts.items():
        column = schema.columns[bisect(schema.feature_offsets, feature) - 1]
        if counts.n_respelt:
            _say_once(f"Column {column.name!r} spells some levels otherwise than training did. They were matched.")
        if counts.n_new > counts.n_values * (1 + column.rare_share) / 2:  # most of those that should be known
            warn(
                f"Most values in column {column.name!r} are new to the model, whose levels are like "
                f"{quote_all(column.levels, 3)}. They are scored as unknown. Check how the column is coded."
            )


@lru_cache(maxsize=1000)
def _say_once(message: str) -> None:
    log.warning(message)
