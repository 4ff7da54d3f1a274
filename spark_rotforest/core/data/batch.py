"""Labelled rows on their way into training: a whole local table, or one Arrow batch of a Spark partition."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spark_rotforest.core.data.labels import Labels
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.kernels.hashing import derive, hash_rows, mix
from spark_rotforest.core.seeds import children


@dataclass(frozen=True)
class Batch:
    table: Table
    labels: Labels
    weights: np.ndarray | None  # float64, positive
    hashes: np.ndarray  # of each row's features, and its values if it has any
    order: np.ndarray  # the canonical order of the rows

    def fingerprint(self) -> int:
        """A sum over the rows, so that it adds up across batches in any order."""
        rows = derive(self.hashes, _codes(self.labels.classes)[self.labels.indices])
        return int((rows if self.weights is None else derive(rows, self.weights.view(np.uint64))).sum())


def make_batch(table: Table, labels: Labels, weights: np.ndarray | None) -> Batch:
    """Hash and order the rows, leaving out those without weight."""
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        table, labels, weights = table.take(kept), labels.take(kept), weights[kept]
    labels = labels._replace(indices=labels.indices.astype(np.uint16, copy=False))
    hashes = row_hashes(table, children(np.zeros(1, np.uint64), np.arange(table.width))[0])
    if labels.values is not None:  # zeros add nothing to a hash, so batches need not list the same outputs
        hashes = derive(hashes, row_hashes(Table([labels.values]), mix(_codes(labels.outputs))))
    return Batch(table, labels, weights, hashes, canonical_order(labels.indices, hashes, weights))


def _codes(labels: Sequence[Any]) -> np.ndarray:
    return np.array([zlib.crc32(repr(label).encode()) for label in labels], np.uint64)


def row_hashes(table: Table, column_salts: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(table), np.uint64)
    for rows, cells in table.chunks():
        hash_rows(cells, column_salts, hashes[rows])
    return hashes


def canonical_order(labels: np.ndarray, hashes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """By class, hash and weight: the same sequence of rows, whatever order they came in."""
    order = _argsort(hashes) if weights is None else np.lexsort((weights, hashes))
    order = order.astype(np.uint32) if len(order) < 2**32 else order
    return order[np.argsort(labels[order], kind="stable")]


def _argsort(hashes: np.ndarray) -> np.ndarray:
    """Sorting numbers is several times quicker than sorting indices, so the indices ride in the hashes' low bits."""
    low = np.uint64(2 ** len(hashes).bit_length() - 1)
    keys = hashes & ~low
    keys |= np.arange(len(hashes), dtype=np.uint64)
    keys.sort()
    order = np.bitwise_and(keys, low, out=keys).view(np.int64)
    nearly = hashes[order]
    return order[np.argsort(nearly, kind="stable")] if (nearly[1:] < nearly[:-1]).any() else order


def count_bad_weights(weights: np.ndarray) -> int:
    return int(np.count_nonzero(~(np.isfinite(weights) & (weights >= 0))))
