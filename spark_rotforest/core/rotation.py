"""Feature subsets, and the block-diagonal rotations that a basis builds on them."""

from collections.abc import Callable

import numpy as np

from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.options import Options
from spark_rotforest.core.seeds import Purpose, children, member_seeds

PADDING = -1

# The basis seam: covariances (subsets, size, size) to matrices of the same shape whose rows are the new axes.
Basis = Callable[[np.ndarray], np.ndarray]


def draw_subsets(n_columns: int, options: Options) -> np.ndarray:
    """Column numbers (rotations, subsets, size). Where sizes differ, the shorter subsets end in PADDING."""
    seeds = member_seeds(options.random_state, options.n_estimators, Purpose.SUBSETS)
    shuffled = np.argsort(children(seeds, n_columns), axis=1).astype(np.int32)
    if options.n_feature_subsets is None:
        size = min(options.n_features_per_subset, n_columns)
        filled = np.concatenate([shuffled, shuffled[:, : -n_columns % size]], axis=1)
        return filled.reshape(len(seeds), -1, size)
    n_subsets = min(options.n_feature_subsets, n_columns)
    padded = np.pad(shuffled, ((0, 0), (0, -n_columns % n_subsets)), constant_values=PADDING)
    return np.ascontiguousarray(padded.reshape(len(seeds), -1, n_subsets).swapaxes(1, 2))


def principal_axes(covariances: np.ndarray) -> np.ndarray:
    """All the eigenvectors, by falling variance. They are orthonormal whatever the rank."""
    axes = np.linalg.eigh(covariances)[1].swapaxes(1, 2)[:, ::-1]
    leading = np.take_along_axis(axes, np.abs(axes).argmax(axis=2, keepdims=True), axis=2)
    return axes * np.sign(leading)  # LAPACK builds differ in sign


def solve_rotations(subsets: np.ndarray, covariances: np.ndarray, basis: Basis = principal_axes) -> list[Axes]:
    """Step 3: one rotation for each row of `subsets`, from one batch of small eigenproblems."""
    is_real = subsets != PADDING
    sizes = is_real.sum(axis=2)
    matrices = np.zeros(covariances.shape, np.float32)
    for size in np.unique(sizes[0]):
        matrices[sizes == size, :size, :size] = basis(covariances[sizes == size, :size, :size])
    columns = np.where(is_real, subsets, 0).astype(np.uint32)
    columns = np.broadcast_to(columns[:, :, None, :], matrices.shape)
    shape = (len(subsets), -1, subsets.shape[2])
    return [Axes(*pair) for pair in zip(columns[is_real].reshape(shape), matrices[is_real].reshape(shape), strict=True)]
