"""Reading a DataFrame's schema, and selecting its columns in the form that workers take."""

from collections.abc import Sequence
from typing import Any

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_rotforest.core.data.arrow import check_kind, require_kind
from spark_rotforest.core.data.schema import Column, Kind, Schema, Task, require_columns
from spark_rotforest.core.data.times import MICROSECONDS_A_DAY
from spark_rotforest.core.data.vectors import VECTOR_FIELDS
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.targets import TARGETS

_KINDS = (
    (T.NumericType | T.NullType, Kind.NUMBER),
    (T.BooleanType, Kind.BOOLEAN),
    (T.StringType | T.VarcharType | T.CharType, Kind.CATEGORY),
    (T.DateType, Kind.DATE),
    (T.TimestampType | T.TimestampNTZType, Kind.TIMESTAMP),
    (VectorUDT, Kind.VECTOR),
)


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def named(name: str) -> Expression:
    """The column of exactly this name, which may hold dots or backticks."""
    return F.col(_quoted(name))


def fields_of(frame: DataFrame, names: Sequence[str]) -> list[T.StructField]:
    require_columns(names, frame.columns)
    by_name = {field.name: field for field in frame.schema}
    return [by_name[name] for name in names]


def kind_of(data_type: T.DataType) -> Kind | None:
    """None if a column of this type cannot be a feature."""
    if isinstance(data_type, T.ArrayType):
        return Kind.VECTOR if kind_of(data_type.elementType) in (Kind.NUMBER, Kind.BOOLEAN) else None
    if isinstance(data_type, T.StructType):
        return Kind.VECTOR if set(data_type.names) >= VECTOR_FIELDS else None
    return next((kind for types, kind in _KINDS if isinstance(data_type, types)), None)


def infer_schema(frame: DataFrame, names: Sequence[str], is_named: bool, labels: Sequence[str], task: Task) -> Schema:
    fields = fields_of(frame, names)
    if not is_named and kind_of(fields[0].dataType) != Kind.VECTOR:
        raise InputError(
            f"featuresCol {names[0]!r} is not a vector or an array. Name raw columns in featuresCols instead."
        )
    is_array = isinstance(fields_of(frame, labels)[0].dataType, T.ArrayType)
    has_sets = TARGETS[task].takes_lists and is_array and len(labels) == 1
    return Schema(tuple(_infer_column(frame, field) for field in fields), is_named, tuple(labels), task, has_sets)


def _infer_column(frame: DataFrame, field: T.StructField) -> Column:
    kind = require_kind(field.name, kind_of(field.dataType), field.dataType.simpleString())
    attribute = field.metadata.get("ml_attr", {})
    if kind != Kind.VECTOR:
        is_indexed = kind == Kind.NUMBER and attribute.get("type") == "nominal" and not attribute.get("ord")
        return Column(field.name, kind, nominal_slots=(0,) if is_indexed else ())
    nominal = sorted(slot["idx"] for slot in attribute.get("attrs", {}).get("nominal", ()) if not slot.get("ord"))
    length = attribute.get("num_attrs") or _first_length(frame, field)
    slots = {slot["idx"]: slot.get("name") for group in attribute.get("attrs", {}).values() for slot in group}
    names: Any = tuple(map(slots.get, range(length))) if len(slots) == length else ()
    return Column(
        field.name, kind, length, tuple(nominal), slot_names=names if len({*names} - {None}) == length else ()
    )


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
        return F.expr(f"timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', {_quoted(field.name)})")
    return column.cast("double") if isinstance(data_type, T.DecimalType | T.NullType) else column


def select_features(frame: DataFrame, schema: Schema) -> list[Expression]:
    fields = fields_of(frame, schema.names)
    for field, column in zip(fields, schema.columns, strict=True):
        if not isinstance(field.dataType, T.NullType):
            check_kind(column, kind_of(field.dataType), field.dataType.simpleString())
    # pandas would turn whole numbers with nulls into floats, which are spelt differently as categories.
    return [
        named(field.name).cast("string")
        if column.kind == Kind.CATEGORY and isinstance(field.dataType, T.IntegralType)
        else _transport(field)
        for field, column in zip(fields, schema.columns, strict=True)
    ]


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


def select_labelled(frame: DataFrame, schema: Schema, weight: str | None, **others: Expression) -> DataFrame:
    """The features, the labels, and then `weight` if there is one, under plain names."""
    columns = [*select_features(frame, schema), *select_labels(frame, schema)]
    selected = {f"c{index}": column for index, column in enumerate(columns)} | others
    if weight:
        selected["weight"] = _select_weight(*fields_of(frame, [weight]))
    return frame.select(*selected.values()).toDF(*selected)


def _select_weight(field: T.StructField) -> Expression:
    if not isinstance(field.dataType, T.NumericType):
        raise InputError(f"The weight {field.name!r} is {field.dataType.simpleString()}. Cast it to a number.")
    return named(field.name).cast("double")
