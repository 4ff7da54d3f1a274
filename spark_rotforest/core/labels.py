"""What some rows are to predict, read from Arrow columns and checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.cells import kind_of, read_numbers
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.schema import Kind, Schema, Task

MAX_CLASSES = 10_000
MAX_OUTPUTS = 1000


class Labels(NamedTuple):
    """A class for each row; or, where rows have numbers or label sets instead, one class for all and their values."""

    classes: list[Any]  # those that occur, ascending
    places: np.ndarray  # in `classes`
    outputs: Sequence[Any] = ()  # for each column of `values`: a label column's place, or a member of the sets
    values: np.ndarray | None = None  # float64

    def take(self, rows: np.ndarray) -> "Labels":
        return self._replace(places=self.places[rows], values=None if self.values is None else self.values[rows])


def count_missing(arrays: Sequence[pa.Array]) -> int:
    """The rows that lack a label."""
    return int(np.logical_or.reduce([a.is_null(nan_is_null=True).to_numpy(zero_copy_only=False) for a in arrays]).sum())


def read_labels(arrays: Sequence[pa.Array], schema: Schema) -> Labels:
    """`arrays` holds the schema's label columns, without missing cells."""
    if schema.task == Task.CLASSIFICATION:
        return _read_classes(arrays[0], schema.label_text)
    if schema.has_label_sets:
        outputs, values = _read_sets(arrays[0], schema.label_text)
    else:
        check_outputs(len(arrays))
        columns = [_read_column(array, name, schema.task) for array, name in zip(arrays, schema.labels, strict=True)]
        outputs, values = list(range(len(arrays))), np.column_stack(columns)
    return Labels([0], np.zeros(len(values), np.uint16), outputs, values)


def _read_classes(array: pa.Array, what: str) -> Labels:
    array = pc.add(array, 0.0) if pa.types.is_floating(array.type) else array  # -0.0 is 0.0
    distinct = array.unique().sort()
    check_classes(classes := distinct.to_pylist(), what)
    return Labels(classes, pc.index_in(array, distinct).to_numpy())


def _read_sets(array: pa.Array, what: str) -> tuple[list[Any], np.ndarray]:
    if count_missing([members := array.flatten()]):
        raise InputError(f"{what} has a null inside one of its lists. Remove such members.")
    outputs, places = _read_classes(members, what)[:2] if len(members) else ([], np.empty(0, int))
    check_outputs(len(outputs))
    values = np.zeros((len(array), len(outputs)))
    values[np.repeat(np.arange(len(array)), pc.list_value_length(array).to_numpy()), places] = 1
    return outputs, values


def _read_column(array: pa.Array, name: str, task: Task) -> np.ndarray:
    is_numeric = kind_of(array.type) in (Kind.NUMBER, Kind.BOOLEAN)
    values = read_numbers(array) if is_numeric else np.full(len(array), np.nan)
    is_good = np.isfinite(values) if task == Task.REGRESSION else (values == 0) | (values == 1)
    if not is_good.all():
        needs = "regression needs finite numbers" if task == Task.REGRESSION else "a label column takes only 0 and 1"
        raise InputError(
            f"The label {name!r} holds {array[int(is_good.argmin())].as_py()!r}, but {needs}. "
            "Mend those rows, or use a classifier if its values are classes."
        )
    return values


def check_classes(classes: Sequence[Any], what: str) -> None:
    """Refuse labels that cannot be classes."""
    for label in classes:
        if isinstance(label, float) and not label.is_integer():
            raise InputError(
                f"Unknown label type: {what} is continuous (it holds {label!r}), but a classifier needs whole "
                "numbers, booleans or strings. Bin it into classes, or use a regressor (RotationForestRegressor)."
            )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{what} has more than {MAX_CLASSES:,} distinct values, which is the limit on classes. "
            "Check that it is the label, or merge its rare classes."
        )


def check_outputs(count: int) -> None:
    if count > MAX_OUTPUTS:
        raise InputError(
            f"There are more than {MAX_OUTPUTS:,} labels or targets, which is the limit. "
            "Drop the rare ones, or share them among several models."
        )


def refuse_missing_labels(count: int, what: str) -> None:
    if count:
        raise InputError(f"{what} is null or NaN in {count:,} row(s). Fill in or drop those rows.")


def refuse_bad_weights(count: int, what: str) -> None:
    if count:
        raise InputError(
            f"{what} is negative, null, NaN or infinite in {count:,} row(s). "
            "Give every row a finite weight of zero or more."
        )
