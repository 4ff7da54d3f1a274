"""Second moments of each feature subset over its own class subset and bootstrap.

Values are rounded to whole numbers small enough that every sum is exact, so the result is the same however the
rows are ordered or divided.
"""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.kernels.hashing import derive, uniform
from spark_rotforest.core.kernels.jit import exact_sum_helper, helper, kernel, signed

MOST_DRAWS = 7

# Values within REACH standard deviations are rounded to steps of 1 / _STEPS, so they stay within 2^16.
REACH = 16.0
_STEPS = 4096.0
_CHUNK_ROWS = 512


class Pooled(NamedTuple):
    """The rows that feed the PCAs, sorted by group."""

    groups: np.ndarray  # the unit that a PCA keeps or leaves out: a class
    roots: np.ndarray  # of the weights, at most 1
    keys: np.ndarray  # uint32 hashes of the rows' content
    carried: np.ndarray  # bool (labels, rows), where rows carry sets of labels; otherwise it has no labels


class Chunk(NamedTuple):
    """Scratch: some rows of one group, column by column. The last column is the constant 1."""

    values: np.ndarray
    usable: np.ndarray  # false for far outliers
    has_outliers: np.ndarray  # for each column
    draws: np.ndarray
    is_carrier: np.ndarray


def allocate_chunk(n_rows: int, n_columns: int) -> Chunk:
    shape = (n_columns + 1, min(n_rows, _CHUNK_ROWS) + 8)  # the padding keeps columns out of each other's cache sets
    per_row = np.empty(_CHUNK_ROWS), np.empty(_CHUNK_ROWS, bool)
    return Chunk(np.empty(shape), np.empty(shape, bool), np.empty(n_columns + 1, bool), *per_row)


@helper
def _keeps_group(seed: np.uint64, group: int, n_groups: int) -> bool:
    """A subset keeps each group with probability 1/2, and at least one."""
    if uniform(seed, group) < 0.5:
        return True
    if group != int(uniform(seed, n_groups) * n_groups):
        return False
    other = 0
    while other < n_groups and uniform(seed, other) >= 0.5:
        other += 1
    return other == n_groups


@helper
def _find_carriers(seed: np.uint64, carried: np.ndarray, start: int, is_carrier: np.ndarray) -> None:
    """Mark the rows from `start` that carry a label that the subset keeps."""
    for i in range(len(is_carrier)):
        is_carrier[i] = False
    for label in range(len(carried)):
        carries = carried[label, start:]
        for i in range(len(is_carrier) if _keeps_group(seed, label, len(carried)) else 0):
            is_carrier[i] |= carries[i]


@kernel
def find_kept_rows(seed: np.uint64, pooled: Pooled, n_groups: int, is_kept: np.ndarray) -> None:
    """Mark the rows of one subset's classes or labels."""
    _find_carriers(seed, pooled.carried, 0, is_kept)
    for i in range(0 if len(pooled.carried) else len(is_kept)):
        is_kept[i] = _keeps_group(seed, pooled.groups[i], n_groups)


@helper
def _load_chunk(features: np.ndarray, roots: np.ndarray, chunk: Chunk) -> None:
    n_columns = features.shape[1]
    for column in range(n_columns + 1):
        n_usable = 0
        for i in range(len(roots)):
            value = features[i, column] if column < n_columns else np.float32(1.0)
            usable = abs(value) <= REACH
            chunk.values[column, i], chunk.usable[column, i] = np.rint(value * usable * roots[i] * _STEPS), usable
            n_usable += signed(usable)
        chunk.has_outliers[column] = n_usable < len(roots)


@helper
def _draw_rows(seed: np.uint64, keys: np.ndarray, poisson_steps: np.ndarray, draws: np.ndarray) -> None:
    """How often the bootstrap takes each row: the number of steps that its rehashed key reaches."""
    salt = np.uint32(seed >> np.uint64(32))
    for i in range(len(keys)):
        key = np.uint32(np.uint32(keys[i] ^ salt) * np.uint32(0x85EBCA6B))
        key = np.uint32(np.uint32(key ^ (key >> np.uint32(15))) * np.uint32(0xC2B2AE35))
        count = np.int32(0)
        for step in range(MOST_DRAWS):
            count = np.int32(count + (np.int32(key) >= poisson_steps[step]))
        draws[i] = count


@exact_sum_helper
def _add_products(values: np.ndarray, columns: np.ndarray, draws: np.ndarray, moments: np.ndarray) -> None:
    """Add to the lower triangle, and a little beyond it, in squares of two by two that share their loads."""
    last = len(columns) - 1
    for a in range(0, last + 1, 2):
        for b in range(0, a + 1, 2):
            next_a, next_b = min(a + 1, last), min(b + 1, last)
            a0, a1, b0, b1 = values[columns[a]], values[columns[next_a]], values[columns[b]], values[columns[next_b]]
            sum00 = sum01 = sum10 = sum11 = 0.0
            for i in range(len(draws)):
                first, second = draws[i] * a0[i], draws[i] * a1[i]
                sum00, sum01 = sum00 + first * b0[i], sum01 + first * b1[i]
                sum10, sum11 = sum10 + second * b0[i], sum11 + second * b1[i]
            moments[a, b] += np.int64(sum00)
            moments[a, next_b] += np.int64(sum01) * (next_b > b)
            moments[next_a, b] += np.int64(sum10) * (next_a > a)
            moments[next_a, next_b] += np.int64(sum11) * (next_a > a) * (next_b > b)


@kernel
def add_moments(
    features: np.ndarray,
    pooled: Pooled,
    n_groups: int,
    subsets: np.ndarray,
    seeds: np.ndarray,
    poisson_steps: np.ndarray,
    chunk: Chunk,
    moments: np.ndarray,
) -> None:
    """Add the pooled rows to each subset's moments. A row sits out the subsets in which it is a far outlier."""
    end, last_draw = 0, np.uint64(max(n_groups, len(pooled.carried)) + 1)
    while end < len(features):
        start, group = end, pooled.groups[end]
        while end < min(start + _CHUNK_ROWS, len(features)) and pooled.groups[end] == group:
            end += 1
        _load_chunk(features[start:end], pooled.roots[start:end], chunk)
        draws = chunk.draws[: end - start]
        for subset in range(len(subsets)):
            if not _keeps_group(seeds[subset], group, n_groups):
                continue
            _draw_rows(derive(seeds[subset], last_draw), pooled.keys[start:end], poisson_steps, draws)
            if len(pooled.carried):
                _find_carriers(seeds[subset], pooled.carried, start, chunk.is_carrier[: len(draws)])
                for i in range(len(draws)):
                    draws[i] *= chunk.is_carrier[i]
            for member in range(subsets.shape[1]):
                column = subsets[subset, member]
                for i in range(len(draws) if chunk.has_outliers[column] else 0):
                    draws[i] *= chunk.usable[column, i]
            _add_products(chunk.values, subsets[subset], draws, moments[subset])
