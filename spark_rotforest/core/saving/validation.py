"""Checks that make a loaded forest safe for kernels, which index without bounds checks."""

import numpy as np

from spark_rotforest.core.forest import Forest
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.labels import check_classes
from spark_rotforest.core.local_linear import LocalLinearForest
from spark_rotforest.core.schema import Kind
from spark_rotforest.core.target import ClassTarget, LabelSetTarget, NumberTarget, Target


def validate(forest: Forest, thresholds: list[float] | None) -> None:
    """Raise ValueError unless every index is in range, every walk ends, and every score is of its kind."""
    _validate_inputs(forest)
    _validate_target(forest)
    if isinstance(forest, LocalLinearForest):
        _validate_stored(forest)
    if thresholds is not None:
        _require(len(thresholds) == forest.target.n_outputs and min(thresholds) >= 0, "the thresholds")
    trees, axes, starts, weights, n_axes, _ = forest.grove
    _require(axes.columns.shape == axes.loadings.shape and axes.columns.size > 0, "the axes' shapes")
    _require(axes.columns.max() < forest.encoder.width and np.isfinite(axes.loadings).all(), "the axes")
    _require(len(weights) > 0 and starts.shape == (len(weights) + 1, 3), "the number of trees")
    _require(np.isfinite(weights).all() and (weights > 0).all(), "the trees' weights")
    _require((starts >= 0).all() and not starts[0].any() and (np.diff(starts, axis=0) >= 0).all(), "the trees' starts")
    _require(tuple(starts[-1]) == (len(trees.splits), len(trees.leaf_values), len(axes.columns)), "the trees' ends")
    _require(starts[-2, 2] < starts[-1, 2] and forest.provenance.n_grown >= forest.n_members, "the members")
    _require(len(trees.leaf_starts) == len(trees.splits) + 2 * len(weights), "the number of leaves")
    _require(forest.provenance.rows_per_tree > 0, "the number of rows")
    _require(len(trees.leaf_weights) == len(trees.splits) + len(weights), "the number of leaf weights")
    _require(((trees.leaf_weights > 0) & (trees.leaf_weights <= 1)).all(), "the leaves' weights")
    _require(len(trees.leaf_outputs) == len(trees.leaf_values), "the number of leaf entries")
    _require(trees.leaf_outputs.max(initial=0) < forest.target.n_outputs, "the leaves' classes")
    for number in range(len(weights)):
        _validate_tree(forest.tree(number), n_axes[number], forest.target)


def _validate_inputs(forest: Forest) -> None:
    encoder = forest.encoder
    for column in forest.schema.columns:
        _require(
            all(type(text) is str for text in (column.name, *column.levels, *column.slot_names)), "a column's names"
        )
        _require(len(column.slot_names) in (0, column.length), "a column's slot names")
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


def _validate_target(forest: Forest) -> None:
    target, schema = forest.target, forest.schema
    _require(schema.task == forest.relative.task and {type(name) for name in schema.labels} == {str}, "the labels")
    if isinstance(target, NumberTarget):
        scaling = np.array([target.centres, target.spreads], float)
        _require(target.names == schema.labels and scaling.shape == (2, target.n_outputs), "the number of targets")
        _require(np.isfinite(scaling).all() and scaling[1].min() > 0, "the targets' scaling")
    elif isinstance(target, LabelSetTarget) and not schema.has_label_sets:
        _require(target.from_columns and target.classes == schema.labels, "the label columns")
    else:
        _require({type(label) for label in target.classes} in ({bool}, {int}, {float}, {str}), "the classes' types")
        _require(list(target.classes) == sorted(set(target.classes)), "the classes' order")
        check_classes(target.classes, "The label")


def _validate_stored(forest: LocalLinearForest) -> None:
    features, values, weights = forest.stored_features, forest.stored_values, forest.stored_weights
    _require(features.shape == (len(weights), forest.encoder.width) and len(weights), "the stored rows' shape")
    _require(values.shape == (len(weights), forest.target.n_outputs), "the stored targets' shape")
    _require(all(np.isfinite(array).all() for array in (features, values)), "the stored rows")
    _require(((weights > 1e-35) & (weights <= 1)).all(), "the stored weights")


def _validate_tree(tree: Tree, n_axes: int, target: Target) -> None:
    splits, starts = tree.splits, tree.leaf_starts.astype(np.int64)
    _require((splits["axis"] < n_axes).all() and np.isfinite(splits["threshold"]).all(), "a split")
    for links in splits["children"].T:
        forward = (links > np.arange(len(splits))) & (links < len(splits))
        _require(np.where(links < 0, ~links <= len(splits), forward).all(), "a link between nodes")
    sizes, values = np.diff(starts), tree.leaf_values
    _require(starts[0] == 0 and starts[-1] == len(values) and (sizes >= 0).all(), "a leaf's bounds")
    _require(np.isfinite(values).all(), "a leaf's values")
    if isinstance(target, NumberTarget):
        _require((sizes == target.n_outputs).all(), "a leaf's targets")
    if type(target) is ClassTarget:
        _require(sizes.all() and (values >= 0).all(), "a leaf's probabilities")
        _require((np.abs(np.add.reduceat(values, starts[:-1]) - 1) < 1e-3).all(), "a leaf's probabilities")


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"something is wrong with {what}")
