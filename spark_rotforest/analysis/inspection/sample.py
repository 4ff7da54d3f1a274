"""A bounded random sample of labelled rows, which merges across batches and keeps rare classes."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from spark_rotforest.analysis.inspection.inputs import inputs_of
from spark_rotforest.core.data.batch import row_hashes
from spark_rotforest.core.data.rows import RowMetadata
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.kernels.hashing import derive
from spark_rotforest.core.metrics.sums import true_classes
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.packed_trees import blocks
from spark_rotforest.core.seeds import children
from spark_rotforest.core.training.sampling import SamplingKeys

MOST_ROWS = 10_000
_MOST_CELLS = 1 << 22
_FEWEST_ROWS = 32
_RARE_SHARE = 4  # between them, rare classes may take up to a quarter of the rows


@dataclass(frozen=True)
class Sample:
    size: int  # the most rows
    counts: np.ndarray  # of each stratum in the whole table
    strata: np.ndarray  # classes, where there are any
    hashes: np.ndarray
    keys: np.ndarray
    cells: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    def __add__(self, other: "Sample") -> "Sample":
        rows = (np.concatenate(pair) for pair in zip(self._rows(), other._rows(), strict=True))
        return Sample(self.size, self.counts + other.counts, *rows).cut(self.size)

    def cut(self, size: int) -> "Sample":
        kept = _choose(self.keys, self.strata, len(self.counts), size)
        return Sample(size, self.counts, *(array[kept] for array in self._rows()))

    def settled(self) -> "Sample":
        """With keys that follow from the rows alone, and no longer from their partitions."""
        return replace(self, keys=SamplingKeys(-1).draw(RowMetadata(self.strata, self.hashes, None)).hashes).cut(
            self.size
        )

    @property
    def multiples(self) -> np.ndarray:
        """The rows of the table that each row stands for."""
        return self.counts[self.strata] / np.bincount(self.strata)[self.strata]

    def _rows(self) -> tuple[np.ndarray, ...]:
        return self.strata, self.hashes, self.keys, self.cells, self.truth, self.weights


def draw_sample(
    forest: Forest, table: Table, truth: np.ndarray, weights: np.ndarray, sampling_keys: SamplingKeys
) -> Sample:
    whole, has_classes = Table([*table.parts, truth]), forest.target.is_exclusive
    size = min(max(_MOST_CELLS // max(whole.width, forest.encoder.width), _FEWEST_ROWS), MOST_ROWS)
    strata = true_classes(truth) if has_classes else np.zeros(len(truth), int)
    hashes = derive(row_hashes(whole, children(np.uint64(1), np.arange(whole.width))), weights.view(np.uint64))
    counts = np.bincount(strata, minlength=1 + has_classes * truth.shape[1])
    keys = sampling_keys.draw(RowMetadata(strata, hashes, None)).hashes
    kept = _choose(keys, strata, len(counts), size)
    return Sample(
        size, counts, strata[kept], hashes[kept], keys[kept], table.take(kept).dense(), truth[kept], weights[kept]
    )


def _choose(keys: np.ndarray, strata: np.ndarray, n_strata: int, size: int) -> np.ndarray:
    """The first few of each stratum, and then the smallest keys of all; in the order of their keys."""
    order = np.argsort(keys)
    by_stratum = np.argsort(strata[order].astype(np.uint16), kind="stable")
    sorted_strata, is_spare = strata[order][by_stratum], np.empty(len(keys), bool)
    is_spare[by_stratum] = np.arange(len(keys)) - np.searchsorted(sorted_strata, sorted_strata) >= size // (
        _RARE_SHARE * n_strata
    )
    return order[np.sort(np.argsort(is_spare, kind="stable")[:size])]


class EncodedSample:
    """A sample, encoded and ready to be rescored."""

    def __init__(self, forest: Forest, sample: Sample) -> None:
        self.forest, self.sample, self.features = forest, sample, forest.encode(Table([sample.cells]))
        self.weights = sample.weights / sample.weights.max() * sample.multiples
        self.weights /= self.weights.sum()
        self._inputs = inputs_of(forest)

    def scores(self, at: int | None = None, donor: "EncodedSample | None" = None, donor_rows: Any = None) -> np.ndarray:
        """With one input's cells taken from some rows of a donor: one for each row, or the same for all."""
        features = self.features.copy()
        if donor and at is not None:
            inputs, encoder = self._inputs, self.forest.encoder
            owned = np.flatnonzero(inputs.owners[0] == at)
            features[:, owned] = donor.features[np.reshape(donor_rows, (-1, 1)), owned]
            for table, (first, end) in zip(encoder.tables, pairwise(encoder.table_starts), strict=True):
                if table.sources[1:] and at in inputs.owners[:, first]:  # a pair depends on the row's other cell too
                    cells = self.sample.cells[:, table.sources]
                    for side in np.flatnonzero(inputs.owners[:, first] == at):
                        cells[:, side] = donor.sample.cells[donor_rows, table.sources[side]]
                    features[:, first:end] = table._replace(sources=(0, 1)).look_up(Table([cells]))
        return np.concatenate([self.forest.score(features[rows]) for rows in blocks(*features.shape)])
