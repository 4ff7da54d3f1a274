"""The basis seam. PCA comes from the whole table's covariances; a tree's own task solves the other bases."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from spark_rotforest.core import solvers
from spark_rotforest.core.covariance import pool_rows, subset_seeds
from spark_rotforest.core.kernels.moments import REACH, Pooled, find_kept_rows
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.options import Options
from spark_rotforest.core.rotation import draw_subsets, make_rotations, principal_axes
from spark_rotforest.core.rows import EncodedRows
from spark_rotforest.core.seeds import Purpose, children, member_seeds, uniforms
from spark_rotforest.core.target import Target

MOST_SAMPLED = 1000
_POOL_ROWS = 8192

# From subsets' samples (drawn only if read), their seeds and their size, to matrices whose rows are the new axes.
Basis = Callable[[Iterable[np.ndarray], np.ndarray, int], np.ndarray]


def _unrotated(samples: Iterable[np.ndarray], seeds: np.ndarray, size: int) -> np.ndarray:
    return np.eye(size)[None]


def _random_axes(samples: Iterable[np.ndarray], seeds: np.ndarray, size: int) -> np.ndarray:
    """The principal axes of Gaussian noise (by Box and Muller's method) are a uniformly random rotation."""
    radii, angles = uniforms(seeds, 2 * size * size).reshape(-1, 2, size, size).swapaxes(0, 1)
    noise = np.sqrt(-2 * np.log(radii)) * np.cos(2 * np.pi * angles)
    return principal_axes(noise @ noise.swapaxes(1, 2))


def _one_by_one(solver: solvers.Solver) -> Basis:
    return lambda samples, seeds, size: np.array([solvers.full_basis(solver, sample) for sample in samples])


BASES: dict[str, Basis] = {
    "none": _unrotated,
    "random": _random_axes,
    "sparse_pca": _one_by_one(solvers.sparse_components),
    "ica": _one_by_one(solvers.independent_components),
}


def draw_bases(options: Options, numbers: Sequence[int]) -> list[str]:
    seeds = member_seeds(options.random_state, numbers, Purpose.BASIS)
    return [options.bases[place] for place in seeds % np.uint64(len(options.bases))]


class Rotator:
    """Solves rotations on bounded samples of a tree's rows."""

    def __init__(self, rows: EncodedRows, target: Target, options: Options) -> None:
        self._rows, self._target, self._options = rows, target, options

    def rotation(self, number: int) -> Axes:
        subsets = draw_subsets(self._rows.features.shape[1], self._options, [number])
        seeds = subset_seeds(self._options, [number], subsets.shape[1])
        basis = BASES[draw_bases(self._options, [number])[0]]

        def solve(chosen: np.ndarray, size: int) -> np.ndarray:
            return basis(map(self._sample, subsets[chosen, :size], seeds[chosen]), seeds[chosen], size)

        return make_rotations(subsets, solve)[0]

    @cached_property
    def _pool(self) -> tuple[np.ndarray, Pooled, np.ndarray]:
        """The first rows of each class, which lie in random order; and how many rows each stands for."""
        keys = self._rows.keys
        counts = np.bincount(keys.labels)
        taken = np.minimum(counts, max(_POOL_ROWS // len(counts), 1))
        rows = np.concatenate([np.arange(n) + start for n, start in zip(taken, counts.cumsum() - counts, strict=True)])
        multiples = counts / np.maximum(taken, 1)
        return rows, pool_rows(keys.take(rows), multiples, self._target), multiples[keys.labels[rows]]

    def _sample(self, columns: np.ndarray, seed: np.uint64) -> np.ndarray:
        """As for a PCA: a bootstrap of some classes' or labels' rows, without far outliers."""
        (rows, pooled, multiples), fraction = self._pool, self._options.sample_fraction
        find_kept_rows(seed, pooled, int(pooled.groups[-1]) + 1, is_kept := np.empty(len(rows), bool))
        cells = self._rows.features[rows[:, None], columns].astype(float)
        is_kept &= (np.abs(cells) <= REACH).all(axis=1)
        cells, weights, n_rows = cells[is_kept], pooled.roots[is_kept] ** 2, multiples[is_kept].sum()
        if not n_rows or (not fraction and n_rows <= MOST_SAMPLED and weights.min() == weights.max()):
            return cells
        lots = uniforms(children(seed, [2**32])[0], min(int(np.ceil(n_rows * (fraction or 1))), MOST_SAMPLED))
        passed = weights.cumsum()
        return cells[np.searchsorted(passed, lots * passed[-1])]
