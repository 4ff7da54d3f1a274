"""Reading text without Spark: headers, rows, shapes and conversions."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from spark_rotforest import InputError
from spark_rotforest.core.data.schema import Kind
from spark_rotforest.tables.delimited import LINE, Parser
from spark_rotforest.tables.layout import find_header
from spark_rotforest.tables.origin import BLOCK, FILE, ORIGIN
from spark_rotforest.tables.text.conversion import Reading
from spark_rotforest.tables.text.shapes import Shape, shapes_of


def parse(text, batch_size=1000, encoding="utf-8"):
    lines, header = text.encode(encoding).removesuffix(b"\n").split(b"\n"), find_header(text, ["a"], None)
    table = pa.table({LINE: lines, FILE: ["f.csv"] * len(lines), BLOCK: [0] * len(lines)})
    parser = Parser(header, [name for name in header.names if name], [], ["a"], encoding, None)
    return pa.Table.from_batches(parser(table.to_batches(batch_size))).drop_columns(ORIGIN).to_pydict()


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,x y\n",
        "a;b\r\n1;x y",
        "a\tb\r1\tx y\r",
        "Report,\nmade:,today\n\na,b\n\n1,x y\n,\n  \n",
        "sep=;\na;b;\n1;x y;\n",
        '"a", "b"\n"1", "x y"\n',
    ],
)
def test_layouts(text):
    assert parse(text) == {"a": ["1"], "b": ["x y"]}


def test_a_label_that_is_also_a_value_does_not_move_the_header():
    assert find_header(",len,spam\n0,12,ham\n1,55,spam\n", ["spam"], None).names == ("", "len", "spam")


def test_a_separator_inside_a_quoted_name_is_not_padding():
    assert parse('a,"b, c"\n1,"x, ""y"""\n') == {"a": ["1"], "b, c": ['x, "y"']}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("seed", range(6))
def test_any_cells_survive_any_batching(seed, encoding):
    random = np.random.default_rng(seed)
    pieces = ["x", "Ċ", ",", '"', "\n", "\r\n", " ", ";"]
    cells = {name: ["v" + "".join(random.choice(pieces, random.integers(5))) for _ in range(40)] for name in "abc"}
    assert parse(pd.DataFrame(cells).to_csv(index=False), seed + 1, encoding) == cells


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t\n\na,b\n1,2\n3\n4,5\n", r"f.csv, line 5: the row '3' has 1 cell.*--skip-ragged"),
        ("a,b\n1,2\n3,4\n5,6\n7,8,9\n", "line 5: .* has 3 cell"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quote"),
        ("a,b,\n1,2,\n3,4,5\n", "past the header's last name"),
    ],
)
@pytest.mark.parametrize("batch_size", [2, 100])
def test_broken_rows_are_located(text, message, batch_size):
    with pytest.raises(InputError, match=message):
        parse(text, batch_size)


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
    point, comma = (Reading("a", Kind.NUMBER, ("NA",), decimal) for decimal in ".,")
    assert point.convert(pa.array([" 1,234.5 ", "\N{MINUS SIGN}2", " NA", None, "+3"])).to_pylist() == [
        1234.5,
        -2,
        None,
        None,
        3,
    ]
    assert comma.convert(pa.array(["1.234,5", "1\N{NO-BREAK SPACE}234,5", "1.234"])).to_pylist() == [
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
    times = Reading("a", Kind.TIMESTAMP, (), day_first=day_first).convert(pa.array([text, None]))
    assert times.to_pylist() == [datetime(2024, 2, 1, 13, 5, tzinfo=UTC), None]
