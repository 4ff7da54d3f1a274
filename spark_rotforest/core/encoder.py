"""From raw cells to the standardised float32 columns that trees see. It is fitted once and saved in the model."""

from dataclasses import dataclass

import numpy as np

from spark_rotforest.core.frozen import Frozen
from spark_rotforest.core.kernels.columns import encode_rows
from spark_rotforest.core.scaling import centres_and_spreads
from spark_rotforest.core.summary import Summary
from spark_rotforest.core.table import Table


@dataclass(frozen=True)
class Encoder(Frozen):
    """Output j is (x - centres[j]) * scales[j], or 0 where x is missing.

    x is raw column sources[j]. For the last len(levels) outputs it is 1 where that column equals the level,
    and otherwise 0; the level NaN marks missing cells.
    """

    sources: np.ndarray  # uint32
    levels: np.ndarray  # float64
    centres: np.ndarray  # float64
    scales: np.ndarray  # float64

    @property
    def width(self) -> int:
        return len(self.sources)

    def encode(self, table: Table, places: np.ndarray | None = None) -> np.ndarray:
        """The encoded table, with row i moved to places[i] if those are given."""
        encoded = np.empty((len(table), self.width), np.float32)
        places = np.arange(len(table), dtype=np.uint32) if places is None else places
        for rows, cells in table.chunks():
            encode_rows(cells, self.sources, self.levels, self.centres, self.scales, places[rows], encoded)
        return encoded


def fit_encoder(summary: Summary) -> Encoder:
    """Standardise the columns that vary, and add an indicator for each that is sometimes missing."""
    varying = np.flatnonzero(summary.lowest < summary.highest)
    centres, spreads = centres_and_spreads(
        summary.sample[:, varying], summary.lowest[varying], summary.highest[varying]
    )
    gappy = np.flatnonzero((summary.n_missing > 0) & (summary.n_missing < summary.n_rows))
    if not len(varying) and not len(gappy):  # nothing to learn from: one column of zeros
        return Encoder(np.zeros(1, np.uint32), np.empty(0), np.zeros(1), np.zeros(1))
    shares = summary.n_missing[gappy] / summary.n_rows
    return Encoder(
        sources=np.concatenate([varying, gappy]).astype(np.uint32),
        levels=np.full(len(gappy), np.nan),
        centres=np.concatenate([centres, shares]),
        scales=1 / np.concatenate([spreads, np.sqrt(shares * (1 - shares))]),
    )
