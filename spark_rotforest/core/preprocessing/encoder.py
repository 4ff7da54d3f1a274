"""From raw cells to the standardised float32 columns that trees see. It is fitted once and saved in the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from spark_rotforest.core.data.categories import Levels
from spark_rotforest.core.data.schema import Column, Kind, Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.frozen import Frozen
from spark_rotforest.core.kernels.columns import FARTHEST, encode_rows
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.level_tables import LevelTable, keys_of
from spark_rotforest.core.preprocessing.scaling import centres_and_spreads
from spark_rotforest.core.preprocessing.summary import Summary
from spark_rotforest.core.text.levels import contested

# At scoring, a value is held within this share of its column's range beyond that range.
_MARGIN = 0.02


@dataclass(frozen=True)
class Encoder(Frozen):
    """Output j is (x - centres[j]) * scales[j], held between lows[j] and highs[j]; or 0 where x is missing.

    x is raw feature sources[j]. For the last len(levels) sources it is 1 where that feature equals the level,
    and otherwise 0; the level NaN marks missing cells. The tables' columns follow these outputs.
    """

    sources: np.ndarray  # uint32
    levels: np.ndarray  # float64, as are the next four
    centres: np.ndarray
    scales: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    tables: tuple[LevelTable, ...] = ()

    @cached_property
    def table_starts(self) -> list[int]:
        """The first output of each table, and then the number of outputs."""
        return list(accumulate((table.values.shape[1] for table in self.tables), initial=len(self.sources)))

    @property
    def width(self) -> int:
        return self.table_starts[-1]

    @property
    def indicator_sources(self) -> np.ndarray:
        return self.sources[len(self.sources) - len(self.levels) :]

    @property
    def all_sources(self) -> np.ndarray:
        """(2, outputs): the raw features behind each output, which differ only for a pair."""
        ends = (np.repeat([[each.sources[0]], [each.sources[-1]]], each.values.shape[1], 1) for each in self.tables)
        return np.hstack([[self.sources] * 2, *ends])

    def known_keys(self, feature: int) -> np.ndarray:
        """Of the levels that have an indicator or statistics."""
        own = (table.keys for table in self.tables if table.sources == (feature,))
        return np.concatenate([keys_of(self.levels[self.indicator_sources == feature]), *own])

    def encode(self, table: Table, rows: np.ndarray | None = None) -> np.ndarray:
        """The encoded table, or the given distinct rows of it in their order."""
        n_rows = len(table) if rows is None else len(rows)
        encoded, indices = np.empty((n_rows, self.width), np.float32), np.arange(n_rows, dtype=np.uint32)
        if rows is not None and n_rows == len(table):  # reading in order and scattering beats gathering
            indices[rows], rows = indices.copy(), None
        scaling = self.centres, self.scales, self.lows, self.highs
        for span, cells in table.chunks(rows):
            encode_rows(cells, self.sources, self.levels, *scaling, indices[span], encoded)
            for each, (first, end) in zip(self.tables, pairwise(self.table_starts), strict=True):
                encoded[indices[span], first:end] = each.look_up(Table([cells]))
        return encoded


def has_statistics(levels: Levels, options: Options) -> bool:
    return bool(options.level_statistics) and (len(levels.codes) > options.level_statistics or not levels.complete)


def fit_encoder(
    summary: Summary, schema: Schema, options: Options, tables: Sequence[LevelTable] = (), is_bounded: bool = True
) -> tuple[Encoder, Schema]:
    """Standardised numbers, then indicators of levels and of absence; and the schema, with its levels named."""
    is_numeric = summary.cells.lowest < summary.cells.highest
    is_numeric[schema.nominal_features] = False
    numeric = np.flatnonzero(is_numeric)
    lowest, highest = summary.cells.lowest[numeric], summary.cells.highest[numeric]
    centres, spreads = centres_and_spreads(summary.cells.sample[:, numeric], lowest, highest)
    fewer = min(options.max_categories, options.level_statistics)
    chosen = {
        feature: levels.commonest(fewer if has_statistics(levels, options) else options.max_categories)
        for feature, levels in summary.levels.items()
    }
    sources, levels, shares = _indicators(summary, schema, chosen)
    with np.errstate(over="ignore"):
        ends = np.clip([(lowest - centres) / spreads, (highest - centres) / spreads], -FARTHEST, FARTHEST)
    bounds = (ends + np.array([[-1], [1]]) * (_MARGIN * (ends[1] - ends[0]) if is_bounded else np.inf)).clip(
        -FARTHEST, FARTHEST
    )
    encoder = Encoder(
        np.concatenate([numeric, sources]).astype(np.uint32),
        levels,
        np.concatenate([centres, shares]),
        1 / np.concatenate([spreads, np.sqrt(shares * (1 - shares))]),
        np.append(bounds[0], np.zeros(len(shares))),
        np.append(bounds[1], np.zeros(len(shares))),
        tuple(tables),
    )
    if not encoder.width:  # nothing to learn from: one column of zeros
        encoder = Encoder(np.zeros(1, np.uint32), np.empty(0), *np.zeros((4, 1)))
    columns = list(schema.columns)
    for index, (column, feature) in enumerate(zip(columns, schema.feature_offsets, strict=True)):
        if column.kind == Kind.CATEGORY:
            met = summary.levels[feature]
            known = met.recurring() if has_statistics(met, options) and met.complete else chosen[feature]
            columns[index] = _with_levels(column, known, met, options.match_levels)
        elif column.kind in (Kind.DATE, Kind.TIMESTAMP):
            columns[index] = _with_century(column, summary.cells.lowest[feature], summary.cells.highest[feature])
    return encoder, replace(schema, columns=tuple(columns))


def _with_levels(column: Column, chosen: Levels, met: Levels, is_loose: bool) -> Column:
    assert chosen.texts is not None
    levels, others = tuple(chosen.texts.to_pylist()), met.take(np.flatnonzero(~np.isin(met.codes, chosen.codes))).texts
    assert others is not None
    # Where training could not list every level, any spelling may have been one of them.
    exact = contested(levels, others.to_pylist()) if met.complete and is_loose else levels
    rare_share = float(1 - chosen.counts.sum() / max(met.counts.sum(), 1))
    return replace(
        column,
        rare_share=rare_share,
        levels=levels,
        has_other_levels=bool(len(others)) or not met.complete,
        exact_levels=exact,
    )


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
