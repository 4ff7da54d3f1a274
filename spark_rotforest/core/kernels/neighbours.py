"""The weighted moments of a query's neighbours: the stored rows that share its leaves."""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel, unsigned


class LeafRows(NamedTuple):
    """The stored rows in each leaf. Leaves are numbered through all the trees."""

    bounds: np.ndarray  # int64: leaf i holds rows[bounds[i] : bounds[i + 1]]
    rows: np.ndarray  # uint32
    weights: np.ndarray  # float64, for each stored row
    leaf_weights: np.ndarray  # float64


@helper
def _weigh_neighbours(leaves: np.ndarray, leaf_rows: LeafRows, shares: np.ndarray, found: np.ndarray) -> int:
    n_found = unsigned(0)
    for leaf in leaves:
        unit = 1 / (leaf_rows.leaf_weights[leaf] * len(leaves))
        for row in leaf_rows.rows[leaf_rows.bounds[leaf] : leaf_rows.bounds[leaf + 1]]:
            found[n_found] = row
            n_found += unsigned(shares[row] == 0)
            shares[row] += leaf_rows.weights[row] * unit
    return n_found


@kernel
def add_neighbour_moments(
    queries: np.ndarray,
    leaves: np.ndarray,
    leaf_rows: LeafRows,
    stored: np.ndarray,
    shares: np.ndarray,
    found: np.ndarray,
    offset: np.ndarray,
    moments: np.ndarray,
) -> None:
    """For each query, add up share * z[:m] z' over its neighbours, where z is a stored row less the query.

    `moments` is (queries, m, len(z)). `shares` (zeros), `found` and `offset` are scratch.
    """
    for query in range(len(queries)):
        for row in found[: _weigh_neighbours(leaves[query], leaf_rows, shares, found)]:
            for j in range(len(offset)):
                offset[j] = stored[row, j] - queries[query, j]
            for i in range(moments.shape[1]):
                factor, sums = shares[row] * offset[i], moments[query, i]
                for j in range(len(offset)):
                    sums[j] += factor * offset[j]
            shares[row] = 0.0
