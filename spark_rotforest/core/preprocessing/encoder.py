"""From raw cells to the standardised float32 columns that trees see. It is fitted once and saved in the model."""

from dataclasses import dataclass, replace

import numpy as np

from spark_rotforest.core.data.categories import Levels
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.frozen import Frozen
from spark_rotforest.core.kernels.columns import encode_rows
from spark_rotforest.core.preprocessing.scaling import centres_and_spreads
from spark_rotforest.core.preprocessing.summary import Summary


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

    def encode(self, table: Table, rows: np.ndarray | None = None) -> np.ndarray:
        """The encoded table, or the given distinct rows of it in their order."""
        n_rows = len(table) if rows is None else len(rows)
        encoded, indices = np.empty((n_rows, self.width), np.float32), np.arange(n_rows, dtype=np.uint32)
        if rows is not None and n_rows == len(table):  # reading in order and scattering beats gathering
            indices[rows], rows = indices.copy(), None
        for span, cells in table.chunks(rows):
            encode_rows(cells, self.sources, self.levels, self.centres, self.scales, indices[span], encoded)
        return encoded


def fit_encoder(summary: Summary, schema: Schema, max_categories: int) -> tuple[Encoder, Schema]:
    """Standardised numbers, then indicators of levels and of absence; and the schema with those levels named."""
    is_numeric = summary.cells.lowest < summary.cells.highest
    is_numeric[schema.nominal_features] = False
    numeric = np.flatnonzero(is_numeric)
    centres, spreads = centres_and_spreads(
        summary.cells.sample[:, numeric], summary.cells.lowest[numeric], summary.cells.highest[numeric]
    )
    chosen = {feature: levels.commonest(max_categories) for feature, levels in summary.levels.items()}
    sources, levels, shares = _indicators(summary, schema, chosen)
    encoder = Encoder(
        sources=np.concatenate([numeric, sources]).astype(np.uint32),
        levels=levels,
        centres=np.concatenate([centres, shares]),
        scales=1 / np.concatenate([spreads, np.sqrt(shares * (1 - shares))]),
    )
    if not encoder.width:  # nothing to learn from: one column of zeros
        encoder = Encoder(np.zeros(1, np.uint32), np.empty(0), np.zeros(1), np.zeros(1))
    columns = list(schema.columns)
    for index, feature in enumerate(schema.feature_offsets):
        if feature in chosen and (texts := chosen[feature].texts) is not None:
            has_others = len(texts) < len(summary.levels[feature].codes) or not chosen[feature].complete
            columns[index] = replace(columns[index], levels=tuple(texts.to_pylist()), has_other_levels=has_others)
    return encoder, replace(schema, columns=tuple(columns))


def _indicators(summary: Summary, schema: Schema, chosen: dict[int, Levels]) -> np.ndarray:
    """Rows of source cells, levels, and the share of the table at each level."""
    missing = summary.cells.n_missing / summary.n_rows
    for column, first in zip(schema.columns, schema.feature_offsets, strict=True):
        missing[first + column.length : first + column.n_features] = 0  # a date's parts are missing together
    gappy = np.flatnonzero((missing > 0) & (missing < 1))
    groups = [np.stack([gappy, np.full(len(gappy), np.nan), missing[gappy]])]
    for feature, levels in chosen.items():
        shares = levels.counts / (summary.n_rows if levels.complete else len(summary.cells.sample) + 1)
        groups.append(np.stack([np.full(len(shares), feature), levels.codes, shares]))
    indicators = np.concatenate(groups, axis=1)
    return np.ascontiguousarray(indicators[:, indicators[2] < 1])
