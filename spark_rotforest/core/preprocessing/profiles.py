"""A mergeable account of the texts in a column."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_rotforest.core.data.categories import Levels, codes_of
from spark_rotforest.core.text.parsing import short_years, to_floats
from spark_rotforest.core.text.shapes import (
    DATES,
    NUMBERS,
    Shape,
    clean,
    examples_of,
    plain_numbers,
    shapes_of,
    without,
)

_FEWEST_IDENTIFIED = 20


@dataclass(frozen=True)
class Profile:
    n_sampled: int = 256
    counts: Counter[Shape] = field(default_factory=Counter)
    examples: dict[Shape, str] = field(default_factory=dict)
    has_times: bool = False
    has_round_thousands: bool = False  # 5.000
    short_years: frozenset[int] = frozenset()
    sums: Any = 0.0  # of the numbers, if a doubtful mark is a decimal point, and if it is a decimal comma
    lowest: float = np.inf
    highest: float = -np.inf
    # The distinct texts with the smallest codes: a fair sample of them, each with its full count.
    sample: Levels = field(default_factory=lambda: Levels(np.empty(0), np.empty(0), pa.array([], pa.string())))

    def __add__(self, other: "Profile") -> "Profile":
        sample = self.sample + other.sample
        return Profile(
            other.n_sampled,
            self.counts + other.counts,
            other.examples | self.examples,
            self.has_times or other.has_times,
            self.has_round_thousands or other.has_round_thousands,
            self.short_years | other.short_years,
            self.sums + other.sums,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            sample.take(np.arange(min(len(sample.codes), other.n_sampled))),
        )

    @property
    def texts(self) -> pa.Array:
        return self.sample.texts

    def count(self, shapes: Iterable[Shape] = Shape) -> int:
        return sum(self.counts[shape] for shape in shapes)

    def is_all(self, shapes: Iterable[Shape]) -> bool:
        return self.count(shapes) == self.count()

    def distinct_share(self, shapes: Iterable[Shape]) -> float:
        """The share of the distinct texts that have these shapes."""
        found = shapes_of(self.texts)
        return float(np.isin(found, [shape.value for shape in shapes]).sum() / max(len(found), 1))

    def is_identifier(self, n_rows: int) -> bool:
        """Whether nearly every row has a text of its own."""
        codes, counts = self.sample.codes, self.sample.counts
        # The sample can miss one very common text, but then the spacing of its codes shows too few distinct ones.
        n_distinct = len(codes) if len(codes) < self.n_sampled else self.n_sampled * 2**52 / codes[-1]
        return len(codes) >= max(_FEWEST_IDENTIFIED, 0.95 * counts.sum()) and n_distinct >= 0.75 * n_rows


def profile_texts(raw: pa.Array, missing: Sequence[str], n_sampled: int = Profile.n_sampled) -> Profile:
    distinct, counts = without(clean(raw.cast(pa.string())), missing).drop_null().value_counts().flatten()
    shapes, counts, codes = shapes_of(distinct), counts.to_numpy(), codes_of(distinct)
    examples = examples_of(distinct, shapes)
    readings = number_readings(distinct, shapes)
    has_dates = not DATES.isdisjoint(examples)
    return Profile(
        n_sampled,
        Counter({shape: int(counts[shapes == shape.value].sum()) for shape in examples}),
        examples,
        has_dates and pc.match_substring(distinct, ":").true_count > 0,
        pc.ends_with(distinct.filter(shapes == Shape.POINT_OR_THOUSANDS.value), "0").true_count > 0,
        frozenset(short_years(distinct).drop_null().unique().to_pylist() if has_dates else ()),
        np.nansum(readings * counts, axis=1),
        np.nanmin(readings[0], initial=np.inf),
        np.nanmax(readings[0], initial=-np.inf),
        Levels(codes, counts, distinct).take(np.argsort(codes)[:n_sampled]),
    )


def number_readings(texts: pa.Array, shapes: np.ndarray) -> np.ndarray:
    """(2, texts): each one's number with a decimal point and with a decimal comma, or NaN."""
    readings = np.full((2, len(texts)), np.nan)
    for reading, mark, rival in zip(readings, ".,", (Shape.COMMA, Shape.POINT), strict=True):
        if (fits := np.isin(shapes, [shape.value for shape in NUMBERS - {rival}])).any():
            reading[fits] = to_floats(texts.filter(fits), mark).to_numpy()
    return np.where(np.isfinite(readings), readings, np.nan)


def profile_quickly(raw: pa.Array, missing: Sequence[str]) -> Profile:
    """Without a sample, where the texts are plainly measurements. That spares the patterns most of a file's cells."""
    texts = without(raw.cast(pa.string()), missing)
    head = texts[:64].drop_null()
    if (numbers := plain_numbers(texts)) is not None and pc.not_equal(numbers, pc.round(numbers)).true_count:
        points = head.filter(shapes_of(head) == Shape.POINT.value)
        if len(points):
            sums = np.full(2, pc.sum(numbers).as_py())
            counts = Counter({Shape.POINT: len(texts) - texts.null_count})
            return Profile(
                counts=counts, examples={Shape.POINT: points[0].as_py()}, sums=sums, lowest=pc.min(numbers).as_py()
            )
    return profile_texts(texts, missing)
