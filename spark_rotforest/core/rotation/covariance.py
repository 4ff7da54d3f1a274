"""Step 2: every subset's covariance, for all trees in one pass, as moments that add up exactly."""

from collections.abc import Sequence

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels.moments import add_moments, allocate_chunk
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.rotation.sampling import Pool, poisson_steps, pool_rows, subset_seeds
from spark_rotforest.core.rotation.subsets import draw_subsets
from spark_rotforest.core.targets.base import Target


class Moments:
    """For each subset of some members, the lower triangle of a matrix over its columns and, last, the constant 1."""

    def __init__(self, numbers: Sequence[int], n_columns: int, options: Options) -> None:
        self.numbers, self.subsets = numbers, draw_subsets(n_columns, options, numbers)
        n_members, n_subsets, size = self.subsets.shape
        self.sums = np.zeros((n_members, n_subsets, size + 1, size + 1), np.int64)
        self.seeds = subset_seeds(options, numbers, n_subsets)
        self._columns = np.full((self.seeds.size, size + 1), n_columns, np.uint32)
        self._columns[:, :size] = self.subsets.reshape(-1, size) % (n_columns + 1)  # padding reads the constant
        self._steps = poisson_steps(options.sample_fraction)

    def add(self, rows: EncodedRows, pool: Pool, target: Target) -> None:
        """Add pooled rows, which are sorted by class."""
        pooled, seeds = pool_rows(rows.metadata, pool.factors, target), self.seeds.ravel()
        sums, chunk = self.sums.reshape(-1, *self.sums.shape[2:]), allocate_chunk(*rows.features.shape)
        add_moments(rows.features, pooled, len(pool.factors), self._columns, seeds, self._steps, chunk, sums)

    def covariances(self) -> np.ndarray:
        """Each subset's covariance up to a factor, in the lower triangle."""
        firsts, total = self.sums[..., -1, :-1].astype(float), np.maximum(self.sums[..., -1:, -1:], 1)
        return self.sums[..., :-1, :-1] - firsts[..., :, None] * firsts[..., None, :] / total
