"""The basis seam: how each subset of columns gets its new axes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.rotation import solvers
from spark_rotforest.core.rotation.covariance import Moments
from spark_rotforest.core.rotation.sampling import SubsetSampler, subset_seeds
from spark_rotforest.core.rotation.subsets import draw_subsets, make_rotations, principal_axes
from spark_rotforest.core.seeds import Purpose, member_seeds, uniforms
from spark_rotforest.core.targets.base import Target


class Subsets(NamedTuple):
    """Some feature subsets of one size, as a basis sees them."""

    size: int
    seeds: np.ndarray
    samples: Iterable[np.ndarray]  # each subset's rows, drawn only if they are read
    covariances: Any  # (subsets, size, size), in place of the samples, for a basis that reads covariances


class Basis(NamedTuple):
    solve: Callable[[Subsets], np.ndarray]  # for each subset, a matrix whose rows are the new axes
    reads_covariances: bool = False  # if so, they come from the whole table, and the driver solves it


def _random_axes(subsets: Subsets) -> np.ndarray:
    """The principal axes of Gaussian noise (by Box and Muller's method) are a uniformly random rotation."""
    size = subsets.size
    radii, angles = uniforms(subsets.seeds, 2 * size * size).reshape(-1, 2, size, size).swapaxes(0, 1)
    noise = np.sqrt(-2 * np.log(radii)) * np.cos(2 * np.pi * angles)
    return principal_axes(noise @ noise.swapaxes(1, 2))


def _one_by_one(solver: solvers.Solver) -> Basis:
    return Basis(lambda subsets: np.array([solvers.full_basis(solver, sample) for sample in subsets.samples]))


BASES = {
    "pca": Basis(lambda subsets: principal_axes(subsets.covariances), reads_covariances=True),
    "sparse_pca": _one_by_one(solvers.sparse_components),
    "ica": _one_by_one(solvers.independent_components),
    "random": Basis(_random_axes),
    "none": Basis(lambda subsets: np.eye(subsets.size)[None]),
}


def draw_bases(options: Options, numbers: Sequence[int]) -> list[str]:
    seeds = member_seeds(options.random_state, numbers, Purpose.BASIS)
    return [options.bases[index] for index in seeds % np.uint64(len(options.bases))]


def rotations_from_moments(moments: Moments | None, options: Options) -> dict[int, Axes]:
    """Step 3: members' rotations, from one batch of small problems for each basis."""
    if not moments:
        return {}
    bases, rotations = np.array(draw_bases(options, moments.numbers)), dict[int, Axes]()
    for name in np.unique(bases):
        own = np.flatnonzero(bases == name)
        solved = _solve(BASES[name], moments.subsets[own], moments.seeds[own], None, moments.covariances()[own])
        rotations.update(zip(np.take(moments.numbers, own).tolist(), solved, strict=True))
    return rotations


def rotation_from_rows(rows: EncodedRows, target: Target, options: Options, number: int) -> Axes:
    subsets = draw_subsets(rows.features.shape[1], options, [number])
    basis, seeds = BASES[draw_bases(options, [number])[0]], subset_seeds(options, [number], subsets.shape[1])
    return _solve(basis, subsets, seeds, SubsetSampler(rows, target, options), None)[0]


def _solve(
    basis: Basis, subsets: np.ndarray, seeds: np.ndarray, sampler: SubsetSampler | None, covariances: np.ndarray | None
) -> list[Axes]:
    def solve(chosen: np.ndarray, size: int) -> np.ndarray:
        samples = map(sampler.sample, subsets[chosen, :size], seeds[chosen]) if sampler else ()
        own = None if covariances is None else covariances[chosen, :size, :size]
        return basis.solve(Subsets(size, seeds[chosen], samples, own))

    return make_rotations(subsets, solve)
