"""Members of a forest, and the arrays in which their trees lie end to end."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.frozen import freeze
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import Grove, Tree, find_leaves, lay_grove
from spark_rotforest.core.kernels.walk import STEP, allocate_walker
from spark_rotforest.core.rows import EncodedRows

# Rows are scored in blocks that stay in the cache while every tree visits them.
_BLOCK_CELLS = 1 << 18
_BLOCK_ROWS = (64, 8192)


class Member(NamedTuple):
    """One rotation, with the weighted trees that grew in it."""

    axes: Axes
    trees: Sequence[tuple[float, Tree]]
    n_capped: int = 0  # trees that the leaf cap cut back
    rows: EncodedRows | None = None  # for the model to hold


def plant(members: Sequence[Member]) -> Grove:
    weights, trees = zip(*(pair for member in members for pair in member.trees), strict=True)
    axis_starts = np.cumsum([0] + [len(member.axes.columns) for member in members])
    starts = np.zeros((len(trees) + 1, 3), np.int64)
    starts[1:, :2] = np.cumsum([(len(tree.splits), len(tree.leaf_values)) for tree in trees], axis=0)
    starts[:, 2] = np.repeat(axis_starts, [len(member.trees) for member in members] + [1])
    return make_grove(
        Tree(*map(_end_to_end, zip(*trees, strict=True))),
        Axes(*map(np.concatenate, zip(*(member.axes for member in members), strict=True))),
        starts,
        np.array(weights, np.float64),
    )


def make_grove(trees: Tree, axes: Axes, starts: np.ndarray, weights: np.ndarray) -> Grove:
    firsts = starts[:, 2]
    n_axes = firsts.take(np.searchsorted(firsts, firsts, "right"), mode="clip") - firsts
    freeze(grove := Grove(trees, axes, starts, weights, n_axes, np.empty(0, STEP)))
    return grove


def laid_out(grove: Grove) -> Grove:
    """The same grove, quicker for many rows, at 16 more bytes a split."""
    lay_grove(grove, steps := np.zeros(2 * len(grove.trees.splits) + len(grove.weights), STEP))
    freeze(steps)
    return grove._replace(steps=steps)


def _end_to_end(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)  # records copy slowly


def tree_of(grove: Grove, number: int) -> Tree:
    (first_split, first_entry, _), (end_split, end_entry, _) = grove.starts[number : number + 2]
    splits, leaf_starts, outputs, values, weights = grove.trees
    bounds, entries = slice(first_split + 2 * number, end_split + 2 * number + 2), slice(first_entry, end_entry)
    leaves = slice(first_split + number, end_split + number + 1)
    return Tree(splits[first_split:end_split], leaf_starts[bounds], outputs[entries], values[entries], weights[leaves])


def part_of(grove: Grove, first: int, end: int) -> Grove:
    """Some trees, for scoring, without a copy."""
    trees = grove.trees._replace(leaf_starts=grove.trees.leaf_starts[2 * first :])
    return Grove(
        trees,
        grove.axes,
        grove.starts[first : end + 1],
        grove.weights[first:end],
        grove.n_axes[first:],
        grove.steps[first:],
    )


def members_of(grove: Grove) -> Iterator[Member]:
    for first_axis, run in groupby(range(len(grove.weights)), lambda number: grove.starts[number, 2]):
        numbers = list(run)
        axes = Axes(*(array[first_axis : grove.starts[numbers[-1] + 1, 2]] for array in grove.axes))
        yield Member(axes, [(grove.weights[number], tree_of(grove, number)) for number in numbers])


def dense_leaves(tree: Tree, n_outputs: int) -> np.ndarray:
    """(leaves, outputs)."""
    sizes = np.diff(tree.leaf_starts)
    vectors = np.zeros((len(sizes), n_outputs))
    vectors[np.repeat(np.arange(len(sizes)), sizes), tree.leaf_outputs] = tree.leaf_values
    return vectors


def blocks(n_rows: int, width: int) -> list[slice]:
    step = min(max(_BLOCK_CELLS // width, _BLOCK_ROWS[0]), _BLOCK_ROWS[1])
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def walk(kernel: Callable[..., None], features: np.ndarray, grove: Grove, *results: np.ndarray) -> None:
    """Run a scoring kernel on one block of encoded rows."""
    kernel(features, grove, allocate_walker(features, bool(len(grove.steps))), *results)


def leaves_reached(features: np.ndarray, grove: Grove) -> np.ndarray:
    """(rows, trees)."""
    leaves = np.empty((len(features), len(grove.weights)), np.int32)
    for rows in blocks(*features.shape):
        walk(find_leaves, np.require(features[rows], requirements="W"), grove, leaves[rows])
    return leaves
