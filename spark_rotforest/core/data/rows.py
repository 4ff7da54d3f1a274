"""Training rows as the trees take them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spark_rotforest.core.data.batch import canonical_order


class RowMetadata(NamedTuple):
    """All that is known of some rows but their features."""

    labels: np.ndarray  # uint16
    hashes: np.ndarray  # uint64
    weights: np.ndarray | None  # float32, at most 1; None if all are equal
    values: np.ndarray | None = None  # float32 (rows, outputs), for squared-error trees
    levels: np.ndarray | None = None  # uint32 (rows, tables): the row's entry in each table of level statistics

    @property
    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self.labels), np.float32) if self.weights is None else self.weights

    def take(self, rows: np.ndarray | slice) -> "RowMetadata":
        return RowMetadata(*(None if array is None else array[rows] for array in self))  # type: ignore[arg-type]

    def order(self) -> np.ndarray | slice:
        """The canonical order. A local table is already in it, which is much quicker to see than to sort."""
        same_class, hashes = self.labels[1:] == self.labels[:-1], self.hashes
        if (
            self.weights is None
            and np.where(same_class, hashes[1:] >= hashes[:-1], self.labels[1:] > self.labels[:-1]).all()
        ):
            return slice(None)
        return canonical_order(self.labels, hashes, self.weights)


class EncodedRows(NamedTuple):
    features: np.ndarray  # float32
    metadata: RowMetadata

    def take(self, rows: np.ndarray) -> "EncodedRows":
        return EncodedRows(self.features[rows], self.metadata.take(rows))


def join_metadata(pieces: Sequence[RowMetadata]) -> RowMetadata:
    if len(pieces) == 1:
        return pieces[0]
    fields: list[Any] = [None if arrays[0] is None else np.concatenate(arrays) for arrays in zip(*pieces, strict=True)]
    return RowMetadata(*fields)
