"""Training rows as the trees take them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.batch import canonical_order


class Keys(NamedTuple):
    """All that is known of some rows but their features."""

    labels: np.ndarray  # uint16
    hashes: np.ndarray  # uint64
    weights: np.ndarray | None  # float32, at most 1; None if all are equal

    def take(self, rows: np.ndarray | slice) -> "Keys":
        return Keys(self.labels[rows], self.hashes[rows], None if self.weights is None else self.weights[rows])

    def order(self) -> np.ndarray:
        """The canonical order. A local table is already in it, which is much quicker to see than to sort."""
        same_class, hashes = self.labels[1:] == self.labels[:-1], self.hashes
        if (
            self.weights is None
            and np.where(same_class, hashes[1:] >= hashes[:-1], self.labels[1:] > self.labels[:-1]).all()
        ):
            return np.arange(len(hashes))
        return canonical_order(*self)


class EncodedRows(NamedTuple):
    features: np.ndarray  # float32
    keys: Keys


def join_keys(pieces: Sequence[Keys]) -> Keys:
    labels, hashes, weights = zip(*pieces, strict=True)
    return Keys(np.concatenate(labels), np.concatenate(hashes), None if weights[0] is None else np.concatenate(weights))
