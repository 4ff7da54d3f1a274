"""Rows' coordinates on rotated axes.

Every route is the same chain of fused multiply-adds, so training and scoring agree bit for bit.
"""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.kernels.jit import helper, prefetch, unsigned
from spark_rotforest.core.kernels.simd import OCTET, OCTETS, fma, load_octets, splat, splat_octets, store_octets

_LINE = 16  # floats in a cache line


class Axes(NamedTuple):
    """Axis i is the sum over j of loadings[i, j] times encoded column columns[i, j]."""

    columns: np.ndarray  # uint32
    loadings: np.ndarray  # float32


class Terms(NamedTuple):
    """Axes in eights. A term is a column with its eight loadings, which are zero on other subsets' axes."""

    bounds: np.ndarray  # uint32: octet k has terms bounds[k] to bounds[k + 1]
    columns: np.ndarray  # uint32
    loadings: np.ndarray  # float32, OCTET a term


@helper
def project(features: np.ndarray, row: int, axes: Axes, axis: int) -> np.float32:
    columns, loadings = axes
    value = features[row, columns[axis, 0]] * loadings[axis, 0]
    if 3 <= columns.shape[1] <= 4:  # the default sizes, unrolled
        value = fma(features[row, columns[axis, 1]], loadings[axis, 1], value)
        value = fma(features[row, columns[axis, 2]], loadings[axis, 2], value)
        return value if columns.shape[1] == 3 else fma(features[row, columns[axis, 3]], loadings[axis, 3], value)
    for term in range(1, columns.shape[1]):
        value = fma(features[row, columns[axis, term]], loadings[axis, term], value)
    return value


@helper
def fetch_terms(features: np.ndarray, row: int, axes: Axes, axis: int) -> None:
    """Start loading what `project` will read. Short rows lie close enough for the processor to foresee."""
    if features.shape[1] > _LINE:
        first, last = row * features.shape[1], axes.columns.shape[1] - 1
        prefetch(features, first + axes.columns[axis, 0])
        prefetch(features, first + axes.columns[axis, last >> 1])
        prefetch(features, first + axes.columns[axis, last])


@helper
def list_terms(axes: Axes, terms: Terms) -> None:
    n_terms, size = 0, axes.columns.shape[1]
    for axis in range(len(axes.columns)):
        is_new = axis % OCTET == 0
        for j in range(size):
            is_new |= axes.columns[axis, j] != axes.columns[axis - 1, j]
        n_terms += size * is_new
        for j in range(size):
            term = n_terms - size + j
            for lane in range(OCTET if is_new else 0):
                terms.loadings[term * OCTET + lane] = 0.0
            terms.columns[term] = axes.columns[axis, j]
            terms.loadings[term * OCTET + axis % OCTET] = axes.loadings[axis, j]
        terms.bounds[axis // OCTET + 1] = n_terms


@helper
def project_all(features: np.ndarray, rows: np.ndarray, terms: Terms, rotated: np.ndarray) -> None:
    """Write the rows' coordinates on every axis, four rows at a time; up to three slots past the last are spoilt."""
    n_octets, last = len(terms.bounds) - 1, len(rows) - 1
    stride = n_octets * OCTET
    for i in range(0, len(rows), OCTETS):
        a, b = features[rows[i]], features[rows[min(i + 1, last)]]
        c, d = features[rows[min(i + 2, last)]], features[rows[min(i + 3, last)]]
        for ahead in range(i + 2 * OCTETS, min(i + 3 * OCTETS, len(rows))):
            for column in range(0, features.shape[1] + _LINE - 1, _LINE):
                prefetch(features, rows[unsigned(ahead)] * features.shape[1] + column)
        for octet in range(n_octets):
            values = splat(0.0)
            for term in range(terms.bounds[octet], terms.bounds[octet + 1]):
                column, at = terms.columns[term], term * OCTET
                cells = splat_octets(a[column], b[column], c[column], d[column])
                values = fma(cells, load_octets(terms.loadings, at, at, at, at), values)
            store_octets(rotated, i * stride + octet * OCTET, stride, values)
