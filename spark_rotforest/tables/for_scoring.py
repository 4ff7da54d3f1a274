"""From the input table to the columns that a model reads, as the kinds that it learnt."""

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_rotforest.core.data.schema import Column, Kind, Schema
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.text.parsing import Spelling
from spark_rotforest.core.text.shapes import MISSING
from spark_rotforest.ml.driver.columns import named
from spark_rotforest.ml.model import ForestModel
from spark_rotforest.tables.conversion import Reading, convert, without_markers_in
from spark_rotforest.tables.formats import TEXT_FORMATS
from spark_rotforest.tables.options import ReadOptions
from spark_rotforest.tables.origin import ORIGIN
from spark_rotforest.tables.reading import InputTable, read_input
from spark_rotforest.tables.survey import take_survey


def with_markers(schema: Schema, markers: Sequence[str]) -> Schema:
    """The schema, with more ways of saying that a cell is missing."""
    columns = (
        replace(each, spelling=replace(each.spelling, missing=tuple(dict.fromkeys([*each.spelling.missing, *markers]))))
        for each in schema.columns
    )
    return replace(schema, columns=tuple(columns))


def prepare_for_scoring(
    table: InputTable, options: ReadOptions, schema: Schema, labels: Sequence[str] = ()
) -> tuple[DataFrame, dict[str, str]]:
    """The schema's columns under its own names, with every input column under a stand-in; and each one's stand-in.

    `labels` names those of the schema's columns that are labels.
    """
    sources = dict(zip(table.find(schema.names), schema.columns, strict=True))
    if len(sources) < len(schema.columns):
        raise InputError(
            f"Two of the model's columns differ only in case, and {table.name} has just one. Add the other."
        )
    missing = {
        name: (*(text for text in ("", *MISSING) if text not in column.levels), *column.spelling.missing)
        for name, column in sources.items()
        if table.is_string(name)
        and column.kind != Kind.VECTOR
        and (table.format in TEXT_FORMATS or column.kind != Kind.CATEGORY)
    }
    survey = take_survey(table, missing, drops_totals=bool(labels))
    stand_ins = {name: f"rotforest input {index}" for index, name in enumerate(table.fields)}
    outputs: dict[str, Reading | str] = {name: name for name in ORIGIN}
    outputs.update((stand_in, name) for name, stand_in in stand_ins.items())
    for name, column in sources.items():
        outputs[column.name], is_class = name, column.name in labels and column.kind == Kind.CATEGORY
        if name in missing:
            given = replace(options.spelling, missing=missing[name], is_trimmed=True)
            remedy = f", since the model learnt this column as a {column.kind}"
            spelling = survey.settle(name, column.kind, given, column.spelling, table.doubts_points, remedy)
            outputs[column.name] = Reading(name, replace(column, spelling=spelling), is_class)
        elif is_class and not table.is_string(name):
            outputs[column.name] = Reading(name, replace(column, spelling=Spelling(("nan",))), is_class)
    frame = convert(table, outputs)
    if table.format == "libsvm":
        frame = frame.withColumn(schema.names[0], _resized(named(schema.names[0]), schema.columns[0].length))
    return frame, stand_ins


def read_labelled(
    spark: SparkSession, name: str, options: ReadOptions, model: ForestModel, weight: str | None
) -> tuple[DataFrame, InputTable]:
    """The input's features, labels and weights, read as the model learnt them; and the table that they came from."""
    schema, target = model.input_schema(), model.forest.target
    table = read_input(spark, name, options, [*schema.names, *schema.labels])
    classes = target.classes if target.label_kind == Kind.CATEGORY else ()
    # A class may look like a usual marker of a gap, so only those that the user gave apply.
    markers = tuple(
        {*options.missing, *(text for each in schema.columns for text in each.spelling.missing)} - {*MISSING, ""}
    )
    others = [Column(label, target.label_kind, levels=classes, spelling=Spelling(markers)) for label in schema.labels]
    others += [Column(weight, Kind.NUMBER, spelling=Spelling(markers))] if weight and weight not in schema.names else []
    labelled = with_markers(replace(schema, columns=(*schema.columns, *others)), options.missing)
    frame = prepare_for_scoring(table, options, labelled, schema.labels)[0]
    return without_markers_in(
        frame, labelled.names if options.missing else [each.name for each in others], markers
    ), table


def _resized(vector: Expression, length: int) -> Expression:
    """A LIBSVM file's length is only its greatest index: lower ones are zeros, and higher ones were never learnt."""
    sparse = F.unwrap_udt(vector)
    indices = F.filter(sparse["indices"], lambda index: index < length)
    values = F.slice(sparse["values"], 1, F.size(indices))
    return F.struct(F.lit(length).alias("size"), indices.alias("indices"), values.alias("values"))
