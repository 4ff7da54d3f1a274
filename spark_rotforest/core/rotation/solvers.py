"""Sparse PCA and ICA of one subset's sample, by scikit-learn. It is slow to import, so only these bases load it."""

import threading
import warnings
from collections.abc import Callable

import numpy as np

from spark_rotforest.core.rotation.subsets import principal_axes

# From centred rows, the principal axes on which they vary and those variances, to some new axes.
Solver = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_LEAST_VARIANCE = 1e-4  # as a share of the greatest
_LEAST_NOVELTY = 0.02  # the sine of the angle between an axis and the span of the earlier ones
_SPARSITY = 0.25  # the lasso penalty, where the mean variance is 1

_warning_filters = threading.Lock()  # they are global


def sparse_components(rows: np.ndarray, axes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import dict_learning

    # Sparse PCA sees rows only through their covariance, so its square root stands in for them.
    root = axes * np.sqrt(variances * axes.shape[1] / variances.sum())[:, None]
    count = (len(axes) + 1) // 2  # with one for each column, the sparsest answer would be no rotation
    return dict_learning(root.T, count, alpha=_SPARSITY, max_iter=8, tol=1e-2, method="cd", random_state=0)[0].T


def independent_components(rows: np.ndarray, axes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import FastICA

    whitening = axes / np.sqrt(variances)[:, None]
    solver = FastICA(whiten=False, w_init=np.eye(len(axes)), max_iter=30, tol=1e-3)
    return solver.fit(rows @ whitening.T).components_ @ whitening


def full_basis(solver: Solver, sample: np.ndarray) -> np.ndarray:
    """Unit axes of full rank: the solver's usable ones, then directions at right angles to those."""
    size = sample.shape[1]
    if len(sample) < 2:
        return np.eye(size)
    rows = sample - sample.mean(axis=0)
    axes = principal_axes((rows.T @ rows)[None])[0]
    variances = (rows @ axes.T).var(axis=0)
    varies = variances > max(_LEAST_VARIANCE * variances[0], 1e-12)
    if varies.sum() < 2:
        return axes
    with _warning_filters, warnings.catch_warnings(action="ignore"):  # axes that have not converged still serve
        try:
            found = solver(rows, axes[varies], variances[varies])
        except (ValueError, np.linalg.LinAlgError):  # a degenerate sample can break an iteration
            return axes
        found = found / np.linalg.norm(found, axis=1, keepdims=True)
    kept = np.empty((0, size))
    for axis in found[np.isfinite(found).all(axis=1)]:
        if abs(np.linalg.qr(np.vstack([kept, axis]).T).R[-1, -1]) > _LEAST_NOVELTY:
            kept = np.vstack([kept, axis])
    return np.vstack([kept, principal_axes((kept.T @ kept)[None])[0, len(kept) :]])
