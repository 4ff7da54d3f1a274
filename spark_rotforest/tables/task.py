"""Telling from the labels what is to be predicted."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_rotforest.core.data.schema import Kind, Task, quote_all
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.preprocessing.inference import likeliest_kind
from spark_rotforest.core.preprocessing.profiles import Profile
from spark_rotforest.core.text.shapes import NUMBERS, Shape
from spark_rotforest.ml.driver.columns import named

MOST_OBVIOUS_CLASSES = 50


def infer_task(labels: DataFrame) -> tuple[Task, str]:
    """The task for a frame of the typed label columns, and the reason."""
    names, types = quote_all(labels.columns), [field.dataType for field in labels.schema]
    if len(types) == 1 and isinstance(types[0], T.ArrayType):
        return Task.MULTILABEL, f"{names} holds lists"
    if len(types) == 1 and not isinstance(types[0], T.NumericType):
        return Task.CLASSIFICATION, f"{names} does not hold numbers"
    if not all(isinstance(each, T.NumericType | T.BooleanType) for each in types):
        raise InputError(f"Several labels must be numbers or booleans, and {names} are not. Train a model for each.")
    cells = labels.select(F.explode(F.array(*(named(name).cast("double") for name in labels.columns))).alias("x"))
    known = cells.where(F.abs("x") < float("inf"))
    # All fractions count as one value, which sorts first; so the result is small, however large the table.
    kinds = known.select(F.when(F.col("x") == F.rint("x"), F.col("x")).alias("x")).distinct().orderBy("x")
    values = [row[0] for row in kinds.take(MOST_OBVIOUS_CLASSES + 1)]
    if None in values:
        return Task.REGRESSION, f"there are fractional values in {names}"
    if len(types) > 1 and set(values) <= {0, 1}:
        return Task.MULTILABEL, f"{names} hold only 0 and 1"
    if len(types) > 1:
        raise InputError(
            f"The labels {names} hold whole numbers other than 0 and 1. Add --task regression if they are "
            "quantities; if they are classes, train a model for each."
        )
    if len(values) > MOST_OBVIOUS_CLASSES:
        raise InputError(
            f"The label {names} holds more than {MOST_OBVIOUS_CLASSES} different whole numbers, which may be "
            "quantities or classes. Add --task regression or --task classification."
        )
    return Task.CLASSIFICATION, f"{names} holds {len(values)} different whole numbers"


def label_kind(profile: Profile, n_rows: int, task: Task | None, n_labels: int) -> Kind:
    """What a label column's texts spell."""
    if profile.is_all([Shape.BOOLEAN]):
        return Kind.BOOLEAN
    if task == Task.REGRESSION or profile.is_all(NUMBERS - {Shape.PADDED}):
        return Kind.NUMBER
    is_numeric = likeliest_kind(profile, n_rows) == Kind.NUMBER
    if task == Task.MULTILABEL or n_labels > 1:
        return Kind.NUMBER if is_numeric else Kind.BOOLEAN
    # A stray word must not turn a quantity into thousands of classes.
    is_many = len(profile.sample.codes) > MOST_OBVIOUS_CLASSES or profile.count([Shape.POINT]) > profile.count() / 2
    is_quantity = task is None and is_many and not profile.count([Shape.PADDED])
    return Kind.NUMBER if is_quantity and is_numeric else Kind.CATEGORY
