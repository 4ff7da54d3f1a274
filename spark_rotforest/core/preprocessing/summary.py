"""Step 1: what training must know of the whole table. Summaries merge to the same result in any order."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from spark_rotforest.core.data.batch import Batch
from spark_rotforest.core.data.categories import Levels, count_texts, count_values
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.kernels.columns import update_ranges

# The distinct rows with the smallest hashes are a random sample that does not depend on the order of the rows.
_POOL_ROWS = 1 << 17  # for the PCAs, shared equally among the classes; a pool of 20,000 costs accuracy
_SAMPLE_ROWS = 2048  # for scaling
_SAMPLE_CELLS = 1 << 20
_FEWEST_SAMPLE_ROWS = 32


def pool_size(n_classes: int) -> int:
    """Distinct rows a class. It only falls as classes are found, so a summary never lacks hashes."""
    return max(_POOL_ROWS // n_classes, 1)


@dataclass(frozen=True)
class ClassSummary:
    n_rows: int
    weight: Fraction
    lightest: float
    heaviest: float
    smallest_hashes: np.ndarray

    def merge(self, other: "ClassSummary", n_hashes: int) -> "ClassSummary":
        return ClassSummary(
            self.n_rows + other.n_rows,
            self.weight + other.weight,
            min(self.lightest, other.lightest),
            max(self.heaviest, other.heaviest),
            _distinct(np.sort(np.concatenate([self.smallest_hashes, other.smallest_hashes]), kind="stable"))[:n_hashes],
        )


_NO_ROWS = ClassSummary(0, Fraction(0), np.inf, 0.0, np.empty(0, np.uint64))


@dataclass(frozen=True)
class RangeSummary:
    lowest: np.ndarray  # of each column's finite cells
    highest: np.ndarray
    n_missing: np.ndarray
    sample_hashes: np.ndarray
    sample: np.ndarray

    def __add__(self, other: "RangeSummary") -> "RangeSummary":
        hashes, rows = _smallest_distinct(np.concatenate([self.sample_hashes, other.sample_hashes]), len(self.lowest))
        return RangeSummary(
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
            self.n_missing + other.n_missing,
            hashes,
            np.concatenate([self.sample, other.sample])[rows],
        )


@dataclass(frozen=True)
class Summary:
    classes: dict[Any, ClassSummary]
    cells: RangeSummary
    levels: dict[int, Levels]  # of each nominal feature
    outputs: frozenset[Any]
    numbers: RangeSummary | None  # of a regression's targets

    @property
    def n_rows(self) -> int:
        return sum(entry.n_rows for entry in self.classes.values())

    def __add__(self, other: "Summary") -> "Summary":
        labels, cells = self.classes | other.classes, self.cells + other.cells
        size, sample = pool_size(len(labels)), cells.sample
        return Summary(
            {key: self.classes.get(key, _NO_ROWS).merge(other.classes.get(key, _NO_ROWS), size) for key in labels},
            cells,
            {
                feature: (levels + other.levels[feature]).bounded(sample[:, feature])
                for feature, levels in self.levels.items()
            },
            self.outputs | other.outputs,
            self.numbers and other.numbers and self.numbers + other.numbers,
        )


def summarise(batch: Batch, schema: Schema) -> Summary:
    labels, classes, contenders = batch.labels, {}, []
    ends = np.cumsum(np.bincount(labels.indices, minlength=len(labels.classes)))
    for label, rows in zip(labels.classes, np.split(batch.order, ends[:-1]), strict=True):
        distinct = rows[_is_new(batch.hashes[rows])]
        contenders.append(distinct[:_SAMPLE_ROWS])
        pooled = batch.hashes[distinct[: pool_size(len(labels.classes))]]
        classes[label] = _summarise_class(rows, batch.weights, pooled)
    rows = np.concatenate(contenders)
    cells = _summarise_ranges(batch.table, batch.hashes, rows)
    levels = {
        feature: _count_levels(batch.table, feature).bounded(cells.sample[:, feature])
        for feature in schema.nominal_features
    }
    numbers = _summarise_ranges(Table([labels.values]), batch.hashes, rows) if labels.is_continuous else None
    return Summary(classes, cells, levels, frozenset(labels.outputs), numbers)


def _summarise_ranges(table: Table, hashes: np.ndarray, contenders: np.ndarray) -> RangeSummary:
    width = table.width
    lowest, highest, n_missing = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width, np.int64)
    for _, cells in table.chunks():
        update_ranges(cells, lowest, highest, n_missing)
    smallest, chosen = _smallest_distinct(hashes[contenders], width)
    return RangeSummary(lowest, highest, n_missing, smallest, table.take(contenders[chosen]).dense())


def _summarise_class(rows: np.ndarray, weights: np.ndarray | None, pooled: np.ndarray) -> ClassSummary:
    if not len(rows):
        return _NO_ROWS
    if weights is None:
        return ClassSummary(len(rows), Fraction(len(rows)), 1.0, 1.0, pooled)
    return ClassSummary(len(rows), _orderless_sum(weights[rows]), weights[rows].min(), weights[rows].max(), pooled)


def _orderless_sum(values: np.ndarray) -> Fraction:
    """The exact sum of the values rounded to 24 bits."""
    mantissas, exponents = np.frexp(values)
    least = int(exponents.min())
    sums = np.bincount(exponents - least, np.rint(mantissas * 2**24))
    return sum(int(total) << shift for shift, total in enumerate(sums)) * Fraction(2) ** (least - 24)


def _count_levels(table: Table, feature: int) -> Levels:
    cells = table.column(feature)
    return count_texts(table.dictionaries[feature], cells) if feature in table.dictionaries else count_values(cells)


def _is_new(ascending: np.ndarray) -> np.ndarray:
    is_new = np.ones(len(ascending), bool)
    is_new[1:] = ascending[1:] != ascending[:-1]
    return is_new


def _distinct(ascending: np.ndarray) -> np.ndarray:
    return ascending[_is_new(ascending)]


def _smallest_distinct(hashes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The sample's hashes, and their indices in `hashes`."""
    order = np.argsort(hashes)
    indices = order[_is_new(hashes[order])][: min(max(_SAMPLE_CELLS // width, _FEWEST_SAMPLE_ROWS), _SAMPLE_ROWS)]
    return hashes[indices], indices
