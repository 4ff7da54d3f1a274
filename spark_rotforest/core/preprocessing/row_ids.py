"""Telling a column that only numbers the rows. In a sorted table it gives the label away, and fails on new rows."""

import re

import numpy as np

_FEWEST_ROWS = 20
_LONG_RUN = 200  # no age or dose counts up this far, a row at a time
_ID_ENDINGS = {"key", "no", "nr", "num", "number", "seq", "serial"}
_ROW_WORDS = {"idx", "index", "row", "rownum", "rownumber", "rownames", "unnamed"}
_WORDS_IN_ID = ("paid", "bid", "acid", "grid", "valid", "liquid", "fluid", "solid", "lipid", "mid", "oid", "aid")
_TIME_WORDS = {
    "year",
    "yr",
    "quarter",
    "month",
    "week",
    "wk",
    "day",
    "date",
    "hour",
    "time",
    "t",
    "period",
    "step",
    "age",
}


def numbers_the_rows(name: str, n_rows: int, lowest: float, highest: float, sample: np.ndarray) -> bool:
    """`sample` holds the column's cells in some of the rows."""
    if n_rows < _FEWEST_ROWS or (sample != np.round(sample)).any() or len(np.unique(sample)) < 0.99 * len(sample):
        return False
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)] or [""]
    if not _TIME_WORDS.isdisjoint(word.removesuffix("s") for word in words):
        return False
    ends_in_id = words[-1].endswith("id") and not words[-1].endswith(_WORDS_IN_ID)
    if "id" in words or ends_in_id or words[-1] in _ID_ENDINGS or _ROW_WORDS.issuperset(words):
        return True
    span = highest - lowest + 1
    is_dense = span <= 1.5 * n_rows  # a share of the rows may have been held out or filtered
    return is_dense and (n_rows >= _LONG_RUN or (lowest in (0, 1) and span == n_rows))
