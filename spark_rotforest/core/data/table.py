"""Raw features, as Spark and scikit-learn hand them to the core."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

_CHUNK_CELLS = 1 << 16


class LevelCounts(NamedTuple):
    """Of a category's cells, against a fitted model's levels."""

    n_values: int
    n_new: int
    n_respelt: int  # matched to a level that is written otherwise


@dataclass(frozen=True)
class Table:
    """Matrices side by side: NumPy arrays of any real type, or SciPy CSR. NaN and infinity mean missing."""

    parts: Sequence[Any]
    dictionaries: Mapping[int, Any] = field(default_factory=dict)  # for a category's feature, its texts in Arrow
    level_counts: Mapping[int, LevelCounts] = field(default_factory=dict)  # of the table as it was read

    def __len__(self) -> int:
        return self.parts[0].shape[0]

    @property
    def width(self) -> int:
        return sum(part.shape[1] for part in self.parts)

    def take(self, rows: np.ndarray | slice) -> "Table":
        return Table([part[rows] for part in self.parts], self.dictionaries)

    def columns(self, first: int, count: int) -> Any:
        """Some raw features of one part, without a copy if it is dense."""
        for part in self.parts:
            if first < part.shape[1]:
                break
            first -= part.shape[1]
        return part[:, first : first + count]

    def column(self, feature: int) -> np.ndarray:
        cells = self.columns(feature, 1)
        return np.asarray((cells if isinstance(cells, np.ndarray) else cells.toarray())[:, 0], np.float64)

    def dense(self) -> np.ndarray:
        """Writable row-major float64: the one layout for which kernels are compiled. It may be the user's own array."""
        if len(self.parts) == 1 and isinstance(self.parts[0], np.ndarray):
            return np.require(self.parts[0], np.float64, ["C", "A", "W", "E"])
        cells, at = np.empty((len(self), self.width)), 0
        for part in self.parts:
            cells[:, at : at + part.shape[1]] = part if isinstance(part, np.ndarray) else part.toarray()
            at += part.shape[1]
        return cells

    def chunks(self, rows: np.ndarray | None = None) -> Iterator[tuple[slice, np.ndarray]]:
        """Ranges of all rows, or of the given ones, with their dense cells: a cache-sized piece at a time."""
        step = max(_CHUNK_CELLS // max(self.width, 1), 4)
        for start in range(0, len(self) if rows is None else len(rows), step):
            span = slice(start, start + step)
            yield span, self.take(span if rows is None else rows[span]).dense()
