"""Local linear prediction (Friedberg, Tibshirani, Athey and Wager): a ridge fit to each query's neighbours."""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.errors import ModelError
from spark_rotforest.core.kernels.moments import REACH
from spark_rotforest.core.kernels.neighbours import LeafRows, add_neighbour_moments
from spark_rotforest.core.kernels.score import PackedTrees
from spark_rotforest.core.model.packed_trees import blocks, leaves_reached

_SENTINEL = 100.0  # standard deviations


def _tamed(features: np.ndarray) -> np.ndarray:
    """A line would follow an outlier anywhere. So far values are clipped, and sentinels count as missing."""
    return np.where(np.abs(features) > _SENTINEL, 0, features.clip(-REACH, REACH))


class StoredRows(NamedTuple):
    features: np.ndarray  # float32, encoded
    values: np.ndarray  # float32, standardised
    weights: np.ndarray  # float32

    @staticmethod
    def of(rows: EncodedRows) -> "StoredRows":
        assert rows.metadata.values is not None
        return StoredRows(rows.features, rows.metadata.values, rows.metadata.weights_or_ones)


class LocalRidge:
    """The stored rows, indexed by the leaves that they reach."""

    def __init__(self, rows: StoredRows, packed: PackedTrees, penalty: float) -> None:
        leaf_counts, weights = np.diff(packed.starts[:, 0]) + 1, rows.weights.astype(float)
        self._packed, self._penalty, self._first_leaves = packed, penalty, leaf_counts.cumsum() - leaf_counts
        trees = list(zip(leaves_reached(rows.features, packed).T, leaf_counts, strict=True))
        sizes = np.concatenate([[0], *(np.bincount(leaves, minlength=count) for leaves, count in trees)])
        if not sizes[1:].all():
            raise ModelError("The model is damaged: a leaf holds no stored row. Train it again.")
        self._leaf_rows = LeafRows(
            sizes.cumsum(),
            np.concatenate([np.argsort(leaves, kind="stable").astype(np.uint32) for leaves, _ in trees]),
            weights,
            np.concatenate([np.bincount(leaves, weights, count) for leaves, count in trees]),
        )
        self._stored = np.hstack([np.ones((len(weights), 1), np.float32), _tamed(rows.features), rows.values])

    def intercepts(self, features: np.ndarray) -> np.ndarray:
        leaves, stored = leaves_reached(features, self._packed) + self._first_leaves, self._stored
        size, width = features.shape[1] + 1, stored.shape[1]
        queries, intercepts = np.zeros((len(features), width)), np.empty((len(features), width - size))
        queries[:, 1:size] = _tamed(features)
        scratch = np.zeros(len(stored)), np.empty(len(stored) + 1, np.uint32), np.empty(width)
        for some in blocks(len(features), size * width):
            moments = np.zeros((len(queries[some]), size, width))
            add_neighbour_moments(queries[some], leaves[some], self._leaf_rows, stored, *scratch, moments)
            moments[:, range(1, size), range(1, size)] += self._penalty
            intercepts[some] = np.linalg.solve(moments[:, :, :size], moments[:, :, size:])[:, 0]
        return intercepts
