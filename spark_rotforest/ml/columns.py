"""Reading a DataFrame's schema, and selecting its columns in the form that workers take."""

from collections.abc import Sequence

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.schema import Column, Kind, Schema, require_columns


def named(name: str) -> Expression:
    """The column of exactly this name, which may hold dots or backticks."""
    return F.col("`" + name.replace("`", "``") + "`")


def fields_of(frame: DataFrame, names: Sequence[str]) -> list[T.StructField]:
    require_columns(names, frame.columns)
    by_name = {field.name: field for field in frame.schema}
    return [by_name[name] for name in names]


def _kind(field: T.StructField) -> Kind:
    data_type = field.dataType
    if isinstance(data_type, T.NumericType):
        return Kind.NUMBER
    if data_type == VectorUDT() or (
        isinstance(data_type, T.ArrayType) and isinstance(data_type.elementType, T.NumericType)
    ):
        return Kind.VECTOR
    raise InputError(
        f"Column {field.name!r} is {data_type.simpleString()}, not a number or a vector. Convert it or leave it out."
    )


def infer_schema(frame: DataFrame, names: Sequence[str], is_named: bool, label: str) -> Schema:
    fields = fields_of(frame, names)
    if not is_named and _kind(fields[0]) != Kind.VECTOR:
        raise InputError(
            f"featuresCol {names[0]!r} is not a vector or an array. Name raw columns in featuresCols instead."
        )
    columns = (
        Column(field.name, Kind.VECTOR, _length(frame, field))
        if _kind(field) == Kind.VECTOR
        else Column(field.name, _kind(field))
        for field in fields
    )
    return Schema(tuple(columns), is_named, label)


def _length(frame: DataFrame, field: T.StructField) -> int:
    """A vector column's length, from its metadata or else its first row."""
    if declared := field.metadata.get("ml_attr", {}).get("num_attrs"):
        return declared
    vector = _transport(field)
    length = F.coalesce(vector["size"], F.size(vector["values"])) if field.dataType == VectorUDT() else F.size(vector)
    first = frame.where(named(field.name).isNotNull()).select(length).first()
    if first is None or not first[0]:
        raise InputError(
            f"Column {field.name!r} holds no features to train on: the table or its vectors are empty or null."
        )
    return first[0]


def _transport(field: T.StructField) -> Expression:
    if field.dataType == VectorUDT():
        vector = F.unwrap_udt(named(field.name))  # unlike vector_to_array, it takes nulls and keeps sparse rows sparse
        indices = F.coalesce(vector["indices"], F.array().cast("array<int>"))  # Spark writes null lists 10 times slower
        return F.struct(vector["size"].alias("size"), indices.alias("indices"), vector["values"].alias("values"))
    return named(field.name).cast("array<double>" if isinstance(field.dataType, T.ArrayType) else "double")


def select_features(frame: DataFrame, schema: Schema) -> list[Expression]:
    fields = fields_of(frame, schema.names)
    for field, column in zip(fields, schema.columns, strict=True):
        if not isinstance(field.dataType, T.NullType) and _kind(field) != column.kind:
            raise InputError(
                f"Column {field.name!r} is {field.dataType.simpleString()}, "
                f"but the model learnt it as a {column.kind}. Convert it."
            )
    return [_transport(field).alias(f"feature{index}") for index, field in enumerate(fields)]


def select_label(field: T.StructField) -> Expression:
    if isinstance(field.dataType, T.FractionalType):
        return named(field.name).cast("double")
    if isinstance(field.dataType, T.IntegralType | T.BooleanType | T.StringType):
        return named(field.name)
    raise InputError(
        f"The label {field.name!r} is {field.dataType.simpleString()}. Cast it to a number, a boolean or a string."
    )


def select_weight(field: T.StructField) -> Expression:
    if not isinstance(field.dataType, T.NumericType):
        raise InputError(f"The weight {field.name!r} is {field.dataType.simpleString()}. Cast it to a number.")
    return named(field.name).cast("double")
