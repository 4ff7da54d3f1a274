"""Categories: their codes, and a bounded count of their levels."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from spark_rotforest.core.kernels.hashing import hash_texts
from spark_rotforest.core.options.declaration import MOST_LEVELS


def codes_of(texts: pa.Array) -> np.ndarray:
    """A number for each text. It depends on the text alone, so batches need not agree on a dictionary."""
    texts, codes = texts.cast(pa.large_string()), np.empty(len(texts))
    if len(texts):
        _, bounds, content = texts.buffers()
        hash_texts(
            np.array(np.frombuffer(content, np.uint8)), np.frombuffer(bounds, np.int64)[texts.offset :].copy(), codes
        )
    return codes


@dataclass(frozen=True)
class Levels:
    """The values of one nominal feature."""

    codes: np.ndarray  # ascending
    counts: np.ndarray
    texts: pa.Array | None  # None where the codes are the user's own numbers
    complete: bool = True

    def __add__(self, other: "Levels") -> "Levels":
        codes, first, indices = np.unique(
            np.concatenate([self.codes, other.codes]), return_index=True, return_inverse=True
        )
        counts = np.bincount(indices, np.concatenate([self.counts, other.counts]), len(codes))
        texts = None if self.texts is None else pa.concat_arrays([self.texts, other.texts]).take(first)
        return Levels(codes, counts, texts, self.complete and other.complete)

    def take(self, indices: np.ndarray) -> "Levels":
        return Levels(
            self.codes[indices],
            self.counts[indices],
            None if self.texts is None else self.texts.take(indices),
            self.complete,
        )

    def bounded(self, sample: np.ndarray) -> "Levels":
        """If there are too many levels, only those in `sample`, with their counts there."""
        if self.complete and len(self.codes) <= MOST_LEVELS:
            return self
        sampled = count_values(sample)
        texts = self.take(np.searchsorted(self.codes, sampled.codes)).texts
        return Levels(sampled.codes, sampled.counts, texts, complete=False)

    def commonest(self, limit: int) -> "Levels":
        """The levels that get an indicator: all of a few, or else the most frequent of those that recur."""
        if self.complete and len(self.codes) <= limit:
            return self.take(np.argsort(-self.counts, kind="stable"))
        return self.recurring(limit)

    def recurring(self, limit: int | None = None) -> "Levels":
        """The levels that more than one row has, the commonest first."""
        order = np.argsort(-self.counts, kind="stable")
        return self.take(order[self.counts[order] > 1][:limit])


def count_values(cells: np.ndarray) -> Levels:
    return Levels(*np.unique(cells[np.isfinite(cells)] + 0.0, return_counts=True), texts=None)


def count_texts(dictionary: pa.Array, cells: np.ndarray) -> Levels:
    """`cells` holds codes of texts in `dictionary`."""
    levels, codes = count_values(cells), codes_of(dictionary)
    order = np.argsort(codes)
    return Levels(levels.codes, levels.counts, dictionary.take(order[np.searchsorted(codes[order], levels.codes)]))
