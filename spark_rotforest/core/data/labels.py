"""What some rows are to predict, read from Arrow columns and checked."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.data.arrow import kind_of, read_numbers
from spark_rotforest.core.data.schema import Kind
from spark_rotforest.core.errors import InputError

MAX_CLASSES = 10_000
MAX_OUTPUTS = 1000


class Labels(NamedTuple):
    """A class for each row; or, where rows have numbers or label sets instead, one class for all and their values."""

    classes: list[Any]  # those that occur, ascending
    indices: np.ndarray  # in `classes`
    outputs: Sequence[Any] = ()  # for each column of `values`: a label column's index, or a member of the sets
    values: np.ndarray | None = None  # float64
    is_continuous: bool = False  # whether the values are quantities

    def take(self, rows: np.ndarray) -> "Labels":
        return self._replace(indices=self.indices[rows], values=None if self.values is None else self.values[rows])


def count_missing(arrays: Sequence[pa.Array]) -> int:
    """The rows that lack a label."""
    return int(np.logical_or.reduce([a.is_null(nan_is_null=True).to_numpy(zero_copy_only=False) for a in arrays]).sum())


def read_class_column(array: pa.Array, what: str) -> Labels:
    array = pc.add(array, 0.0) if pa.types.is_floating(array.type) else array  # -0.0 is 0.0
    distinct = array.unique().sort()
    check_classes(classes := distinct.to_pylist(), what)
    return Labels(classes, pc.index_in(array, distinct).to_numpy())


def read_set_column(array: pa.Array, what: str) -> Labels:
    if count_missing([members := array.flatten()]):
        raise InputError(f"{what} has a null inside one of its lists. Remove such members.")
    outputs, indices = read_class_column(members, what)[:2] if len(members) else ([], np.empty(0, int))
    check_outputs(len(outputs))
    values = np.zeros((len(array), len(outputs)))
    values[np.repeat(np.arange(len(array)), pc.list_value_length(array).to_numpy()), indices] = 1
    return Labels([0], np.zeros(len(values), np.uint16), outputs, values)


def read_value_columns(
    arrays: Sequence[pa.Array], names: Sequence[str], is_valid: Callable[[np.ndarray], np.ndarray], rule: str
) -> Labels:
    """`rule` says in words what `is_valid` checks."""
    check_outputs(len(arrays))
    values = np.full((len(arrays[0]), len(arrays)), np.nan)
    for array, name, column in zip(arrays, names, values.T, strict=True):
        if kind_of(array.type) in (Kind.NUMBER, Kind.BOOLEAN):
            column[:] = read_numbers(array)
        if not (valid := is_valid(column)).all():
            raise InputError(
                f"The label {name!r} holds {array[int(valid.argmin())].as_py()!r}, but {rule}. "
                "Mend those rows, or use a classifier if its values are classes."
            )
    return Labels([0], np.zeros(len(values), np.uint16), list(range(len(arrays))), values)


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


def class_name(label: Any) -> str:
    if isinstance(label, bool):
        return str(label).lower()
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
