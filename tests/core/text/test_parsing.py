"""What texts spell."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest

from spark_rotforest.core.text.parsing import Spelling, parse_numbers, parse_times
from spark_rotforest.core.text.shapes import Shape, shapes_of

SHAPES = {
    Shape.WHOLE: ["0", "-12", "1e5", "1 234", "inf"],
    Shape.PADDED: ["007"],
    Shape.POINT: ["0.123", "1,234.5", "1,234,567", ".5", "1234.567"],
    Shape.COMMA: ["0,123", "1.234,5", "1 234,5"],
    Shape.POINT_OR_THOUSANDS: ["1.234"],
    Shape.COMMA_OR_THOUSANDS: ["-12,345"],
    Shape.DECORATED: ["$1,200", "12%", "(3.5)", "3-", "1.5 kg", "12 kg"],
    Shape.ODD_DATE: ["24-01-31", "2024-01-31 10:30:00 CET", "31JAN2024"],
    Shape.DAY_FIRST: ["31/01/2024", "31.01.24"],
    Shape.MONTH_FIRST: ["1/31/24 1:05 PM"],
    Shape.DAY_OR_MONTH_FIRST: ["01.02.2024"],
    Shape.WORD: ["10-19", "4x4", "+", ".", "May", "1.2.3", "12:30", "10.0.0.1"],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(shape):
    assert [Shape(value) for value in shapes_of(pa.array(SHAPES[shape]))] == [shape] * len(SHAPES[shape])


def test_numbers():
    point, comma = (Spelling(decimal=decimal) for decimal in ".,")
    assert parse_numbers(pa.array([" 1,234.5 ", "\N{MINUS SIGN}2", " NA", None, "+3"]), point).to_pylist() == [
        1234.5,
        -2,
        None,
        None,
        3,
    ]
    assert parse_numbers(pa.array(["1.234,5", "1\N{NO-BREAK SPACE}234,5", "1.234"]), comma).to_pylist() == [
        1234.5,
        1234.5,
        1234,
    ]


@pytest.mark.parametrize(
    ("text", "day_first"),
    [
        ("2024-02-01T13:05:00Z", True),
        ("2024/2/1 13:05", True),
        ("2024-02-01 22:05:00+09:00", False),
        ("01.02.2024 13:05", True),
        ("01.02.24 13:05", True),
        ("2/1/24 1:05 PM", False),
        ("1 Feb 2024 13:05", False),
        ("01-Feb-24 13:05", False),
        ("February 1, 2024 13:05", True),
    ],
)
def test_date_spellings(text, day_first):
    assert shapes_of(pa.array([text]))[0] != Shape.WORD.value
    times = parse_times(pa.array([text, None]), Spelling(day_first=day_first))
    assert times.to_pylist() == [datetime(2024, 2, 1, 13, 5, tzinfo=UTC), None]
