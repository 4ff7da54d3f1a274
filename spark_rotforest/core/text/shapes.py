"""What the text in a cell looks like: a number, a date, a truth value, or a word."""

import unicodedata
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("NA", "N/A", "n/a", "na", "#N/A", "?", "NaN", "nan", "null", "NULL", r"\N", "<NA>", "NaT")


class Shape(Enum):
    WHOLE = auto()
    PADDED = auto()  # 007
    POINT = auto()  # 12.5 and 1,234.5
    COMMA = auto()  # 12,5 and 1.234,5
    POINT_OR_THOUSANDS = auto()  # 1.234
    COMMA_OR_THOUSANDS = auto()  # 1,234
    DECORATED = auto()  # $12, 12% and (12)
    DATE = auto()  # year first, or a month's name
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    DAY_OR_MONTH_FIRST = auto()
    ODD_DATE = auto()  # 24-01-31, or a zone's name
    BOOLEAN = auto()
    WORD = auto()


NUMBERS = {Shape.WHOLE, Shape.PADDED, Shape.POINT, Shape.COMMA, Shape.POINT_OR_THOUSANDS, Shape.COMMA_OR_THOUSANDS}
DATES = {Shape.DATE, Shape.DAY_FIRST, Shape.MONTH_FIRST, Shape.DAY_OR_MONTH_FIRST}

_SIGN, _EXPONENT, _LEAD = r"[-+\x{2212}]?", r"(e[-+]?\d+)?", r"[1-9]\d{0,2}"
_DIGITS = r"\d[\d., ']*"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\\.?"
_TIME = r"([T, ]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?))?)?"
_UP_TO_12, _OVER_12 = "(0?[1-9]|1[0-2])", r"(1[3-9]|2\d|3[01])"
_YEAR = r"([-/.]\d{4}|/\d\d)"


def _decimal(mark: str, thousands: str) -> str:
    return rf"{_SIGN}((\d+|{_LEAD}([{thousands} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"


# The first that matches wins.
_PATTERNS = {
    Shape.PADDED: r"0\d+",
    Shape.WHOLE: rf"{_SIGN}((\d+|{_LEAD}([ ']\d{{3}})+){_EXPONENT}|inf|infinity)",
    Shape.POINT_OR_THOUSANDS: rf"{_SIGN}{_LEAD}\.\d{{3}}",
    Shape.COMMA_OR_THOUSANDS: rf"{_SIGN}{_LEAD},\d{{3}}",
    Shape.POINT: _decimal(".", ","),
    Shape.COMMA: _decimal(",", "."),
    Shape.DATE: rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?\.?[- ]{_MONTH}[-, ]+(\d\d)?\d\d|{_MONTH} \d\d?,? \d{{4}}){_TIME}",
    Shape.DAY_FIRST: rf"{_OVER_12}([-/.]{_UP_TO_12}{_YEAR}|\.(0\d|1[0-2])\.\d\d){_TIME}",
    Shape.MONTH_FIRST: f"{_UP_TO_12}[-/.]{_OVER_12}{_YEAR}{_TIME}",
    Shape.DAY_OR_MONTH_FIRST: rf"({_UP_TO_12}[-/.]{_UP_TO_12}{_YEAR}|((0\d|1[0-2])\.){{2}}\d\d){_TIME}",
    Shape.ODD_DATE: rf"\d\d-\d\d-\d\d{_TIME}|\d+[-/.]\d+[-/.]\d+[T ]\d\d?:\d\d.*|\d\d{_MONTH}\d{{4}}",
    Shape.BOOLEAN: "true|false",
    Shape.DECORATED: "|".join(
        (
            rf"{_SIGN}(\p{{Sc}} ?-?{_DIGITS}|{_DIGITS}(\p{{Sc}}|%|-))",
            rf"\(\p{{Sc}}?{_DIGITS}\)",
            rf"{_SIGN}[\d,]*\d[.,]\d+ ?\pL{{1,4}}|{_SIGN}\d+ \pL{{1,3}}",  # with a unit
            rf"{_SIGN}\d\d?(,\d\d)+,\d{{3}}(\.\d+)?",  # lakhs
        )
    ),
}


def shapes_of(texts: pa.Array) -> np.ndarray:
    """The value of each clean text's Shape."""
    may_match = pc.match_substring_regex(texts, r"\d|inf|true|false", ignore_case=True)  # spares words the patterns
    shapes, open_indices = np.full(len(texts), Shape.WORD.value), pc.indices_nonzero(may_match).to_numpy()
    texts = texts.filter(may_match)
    for shape, pattern in _PATTERNS.items():
        if len(open_indices):
            matches = pc.match_substring_regex(texts, f"^({pattern})$", ignore_case=True)
            mask = matches.to_numpy(zero_copy_only=False)
            shapes[open_indices[mask]] = shape.value
            texts, open_indices = texts.filter(pc.invert(matches)), open_indices[~mask]
    return shapes


def examples_of(texts: pa.Array, shapes: np.ndarray) -> dict[Shape, str]:
    """The first text of each shape."""
    return {
        Shape(value): texts[first].as_py() for value, first in zip(*np.unique(shapes, return_index=True), strict=True)
    }


def is_text(data_type: pa.DataType) -> bool:
    return data_type in (pa.string(), pa.large_string(), pa.string_view())


def fold(text: str) -> str:
    """The normal form, shared by texts that differ only in case, spacing or how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def clean(texts: pa.Array) -> pa.Array:
    """Without outer spaces, and with one spelling of accents and no-break spaces."""
    if pc.all(pc.string_is_ascii(texts)).as_py() is False:
        plain = [text and unicodedata.normalize("NFC", text) for text in texts.to_pylist()]
        texts = pc.replace_substring_regex(pa.array(plain, texts.type), r"[\x{a0}\x{202f}]", " ")
    return pc.utf8_trim_whitespace(texts)


def without(texts: pa.Array, missing: Sequence[str]) -> pa.Array:
    """With null for every spelling of a missing cell."""
    if not missing:
        return texts
    is_missing = pc.is_in(texts, pa.array(missing, texts.type))
    return pc.if_else(is_missing, None, texts) if is_missing.true_count else texts


def plain_numbers(texts: pa.Array) -> pa.Array | None:
    """The numbers, if every text is one as a program would write it. This is the fast way."""
    try:
        texts[:64].cast(pa.float64())  # a cast that fails is slow, so it fails on a few
        return texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
