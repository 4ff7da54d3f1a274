"""Finding a delimited file's separator and header, from its first lines."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from spark_rotforest.core.errors import InputError

HEAD_LINES = 100
_DELIMITERS = ",;\t|"


def fold(name: str) -> str:
    """Names that differ only in case, outer spaces or how accents are stored fold to the same text."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@dataclass(frozen=True)
class Header:
    delimiter: str
    names: tuple[str, ...]
    end: int  # where the data starts in the text
    n_skipped: int  # rows of text above it
    is_padded: bool  # whether a space follows each separator
    merit: tuple[int, float, int]


def _records(text: str, delimiter: str) -> Iterator[tuple[list[str], int]]:
    """The records that are not blank, each with the place where it ends."""
    stream = io.StringIO(text, newline="")
    with suppress(csv.Error):  # a wrong separator can leave a quote open
        for record in csv.reader(iter(stream.readline, ""), delimiter=delimiter, skipinitialspace=True):
            if any(cell.strip() for cell in record):
                yield [cell.strip() for cell in record], stream.tell()


def _header_for(text: str, delimiter: str, wanted: set[str]) -> Header | None:
    records = list(islice(_records(text, delimiter), HEAD_LINES))
    if not records:
        return None

    def fit(index: int) -> tuple[int, int]:
        names = records[index][0]
        n_wanted = len(wanted.intersection(map(fold, names)))
        return n_wanted, sum(map(bool, names[1:])) if n_wanted else len(names) > 1  # an index column has no name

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


def find_header(text: str, wanted: Sequence[str], delimiter: str | None) -> Header | None:
    """The row that names most of the `wanted` columns, under the separator that best fits the rows below it."""
    folded = set(map(fold, wanted))
    headers = filter(None, (_header_for(text, each, folded) for each in delimiter or _DELIMITERS))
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
