"""The rows that each feature subset learns its axes from: a bootstrap of some classes' or labels' rows.

Covariances are summed in a stream, so their bootstrap is Poisson. Solvers that need the rows take a bounded draw.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows, RowMetadata
from spark_rotforest.core.kernels.moments import MOST_DRAWS, REACH, Pooled, find_kept_rows
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.summary import ClassSummary, pool_size
from spark_rotforest.core.seeds import Purpose, children, member_seeds, uniforms
from spark_rotforest.core.targets.base import Target

MOST_SAMPLED = 1000
_SOLVER_POOL_ROWS = 8192
_ALL_HASHES = 2**64 - 1


@dataclass(frozen=True)
class Pool:
    """The rows that feed the PCAs: a small class whole, and a reweighted sample of a large one."""

    last_hashes: np.ndarray  # for each class, the greatest hash in the pool
    factors: np.ndarray  # for each class, what a pooled row's weight is multiplied by

    def holds(self, metadata: RowMetadata) -> np.ndarray:
        return metadata.hashes <= self.last_hashes[metadata.labels]


def choose_pool(classes: list[ClassSummary], heaviest: np.ndarray) -> Pool:
    size, hashes = pool_size(len(classes)), [entry.smallest_hashes for entry in classes]
    last_hashes = np.array([each[-1] if len(each) == size else _ALL_HASHES for each in hashes], np.uint64)
    factors = float(_ALL_HASHES) / last_hashes
    return Pool(last_hashes, factors / (factors * heaviest).max())


def pool_rows(metadata: RowMetadata, factors: np.ndarray, target: Target) -> Pooled:
    """`factors` multiplies the weights of each class."""
    roots = np.sqrt(factors[metadata.labels] * (1 if metadata.weights is None else metadata.weights))
    keys = metadata.hashes.astype(np.uint32)  # the hashes' high bits chose the pool
    return Pooled(metadata.labels, roots, keys, target.carried(metadata.values))


def subset_seeds(options: Options, numbers: Sequence[int], n_subsets: int) -> np.ndarray:
    return children(member_seeds(options.random_state, numbers, Purpose.BOOTSTRAP), np.arange(n_subsets))


def poisson_steps(fraction: float) -> np.ndarray:
    """The Poisson distribution's cumulative probabilities as 32-bit keys; for a fraction of 0, always one draw."""
    cumulative = np.cumsum([math.exp(-fraction) * fraction**k / math.factorial(k) for k in range(MOST_DRAWS)])
    if fraction == 0:
        cumulative[0] = 0
    return (np.minimum(cumulative, 1) * (2**32 - 1) - 2**31).astype(np.int32)


class SubsetSampler:
    """Draws subsets' samples from one tree's rows."""

    def __init__(self, rows: EncodedRows, target: Target, options: Options) -> None:
        self._rows, self._target, self._options = rows, target, options

    @cached_property
    def _pool(self) -> tuple[np.ndarray, Pooled, np.ndarray]:
        """The first rows of each class, which lie in random order; and how many rows each stands for."""
        metadata = self._rows.metadata
        counts = np.bincount(metadata.labels)
        taken = np.minimum(counts, max(_SOLVER_POOL_ROWS // len(counts), 1))
        rows = np.concatenate([np.arange(n) + start for n, start in zip(taken, counts.cumsum() - counts, strict=True)])
        multiples = counts / np.maximum(taken, 1)
        return rows, pool_rows(metadata.take(rows), multiples, self._target), multiples[metadata.labels[rows]]

    def sample(self, columns: np.ndarray, seed: np.uint64) -> np.ndarray:
        (rows, pooled, multiples), fraction = self._pool, self._options.sample_fraction
        find_kept_rows(seed, pooled, int(pooled.groups[-1]) + 1, is_kept := np.empty(len(rows), bool))
        cells = self._rows.features[rows[:, None], columns].astype(float)
        is_kept &= (np.abs(cells) <= REACH).all(axis=1)
        cells, weights, n_rows = cells[is_kept], pooled.roots[is_kept] ** 2, multiples[is_kept].sum()
        if not n_rows or (not fraction and n_rows <= MOST_SAMPLED and weights.min() == weights.max()):
            return cells
        keys = uniforms(children(seed, [2**32])[0], min(int(np.ceil(n_rows * (fraction or 1))), MOST_SAMPLED))
        passed = weights.cumsum()
        return cells[np.searchsorted(passed, keys * passed[-1])]
