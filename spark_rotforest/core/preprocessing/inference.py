"""Deciding what a column of text holds. A file has nothing but text, so it is read more boldly than a DataFrame."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.data.schema import Column, Kind, Schema
from spark_rotforest.core.errors import log, warn
from spark_rotforest.core.options.declaration import MOST_LEVELS
from spark_rotforest.core.preprocessing.profiles import Profile, profile_texts
from spark_rotforest.core.text.parsing import (
    DEFAULT_FIRST_YEAR,
    Spelling,
    UnclearTextError,
    parse_numbers,
    settle_day_first,
    settle_decimal,
)
from spark_rotforest.core.text.shapes import DATES, MISSING, NUMBERS, Shape, clean, shapes_of, without

_GAPS = ("", *MISSING)
_OVERRIDE = "To keep it as categories, give it the category type or, on Spark, name it in categoricalCols."


def likeliest_kind(profile: Profile, n_rows: int) -> Kind:
    """A column that is mostly numbers or dates is taken for such, so that `infer_spelling` names its stray words."""
    if profile.is_all([Shape.BOOLEAN]):
        return Kind.BOOLEAN
    if profile.count([Shape.PADDED]) and profile.is_all([Shape.PADDED, Shape.WHOLE]) and profile.is_identifier(n_rows):
        return Kind.CATEGORY
    for kind, shapes in (
        (Kind.NUMBER, {*NUMBERS, Shape.DECORATED}),
        (Kind.TIMESTAMP if profile.has_times else Kind.DATE, {*DATES, Shape.ODD_DATE}),
    ):
        if 2 * profile.count(shapes) >= profile.count() or profile.distinct_share(shapes) >= 2 / 3:
            return kind
    return Kind.CATEGORY


def shared_spelling(profiles: Iterable[Profile]) -> Spelling:
    """The conventions on which a table's columns agree, for a column whose own cells leave them open."""
    shapes = {shape for each in profiles if each.is_all(NUMBERS) or each.is_all(DATES) for shape in each.examples}
    has_points, has_days_first = Shape.POINT in shapes, Shape.DAY_FIRST in shapes
    return Spelling(
        decimal=None if has_points == (Shape.COMMA in shapes) else "." if has_points else ",",
        day_first=None if has_days_first == (Shape.MONTH_FIRST in shapes) else has_days_first,
    )


def infer_spelling(profile: Profile, kind: Kind, given: Spelling, fallback: Spelling, doubts_points: bool) -> Spelling:
    """`given`, with its open conventions settled by the column's cells or else by `fallback`."""
    if kind == Kind.NUMBER:
        # No program writes 987 beside 5.000, unless the point sets off thousands.
        doubts_points |= profile.has_round_thousands and Shape.WHOLE in profile.examples
        return replace(given, decimal=settle_decimal(profile.examples, given.decimal, fallback.decimal, doubts_points))
    if kind not in (Kind.DATE, Kind.TIMESTAMP):
        return given
    day_first = settle_day_first(profile.examples, given.day_first, fallback.day_first)
    if not (first_year := given.first_year or fallback.first_year) and profile.short_years:
        _check_century(profile.short_years)
    return replace(given, day_first=day_first, first_year=first_year)


def _check_century(short_years: Iterable[int]) -> None:
    years = np.sort([(year - DEFAULT_FIRST_YEAR) % 100 + DEFAULT_FIRST_YEAR for year in short_years])
    if np.diff(years).max(initial=0) > years[0] + 100 - years[-1]:
        doubt = f"its two-digit years would run from {years[0]} to {years[-1]}, but some may lie in another century"
        raise UnclearTextError(doubt, None, "first_year")


def profile_frame_column(texts: pa.Array, column: Column) -> Profile:
    """Most text columns hold words, which their first cells show."""
    gaps = (*_GAPS, *column.spelling.missing)
    head = without(clean(texts[:64].cast(pa.string())), gaps).drop_null()
    if 2 * np.count_nonzero(shapes_of(head) == Shape.WORD.value) > len(head):
        return Profile(MOST_LEVELS, Counter({Shape.WORD: len(texts)}), {Shape.WORD: head[0].as_py()})
    return profile_texts(texts, gaps, MOST_LEVELS)


def infer_from_arrays(schema: Schema, arrays: Sequence[pa.Array], undecided: Iterable[int]) -> Schema:
    return infer_frame_columns(schema, {at: profile_frame_column(arrays[at], schema.columns[at]) for at in undecided})


def infer_frame_columns(schema: Schema, profiles: Mapping[int, Profile]) -> Schema:
    """The schema, in which those of the profiled categories that spell dates or fractions have that kind."""
    shared, columns = shared_spelling(profiles.values()), list(schema.columns)
    for index, profile in profiles.items():
        name, kind = columns[index].name, frame_kind(profile)
        if kind == Kind.CATEGORY:
            continue
        try:
            spelling = infer_spelling(profile, kind, columns[index].spelling, shared, doubts_points=False)
            if kind == Kind.NUMBER:
                _refuse_codes(profile.texts, spelling)
        except UnclearTextError as error:
            warn(f"Column {name!r} looks like a {kind} but stays a category, since {error}. Convert it if it is one.")
            continue
        columns[index] = replace(columns[index], kind=kind, spelling=spelling, was_text=True)
        log.warning(f"Column {name!r} is text, and is read as a {kind}. {_OVERRIDE}")
    return replace(schema, columns=tuple(columns))


def frame_kind(profile: Profile) -> Kind:
    """Whole numbers that someone kept as text are codes."""
    if 2 * profile.count(DATES) > profile.count():
        return Kind.TIMESTAMP if profile.has_times else Kind.DATE
    has_fractions = profile.count(NUMBERS - {Shape.WHOLE, Shape.PADDED})
    return Kind.NUMBER if has_fractions and 2 * profile.count(NUMBERS) > profile.count() else Kind.CATEGORY


def _refuse_codes(texts: pa.Array, spelling: Spelling) -> None:
    """Codes such as 250.0 and 250.00 must not merge. `texts` are distinct."""
    for padded in texts.filter(pc.match_substring_regex(texts, r"^0\d"))[:1]:
        raise UnclearTextError(f"{padded.as_py()!r} starts with a zero, as a code does")
    numbers = parse_numbers(texts, spelling).to_numpy()
    order = np.argsort(numbers)
    for at in np.flatnonzero(np.diff(numbers[order]) == 0)[:1]:
        first, second = texts.take(order[at : at + 2]).to_pylist()
        raise UnclearTextError(f"{first!r} and {second!r} would become one value")
