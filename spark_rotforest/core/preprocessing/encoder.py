"""From raw cells to the standardised float32 columns that trees see. It is fitted once and saved in the model."""

from dataclasses import dataclass, replace

import numpy as np

from spark_rotforest.core.data.categories import Levels
from spark_rotforest.core.data.schema import Column, Kind, Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.frozen import Frozen
from spark_rotforest.core.kernels.columns import encode_rows
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.scaling import centres_and_spreads
from spark_rotforest.core.preprocessing.summary import Summary
from spark_rotforest.core.text.levels import contested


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

    @property
    def indicator_sources(self) -> np.ndarray:
        return self.sources[self.width - len(self.levels) :]

    def level_share(self, feature: int) -> float:
        """The share of the training rows that have one of a raw feature's indicators on."""
        return min(self.centres[self.width - len(self.levels) :][self.indicator_sources == feature].sum(), 1)

    def encode(self, table: Table, rows: np.ndarray | None = None) -> np.ndarray:
        """The encoded table, or the given distinct rows of it in their order."""
        n_rows = len(table) if rows is None else len(rows)
        encoded, indices = np.empty((n_rows, self.width), np.float32), np.arange(n_rows, dtype=np.uint32)
        if rows is not None and n_rows == len(table):  # reading in order and scattering beats gathering
            indices[rows], rows = indices.copy(), None
        for span, cells in table.chunks(rows):
            encode_rows(cells, self.sources, self.levels, self.centres, self.scales, indices[span], encoded)
        return encoded


def fit_encoder(summary: Summary, schema: Schema, options: Options) -> tuple[Encoder, Schema]:
    """Standardised numbers, then indicators of levels and of absence; and the schema, with its levels named."""
    is_numeric = summary.cells.lowest < summary.cells.highest
    is_numeric[schema.nominal_features] = False
    numeric = np.flatnonzero(is_numeric)
    centres, spreads = centres_and_spreads(
        summary.cells.sample[:, numeric], summary.cells.lowest[numeric], summary.cells.highest[numeric]
    )
    chosen = {feature: levels.commonest(options.max_categories) for feature, levels in summary.levels.items()}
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
    for index, (column, feature) in enumerate(zip(columns, schema.feature_offsets, strict=True)):
        if column.kind == Kind.CATEGORY:
            columns[index] = _with_levels(column, chosen[feature], summary.levels[feature], options.match_levels)
        elif column.kind in (Kind.DATE, Kind.TIMESTAMP):
            columns[index] = _with_century(column, summary.cells.lowest[feature], summary.cells.highest[feature])
    return encoder, replace(schema, columns=tuple(columns))


def _with_levels(column: Column, chosen: Levels, met: Levels, is_loose: bool) -> Column:
    assert chosen.texts is not None
    levels, others = tuple(chosen.texts.to_pylist()), met.take(np.flatnonzero(~np.isin(met.codes, chosen.codes))).texts
    assert others is not None
    # Where training could not list every level, any spelling may have been one of them.
    exact = contested(levels, others.to_pylist()) if met.complete and is_loose else levels
    return replace(column, levels=levels, has_other_levels=bool(len(others)) or not met.complete, exact_levels=exact)


def _with_century(column: Column, first_day: float, last_day: float) -> Column:
    """At scoring, two-digit years will lie in the century around the training dates."""
    if column.spelling.first_year or not 0 <= last_day - first_day < 97 * 365:
        return column
    first_year = round(1970 + (first_day + last_day) / 2 / 365.25) - 50
    return replace(column, spelling=replace(column.spelling, first_year=first_year))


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
