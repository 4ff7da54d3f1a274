"""From scikit-learn's X, y and sample_weight to the core's tables and batches."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from spark_rotforest.core.batch import Batch, count_bad_weights, make_batch
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.schema import Column, Kind, Schema, matrix_schema, require_columns
from spark_rotforest.core.table import Table
from spark_rotforest.core.target import check_classes, refuse_bad_rows


def _has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and X.shape[1] > 0 and all(isinstance(name, str) for name in X.columns)


def _read_matrix(X: Any, estimator: BaseEstimator) -> Table:
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f"):  # spares one row the checks
        X = check_array(X, dtype=(np.float64, np.float32), ensure_all_finite=False, estimator=estimator, input_name="X")
    return Table([X])


def read_training_features(X: Any, label: str, estimator: BaseEstimator) -> tuple[Table, Schema]:
    table = _read_matrix(X, estimator)
    if not _has_names(X):
        return table, matrix_schema(table.width, label=label)
    require_columns(list(X.columns), X.columns)
    return table, Schema(tuple(Column(name, Kind.NUMBER) for name in X.columns), named=True, label=label)


def read_features(X: Any, schema: Schema, estimator: BaseEstimator) -> Table:
    """Columns are matched by name where both sides have names, and otherwise by position."""
    if schema.named and _has_names(X):
        require_columns(schema.names, X.columns)
        X = X[schema.names]
    elif schema.named:
        warnings.warn("X does not have valid feature names, so its columns are matched by position.", stacklevel=4)
    table = _read_matrix(X, estimator)
    if table.width != schema.n_cells:
        raise InputError(
            f"X has {table.width} features, but {type(estimator).__name__} "
            f"is expecting {schema.n_cells} features as input."
        )
    return table


def label_name(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if name and isinstance(name, str) else "label"


def read_batch(table: Table, y: Any, sample_weight: Any) -> tuple[Batch, np.ndarray]:
    """The labelled rows, and the classes in the dtype of `y`."""
    if y is None:
        raise InputError("The classifier requires y to be passed, but the target y is None.")
    what = "y" if label_name(y) == "label" else f"The label {label_name(y)!r}"
    y = column_or_1d(y, warn=True)
    check_consistent_length(table.parts[0], y)
    weights = None if sample_weight is None else _read_weights(sample_weight, len(y))
    labels, classes = pd.factorize(y, sort=True)
    n_bad_weights = 0 if weights is None else count_bad_weights(weights)
    refuse_bad_rows(int((labels < 0).sum()), what, n_bad_weights, "sample_weight")
    plain = [label.item() if isinstance(label, np.generic) else label for label in classes.tolist()]
    check_classes(plain, what)
    check_classification_targets(classes[:20])  # more would draw a warning that every label is unique
    return make_batch(table, plain, labels, weights), classes


def _read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise InputError(
            f"sample_weight has shape {weights.shape}, but there are {n_rows} rows. Give one weight a row."
        )
    return np.broadcast_to(weights, n_rows).copy()
