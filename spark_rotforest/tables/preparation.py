"""From the input table to typed columns: for training by what they hold, and for scoring by what the model learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_rotforest.core.data.schema import Column, Kind, Schema, Task
from spark_rotforest.core.errors import InputError
from spark_rotforest.ml.driver.columns import fields_of, kind_of, named
from spark_rotforest.ml.model import ForestModel
from spark_rotforest.ml.platform.hadoop import HadoopPath
from spark_rotforest.tables.formats import TEXT_FORMATS
from spark_rotforest.tables.options import ReadOptions
from spark_rotforest.tables.origin import ORIGIN
from spark_rotforest.tables.reading import InputTable, read_input
from spark_rotforest.tables.task import infer_task
from spark_rotforest.tables.text.conversion import Reading, convert_batches
from spark_rotforest.tables.text.inference import Survey
from spark_rotforest.tables.text.shapes import MISSING

_TYPES = {
    Kind.NUMBER: T.DoubleType(),
    Kind.BOOLEAN: T.BooleanType(),
    Kind.CATEGORY: T.StringType(),
    Kind.DATE: T.DateType(),
    Kind.TIMESTAMP: T.TimestampType(),
}


@dataclass(frozen=True)
class TrainingTable:
    frame: DataFrame
    features: list[str]
    labels: list[str]
    weight: str | None
    task: Task
    task_reason: str  # empty if the user chose it
    left_out: dict[str, str]  # with the reason
    spelling: dict[str, Any]  # what scoring should remember of how the file was written


class Roles(NamedTuple):
    """The columns that the user named in --label, --weight, --exclude and --categorical."""

    labels: Sequence[str]
    weight: str | None
    excluded: Sequence[str]
    categorical: Sequence[str]


def prepare_for_training(table: InputTable, options: ReadOptions, roles: Roles, task: Task | None) -> TrainingTable:
    default = {"libsvm": ["label"], "arff": list(table.fields)[-1:]}.get(table.format, [])
    labels, weight = table.find(roles.labels or default), table.find(list(filter(None, [roles.weight])))
    if not labels:
        raise InputError("--label is required. Give it as a flag, or as label in a --config file.")
    if len({*labels, *weight}) < len(labels) + len(weight):
        raise InputError("A column is named twice in --label and --weight. Name each once.")
    excluded = set(table.find(roles.excluded)) - {*labels, *weight}
    categorical = set(table.find(roles.categorical))
    names, is_text = [name for name in table.fields if name not in excluded], table.format in TEXT_FORMATS
    missing = {
        name: ("", *options.missing, *(MISSING if is_text and name not in categorical else ()))
        for name in names
        if _is_string(table, name)
    }
    survey = Survey(table, options, missing)
    if missing and not survey.n_rows:
        raise InputError(f"{table.name} has no rows to train on. Check the export that wrote it.")
    outputs: dict[str, Reading | str] = {}
    left_out = dict.fromkeys(sorted(excluded), "named in --exclude")
    for name in names:
        is_parsed = name in missing and (is_text or name in weight)
        kind = kind_of(table.fields[name].dataType)
        if is_parsed and name not in categorical:
            kind = survey.label_kind(name, task, len(labels)) if name in labels else survey.infer_kind(name)
            kind = Kind.NUMBER if name in weight else kind
        if name not in (*labels, *weight, *categorical) and (why := _reason_to_leave_out(table, name, kind, survey)):
            left_out[name] = why
        elif is_parsed and kind:
            outputs[name] = survey.reading(name, kind, "; or name the column in --categorical or --exclude")
        else:
            outputs[name] = _as_categories(name) if name in categorical and name not in missing else name
    features = [name for name in outputs if name not in (*labels, *weight)]
    if not features:
        reasons = "; ".join(f"{name!r} is {reason}" for name, reason in list(left_out.items())[:5])
        raise InputError(f"No column of {table.name} is left to learn from{': ' + reasons if reasons else ''}.")
    reason = ""
    if task is None:
        task, reason = infer_task(_blank_out(_convert(table, {n: outputs[n] for n in labels}), labels, options.missing))
    if task == Task.CLASSIFICATION and labels[1:]:
        raise InputError("A classifier predicts one column. Give one --label, or use --task multilabel.")
    if task == Task.CLASSIFICATION and isinstance(reading := outputs[labels[0]], Reading):
        outputs[labels[0]] = replace(reading, is_label=True)
    frame = _blank_out(_convert(table, outputs), list(outputs), options.missing)
    has_commas = any(isinstance(output, Reading) and output.decimal == "," for output in outputs.values())
    spelling = {"missing": list(options.missing), "decimalComma": has_commas}
    return TrainingTable(frame, features, labels, weight[0] if weight else None, task, reason, left_out, spelling)


def _reason_to_leave_out(table: InputTable, name: str, kind: Kind | None, survey: Survey) -> str | None:
    profile = survey.profiles.get(name)
    if kind is None:
        return f"of a type that cannot be a feature ({table.fields[name].dataType.typeName()})"
    if name in table.unnamed:
        return "without a name in the header, like a row number"
    if profile and not profile.count():
        return "empty"
    if profile and kind == Kind.CATEGORY and profile.is_identifier(survey.n_rows):
        return "an identifier: nearly every row has its own text (--categorical keeps it)"
    return None


def prepare_for_scoring(
    table: InputTable, options: ReadOptions, schema: Schema, spelling: dict[str, Any]
) -> tuple[DataFrame, dict[str, str]]:
    """The model's columns under its own names, with every input column under a stand-in; and each one's stand-in."""
    sources = dict(zip(table.find(schema.names), schema.columns, strict=True))
    if len(sources) < len(schema.columns):
        raise InputError(
            f"Two of the model's columns differ only in case, and {table.name} has just one. Add the other."
        )
    markers = (*options.missing, *spelling.get("missing", ()))
    missing = {
        name: (*(text for text in ("", *MISSING) if text not in column.levels), *markers)
        for name, column in sources.items()
        if _is_string(table, name)
        and column.kind != Kind.VECTOR
        and (table.format in TEXT_FORMATS or column.kind != Kind.CATEGORY)
    }
    survey = Survey(table, options, missing, doubts_points=spelling.get("decimalComma", False))
    stand_ins = {name: f"rotforest input {index}" for index, name in enumerate(table.fields)}
    outputs: dict[str, Reading | str] = {name: name for name in ORIGIN}
    outputs.update((stand_in, name) for name, stand_in in stand_ins.items())
    for name, column in sources.items():
        if name in missing:
            remedy = f", since the model learnt this column as a {column.kind}"
            outputs[column.name] = survey.reading(name, column.kind, remedy, column.levels)
        else:
            is_coded = column.kind == Kind.CATEGORY and not _is_string(table, name)
            outputs[column.name] = _as_categories(name) if is_coded else name
    frame = _blank_out(_convert(table, outputs), schema.names, markers)
    if table.format == "libsvm":
        frame = frame.withColumn(schema.names[0], _resized(named(schema.names[0]), schema.columns[0].length))
    return frame, stand_ins


def read_labelled(
    spark: SparkSession, name: str, options: ReadOptions, model: ForestModel, weight: str | None
) -> tuple[DataFrame, Sequence[HadoopPath]]:
    """The input's features, labels and weights, read as the model learnt them; and where they lie."""
    schema = model.input_schema()
    table = read_input(spark, name, options, [*schema.names, *schema.labels])
    kind = model.forest.target.label_kind
    others = [
        Column(label, kind, levels=model.forest.target.classes if kind == Kind.CATEGORY else ())
        for label in schema.labels
    ]
    others += [Column(weight, Kind.NUMBER)] if weight and weight not in schema.names else []
    labelled = replace(schema, columns=(*schema.columns, *others))
    return prepare_for_scoring(table, options, labelled, model.spelling)[0], table.paths


def _as_categories(name: str) -> Reading:
    """A typed column's values as levels, spelt as the core spells them."""
    return Reading(name, Kind.CATEGORY, missing=("nan",))


def _blank_out(frame: DataFrame, names: Sequence[str], markers: Sequence[str]) -> DataFrame:
    """Null for the --missing markers in typed columns, where -999 also stands for -999.0."""
    if not markers:
        return frame
    numbers = pd.to_numeric(pd.Series(markers), errors="coerce").dropna().tolist()
    values: dict[Kind | None, list[Any]] = {Kind.NUMBER: numbers, Kind.CATEGORY: list(markers)}
    found = {field.name: values.get(kind_of(field.dataType)) for field in fields_of(frame, names)}
    return frame.withColumns(
        {name: F.when(~named(name).isin(gaps), named(name)) for name, gaps in found.items() if gaps}
    )


def _is_string(table: InputTable, name: str) -> bool:
    return kind_of(table.fields[name].dataType) == Kind.CATEGORY


def _convert(table: InputTable, outputs: Mapping[str, Reading | str]) -> DataFrame:
    sources = [output if isinstance(output, str) else output.source for output in outputs.values()]
    if not table.parser and all(isinstance(output, str) for output in outputs.values()):
        return table.frame.select(*map(named, sources)).toDF(*outputs)
    known = dict(zip(ORIGIN, (T.StringType(), T.LongType(), T.LongType()), strict=True)) | {
        n: f.dataType for n, f in table.fields.items()
    }
    fields = [
        T.StructField(name, known[output] if isinstance(output, str) else _type_of(output))
        for name, output in outputs.items()
    ]
    return table.map(
        [s for s in sources if s not in ORIGIN], partial(convert_batches, outputs=outputs), T.StructType(fields)
    )


def _type_of(reading: Reading) -> T.DataType:
    return T.LongType() if reading.is_label and reading.kind == Kind.NUMBER else _TYPES[reading.kind]


def _resized(vector: Expression, length: int) -> Expression:
    """A LIBSVM file's length is only its greatest index: lower ones are zeros, and higher ones were never learnt."""
    sparse = F.unwrap_udt(vector)
    indices = F.filter(sparse["indices"], lambda index: index < length)
    values = F.slice(sparse["values"], 1, F.size(indices))
    return F.struct(F.lit(length).alias("size"), indices.alias("indices"), values.alias("values"))
