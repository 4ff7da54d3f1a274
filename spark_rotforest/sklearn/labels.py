"""From scikit-learn's y and weights to the core's batches."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from spark_rotforest.core.batch import Batch, count_bad_weights, make_batch
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.table import Table
from spark_rotforest.core.target import check_classes, refuse_bad_rows


def label_name(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if name and isinstance(name, str) else "label"


def read_batch(table: Table, y: Any, sample_weight: Any, class_weight: Mapping | None) -> tuple[Batch, np.ndarray]:
    """The labelled rows, and the classes in the dtype of `y`."""
    if y is None:
        raise InputError("The classifier requires y to be passed, but the target y is None.")
    what = "y" if label_name(y) == "label" else f"The label {label_name(y)!r}"
    y = column_or_1d(y.to_numpy(zero_copy_only=False) if isinstance(y, pa.Array) else y, warn=True)
    check_consistent_length(table.parts[0], y)
    weights = None if sample_weight is None else _read_weights(sample_weight, len(y))
    labels, classes = pd.factorize(y, sort=True)
    n_bad_weights = 0 if weights is None else count_bad_weights(weights)
    refuse_bad_rows(int((labels < 0).sum()), what, n_bad_weights, "sample_weight")
    plain = [label.item() if isinstance(label, np.generic) else label for label in classes.tolist()]
    check_classes(plain, what)
    check_classification_targets(classes[:20])  # more would draw a warning that every label is unique
    if class_weight is not None:
        weights = _read_class_weights(class_weight, plain)[labels] * (1 if weights is None else weights)
    return make_batch(table, plain, labels, weights), classes


def _read_class_weights(class_weight: Mapping, classes: list[Any]) -> np.ndarray:
    if set(class_weight) - set(classes) and set(classes) - set(class_weight):  # one fold may lack a class
        raise InputError(f"class_weight names {list(class_weight)}, but the classes are {classes}.")
    weights = np.array([class_weight.get(label, 1) for label in classes], np.float64)
    if count_bad_weights(weights):
        raise InputError(f"class_weight must hold finite weights of zero or more, not {class_weight}.")
    return weights


def _read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise InputError(
            f"sample_weight has shape {weights.shape}, but there are {n_rows} rows. Give one weight a row."
        )
    return np.broadcast_to(weights, n_rows).copy()
