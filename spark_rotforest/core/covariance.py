"""Step 2: every subset's covariance, for all trees in one pass, as moments that add up exactly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spark_rotforest.core.kernels.moments import MOST_DRAWS, Pooled, add_moments, allocate_chunk
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.options import Options
from spark_rotforest.core.rotation import draw_subsets, make_rotations, principal_axes
from spark_rotforest.core.rows import EncodedRows, Keys
from spark_rotforest.core.seeds import Purpose, children, member_seeds
from spark_rotforest.core.summary import ClassSummary, pool_size
from spark_rotforest.core.target import Target

_ALL_HASHES = 2**64 - 1


@dataclass(frozen=True)
class Pool:
    """The rows that feed the PCAs: a small class whole, and a reweighted sample of a large one."""

    last_hashes: np.ndarray  # for each class, the greatest hash in the pool
    factors: np.ndarray  # for each class, what a pooled row's weight is multiplied by

    def holds(self, keys: Keys) -> np.ndarray:
        return keys.hashes <= self.last_hashes[keys.labels]


def choose_pool(classes: list[ClassSummary], heaviest: np.ndarray) -> Pool:
    size, hashes = pool_size(len(classes)), [entry.smallest_hashes for entry in classes]
    last_hashes = np.array([each[-1] if len(each) == size else _ALL_HASHES for each in hashes], np.uint64)
    factors = float(_ALL_HASHES) / last_hashes
    return Pool(last_hashes, factors / (factors * heaviest).max())


def pool_rows(keys: Keys, factors: np.ndarray, target: Target) -> Pooled:
    """`factors` multiplies the weights of each class."""
    roots = np.sqrt(factors[keys.labels] * (1 if keys.weights is None else keys.weights))
    lots = keys.hashes.astype(np.uint32)  # the hashes' high bits chose the pool
    return Pooled(keys.labels, roots, lots, target.carried(keys.values))


def subset_seeds(options: Options, numbers: Sequence[int], n_subsets: int) -> np.ndarray:
    return children(member_seeds(options.random_state, numbers, Purpose.BOOTSTRAP), np.arange(n_subsets))


class Moments:
    """For each subset of some members, the lower triangle of a matrix over its columns and, last, the constant 1."""

    def __init__(self, numbers: Sequence[int], n_columns: int, options: Options) -> None:
        self.numbers, self.subsets = numbers, draw_subsets(n_columns, options, numbers)
        n_members, n_subsets, size = self.subsets.shape
        self.sums = np.zeros((n_members, n_subsets, size + 1, size + 1), np.int64)
        self._seeds = subset_seeds(options, numbers, n_subsets).ravel()
        self._columns = np.full((len(self._seeds), size + 1), n_columns, np.uint32)
        self._columns[:, :size] = self.subsets.reshape(-1, size) % (n_columns + 1)  # padding reads the constant
        self._steps = _poisson_steps(options.sample_fraction)

    def add(self, rows: EncodedRows, pool: Pool, target: Target) -> None:
        """Add pooled rows, which are sorted by class."""
        pooled = pool_rows(rows.keys, pool.factors, target)
        sums, chunk = self.sums.reshape(-1, *self.sums.shape[2:]), allocate_chunk(*rows.features.shape)
        add_moments(rows.features, pooled, len(pool.factors), self._columns, self._seeds, self._steps, chunk, sums)

    def rotations(self) -> dict[int, Axes]:
        """Step 3: each member's PCAs, from one batch of small eigenproblems."""
        covariances = self.covariances()
        solved = make_rotations(self.subsets, lambda chosen, size: principal_axes(covariances[chosen, :size, :size]))
        return dict(zip(self.numbers, solved, strict=True))

    def covariances(self) -> np.ndarray:
        """Each subset's covariance up to a factor, in the lower triangle."""
        firsts, total = self.sums[..., -1, :-1].astype(float), np.maximum(self.sums[..., -1:, -1:], 1)
        return self.sums[..., :-1, :-1] - firsts[..., :, None] * firsts[..., None, :] / total


def _poisson_steps(fraction: float) -> np.ndarray:
    """The Poisson distribution's cumulative probabilities as 32-bit lots; for a fraction of 0, always one draw."""
    cumulative = np.cumsum([math.exp(-fraction) * fraction**k / math.factorial(k) for k in range(MOST_DRAWS)])
    if fraction == 0:
        cumulative[0] = 0
    return (np.minimum(cumulative, 1) * (2**32 - 1) - 2**31).astype(np.int32)
