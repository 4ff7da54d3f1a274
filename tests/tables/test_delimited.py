"""Cutting text into cells, without Spark."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from spark_rotforest import InputError
from spark_rotforest.tables.delimited import LINE, Parser
from spark_rotforest.tables.layout import find_header
from spark_rotforest.tables.origin import BLOCK, FILE, ORIGIN


def parse(text, batch_size=1000, encoding="utf-8", quotes=None):
    lines, header = text.encode(encoding).removesuffix(b"\n").split(b"\n"), find_header(text, ["a"], None)
    table = pa.table({LINE: lines, FILE: ["f.csv"] * len(lines), BLOCK: [0] * len(lines)})
    parser = Parser(header, [name for name in header.names if name], [], ["a"], encoding, None, quotes)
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


@pytest.mark.parametrize(
    "text",
    [
        ",len,spam\n0,12,ham\n1,55,spam\n",
        "len,,spam\n12,x,ham\n55,y,spam\n",
        "a,,spam\nu,x,ham\nv,y,spam\n",
        ",spam\nu,ham\nv,spam\n",
        "spam\nham\nspam\n",
    ],
)
@pytest.mark.parametrize("title", ["", "Report,,\n"])
def test_a_label_that_is_also_a_value_does_not_move_the_header(text, title):
    assert ",".join(find_header(title + text, ["spam"], ",").names) == text.split()[0]


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize(("first", "second"), [('"', '"'), ('"so', '"and'), ('"so', '5"')])
@pytest.mark.parametrize("gap", [1, 15])
def test_stray_quotes_swallow_no_rows(delimiter, first, second, gap):
    notes = ["x"] * 60
    notes[4], notes[4 + gap] = first, second
    text = "".join(f"{a}{delimiter}{note}{delimiter}1\n" for a, note in [("a", "note"), *enumerate(notes)])
    with pytest.raises(InputError, match=r"line 6: a quote.*--quotes text"):
        parse(text)
    assert parse(text, quotes="text")["note"] == notes


def test_an_address_may_span_lines():
    address = "Ann\n1 Main St, Flat 2\nParis, TX"
    assert parse(f'a,b\n1,"{address}"\n')["b"] == [address]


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
