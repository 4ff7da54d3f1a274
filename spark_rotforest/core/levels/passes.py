"""The passes over a table that level statistics need: at most one to choose levels and pairs, and one to sum them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from spark_rotforest.core.data.batch import Batch
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.kernels.hashing import derive
from spark_rotforest.core.kernels.levels import add_level_sums
from spark_rotforest.core.levels.search import (
    FEWEST_PAIRED_ROWS,
    PAIR_SAMPLE_ROWS,
    KeySample,
    LevelSamples,
    RowSample,
    find_pairs,
    paired_features,
)
from spark_rotforest.core.levels.statistics import LevelSums, fit_level_sums, row_terms
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.encoder import has_statistics
from spark_rotforest.core.preprocessing.level_tables import keys_of, level_indices, level_keys
from spark_rotforest.core.preprocessing.summary import Summary
from spark_rotforest.core.targets.labelling import Labelling


class Passes(Protocol):
    """How an interface visits every batch of the table."""

    def merge(self, function: Callable[[Batch], Any], labelling: Labelling, what: str) -> Any:
        """The sum of the function's results."""

    def add_up(
        self, function: Callable[[Batch, np.ndarray], None], labelling: Labelling, sums: np.ndarray, what: str
    ) -> None:
        """The function adds each batch to whole numbers, which start as zeros. `sums` gets the total."""


def sum_levels(summary: Summary, labelling: Labelling, options: Options, passes: Passes) -> list[LevelSums]:
    large = [feature for feature, levels in summary.levels.items() if has_statistics(levels, options)]
    keys = {sources: each for sources, each in _choose_keys(summary, labelling, large, passes).items() if len(each)}
    if not keys:
        return []
    bounds = np.cumsum([0, *(len(each) + 1 for each in keys.values())])
    sums = np.zeros((bounds[-1] + 1, 2 + labelling.target.n_level_signals), np.int64)
    passes.add_up(partial(_add_sums, labelling, keys), labelling, sums, "summing the labels of each level")
    parts = (
        fit_level_sums(*item, sums[a:b], sums[-1, 2:])
        for item, (a, b) in zip(keys.items(), pairwise(bounds), strict=True)
    )
    return list(filter(None, parts))


def _choose_keys(
    summary: Summary, labelling: Labelling, large: list[int], passes: Passes
) -> dict[tuple[int, ...], np.ndarray]:
    keys: dict[tuple[int, ...], np.ndarray] = {
        (each,): np.sort(keys_of(summary.levels[each].recurring().codes)) for each in large
    }
    unlisted, paired = (
        [each for each in large if not summary.levels[each].complete],
        paired_features(summary.levels) if large else [],
    )
    if len(paired) < 2 or summary.n_rows < FEWEST_PAIRED_ROWS or set(paired).isdisjoint(large):
        paired = []
    if not unlisted and not paired:
        return keys
    # The summary's sample ends at a hash that shows how many distinct rows there are.
    hashes = summary.cells.sample_hashes
    last_hash = min(int(hashes[-1]) * PAIR_SAMPLE_ROWS // len(hashes), 2**64 - 1) if paired else 0
    samples = passes.merge(
        partial(_sample, labelling, unlisted, paired, last_hash), labelling, "sampling the categories"
    )
    keys |= {(feature,): np.sort(each.keys) for feature, each in zip(unlisted, samples.keys, strict=True)}
    for pair in find_pairs(samples.rows, [feature in large for feature in paired]):
        keys[paired[pair[0]], paired[pair[1]]] = np.unique(level_keys(Table([samples.rows.cells]), pair))
    return keys


def _sample(
    labelling: Labelling, unlisted: Sequence[int], paired: Sequence[int], last_hash: int, batch: Batch
) -> LevelSamples:
    rows = np.flatnonzero(batch.hashes <= np.uint64(last_hash))
    metadata, cells = labelling.metadata(batch).take(rows), np.empty((len(rows), len(paired)))
    for column, feature in zip(cells.T, paired, strict=True):
        column[:] = batch.table.column(feature)[rows]
    identities = derive(metadata.hashes, metadata.labels.astype(np.uint64))
    return LevelSamples(
        [KeySample.of(level_keys(batch.table, [feature]), batch.hashes) for feature in unlisted],
        RowSample.of(identities, np.ones(len(rows)), cells, labelling.target.level_signals(metadata)),
    )


def _add_sums(labelling: Labelling, keys: dict[tuple[int, ...], np.ndarray], batch: Batch, sums: np.ndarray) -> None:
    """Each table's levels lie in turn, with a row for its other levels. The last row sums the squared signals."""
    (weights, signals), first = row_terms(labelling.metadata(batch), labelling.target), 0
    for sources, own in keys.items():
        add_level_sums(level_indices(own, level_keys(batch.table, sources)), weights, signals, 1, sums[first:])
        first += len(own) + 1
    add_level_sums(np.zeros(len(weights), np.uint32), weights, signals**2, 1, sums[-1:])
