"""Checks that make a loaded forest safe for kernels, which index without bounds checks."""

import numpy as np

from spark_rotforest.core.data.schema import Kind
from spark_rotforest.core.errors import require
from spark_rotforest.core.kernels.columns import FARTHEST
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.local_linear import StoredRows
from spark_rotforest.core.targets.base import Target


def validate(forest: Forest, thresholds: list[float] | None) -> None:
    """Raise ValueError unless every index is in range, every walk ends, and every score is of its kind."""
    _validate_inputs(forest)
    schema = forest.schema
    require(schema.task == forest.spec.task and {type(name) for name in schema.labels} == {str}, "the labels")
    forest.target.validate(schema)
    blend = forest.shared.blend
    require(bool(blend) == forest.spec.is_blend, "the blend")
    require(not blend or (0 <= blend.share <= 1 and all(type(count) is int for count in blend.rounds)), "the blend")
    for calibration in (forest.shared.calibration, blend and blend.calibration):
        require(not calibration or calibration.is_sound(forest.target.n_outputs), "the calibration")
    if forest.shared.rows:
        _validate_stored(forest.shared.rows, forest)
    if thresholds is not None:
        require(len(thresholds) == forest.target.n_outputs and min(thresholds) >= 0, "the thresholds")
    trees, axes, starts, weights, n_axes, _ = forest.packed
    require(axes.columns.shape == axes.loadings.shape and axes.columns.size > 0, "the axes' shapes")
    require(axes.columns.max() < forest.encoder.width and np.isfinite(axes.loadings).all(), "the axes")
    require(len(weights) > 0 and starts.shape == (len(weights) + 1, 3), "the number of trees")
    require(np.isfinite(weights).all() and (weights > 0).all(), "the trees' weights")
    require((starts >= 0).all() and not starts[0].any() and (np.diff(starts, axis=0) >= 0).all(), "the trees' starts")
    require(tuple(starts[-1]) == (len(trees.splits), len(trees.leaf_values), len(axes.columns)), "the trees' ends")
    require(starts[-2, 2] < starts[-1, 2] and forest.provenance.n_grown >= forest.n_members, "the members")
    require(len(trees.leaf_starts) == len(trees.splits) + 2 * len(weights), "the number of leaves")
    member_weights, member_rows = forest.shared.member_weights, forest.shared.member_rows
    require(len(member_weights) == len(member_rows) == forest.n_members, "the number of members")
    require(((member_weights >= 0) & (member_weights <= 1)).all(), "the members' weights")
    share = blend.share if blend else 0
    require((member_weights.all(), member_weights.any()) == (share == 0, share < 1), "the members' weights")
    require(member_rows.min() > 0 and forest.provenance.largest_batch > 0, "the number of rows")
    require(len(trees.leaf_weights) == len(trees.splits) + len(weights), "the number of leaf weights")
    require(((trees.leaf_weights > 0) & (trees.leaf_weights <= 1)).all(), "the leaves' weights")
    require(len(trees.leaf_outputs) == len(trees.leaf_values), "the number of leaf entries")
    require(trees.leaf_outputs.max(initial=0) < forest.n_votes, "the leaves' classes")
    for number, member in enumerate(np.unique(starts[:-1, 2], return_inverse=True)[1]):
        _validate_tree(forest.tree(number), n_axes[number], forest.target, is_boosted=not member_weights[member])


def _validate_inputs(forest: Forest) -> None:
    encoder = forest.encoder
    for column in forest.schema.columns:
        spelling = column.spelling
        texts = (column.name, *column.levels, *column.exact_levels, *column.slot_names, *spelling.missing)
        require(all(type(text) is str for text in texts), "a column's names")
        require(
            spelling.decimal in (None, ".", ",") and spelling.day_first in (None, True, False), "a column's spelling"
        )
        require(type(spelling.first_year or 0) is int, "a column's first year")
        require(len(column.slot_names) in (0, column.length), "a column's slot names")
        require(
            type(column.length) is int and (column.length == 1 or (column.length > 0 and column.kind == Kind.VECTOR)),
            "a column's length",
        )
        require(all(slot in range(column.length) for slot in column.nominal_slots), "a column's nominal slots")
    scaling = encoder.centres, encoder.scales, encoder.lows, encoder.highs
    require({len(each) for each in scaling} == {len(encoder.sources)}, "the encoder's size")
    require(encoder.width > 0 and len(encoder.sources) >= len(encoder.levels), "the encoder's size")
    require(np.isin(encoder.all_sources, range(forest.schema.n_features)).all(), "the encoder's sources")
    require(np.isfinite(scaling).all() and np.abs(scaling[2:]).max(initial=0) <= FARTHEST, "the encoder's scaling")
    for table in encoder.tables:
        require(len(table.values) == len(table.keys) + 1 and np.isfinite(table.values).all(), "a table of levels")


def _validate_stored(rows: StoredRows, forest: Forest) -> None:
    features, values, weights = rows
    require(features.shape == (len(weights), forest.encoder.width) and len(weights), "the stored rows' shape")
    require(values.shape == (len(weights), forest.target.n_outputs), "the stored targets' shape")
    require(all(np.isfinite(array).all() for array in (features, values)), "the stored rows")
    require(((weights > 1e-35) & (weights <= 1)).all(), "the stored weights")


def _validate_tree(tree: Tree, n_axes: int, target: Target, is_boosted: bool) -> None:
    splits, starts = tree.splits, tree.leaf_starts.astype(np.int64)
    require((splits["axis"] < n_axes).all() and np.isfinite(splits["threshold"]).all(), "a split")
    for links in splits["children"].T:
        forward = (links > np.arange(len(splits))) & (links < len(splits))
        require(np.where(links < 0, ~links <= len(splits), forward).all(), "a link between nodes")
    sizes, values = np.diff(starts), tree.leaf_values
    require(starts[0] == 0 and starts[-1] == len(values) and (sizes >= 0).all(), "a leaf's bounds")
    require(np.isfinite(values).all(), "a leaf's values")
    if target.is_continuous:
        require((sizes == target.n_outputs).all(), "a leaf's targets")
    if target.leaves_sum_to_one and not is_boosted:
        require(sizes.all() and (values >= 0).all(), "a leaf's probabilities")
        require((np.abs(np.add.reduceat(values, starts[:-1]) - 1) < 1e-3).all(), "a leaf's probabilities")
