"""From scikit-learn's y and weights to the core's batches."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_consistent_length, column_or_1d

from spark_rotforest.core.data.batch import count_bad_weights
from spark_rotforest.core.data.labels import (
    Labels,
    check_classes,
    count_missing,
    refuse_bad_weights,
    refuse_missing_labels,
)
from spark_rotforest.core.data.schema import Schema, require_columns
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.targets import TARGETS
from spark_rotforest.sklearn.frames import as_frame, columns_of, from_pandas, names_of, with_nan_for_gaps


def read_outcomes(
    table: Table, schema: Schema, y: Any, sample_weight: Any, is_fitted: bool
) -> tuple[Labels, np.ndarray | None, Schema]:
    """The labels and weights; and the schema, with the labels' names unless it `is_fitted` and has them."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if TARGETS[schema.task].is_exclusive:
        schema = schema if is_fitted else replace(schema, labels=(_name_of(y),))
        labels = read_classes(y, _spoken(schema))
    else:
        names, arrays, is_sets = _label_columns(y, schema, is_fitted)
        if is_fitted:
            arrays = _matched(names, arrays, is_sets, schema)
        else:
            default = [f"label_{index}" for index in range(len(arrays))] if arrays[1:] else [_name_of(y)]
            schema = replace(schema, labels=tuple(names or default), has_label_sets=is_sets)
        refuse_missing_labels(count_missing(arrays), _spoken(schema))
        labels = TARGETS[schema.task].read_labels(arrays, schema)
    check_consistent_length(table.parts[0], labels.indices)
    weights = None if sample_weight is None else _read_weights(sample_weight, len(table))
    return labels, weights, schema


def plain_classes(classes: np.ndarray, what: str) -> list[Any]:
    plain = [label.item() if isinstance(label, np.generic) else label for label in classes.tolist()]
    kinds = {
        str if isinstance(label, str) else float if isinstance(label, int | float) else type(label) for label in plain
    }
    if classes.dtype.kind in "mM" or kinds - {str, float} or len(kinds) > 1:
        found = " and ".join(sorted({type(label).__name__ for label in classes}))
        raise InputError(
            f"Unknown label type: {what} holds {found}, but classes must be all text, all whole numbers or all "
            "booleans. Convert it, as with astype(str)."
        )
    check_classes(plain, what)
    return plain


def _name_of(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if name and isinstance(name, str) else "label"


def _spoken(schema: Schema) -> str:
    return "y" if schema.labels == ("label",) else schema.label_text


def read_classes(y: Any, what: str) -> Labels:
    if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1:
        raise InputError(
            f"y should be a 1d array, but has {y.shape[1]} columns. "
            "For several labels a row, use RotationForestMultiLabelClassifier."
        )
    y = column_or_1d(y.to_numpy(zero_copy_only=False) if isinstance(y, pa.Array) else np.asarray(y), warn=True)
    indices, distinct = pd.factorize(y)
    refuse_missing_labels(int((indices < 0).sum()), what)
    classes = plain_classes(distinct, what)
    order = sorted(range(len(classes)), key=classes.__getitem__)
    return Labels([classes[at] for at in order], np.argsort(order).astype(np.uint16)[indices])


def _label_columns(y: Any, schema: Schema, is_fitted: bool) -> tuple[list[str] | None, list[pa.Array], bool]:
    """The columns' names if they have any, the columns, and whether the one column holds lists of labels."""
    y, may_be_sets, names = as_frame(y.toarray() if sparse.issparse(y) else y), TARGETS[schema.task].takes_lists, None
    if (found := names_of(y)) is not None:
        require_columns(found, found, "y")
        arrays, names = columns_of(y), None if found == list(map(str, range(len(found)))) else found
    elif isinstance(y, pa.Array | pa.ChunkedArray):
        arrays = columns_of(pa.table([y], ["y"]))
    elif may_be_sets and _lists_labels(y, is_fitted and schema.has_label_sets):
        arrays = [from_pandas(pd.Series([list(row) if isinstance(row, set) else row for row in y], name="y"))]
    elif (matrix := np.asarray(y)).ndim == 1 and matrix.dtype == float:  # spares small fits the detour below
        arrays = [pa.array(matrix)]
    else:
        arrays = columns_of(pd.DataFrame(matrix).infer_objects())
    if not arrays:
        raise InputError("y has no columns. Give it one for each label or target.")
    return names, arrays, may_be_sets and len(arrays) == 1 and hasattr(arrays[0], "value_lengths")


def _lists_labels(y: Any, is_expected: bool) -> bool:
    """Unless such lists are expected, equally long lists of 0 and 1 count as a matrix."""
    if not isinstance(y, list | tuple):
        return np.ndim(y) != 2
    rows = [row for row in y if isinstance(row, list | tuple | np.ndarray)]
    return is_expected or len(rows) < len(y) or len(set(map(len, rows))) > 1 or not np.isin(rows, [0, 1]).all()


def _matched(names: list[str] | None, arrays: list[pa.Array], is_sets: bool, schema: Schema) -> list[pa.Array]:
    """The columns in a fitted model's order: by name where they have its names, and otherwise by position."""
    if is_sets != schema.has_label_sets or len(arrays) != len(schema.labels):
        wanted = "a list of labels a row" if schema.has_label_sets else f"{len(schema.labels)} column(s)"
        raise InputError(f"y must have {wanted}, as it had in training.")
    if names is None or not names[1:] or (schema.labels[0] == "label_0" and set(names) != set(schema.labels)):
        return arrays
    require_columns(schema.labels, names, "y")
    return [arrays[names.index(name)] for name in schema.labels]


def _read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.asarray(with_nan_for_gaps(sample_weight), np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise InputError(
            f"sample_weight has shape {weights.shape}, but there are {n_rows} rows. Give one weight a row."
        )
    weights = np.broadcast_to(weights, n_rows).copy()
    refuse_bad_weights(count_bad_weights(weights), "sample_weight")
    return weights
