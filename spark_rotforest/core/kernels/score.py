"""A forest's arrays, and what a block of rows finds in their leaves."""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.walk import STRIP, Walker, can_rotate, lay_steps, lay_strips, rotate_strip, walk_tree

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
def _member(packed: PackedTrees, first: int) -> tuple[int, Axes, bool]:
    """Where the trees that share this one's axes end; those axes; and whether to rotate rows onto them."""
    end, first_axis = first + 1, packed.starts[first, 2]
    while end < len(packed.weights) and packed.starts[end, 2] == first_axis:
        end += 1
    own = slice(first_axis, first_axis + packed.n_axes[first])
    axes = Axes(packed.axes.columns[own], packed.axes.loadings[own])
    return end, axes, can_rotate(axes, packed.starts[end, 0] - packed.starts[first, 0], end - first)


@helper
def _splits_and_steps(packed: PackedTrees, tree: int, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, end = packed.starts[tree, 0], packed.starts[tree + 1, 0]
    return packed.trees.splits[first:end], steps[2 * first + tree : 2 * end + tree + 1]


@kernel
def lay_out_trees(packed: PackedTrees, steps: np.ndarray) -> None:
    for tree in range(len(packed.weights)):
        splits, own = _splits_and_steps(packed, tree, steps)
        if len(splits):
            lay_steps(splits, own)


@helper
def _add_leaves(
    packed: PackedTrees, tree: int, links: np.ndarray, first_row: int, votes: np.ndarray | None, power: int
) -> None:
    if votes is not None:
        starts = packed.trees.leaf_starts[packed.starts[tree, 0] + 2 * tree :]  # n splits have n + 2 bounds
        outputs = packed.trees.leaf_outputs[packed.starts[tree, 1] :]
        values = packed.trees.leaf_values[packed.starts[tree, 1] :]
        weight, own = packed.weights[tree], votes[first_row:]
        for row in range(len(links)):
            leaf = np.uint32(~links[row])
            for entry in range(starts[leaf], starts[leaf + 1]):
                own[row, outputs[entry]] += weight * values[entry] * (values[entry] if power == 2 else 1)


@kernel
def add_votes(
    features: np.ndarray,
    packed: PackedTrees,
    walker: Walker,
    votes: np.ndarray | None,
    squares: np.ndarray | None = None,
    leaves: np.ndarray | None = None,
) -> None:
    """Add each tree's weighted leaf to `votes` and its square to `squares`, and write its number in `leaves`."""
    lay_strips(features, walker.strips)
    first = 0
    while first < len(packed.weights):
        end, axes, is_rotated = _member(packed, first)
        is_rotated &= len(walker.strips) > 0
        n_at_once = STRIP if is_rotated else max(len(features), 1)
        for first_row in range(0, len(features), n_at_once):
            rows = features[first_row : first_row + n_at_once]
            if is_rotated:
                rotate_strip(walker.strips[first_row * features.shape[1] :], axes, walker.rotated)
            for tree in range(first, end):
                splits, steps = _splits_and_steps(packed, tree, packed.steps)
                walk_tree(rows, axes, splits, steps, walker, is_rotated)
                _add_leaves(packed, tree, walker.links[: len(rows)], first_row, votes, 1)
                _add_leaves(packed, tree, walker.links[: len(rows)], first_row, squares, 2)
                if leaves is not None:
                    for row in range(len(rows)):
                        leaves[first_row + row, tree] = ~walker.links[row]
        first = end


def find_leaves(features: np.ndarray, packed: PackedTrees, walker: Walker, leaves: np.ndarray) -> None:
    add_votes(features, packed, walker, None, None, leaves)
