"""Step 2: every subset's covariance, for all trees in one pass, as moments that add up exactly."""

import math
from dataclasses import dataclass

import numpy as np

from spark_rotforest.core.kernels.moments import MOST_DRAWS, Pooled, add_moments, allocate_chunk
from spark_rotforest.core.options import Options
from spark_rotforest.core.rows import EncodedRows
from spark_rotforest.core.seeds import Purpose, children, member_seeds
from spark_rotforest.core.summary import ClassSummary, pool_size

_ALL_HASHES = 2**64 - 1


@dataclass(frozen=True)
class Pool:
    """The rows that feed the PCAs: a small class whole, and a reweighted sample of a large one."""

    last_hashes: np.ndarray  # for each class, the greatest hash in the pool
    factors: np.ndarray  # for each class, what a pooled row's weight is multiplied by


def choose_pool(classes: list[ClassSummary], heaviest: np.ndarray) -> Pool:
    size, hashes = pool_size(len(classes)), [entry.smallest_hashes for entry in classes]
    last_hashes = np.array([each[-1] if len(each) == size else _ALL_HASHES for each in hashes], np.uint64)
    factors = float(_ALL_HASHES) / last_hashes
    return Pool(last_hashes, factors / (factors * heaviest).max())


def zero_moments(subsets: np.ndarray) -> np.ndarray:
    """One symmetric matrix a subset, over its columns and, last, the constant 1."""
    return np.zeros(subsets.shape[:2] + (subsets.shape[2] + 1,) * 2, np.int64)


def accumulate(rows: EncodedRows, pool: Pool, subsets: np.ndarray, options: Options, moments: np.ndarray) -> None:
    """Add the pooled rows among `rows` to `moments`."""
    n_columns, size = rows.features.shape[1], subsets.shape[2]
    seeds = children(member_seeds(options.random_state, len(subsets), Purpose.BOOTSTRAP), subsets.shape[1]).ravel()
    columns = np.full((len(seeds), size + 1), n_columns, np.uint32)
    columns[:, :size] = subsets.reshape(-1, size) % (n_columns + 1)  # padding reads the constant
    pooled = np.flatnonzero(rows.hashes <= pool.last_hashes[rows.labels])
    labels = rows.labels[pooled]
    roots = np.sqrt(pool.factors[labels] * (1 if rows.weights is None else rows.weights[pooled]))
    lots = rows.hashes[pooled].astype(np.uint32)  # the high bits chose the pool
    steps, flat = _poisson_steps(options.sample_fraction), moments.reshape(-1, size + 1, size + 1)
    chunk = allocate_chunk(n_columns)
    add_moments(
        rows.features, Pooled(pooled, labels, roots, lots), len(pool.factors), columns, seeds, steps, chunk, flat
    )


def covariances(moments: np.ndarray) -> np.ndarray:
    """Each subset's covariance up to a factor, in the lower triangle."""
    sums = moments[..., -1, :-1].astype(float)
    total = np.maximum(moments[..., -1:, -1:], 1)
    return moments[..., :-1, :-1] - sums[..., :, None] * sums[..., None, :] / total


def _poisson_steps(fraction: float) -> np.ndarray:
    """The Poisson distribution's cumulative probabilities as 32-bit lots; for a fraction of 0, always one draw."""
    cumulative = np.cumsum([math.exp(-fraction) * fraction**k / math.factorial(k) for k in range(MOST_DRAWS)])
    if fraction == 0:
        cumulative[0] = 0
    return (np.minimum(cumulative, 1) * (2**32 - 1) - 2**31).astype(np.int32)
