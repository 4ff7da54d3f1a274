"""A forest's arrays, and what a block of rows finds in their leaves."""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.walk import Walker, can_lay_steps, lay_steps, lay_strips, walk_tree

# A link is a split's number if it is not negative, and otherwise the complement (~) of a leaf's number.
SPLIT = np.dtype([("axis", "<u4"), ("threshold", "<f4"), ("children", "<i4", (2,))])


class Tree(NamedTuple):
    """A finished tree. Leaf i holds entries leaf_starts[i] to leaf_starts[i + 1] of a sparse vector."""

    splits: np.ndarray  # SPLIT; the root is split 0, or leaf 0 if there are no splits
    leaf_starts: np.ndarray  # uint32
    leaf_outputs: np.ndarray  # uint16
    leaf_values: np.ndarray  # float32
    leaf_weights: np.ndarray  # float32: each leaf's share of the training weight, which explanations need


class PackedTrees(NamedTuple):
    """Trees laid end to end. Row t of `starts` says where tree t begins in each array."""

    trees: Tree
    axes: Axes
    starts: np.ndarray  # int64 (trees + 1, 3): splits, leaf entries, axes
    weights: np.ndarray  # float64
    n_axes: np.ndarray  # int64, for each tree; this follows from `starts`
    steps: np.ndarray  # STEP: the splits laid out for scoring many rows, or empty


@helper
def _parts(packed: PackedTrees, tree: int) -> tuple[Axes, np.ndarray, slice]:
    """A tree's axes and splits, and its range of `steps`."""
    first, end, first_axis = packed.starts[tree, 0], packed.starts[tree + 1, 0], packed.starts[tree, 2]
    own = slice(first_axis, first_axis + packed.n_axes[tree])
    axes = Axes(packed.axes.columns[own], packed.axes.loadings[own])
    return axes, packed.trees.splits[first:end], slice(2 * first + tree, 2 * end + tree + 1)


@helper
def _walk(features: np.ndarray, packed: PackedTrees, tree: int, walker: Walker) -> None:
    axes, splits, indices = _parts(packed, tree)
    walk_tree(features, axes, splits, packed.steps[indices], walker)


@kernel
def lay_out_trees(packed: PackedTrees, steps: np.ndarray) -> None:
    for tree in range(len(packed.weights)):
        axes, splits, indices = _parts(packed, tree)
        if can_lay_steps(axes, len(splits)):
            lay_steps(splits, steps[indices])


@kernel
def add_votes(
    features: np.ndarray, packed: PackedTrees, walker: Walker, votes: np.ndarray, squares: np.ndarray | None = None
) -> None:
    """Add each tree's weighted leaf to `votes`, and its square to `squares`."""
    lay_strips(features, walker.strips)
    for tree in range(len(packed.weights)):
        _walk(features, packed, tree, walker)
        starts = packed.trees.leaf_starts[packed.starts[tree, 0] + 2 * tree :]  # n splits have n + 2 bounds
        outputs = packed.trees.leaf_outputs[packed.starts[tree, 1] :]
        values = packed.trees.leaf_values[packed.starts[tree, 1] :]
        weight = packed.weights[tree]
        for row in range(len(features)):
            leaf = np.uint32(~walker.links[row])
            for entry in range(starts[leaf], starts[leaf + 1]):
                votes[row, outputs[entry]] += weight * values[entry]
                if squares is not None:
                    squares[row, outputs[entry]] += weight * values[entry] * values[entry]


@kernel
def find_leaves(features: np.ndarray, packed: PackedTrees, walker: Walker, leaves: np.ndarray) -> None:
    lay_strips(features, walker.strips)
    for tree in range(len(packed.weights)):
        _walk(features, packed, tree, walker)
        for row in range(len(features)):
            leaves[row, tree] = ~walker.links[row]
