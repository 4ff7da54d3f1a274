"""Telling a spreadsheet's last row of totals from a row of data."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_rotforest.core.preprocessing.profiles import Profile, number_readings
from spark_rotforest.core.text.shapes import clean, shapes_of


class FileEnd(NamedTuple):
    """The last of some of a file's rows, with their number and each column's sums."""

    position: tuple[int, int]  # its BLOCK and ROW
    cells: dict[str, str | None]
    n_rows: int
    sums: dict[str, np.ndarray]

    def merge(self, other: "FileEnd") -> "FileEnd":
        last = max(self, other, key=lambda each: each.position)
        sums = {name: total + other.sums[name] for name, total in self.sums.items()}
        return last._replace(n_rows=self.n_rows + other.n_rows, sums=sums)


def is_total(end: FileEnd, profiles: Mapping[str, Profile]) -> bool:
    """Whether each number in the last row is its column's sum or mean, beyond what chance would explain."""
    texts = clean(pa.array([text or "" for text in end.cells.values()], pa.string()))
    readings, n_telling = number_readings(texts, shapes_of(texts)).T, 0
    for name, values in zip(end.cells, readings, strict=True):
        if np.isnan(values).all():
            continue
        others = end.sums[name] - values
        if (is_sum := np.isclose(values, others, rtol=1e-3)).any():
            # Small whole numbers of both signs can add up to one of them by chance.
            size = abs(values[is_sum][0])
            n_telling += bool(size % 1 or size > (2 if profiles[name].lowest >= 0 else 100))
        elif not np.isclose(values, others / max(end.n_rows - 1, 1), rtol=1e-2).any():
            return False
    return end.n_rows > 3 and n_telling >= (1 if np.isnan(readings).all(axis=1).any() else 2)
