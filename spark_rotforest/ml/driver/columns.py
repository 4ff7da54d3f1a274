"""Reading a DataFrame's schema, and selecting its columns in the form that workers take."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_rotforest.core.data.arrow import check_kind, require_kind
from spark_rotforest.core.data.schema import Column, Kind, Schema, Task, match_names, quote_all, require_columns
from spark_rotforest.core.data.times import MICROSECONDS_A_DAY
from spark_rotforest.core.data.vectors import VECTOR_FIELDS
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.targets import TARGETS
from spark_rotforest.core.text.parsing import Spelling

_KINDS = (
    (T.NumericType | T.DayTimeIntervalType | T.NullType, Kind.NUMBER),
    (T.BooleanType, Kind.BOOLEAN),
    (T.StringType | T.VarcharType | T.CharType, Kind.CATEGORY),
    (T.DateType, Kind.DATE),
    (T.TimestampType | T.TimestampNTZType, Kind.TIMESTAMP),
    (VectorUDT, Kind.VECTOR),
)

# The key under which a field's metadata may settle how the column is written.
SPELLING = "rotforest_spelling"


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def named(name: str) -> Expression:
    """The column of exactly this name, which may hold dots or backticks."""
    return F.col(_quoted(name))


def resolve(frame: DataFrame, names: Sequence[str]) -> list[str]:
    """The frame's own spellings of these names, if the session ignores case as Spark does by default."""
    present = set(frame.columns)
    if present.issuperset(names) or str(frame.sparkSession.conf.get("spark.sql.caseSensitive")).lower() == "true":
        return list(names)
    counts, spelt = Counter(map(str.lower, frame.columns)), {name.lower(): name for name in present}
    return [spelt[name.lower()] if counts[name.lower()] == 1 else name for name in names]


def fields_of(frame: DataFrame, names: Sequence[str]) -> list[T.StructField]:
    require_columns(found := resolve(frame, names), frame.columns)
    if len(set(found)) < len(set(names)):
        raise InputError(f"Some of {quote_all(names)} differ only in case, and the table has one column for them.")
    by_name = {field.name: field for field in frame.schema}
    return [by_name[name] for name in found]


def kind_of(data_type: T.DataType) -> Kind | None:
    """None if a column of this type cannot be a feature."""
    if isinstance(data_type, T.ArrayType):
        return Kind.VECTOR if kind_of(data_type.elementType) in (Kind.NUMBER, Kind.BOOLEAN) else None
    if isinstance(data_type, T.StructType):
        return Kind.VECTOR if set(data_type.names) >= VECTOR_FIELDS else None
    return next((kind for types, kind in _KINDS if isinstance(data_type, types)), None)


def infer_schema(
    frame: DataFrame,
    names: Sequence[str],
    is_named: bool,
    labels: Sequence[str],
    task: Task,
    categorical: Sequence[str] = (),
) -> tuple[Schema, list[int]]:
    """The schema; and the indices of the text columns that may yet prove to spell numbers or dates."""
    fields, categorical = fields_of(frame, names), resolve(frame, categorical)
    require_columns(categorical, [field.name for field in fields], "featuresCols")
    for label in {field.name for field in fields}.intersection(resolve(frame, labels)):
        raise InputError(f"The label {label!r} is among the features. Leave it out of featuresCols.")
    if not is_named and kind_of(fields[0].dataType) != Kind.VECTOR:
        raise InputError(
            f"featuresCol {names[0]!r} is not a vector or an array. Name raw columns in featuresCols instead."
        )
    is_array = isinstance(fields_of(frame, labels)[0].dataType, T.ArrayType)
    has_sets = TARGETS[task].takes_lists and is_array and len(labels) == 1
    columns = [_as_category(field) if field.name in categorical else _infer_column(frame, field) for field in fields]
    columns = [replace(column, spelling=_spelling(field)) for column, field in zip(columns, fields, strict=True)]
    undecided = [
        at for at, column in enumerate(columns) if column.kind == Kind.CATEGORY and column.name not in categorical
    ]
    return Schema(tuple(columns), is_named, tuple(labels), task, has_sets), undecided


def _spelling(field: T.StructField) -> Spelling:
    return Spelling.of(json.loads(field.metadata.get(SPELLING, "{}")))


def _as_category(field: T.StructField) -> Column:
    column, kind = Column(field.name, Kind.CATEGORY), kind_of(field.dataType)
    check_kind(column, kind, field.dataType.simpleString())
    return replace(column, has_value_levels=kind != Kind.CATEGORY)


def _infer_column(frame: DataFrame, field: T.StructField) -> Column:
    kind = require_kind(field.name, kind_of(field.dataType), field.dataType.simpleString())
    attribute = field.metadata.get("ml_attr", {})
    if kind != Kind.VECTOR:
        is_indexed = kind == Kind.NUMBER and attribute.get("type") == "nominal" and not attribute.get("ord")
        return Column(field.name, kind, nominal_slots=(0,) if is_indexed else ())
    nominal = sorted(slot["idx"] for slot in attribute.get("attrs", {}).get("nominal", ()) if not slot.get("ord"))
    length = attribute.get("num_attrs") or _first_length(frame, field)
    return Column(field.name, kind, length, tuple(nominal), slot_names=_slot_names(field, length))


def _slot_names(field: T.StructField, length: int) -> tuple[str, ...]:
    """Empty, unless every slot has a name of its own."""
    groups = field.metadata.get("ml_attr", {}).get("attrs", {}).values()
    slots = {slot["idx"]: slot["name"] for group in groups for slot in group if "name" in slot}
    return tuple(slots[at] for at in range(length)) if len(slots) == len(set(slots.values())) == length else ()


def _first_length(frame: DataFrame, field: T.StructField) -> int:
    vector, is_array = _transport(field), isinstance(field.dataType, T.ArrayType)
    length = F.size(vector) if is_array else F.coalesce(vector["size"], F.size(vector["values"]))
    first = frame.where(named(field.name).isNotNull()).select(length).first()
    if first is None or not first[0]:
        raise InputError(
            f"Column {field.name!r} holds no features to train on: the table or its vectors are empty or null."
        )
    return first[0]


def _transport(field: T.StructField) -> Expression:
    """The column in a type that reaches Python quickly and unchanged."""
    column, data_type = named(field.name), field.dataType
    if isinstance(data_type, VectorUDT | T.StructType):
        # Unlike vector_to_array, unwrapping takes nulls and keeps sparse rows sparse.
        vector = F.unwrap_udt(column) if isinstance(data_type, VectorUDT) else column
        indices = F.coalesce(vector["indices"], F.array().cast("array<int>"))  # Spark writes null lists 10 times slower
        return F.struct(vector["size"].alias("size"), indices.alias("indices"), vector["values"].alias("values"))
    if isinstance(data_type, T.ArrayType):
        return column.cast("array<double>")
    if isinstance(data_type, T.DateType):
        return F.unix_date(column).cast("long") * MICROSECONDS_A_DAY
    if isinstance(data_type, T.TimestampType):
        return F.unix_micros(column)
    if isinstance(data_type, T.TimestampNTZType):
        # timestampdiff would apply the session's daylight saving.
        return (_seconds(column - F.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'")) * 1_000_000).cast("long")
    if isinstance(data_type, T.DayTimeIntervalType):
        return _seconds(column).cast("double")
    return column.cast("double") if isinstance(data_type, T.DecimalType | T.NullType) else column


def _seconds(interval: Expression) -> Expression:
    return interval.cast("interval day to second").cast("decimal(20, 6)")


def select_features(frame: DataFrame, schema: Schema) -> tuple[list[Expression], Schema]:
    """The features as workers take them; and the schema by which to read them."""
    selected, columns = [], []
    for field, column in zip(fields_of(frame, schema.names), schema.columns, strict=True):
        data_type, expression = field.dataType, _transport(field)
        if not isinstance(data_type, T.NullType):
            check_kind(column, kind_of(data_type), data_type.simpleString())
        is_exact = isinstance(data_type, T.IntegralType | T.DecimalType) or kind_of(data_type) in (
            Kind.DATE,
            Kind.TIMESTAMP,
        )
        if column.kind == Kind.CATEGORY and is_exact:  # pandas would make floats of whole numbers that have nulls
            expression, column = named(field.name).cast("string"), replace(column, has_value_levels=True)
        selected.append(_in_slot_order(expression, field, column) if column.slot_names else expression)
        columns.append(column)
    return selected, replace(schema, columns=tuple(columns))


def _in_slot_order(vector: Expression, field: T.StructField, column: Column) -> Expression:
    """If the slots have the model's names in another order, a vector with them in the model's."""
    names = _slot_names(field, column.length)
    order = match_names(column.slot_names, names, f"The vector {field.name!r}") if names else None
    if order is None or order == sorted(order):
        return vector
    sources, targets = (
        F.from_json(F.lit(json.dumps(each)), "array<int>") for each in (order, np.argsort(order).tolist())
    )
    if isinstance(field.dataType, T.ArrayType):
        return F.transform(sources, lambda slot: F.get(vector, slot))
    dense = F.when(vector["values"].isNotNull(), F.transform(sources, lambda slot: F.get(vector["values"], slot)))
    return F.struct(
        vector["size"].alias("size"),
        F.transform(vector["indices"], lambda slot: F.get(targets, slot)).alias("indices"),
        F.when(vector["size"].isNull(), dense).otherwise(vector["values"]).alias("values"),
    )


def select_labels(frame: DataFrame, schema: Schema) -> list[Expression]:
    return [_select_label(field, schema) for field in fields_of(frame, schema.labels)]


def _select_label(field: T.StructField, schema: Schema) -> Expression:
    data_type: Any = field.dataType
    takes_text = schema.has_label_sets or TARGETS[schema.task].is_exclusive
    if schema.has_label_sets:
        data_type, wanted = getattr(data_type, "elementType", None), "an array of numbers or strings"
    else:
        wanted = "a number, a boolean or a string" if takes_text else "a number or a boolean"
    if isinstance(data_type, T.FractionalType):
        return named(field.name).cast("array<double>" if schema.has_label_sets else "double")
    if isinstance(data_type, T.IntegralType | T.BooleanType) or (takes_text and isinstance(data_type, T.StringType)):
        return named(field.name)
    several = " For several labels or targets, see labelCols." if isinstance(data_type, T.ArrayType) else ""
    raise InputError(f"The label {field.name!r} is {field.dataType.simpleString()}. Cast it to {wanted}.{several}")


def select_labelled(
    frame: DataFrame, schema: Schema, weight: str | None, **others: Expression
) -> tuple[DataFrame, Schema]:
    """The features, the labels, and then `weight` if there is one, under plain names; and their schema."""
    features, schema = select_features(frame, schema)
    columns = [*features, *select_labels(frame, schema)]
    selected = {f"c{index}": column for index, column in enumerate(columns)} | others
    if weight:
        selected["weight"] = _select_weight(*fields_of(frame, [weight]))
    return frame.select(*selected.values()).toDF(*selected), schema


def _select_weight(field: T.StructField) -> Expression:
    if not isinstance(field.dataType, T.NumericType):
        raise InputError(f"The weight {field.name!r} is {field.dataType.simpleString()}. Cast it to a number.")
    return named(field.name).cast("double")


def largest_row_bytes(frame: DataFrame, schema: Schema) -> int:
    """Of the first rows' features, as workers get them. A sparse vector counts for what it stores."""
    vectors = [field for field in fields_of(frame, schema.names) if kind_of(field.dataType) == Kind.VECTOR]
    stored = (
        _transport(each) if isinstance(each.dataType, T.ArrayType) else _transport(each)["values"] for each in vectors
    )
    sizes = frame.select(*map(F.size, stored)).take(100) if vectors else []
    return 8 * (len(schema.columns) + max((sum(filter(None, row)) for row in sizes), default=0))
