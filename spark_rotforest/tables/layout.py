"""Finding a delimited file's separator and header, from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.text.shapes import fold

HEAD_LINES = 100
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Header:
    delimiter: str
    names: tuple[str, ...]
    end: int  # where the data starts in the text
    n_skipped: int  # rows of text above it
    is_padded: bool  # whether a space follows each separator
    merit: tuple[int, float, int]


def _records(text: str, delimiter: str, has_quotes: bool) -> Iterator[tuple[list[str], int]]:
    """The records that are not blank, each with the place where it ends."""
    stream = io.StringIO(text, newline="")
    quoting: Any = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
    with suppress(csv.Error):  # a wrong separator can leave a quote open
        for record in csv.reader(
            iter(stream.readline, ""), delimiter=delimiter, skipinitialspace=True, quoting=quoting
        ):
            if any(cell.strip() for cell in record):
                yield [cell.strip() for cell in record], stream.tell()


def _header_for(text: str, delimiter: str, wanted: set[str], has_quotes: bool) -> Header | None:
    records = list(islice(_records(text, delimiter, has_quotes), HEAD_LINES))
    if not records:
        return None

    def fit(index: int) -> tuple[int, bool, int]:
        """The first row that fits best wins. A label's name may be among its values, so data must not fit better."""
        names = records[index][0]
        if not (n_wanted := len(wanted.intersection(map(fold, names)))):
            return 0, False, len(names) > 1
        n_named = sum(map(bool, names))
        has_numbers = any(re.fullmatch(r"[-+]?[\d.,]+", name) for name in names)
        is_title = n_named == 1 and bool(names[0]) and width > 1
        return n_wanted, not is_title, min(n_named, width - 1) - (width if has_numbers else 0)

    width = Counter(len(record) for record, _ in records).most_common(1)[0][0]
    index = max(range(len(records)), key=fit)
    names, end = records[index]
    agreement = sum(len(record) == len(names) for record, _ in records[index:]) / (len(records) - index)
    is_padded = f"{delimiter} " in re.sub('"[^"]*"', "", text[records[index - 1][1] if index else 0 : end])
    return Header(
        delimiter,
        tuple(names),
        end,
        index,
        is_padded,
        (fit(index)[0], agreement * (len(names) > 1 or fit(index)[0]), len(names)),
    )


def find_header(text: str, wanted: Sequence[str], delimiter: str | None, has_quotes: bool = True) -> Header | None:
    """The row that names most of the `wanted` columns, under the separator that best fits the rows below it."""
    folded = set(map(fold, wanted))
    headers = filter(None, (_header_for(text, each, folded, has_quotes) for each in delimiter or _DELIMITERS))
    return max(headers, key=lambda header: header.merit, default=None)


def column_names(header: Header, file: str, number_duplicates: bool) -> list[str]:
    """Distinct names for all the columns, including those that the header leaves blank."""
    names, seen = [], Counter[str]()
    for place, name in enumerate(header.names, 1):
        seen[name] += 1
        if name and seen[name] > 1 and not number_duplicates:
            raise InputError(
                f"The header of {file} has more than one column {name!r}. "
                f"Rename them, or add --number-duplicates to call the second {name + '_2'!r}."
            )
        chosen = f"column_{place}" if not name else name if seen[name] == 1 else f"{name}_{seen[name]}"
        while chosen != name and chosen in header.names:
            chosen += "_"
        names.append(chosen)
    return names
