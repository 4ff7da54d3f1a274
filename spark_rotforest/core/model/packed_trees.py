"""Members of a forest, and the arrays in which their trees lie end to end."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.frozen import freeze
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import PackedTrees, Tree, find_leaves, lay_out_trees
from spark_rotforest.core.kernels.walk import STEP, allocate_walker, find_leaves_of_tree

# Rows are scored in blocks that stay in the cache while every tree visits them.
_BLOCK_CELLS = 1 << 18
_BLOCK_ROWS = (64, 8192)


class Member(NamedTuple):
    """One rotation, with the weighted trees that grew in it."""

    axes: Axes
    trees: Sequence[tuple[float, Tree]]
    n_capped: int = 0  # trees that the leaf cap cut back


def pack(members: Sequence[Member]) -> PackedTrees:
    weights, trees = zip(*(pair for member in members for pair in member.trees), strict=True)
    axis_starts = np.cumsum([0] + [len(member.axes.columns) for member in members])
    starts = np.zeros((len(trees) + 1, 3), np.int64)
    starts[1:, :2] = np.cumsum([(len(tree.splits), len(tree.leaf_values)) for tree in trees], axis=0)
    starts[:, 2] = np.repeat(axis_starts, [len(member.trees) for member in members] + [1])
    return make_packed(
        Tree(*map(_end_to_end, zip(*trees, strict=True))),
        Axes(*map(np.concatenate, zip(*(member.axes for member in members), strict=True))),
        starts,
        np.array(weights, np.float64),
    )


def make_packed(trees: Tree, axes: Axes, starts: np.ndarray, weights: np.ndarray) -> PackedTrees:
    firsts = starts[:, 2]
    n_axes = firsts.take(np.searchsorted(firsts, firsts, "right"), mode="clip") - firsts
    freeze(packed := PackedTrees(trees, axes, starts, weights, n_axes, np.empty(0, STEP)))
    return packed


def laid_out(packed: PackedTrees) -> PackedTrees:
    """The same trees, quicker for many rows, at 16 more bytes a split."""
    lay_out_trees(packed, steps := np.zeros(2 * len(packed.trees.splits) + len(packed.weights), STEP))
    freeze(steps)
    return packed._replace(steps=steps)


def _end_to_end(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)  # records copy slowly


def tree_of(packed: PackedTrees, number: int) -> Tree:
    (first_split, first_entry, _), (end_split, end_entry, _) = packed.starts[number : number + 2]
    splits, leaf_starts, outputs, values, weights = packed.trees
    bounds, entries = slice(first_split + 2 * number, end_split + 2 * number + 2), slice(first_entry, end_entry)
    leaves = slice(first_split + number, end_split + number + 1)
    return Tree(splits[first_split:end_split], leaf_starts[bounds], outputs[entries], values[entries], weights[leaves])


def part_of(packed: PackedTrees, first: int, end: int) -> PackedTrees:
    """Some trees, for scoring, without a copy."""
    trees = packed.trees._replace(leaf_starts=packed.trees.leaf_starts[2 * first :])
    return PackedTrees(
        trees,
        packed.axes,
        packed.starts[first : end + 1],
        packed.weights[first:end],
        packed.n_axes[first:],
        packed.steps[first:],
    )


def members_of(packed: PackedTrees) -> Iterator[Member]:
    for first_axis, run in groupby(range(len(packed.weights)), lambda number: packed.starts[number, 2]):
        numbers = list(run)
        axes = Axes(*(array[first_axis : packed.starts[numbers[-1] + 1, 2]] for array in packed.axes))
        yield Member(axes, [(packed.weights[number], tree_of(packed, number)) for number in numbers])


def dense_leaves(tree: Tree, n_outputs: int) -> np.ndarray:
    """(leaves, outputs)."""
    sizes = np.diff(tree.leaf_starts)
    vectors = np.zeros((len(sizes), n_outputs))
    vectors[np.repeat(np.arange(len(sizes)), sizes), tree.leaf_outputs] = tree.leaf_values
    return vectors


def blocks(n_rows: int, width: int) -> list[slice]:
    step = min(max(_BLOCK_CELLS // width, _BLOCK_ROWS[0]), _BLOCK_ROWS[1])
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def walk(kernel: Callable[..., None], features: np.ndarray, packed: PackedTrees, *results: np.ndarray) -> None:
    """Run a scoring kernel on one block of encoded rows."""
    kernel(features, packed, allocate_walker(features, bool(len(packed.steps))), *results)


def leaves_reached(features: np.ndarray, packed: PackedTrees) -> np.ndarray:
    """(rows, trees)."""
    leaves = np.empty((len(features), len(packed.weights)), np.int32)
    for rows in blocks(*features.shape):
        walk(find_leaves, np.require(features[rows], requirements="W"), packed, leaves[rows])
    return leaves


def leaves_in(splits: np.ndarray, axes: Axes, features: np.ndarray) -> np.ndarray:
    """The leaf of one tree that each row reaches."""
    leaves = np.empty(len(features), np.int32)
    find_leaves_of_tree(features, axes, splits, np.empty(_BLOCK_ROWS[0] * 4, np.uint32), leaves)
    return leaves
