"""Turning a file's text into values on the executors, by the rules in `core.text`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_rotforest.core.data.arrow import read_text
from spark_rotforest.core.data.labels import check_classes
from spark_rotforest.core.data.schema import Column, Kind
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.text.parsing import Spelling, UnclearTextError
from spark_rotforest.ml.driver.columns import fields_of, kind_of, named
from spark_rotforest.tables.origin import FILE, ORIGIN, file_name
from spark_rotforest.tables.reading import InputTable

_TYPES = {
    Kind.NUMBER: T.DoubleType(),
    Kind.BOOLEAN: T.BooleanType(),
    Kind.CATEGORY: T.StringType(),
    Kind.DATE: T.DateType(),
    Kind.TIMESTAMP: T.TimestampType(),
}
_REMEDIES = {
    "missing": "Mend it, or name it in --missing if it marks a gap",
    "decimal": "Add --decimal . or --decimal , to say which mark is the decimal one",
    "day_first": "Add --date-order day-first or --date-order month-first",
    "first_year": "Add --first-year with the earliest year that two digits may stand for, such as 1930",
    "": "Use one throughout",
}


def with_remedy(error: UnclearTextError, file: str, name: str, if_no_gap: str = "") -> InputError:
    remedy = _REMEDIES[error.open_field] + (if_no_gap if error.open_field == "missing" else "")
    return InputError(f"{file}, column {name!r}: {error}. {remedy}.")


class Reading(NamedTuple):
    """How to read one column of a file."""

    source: str
    column: Column
    is_label: bool = False  # whose values are classes

    def convert(self, raw: pa.Array) -> pa.Array:
        if self.column.kind != Kind.CATEGORY:
            values = read_text(raw, self.column)
            return self._classes(values) if self.is_label and self.column.kind == Kind.NUMBER else values
        encoded = raw.dictionary_encode()
        texts = read_text(encoded.dictionary, self.column).cast(pa.large_string())
        return (self.column.matcher.match(texts) if self.is_label else texts).cast(pa.string()).take(encoded.indices)

    def _classes(self, numbers: pa.Array) -> pa.Array:
        classes = numbers.unique().drop_null().to_pylist()
        check_classes(classes, f"The label {self.source!r}")
        if any(abs(label) >= 2**53 for label in classes):
            raise InputError(
                f"The label {self.source!r} has numbers too long to keep exactly. Name it in --categorical."
            )
        return numbers.cast(pa.int64(), safe=False)


def convert_batches(
    batches: Iterable[pa.RecordBatch], outputs: Mapping[str, Reading | str]
) -> Iterator[pa.RecordBatch]:
    """Each output is a column that is read, or the name of one that passes through."""
    for batch in (batch for batch in batches if len(batch)):
        columns = (batch[output] if isinstance(output, str) else _convert(batch, output) for output in outputs.values())
        yield pa.record_batch(list(columns), list(outputs))


def _convert(batch: pa.RecordBatch, reading: Reading) -> pa.Array:
    try:
        return reading.convert(batch[reading.source])
    except UnclearTextError as error:
        raise with_remedy(error, file_name(batch[FILE][0].as_py()), reading.source) from None


def convert(table: InputTable, outputs: Mapping[str, Reading | str]) -> DataFrame:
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
    return T.LongType() if reading.is_label and reading.column.kind == Kind.NUMBER else _TYPES[reading.column.kind]


def without_markers_in(frame: DataFrame, names: Sequence[str], markers: Sequence[str]) -> DataFrame:
    """Null for markers that no model's schema knows of, as in labels and weights."""
    column = Column("", Kind.NUMBER, spelling=Spelling(tuple(markers)))
    values: dict[Kind | None, list[Any]] = {Kind.NUMBER: column.missing_numbers, Kind.CATEGORY: list(markers)}
    found = {field.name: values.get(kind_of(field.dataType)) for field in fields_of(frame, names)}
    return frame.withColumns(
        {name: F.when(~named(name).isin(gaps), named(name)) for name, gaps in found.items() if gaps}
    )
