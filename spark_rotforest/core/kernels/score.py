"""Scoring: a block of rows walks each tree level by level, without branches."""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel, unsigned
from spark_rotforest.core.kernels.project import Axes, project

# A link is a split's number if it is not negative, and otherwise the complement (~) of a leaf's number.
SPLIT = np.dtype([("axis", "<u4"), ("threshold", "<f4"), ("left", "<i4"), ("right", "<i4")])


class Tree(NamedTuple):
    """A finished tree. Leaf i holds entries leaf_starts[i] to leaf_starts[i + 1] of a sparse vector."""

    splits: np.ndarray  # SPLIT; the root is split 0, or leaf 0 if there are no splits
    leaf_starts: np.ndarray  # uint32
    leaf_outputs: np.ndarray  # uint16
    leaf_values: np.ndarray  # float32
    leaf_weights: np.ndarray  # float32: each leaf's share of the training weight, which explanations need


class Grove(NamedTuple):
    """Trees laid end to end. Row t of `starts` says where tree t begins in each array."""

    trees: Tree
    axes: Axes
    starts: np.ndarray  # int64 (trees + 1, 3): splits, leaf entries, axes
    weights: np.ndarray  # float64


@helper
def _walk(features: np.ndarray, grove: Grove, tree: int, links: np.ndarray, walking: np.ndarray) -> None:
    """Leave in `links` the link to each row's leaf."""
    splits = grove.trees.splits[grove.starts[tree, 0] : grove.starts[tree + 1, 0]]
    first_axis = grove.starts[tree, 2]
    axes = Axes(grove.axes.columns[first_axis:], grove.axes.loadings[first_axis:])
    for row in range(len(features)):
        links[row], walking[row] = 0 if len(splits) else -1, row
    n_walking = unsigned(len(features) if len(splits) else 0)
    while n_walking:
        for i in range(n_walking):
            row = walking[i]
            split = splits[np.uint32(links[row])]
            goes_right = project(features, row, axes, split.axis) > split.threshold
            links[row] = split.left ^ ((split.left ^ split.right) & -np.int32(goes_right))
        # In a loop of its own: a store whose address waited on the step above would hold up the next row's loads.
        n_kept = unsigned(0)
        for i in range(n_walking):
            row = walking[i]
            walking[n_kept] = row
            n_kept += unsigned(links[row] >= 0)
        n_walking = n_kept


@kernel
def add_votes(
    features: np.ndarray,
    grove: Grove,
    links: np.ndarray,
    walking: np.ndarray,
    votes: np.ndarray,
    squares: np.ndarray | None = None,
) -> None:
    """Add each tree's weighted leaf to `votes`, and its square to `squares`. `links` and `walking` are scratch."""
    for tree in range(len(grove.weights)):
        _walk(features, grove, tree, links, walking)
        starts = grove.trees.leaf_starts[grove.starts[tree, 0] + 2 * tree :]  # n splits have n + 2 bounds
        outputs = grove.trees.leaf_outputs[grove.starts[tree, 1] :]
        values = grove.trees.leaf_values[grove.starts[tree, 1] :]
        weight = grove.weights[tree]
        for row in range(len(features)):
            leaf = np.uint32(~links[row])
            for entry in range(starts[leaf], starts[leaf + 1]):
                votes[row, outputs[entry]] += weight * values[entry]
                if squares is not None:
                    squares[row, outputs[entry]] += weight * values[entry] * values[entry]


@kernel
def find_leaves(features: np.ndarray, grove: Grove, links: np.ndarray, walking: np.ndarray, leaves: np.ndarray) -> None:
    for tree in range(len(grove.weights)):
        _walk(features, grove, tree, links, walking)
        for row in range(len(features)):
            leaves[row, tree] = ~links[row]
