"""Checks that make a loaded forest safe for kernels, which index without bounds checks."""

import numpy as np

from spark_rotforest.core.forest import Forest
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.schema import Kind
from spark_rotforest.core.target import check_classes


def validate(forest: Forest, thresholds: list[float] | None) -> None:
    """Raise ValueError unless every index is in range, every walk ends, and every score is a probability."""
    _validate_inputs(forest)
    if thresholds is not None:
        _require(len(thresholds) == forest.target.n_outputs and min(thresholds) >= 0, "the thresholds")
    trees, axes, starts, weights = forest.grove
    _require(axes.columns.shape == axes.loadings.shape and axes.columns.size > 0, "the axes' shapes")
    _require(axes.columns.max() < forest.encoder.width and np.isfinite(axes.loadings).all(), "the axes")
    _require(len(weights) > 0 and starts.shape == (len(weights) + 1, 3), "the number of trees")
    _require(np.isfinite(weights).all() and (weights > 0).all(), "the trees' weights")
    _require((starts >= 0).all() and not starts[0].any() and (np.diff(starts, axis=0) >= 0).all(), "the trees' starts")
    _require(tuple(starts[-1]) == (len(trees.splits), len(trees.leaf_values), len(axes.columns)), "the trees' ends")
    _require(len(trees.leaf_starts) == len(trees.splits) + 2 * len(weights), "the number of leaves")
    _require(len(trees.leaf_outputs) == len(trees.leaf_values) > 0, "the number of leaf entries")
    _require(trees.leaf_outputs.max() < forest.target.n_outputs, "the leaves' classes")
    for number in range(len(weights)):
        _validate_tree(forest.tree(number), len(axes.columns) - starts[number, 2])


def _validate_inputs(forest: Forest) -> None:
    encoder, classes, columns = forest.encoder, forest.target.classes, forest.schema.columns
    _require({type(label) for label in classes} in ({bool}, {int}, {float}, {str}), "the classes' types")
    _require(list(classes) == sorted(set(classes)), "the classes' order")
    check_classes(classes, "The label")
    for column in columns:
        _require(all(type(text) is str for text in (column.name, *column.levels)), "a column's names")
        _require(
            type(column.length) is int and (column.length == 1 or (column.length > 0 and column.kind == Kind.VECTOR)),
            "a column's length",
        )
        _require(all(slot in range(column.length) for slot in column.nominal_slots), "a column's nominal slots")
    _require(
        0 < encoder.width == len(encoder.centres) == len(encoder.scales) >= len(encoder.levels), "the encoder's size"
    )
    _require(encoder.sources.max() < forest.schema.n_cells, "the encoder's sources")
    _require(np.isfinite(encoder.centres).all() and np.isfinite(encoder.scales).all(), "the encoder's scaling")


def _validate_tree(tree: Tree, n_axes: int) -> None:
    splits, starts = tree.splits, tree.leaf_starts.astype(np.int64)
    _require((splits["axis"] < n_axes).all() and np.isfinite(splits["threshold"]).all(), "a split")
    for links in (splits["left"], splits["right"]):
        forward = (links > np.arange(len(splits))) & (links < len(splits))
        _require(np.where(links < 0, ~links <= len(splits), forward).all(), "a link between nodes")
    _require(starts[0] == 0 and starts[-1] == len(tree.leaf_values) and (np.diff(starts) > 0).all(), "a leaf's bounds")
    sums = np.add.reduceat(tree.leaf_values, starts[:-1])
    _require((tree.leaf_values >= 0).all() and (np.abs(sums - 1) < 1e-3).all(), "a leaf's probabilities")


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"something is wrong with {what}")
