"""Reading numbers, dates and truth values from text, without guessing where it is ambiguous."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.text.shapes import (
    DATES,
    MISSING,
    NUMBERS,
    Shape,
    clean,
    examples_of,
    plain_numbers,
    shapes_of,
    without,
)

DEFAULT_FIRST_YEAR = 1969  # as in strptime

_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}
_SHORT_YEAR = r"^(?P<head>\d\d?[-/. ]+\w+[-/., ]+)(?P<year>\d\d)\b(?P<tail>.*)"


@dataclass(frozen=True)
class Spelling:
    """How a column is written as text. None leaves a convention to the cells themselves."""

    missing: tuple[str, ...] = ()  # markers of a gap; one that spells a number also matches that number
    decimal: str | None = None
    day_first: bool | None = None
    first_year: int | None = None  # of the hundred in which two-digit years lie
    is_trimmed: bool = False  # whether a category's outer spaces, and the storage of its accents, mean nothing

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Spelling":
        """From JSON."""
        return cls(**{**stored, "missing": tuple(stored.get("missing", ()))})


class UnclearTextError(InputError):
    """Its message lacks the column and the remedy, which depend on the interface. `open_field` is of `Spelling`."""

    def __init__(self, message: str, shape: Shape | None = None, open_field: str = "missing") -> None:
        super().__init__(message)
        self.shape, self.open_field = shape, open_field


def settle_decimal(
    examples: Mapping[Shape, str], given: str | None, fallback: str | None, doubts_points: bool = False
) -> str | None:
    """`doubts_points` says whether 1.234 may mean 1234 where nothing else decides."""
    _refuse_other_shapes(examples, NUMBERS, "plain number")
    mark = _settle(examples, {Shape.POINT: ".", Shape.COMMA: ","}, given, fallback, "decimal mark")
    for shape in (Shape.COMMA_OR_THOUSANDS, Shape.POINT_OR_THOUSANDS) if doubts_points else [Shape.COMMA_OR_THOUSANDS]:
        if mark is None and shape in examples:
            doubt = f"the mark in {examples[shape]!r} may be a decimal mark or may set off thousands"
            raise UnclearTextError(doubt, shape, "decimal")
    return mark


def settle_day_first(examples: Mapping[Shape, str], given: bool | None, fallback: bool | None) -> bool | None:
    _refuse_other_shapes(examples, DATES, "date like 2024-01-31")
    rivals, shape = {Shape.DAY_FIRST: True, Shape.MONTH_FIRST: False}, Shape.DAY_OR_MONTH_FIRST
    day_first = _settle(examples, rivals, given, fallback, "order of day and month")
    if day_first is None and shape in examples:
        raise UnclearTextError(f"{examples[shape]!r} may have its day or its month first", shape, "day_first")
    return day_first


def _refuse_other_shapes(examples: Mapping[Shape, str], family: set[Shape], wanted: str) -> None:
    for shape in (shape for shape in examples if shape not in family):
        raise UnclearTextError(f"{examples[shape][:80]!r} is not a {wanted}", shape)


def _settle(examples: Mapping[Shape, str], rivals: Mapping[Shape, Any], given: Any, fallback: Any, what: str) -> Any:
    """Which of two conventions some cells follow: the given one, or their own, or else the fallback."""
    own = [shape for shape, convention in rivals.items() if shape in examples and convention != given]
    if len(own) + (given is not None) > 1:
        other = "the one given" if given is not None else f"{examples[own[0]]!r} has"
        raise UnclearTextError(f"{examples[own[-1]]!r} has another {what} than {other}", own[-1], "")
    if given is not None:
        return given
    return rivals[own[0]] if own else fallback


def _distinct(texts: pa.Array, spelling: Spelling) -> tuple[pa.Array, pa.Array]:
    """The distinct clean texts, with null for a gap; and each cell's index among them."""
    encoded = texts.dictionary_encode()
    return without(clean(encoded.dictionary), ("", *MISSING, *spelling.missing)), encoded.indices


def _examples(distinct: pa.Array) -> dict[Shape, str]:
    return examples_of(known := distinct.drop_null(), shapes_of(known))


def parse_numbers(texts: pa.Array, spelling: Spelling) -> pa.Array:
    texts = without(texts, ("", *MISSING, *spelling.missing))
    if spelling.decimal != "," and (numbers := plain_numbers(texts)) is not None:
        return numbers
    distinct, indices = _distinct(texts, spelling)
    return to_floats(distinct, settle_decimal(_examples(distinct), None, spelling.decimal) or ".").take(indices)


def to_floats(texts: pa.Array, decimal: str) -> pa.Array:
    """From clean texts that all have the shape of a number."""
    for old, new in (("," if decimal == "." else ".", ""), (" ", ""), ("'", ""), (",", "."), ("\N{MINUS SIGN}", "-")):
        texts = pc.replace_substring(texts, old, new)
    return texts.cast(pa.float64())


def parse_booleans(texts: pa.Array, spelling: Spelling) -> pa.Array:
    distinct, indices = _distinct(texts, spelling)
    if unknown := [text for text in distinct.to_pylist() if text and text.lower() not in _TRUTHS]:
        raise UnclearTextError(f"{unknown[0]!r} is neither true nor false")
    return pa.array([text and _TRUTHS[text.lower()] for text in distinct.to_pylist()], pa.bool_()).take(indices)


def parse_times(texts: pa.Array, spelling: Spelling) -> pa.Array:
    """Timestamps in UTC."""
    import pandas as pd  # slow to import, and typed columns never need it

    distinct, indices = _distinct(texts, spelling)
    year_first = r"\3-\2-\1" if settle_day_first(_examples(distinct), None, spelling.day_first) else r"\3-\1-\2"
    full = _with_centuries(distinct, spelling.first_year or DEFAULT_FIRST_YEAR)
    ordered = pc.replace_substring_regex(full, r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", year_first)
    times = pa.array(pd.to_datetime(ordered.to_pandas(), format="mixed", utc=True, errors="coerce"))
    if times.null_count > distinct.null_count:
        raise UnclearTextError(f"{distinct.filter(times.is_null()).drop_null()[0].as_py()!r} is not a real date")
    return times.cast(pa.timestamp("us", "UTC"), safe=False).take(indices)


def short_years(texts: pa.Array) -> pa.Array:
    """Each date's two-digit year, or null."""
    return pc.struct_field(pc.extract_regex(texts, _SHORT_YEAR), "year").cast(pa.int64())


def _with_centuries(texts: pa.Array, first_year: int) -> pa.Array:
    head, _, tail = pc.extract_regex(texts, _SHORT_YEAR).flatten()
    years = (short_years(texts).fill_null(0).to_numpy() - first_year) % 100 + first_year
    return pc.coalesce(pc.binary_join_element_wise(head, pa.array(years).cast(pa.string()), tail, ""), texts)
