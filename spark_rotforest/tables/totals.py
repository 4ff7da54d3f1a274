"""Telling the totals and averages at the foot of a spreadsheet from rows of data."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_rotforest.core.preprocessing.profiles import Profile, number_readings
from spark_rotforest.core.text.shapes import clean, shapes_of

MOST_FOOT_ROWS = 3

Position = tuple[int, int]  # a row's BLOCK and ROW


class FileEnd(NamedTuple):
    """The last few of some of a file's rows; and the number of them all, with each column's sums."""

    rows: dict[Position, list[str | None]]
    n_rows: int
    sums: np.ndarray  # (columns, readings)

    def merge(self, other: "FileEnd") -> "FileEnd":
        rows = dict(sorted((self.rows | other.rows).items())[-MOST_FOOT_ROWS:])
        return FileEnd(rows, self.n_rows + other.n_rows, self.sums + other.sums)


def foot_rows(end: FileEnd, profiles: Mapping[str, Profile]) -> list[Position]:
    """The last rows, if each of their numbers is its column's sum or mean, beyond what chance would explain."""
    texts = (clean(pa.array([text or "" for text in row], pa.string())) for row in end.rows.values())
    readings = np.array([number_readings(row, shapes_of(row)).T for row in texts])
    # Small whole numbers can add up to one of them by chance, above all if they have both signs.
    least = np.array([[2 if profile.lowest >= 0 else 100] for profile in profiles.values()])
    for count in range(min(len(readings), end.n_rows - 3), 0, -1):
        foot = readings[-count:]
        sums, is_empty = end.sums - np.nansum(foot, axis=0), np.isnan(foot).all(axis=2)
        is_sum, is_mean = np.isclose(foot, sums, rtol=1e-3), np.isclose(foot, sums / (end.n_rows - count), rtol=1e-2)
        n_telling = (is_sum & ((foot % 1 != 0) | (np.abs(foot) > least))).any(axis=2).sum()
        is_summary = ((is_sum | is_mean).any(axis=2) | is_empty).all() and not is_empty.all(axis=1).any()
        if is_summary and n_telling >= (1 if is_empty.any() else 2):
            return list(end.rows)[-count:]
    return []
