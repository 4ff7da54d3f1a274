"""Turning a column of text into the type that it spells."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.data.labels import check_classes
from spark_rotforest.core.data.schema import Kind
from spark_rotforest.core.errors import InputError
from spark_rotforest.tables.origin import FILE, file_name
from spark_rotforest.tables.text.shapes import clean, plain_numbers, without

TRUTHS = dict.fromkeys(["true", "t", "yes", "1", "1.0"], True) | dict.fromkeys(["false", "f", "no", "0", "0.0"], False)


@dataclass(frozen=True)
class Reading:
    """How to read one column."""

    source: str
    kind: Kind
    missing: tuple[str, ...]
    decimal: str = "."
    day_first: bool = False
    levels: tuple[str, ...] = ()  # a fitted model's, which cleaned texts are matched to
    is_label: bool = False

    def convert(self, raw: pa.Array) -> pa.Array:
        texts = without(raw.cast(pa.string()), self.missing)
        if self.kind == Kind.NUMBER:
            numbers = plain_numbers(texts) if self.decimal == "." else None
            numbers = self._numbers(without(clean(texts), self.missing)) if numbers is None else numbers
            return self._classes(numbers) if self.is_label else numbers
        encoded = texts.dictionary_encode()
        distinct = without(clean(encoded.dictionary), self.missing)
        convert = {Kind.BOOLEAN: self._truths, Kind.CATEGORY: self._categories}.get(self.kind, self._times)
        return convert(distinct).take(encoded.indices)

    def _numbers(self, texts: pa.Array) -> pa.Array:
        thousands = "," if self.decimal == "." else "."
        for old, new in ((thousands, ""), (" ", ""), ("'", ""), (",", "."), ("\N{MINUS SIGN}", "-")):
            texts = pc.replace_substring(texts, old, new)
        return texts.cast(pa.float64())

    def _classes(self, numbers: pa.Array) -> pa.Array:
        classes = numbers.unique().drop_null().to_pylist()
        check_classes(classes, f"The label {self.source!r}")
        if any(abs(label) >= 2**53 for label in classes):
            raise InputError(
                f"The label {self.source!r} has numbers too long to keep exactly. Name it in --categorical."
            )
        return numbers.cast(pa.int64(), safe=False)

    def _truths(self, texts: pa.Array) -> pa.Array:
        if unknown := [text for text in texts.to_pylist() if text and text.lower() not in TRUTHS]:
            raise InputError(f"{unknown[0]!r} is neither true nor false")
        return pa.array([text and TRUTHS[text.lower()] for text in texts.to_pylist()], pa.bool_())

    def _categories(self, texts: pa.Array) -> pa.Array:
        levels = pa.array(self.levels, pa.string())
        return pc.coalesce(levels.take(pc.index_in(texts, clean(levels))), texts)

    def _times(self, texts: pa.Array) -> pa.Array:
        year_first = r"\3-\2-\1" if self.day_first else r"\3-\1-\2"
        ordered = texts
        for pattern, replacement in (
            (r"^(\d\d?[-/. ]+\w+[-/., ]+)([0-5]\d|6[0-8])\b", r"\120\2"),  # two-digit years, as strptime reads them
            (r"^(\d\d?[-/. ]+\w+[-/., ]+)(\d\d)\b", r"\119\2"),
            (r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", year_first),
        ):
            ordered = pc.replace_substring_regex(ordered, pattern, replacement)
        times = pa.array(pd.to_datetime(ordered.to_pandas(), format="mixed", utc=True, errors="coerce"))
        if times.null_count > texts.null_count:
            raise InputError(f"{texts.filter(times.is_null()).drop_null()[0].as_py()!r} is not a real date")
        times = times.cast(pa.timestamp("us", "UTC"), safe=False)
        return times.cast(pa.date32()) if self.kind == Kind.DATE else times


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
    except InputError as error:
        if reading.is_label:
            raise
        place = f"{file_name(batch[FILE][0].as_py())}, column {reading.source!r}"
        raise InputError(f"{place}: {error}. Mend it, or name it in --missing if it marks a gap.") from None
