"""Level statistics: for a category of many levels, each level's shrunk mean label and the logarithm of its count.

A training row must not see its own label in them, so it gets the means of the other folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows, RowMetadata
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.kernels.levels import N_FOLDS, add_level_sums, fill_out_of_fold
from spark_rotforest.core.preprocessing.level_tables import LevelTable, level_indices, level_keys
from spark_rotforest.core.targets.base import Target

_LEAST_PRIOR, _MOST_PRIOR = 1, 200  # rows of the overall mean that are added to a level's


class LevelSums(NamedTuple):
    sources: tuple[int, ...]
    keys: np.ndarray
    sums: np.ndarray  # int64, as `add_level_sums` leaves them, with a last row for all other levels
    shrinkage: np.ndarray  # as `fill_out_of_fold` takes it

    def means(self) -> np.ndarray:
        centres, priors, scales = self.shrinkage
        means = (self.sums[:, 2:] - centres * self.sums[:, 1:2]) / (self.sums[:, 1:2] + priors) * scales
        means[-1] = 0
        return means

    def table(self) -> LevelTable:
        """A column for each signal's mean; for a single category, the count follows."""
        counts = self.sums[:, 0]
        logs = np.append(np.log(counts[:-1]), 0)
        logs -= np.average(logs, weights=counts)
        spread = np.sqrt(np.average(logs**2, weights=counts))
        extra = [logs / spread] if len(self.sources) == 1 and spread > 1e-6 else []
        return LevelTable(self.sources, self.keys, np.column_stack([self.means(), *extra]).astype(np.float32))


def fit_level_sums(
    sources: tuple[int, ...], keys: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> LevelSums | None:
    """None if no level recurs. `squares` is the sum of the squared signals over all rows, in the units of `sums`."""
    is_kept = (sums[:-1, 0] > 1) & (sums[:-1, 1] > 0)  # a level of one row would reveal that row's label
    if not is_kept.any():
        return None
    total, kept = sums.sum(axis=0), sums[:-1][is_kept]
    n_rows, row_weight, centres = total[0], total[1] / total[0], total[2:] / total[1]
    # A one-way analysis of variance, in rows of the mean weight. Each row of another level counts as a level.
    sizes, excess = kept[:, 1:2] / row_weight, (kept[:, 2:] - centres * kept[:, 1:2]) / row_weight
    variance, between = np.maximum(squares / total[1] - centres**2, 1e-12), (excess**2 / sizes).sum(axis=0)
    within = np.maximum((variance * sizes.sum() - between) / max(kept[:, 0].sum() - len(kept), 1), 1e-9 * variance)
    of_levels = (between - len(kept) * within) / sizes.sum()
    priors = np.clip(within / np.maximum(of_levels, 1e-30), _LEAST_PRIOR, _MOST_PRIOR)
    spreads = np.sqrt((sizes * (excess / (sizes + priors)) ** 2).sum(axis=0) / n_rows)
    scales = 1 / np.maximum(spreads, 1e-3 * np.sqrt(variance))
    shrinkage = np.array([centres, priors * row_weight, scales])
    return LevelSums(sources, keys[is_kept], np.vstack([kept, total - kept.sum(axis=0)]), shrinkage)


def row_terms(metadata: RowMetadata, target: Target) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the signals that are summed."""
    return metadata.weights_or_ones, np.ascontiguousarray(target.level_signals(metadata), np.float32)


@dataclass(frozen=True)
class LevelStatistics:
    """The sums behind an encoder's tables, which training needs and a model does not hold."""

    target: Target
    parts: Sequence[LevelSums]
    first_columns: Sequence[int]

    def indices(self, table: Table) -> np.ndarray | None:
        """For `RowMetadata.levels`."""
        found = [level_indices(part.keys, level_keys(table, part.sources)) for part in self.parts]
        return np.column_stack(found) if found else None

    def hold_out(self, rows: EncodedRows) -> "LevelStatistics":
        """The statistics without these rows, whose features are set from them."""
        if rows.metadata.levels is None:
            return self
        parts, terms = [], row_terms(rows.metadata, self.target)
        for part, first, indices in zip(self.parts, self.first_columns, rows.metadata.levels.T.copy(), strict=True):
            add_level_sums(indices, *terms, -1, sums := part.sums.copy())
            parts.append(part._replace(sums=sums))
            rows.features[:, first : first + sums.shape[1] - 2] = parts[-1].means()[indices]
        return replace(self, parts=parts)

    def fill_out_of_fold(self, rows: EncodedRows, ranks: np.ndarray) -> None:
        """Set training rows' features. Rows of one rank share a fold."""
        if rows.metadata.levels is None:
            return
        folds, terms = (ranks % N_FOLDS).astype(np.uint8), row_terms(rows.metadata, self.target)
        for part, first, indices in zip(self.parts, self.first_columns, rows.metadata.levels.T, strict=True):
            fill_out_of_fold(indices.copy(), folds, *terms, part.sums.copy(), part.shrinkage, first, rows.features)
