"""Feature subsets, and the block-diagonal rotations that are built on them."""

from collections.abc import Callable, Sequence

import numpy as np

from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.seeds import Purpose, children, member_seeds

PADDING = -1

_SHUFFLED_AT_ONCE = 1 << 20


def subspace_size(n_columns: int, options: Options) -> int:
    return max(round(n_columns * options.subspace_fraction), 1)


def subset_size(n_columns: int, options: Options) -> int:
    n_used = subspace_size(n_columns, options)
    if options.n_feature_subsets:
        return -(-n_used // options.n_feature_subsets)
    # The paper takes three. Four does better where there are enough columns for subsets to differ.
    size = options.n_features_per_subset or (4 if options.tune and n_used >= 8 else 3)
    return 1 if set(options.bases) == {"none"} else min(size, n_used)


def draw_subsets(n_columns: int, options: Options, numbers: Sequence[int]) -> np.ndarray:
    """Column numbers (rotations, subsets, size). Where sizes differ, the shorter subsets end in PADDING."""
    seeds, n_used = member_seeds(options.random_state, numbers, Purpose.SUBSETS), subspace_size(n_columns, options)
    shuffled, step = np.empty((len(seeds), n_used), np.int32), max(_SHUFFLED_AT_ONCE // n_columns, 1)
    for some in (slice(start, start + step) for start in range(0, len(seeds), step)):
        shuffled[some] = np.argsort(children(seeds[some], np.arange(n_columns)), axis=1)[:, :n_used]
    size = subset_size(n_columns, options)
    if options.n_feature_subsets is None:
        filled = np.concatenate([shuffled, shuffled[:, : -n_used % size]], axis=1)
        return filled.reshape(len(seeds), -(-n_used // size), size)
    n_subsets = min(options.n_feature_subsets, n_used)
    padded = np.pad(shuffled, ((0, 0), (0, -n_used % n_subsets)), constant_values=PADDING)
    return np.ascontiguousarray(padded.reshape(len(seeds), size, n_subsets).swapaxes(1, 2))


def principal_axes(covariances: np.ndarray) -> np.ndarray:
    """All the eigenvectors, by falling variance. They are orthonormal whatever the rank."""
    axes = np.linalg.eigh(covariances)[1].swapaxes(1, 2)[:, ::-1]
    leading = np.take_along_axis(axes, np.abs(axes).argmax(axis=2, keepdims=True), axis=2)
    return axes * np.sign(leading)  # LAPACK builds differ in sign


def make_rotations(subsets: np.ndarray, solve: Callable[[np.ndarray, int], np.ndarray]) -> list[Axes]:
    """One rotation for each row of `subsets`. `solve` takes a mask of equal subsets and their size."""
    is_real = subsets != PADDING
    sizes = is_real.sum(axis=2)
    matrices = np.zeros((*subsets.shape, subsets.shape[2]), np.float32)
    for size in np.unique(sizes[0]):
        matrices[sizes == size, :size, :size] = solve(sizes == size, size)
    columns = np.where(is_real, subsets, 0).astype(np.uint32)
    columns = np.broadcast_to(columns[:, :, None, :], matrices.shape)
    shape = (len(subsets), -1, subsets.shape[2])
    return [Axes(*pair) for pair in zip(columns[is_real].reshape(shape), matrices[is_real].reshape(shape), strict=True)]


def with_original_axes(axes: Axes) -> Axes:
    """The rotated axes, and then the columns that they rotate."""
    size, used = axes.columns.shape[1], axes.columns[axes.loadings != 0]
    columns = used[np.sort(np.unique(used, return_index=True)[1])]  # in the subsets' random order, which breaks ties
    return join_axes(axes, unrotated_axes(columns, size))


def unrotated_axes(columns: np.ndarray, size: int) -> Axes:
    """In groups that share their terms as a subset's axes do, which the learner projects at once."""
    indices = np.arange(len(columns))
    groups = columns.take((indices - indices % size)[:, None] + np.arange(size), mode="wrap")
    return Axes(groups.astype(np.uint32), np.eye(size, dtype=np.float32)[indices % size])


def join_axes(*parts: Axes) -> Axes:
    return Axes(*map(np.concatenate, zip(*parts, strict=True)))
