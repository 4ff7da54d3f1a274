"""From the input table to the typed columns of a fit, by what they hold."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from spark_rotforest.core.data.schema import Column, Kind, Task, quote_all
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.preprocessing.inference import frame_kind, likeliest_kind
from spark_rotforest.core.preprocessing.profiles import number_readings
from spark_rotforest.core.preprocessing.row_ids import numbers_the_rows
from spark_rotforest.core.targets import TARGETS
from spark_rotforest.core.text.parsing import Spelling
from spark_rotforest.core.text.shapes import MISSING, NUMBERS, Shape, fold, shapes_of
from spark_rotforest.ml.driver.columns import SPELLING, kind_of, named
from spark_rotforest.tables.conversion import Reading, convert, without_markers_in
from spark_rotforest.tables.formats import TEXT_FORMATS
from spark_rotforest.tables.options import ReadOptions
from spark_rotforest.tables.reading import InputTable
from spark_rotforest.tables.survey import Survey, take_survey
from spark_rotforest.tables.task import infer_task, label_kind

_MOST_MERGED_CLASSES = 20  # more are taken for codes, whose case may matter


class Roles(NamedTuple):
    """The columns that the user named in --label, --weight, --exclude, --categorical and --include."""

    labels: Sequence[str]
    weight: str | None
    excluded: Sequence[str]
    categorical: Sequence[str]
    included: Sequence[str]


@dataclass(frozen=True)
class TrainingTable:
    frame: DataFrame  # each feature's metadata says how it was written
    features: list[str]
    categorical: list[str]  # the features that are categories, whatever they look like
    labels: list[str]
    weight: str | None
    task: Task
    left_out: dict[str, str]  # with the reason


def prepare_for_training(table: InputTable, options: ReadOptions, roles: Roles, task: Task | None) -> TrainingTable:
    """What was decided on the way is added to the table's notes."""
    labels, weight = _find_outcomes(table, roles)
    outcomes, categorical = [*labels, *weight], set(table.find(roles.categorical))
    excluded, insisted = (
        set(table.find(roles.excluded)) - {*outcomes},
        {*outcomes, *categorical, *table.find(roles.included)},
    )
    names, is_text = [name for name in table.fields if name not in excluded], table.format in TEXT_FORMATS
    missing = {
        name: ("", *options.missing, *(MISSING if is_text and name not in categorical else ()))
        for name in [*filter(table.is_string, names), *_possible_row_ids(table, set(names) - insisted)]
    }
    survey = take_survey(table, missing, drops_totals=True)
    if missing and not survey.n_rows:
        raise InputError(f"{table.name} has no rows to train on. Check the export that wrote it.")
    outputs: dict[str, Reading | str] = {}
    spellings, left_out = {}, dict.fromkeys(sorted(excluded), "named in --exclude")
    for name in names:
        is_parsed, kind = table.is_string(name) and (is_text or name in weight), kind_of(table.fields[name].dataType)
        if is_parsed and name not in categorical:
            kind = (
                label_kind(survey.profiles[name], survey.n_rows, task, len(labels))
                if name in labels
                else likeliest_kind(survey.profiles[name], survey.n_rows)
            )
            kind = Kind.NUMBER if name in weight else kind
        if name not in insisted and (why := _reason_to_leave_out(table, name, kind, survey)):
            left_out[name] = why
        elif is_parsed and kind:
            given, remedy = (
                replace(options.spelling, missing=missing[name], is_trimmed=True),
                "; or name the column in --categorical or --exclude",
            )
            spellings[name] = survey.settle(name, kind, given, Spelling(), table.doubts_points, remedy)
            outputs[name] = Reading(name, Column(name, kind, spelling=spellings[name]))
        else:
            spellings[name] = options.spelling
            is_coded = name in labels and name in categorical and not table.is_string(name)
            outputs[name] = (
                Reading(name, Column(name, Kind.CATEGORY, spelling=Spelling(("nan",)))) if is_coded else name
            )
    features = [name for name in outputs if name not in outcomes]
    if not features:
        reasons = "; ".join(f"{name!r} is {reason}" for name, reason in list(left_out.items())[:5])
        raise InputError(f"No column of {table.name} is left to learn from{': ' + reasons if reasons else ''}.")
    if task is None:
        task, reason = infer_task(
            without_markers_in(convert(table, {n: outputs[n] for n in labels}), labels, options.missing)
        )
        table.notes.append(f"Chose --task {task}, because {reason}.")
    if TARGETS[task].is_exclusive and labels[1:]:
        raise InputError("A classifier predicts one column. Give one --label, or use --task multilabel.")
    if TARGETS[task].is_exclusive and isinstance(reading := outputs[labels[0]], Reading):
        classes = () if labels[0] in categorical else _merged_classes(table, survey, reading.column)
        outputs[labels[0]] = Reading(reading.source, replace(reading.column, levels=classes), is_label=True)
    frame = without_markers_in(convert(table, outputs), outcomes, options.missing)
    frame = frame.select([_with_spelling(each, spellings[each.name]) for each in frame.schema])
    # The strings of a typed file are read as a DataFrame's are, unless the file declares them nominal.
    settled = categorical | set(table.nominal) | set(filter(table.is_string, features) if is_text else ())
    is_category = {
        each.name: each.name in categorical or kind_of(each.dataType) == Kind.CATEGORY for each in frame.schema
    }
    categories = [name for name in features if name in settled and is_category[name]]
    return TrainingTable(frame, features, categories, labels, weight[0] if weight else None, task, left_out)


def _with_spelling(column: T.StructField, spelling: Spelling) -> Any:
    return named(column.name).alias(column.name, metadata={**column.metadata, SPELLING: json.dumps(asdict(spelling))})


def _find_outcomes(table: InputTable, roles: Roles) -> tuple[list[str], list[str]]:
    default = {"libsvm": ["label"], "arff": list(table.fields)[-1:]}.get(table.format, [])
    labels, weight = table.find(roles.labels or default), table.find([roles.weight] if roles.weight else [])
    if not labels:
        raise InputError("--label is required. Give it as a flag, or as label in a --config file.")
    if len({*labels, *weight}) < len(labels) + len(weight):
        raise InputError("A column is named twice in --label and --weight. Name each once.")
    return labels, weight


def _possible_row_ids(table: InputTable, names: set[str]) -> list[str]:
    """The typed columns whose first cells are whole numbers, each different."""
    numeric = [
        name for name, each in table.fields.items() if name in names and isinstance(each.dataType, T.NumericType)
    ]
    head = np.array(table.frame.select(*map(named, numeric)).take(50) if numeric else [], float).T
    return [
        name for name, cells in zip(numeric, head, strict=False) if len(np.unique(cells[cells % 1 == 0])) == len(cells)
    ]


def _reason_to_leave_out(table: InputTable, name: str, kind: Kind | None, survey: Survey) -> str | None:
    if kind is None:
        return f"of a type that cannot be a feature ({table.fields[name].dataType.typeName()})"
    if name in table.unnamed:
        return "without a name in the header, like a row number"
    if (profile := survey.profiles.get(name)) is None:
        return None
    if not profile.count():
        return "empty"
    if kind == Kind.CATEGORY and frame_kind(profile) == Kind.CATEGORY and profile.is_identifier(survey.n_rows):
        return "an identifier: nearly every row has its own text (--categorical keeps it)"
    if kind == Kind.NUMBER and len(profile.texts) and profile.is_all(NUMBERS):
        # Beside plain whole numbers, a doubtful mark sets off thousands.
        has_points = Shape.WHOLE in profile.examples and Shape.POINT_OR_THOUSANDS in profile.examples
        numbers = number_readings(profile.texts, shapes_of(profile.texts))[int(has_points)]
        lowest, highest = (numbers.min(), numbers.max()) if has_points else (profile.lowest, profile.highest)
        if numbers_the_rows(
            name, survey.n_rows, lowest, highest, np.repeat(numbers, profile.sample.counts.clip(max=100).astype(int))
        ):
            return "only a number for each row, which could give the label away (--include keeps it)"
    return None


def _merged_classes(table: InputTable, survey: Survey, label: Column) -> tuple[str, ...]:
    """The commonest spelling of each class, if some of a text file's labels differ only in case or spacing."""
    if label.kind != Kind.CATEGORY or not label.spelling.is_trimmed:
        return ()
    profile, spellings = survey.profiles[label.name], dict[str, list[str]]()
    for _, text in sorted(zip(profile.sample.counts, profile.texts.to_pylist(), strict=True), reverse=True):
        spellings.setdefault(fold(text), []).append(text)
    merged = [f"{quote_all(others)} as {first!r}" for first, *others in spellings.values() if others]
    if not merged or not 1 < len(spellings) <= _MOST_MERGED_CLASSES:
        return ()
    table.notes.append(f"In {label.name!r}, read {'; '.join(merged)}. Name it in --categorical to keep them apart.")
    return tuple(first for first, *_ in spellings.values())
