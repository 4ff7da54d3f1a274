"""Encoded training rows, in canonical order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.batch import canonical_order


class EncodedRows(NamedTuple):
    features: np.ndarray  # float32
    labels: np.ndarray  # uint16
    hashes: np.ndarray  # uint64
    weights: np.ndarray | None  # float32, at most 1; None if all are equal

    def take(self, rows: np.ndarray | slice) -> "EncodedRows":
        weights = None if self.weights is None else self.weights[rows]
        return EncodedRows(self.features[rows], self.labels[rows], self.hashes[rows], weights)


def places_of(order: np.ndarray) -> np.ndarray:
    """The inverse permutation: where each row goes."""
    places = np.empty(len(order), np.uint32)
    places[order] = np.arange(len(order), dtype=np.uint32)
    return places


def join(pieces: Sequence[EncodedRows]) -> EncodedRows:
    """The rows of all the pieces, in canonical order."""
    labels = np.concatenate([piece.labels for piece in pieces])
    hashes = np.concatenate([piece.hashes for piece in pieces])
    weighted = [piece.weights for piece in pieces if piece.weights is not None]
    weights = np.concatenate(weighted) if weighted else None
    order = canonical_order(labels, hashes, weights)
    features, places, at = np.empty((len(order), pieces[0].features.shape[1]), np.float32), places_of(order), 0
    for piece in pieces:
        features[places[at : at + len(piece.labels)]] = piece.features
        at += len(piece.labels)
    return EncodedRows(features, labels[order], hashes[order], None if weights is None else weights[order])
