"""Tables that give each level of a category, or of a pair of categories, some encoded columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.data.table import Table
from spark_rotforest.core.frozen import freeze
from spark_rotforest.core.kernels.hashing import derive, mix
from spark_rotforest.core.kernels.levels import find_keys


class LevelTable(NamedTuple):
    sources: tuple[int, ...]  # one raw feature, or two
    keys: np.ndarray  # uint64, ascending
    values: np.ndarray  # float32 (levels + 1, columns); the last row is for a level that is not in the table

    def equals(self, other: "LevelTable") -> bool:
        return self.sources == other.sources and all(map(np.array_equal, self[1:], other[1:]))

    def look_up(self, table: Table) -> np.ndarray:
        return self.values[level_indices(self.keys, level_keys(table, self.sources))]


def keys_of(cells: np.ndarray) -> np.ndarray:
    """The bits of categories' codes. A missing cell is one more level."""
    return np.where(np.isfinite(cells), cells + 0.0, np.inf).view(np.uint64)


def level_keys(table: Table, sources: Sequence[int]) -> np.ndarray:
    first, *others = (keys_of(table.column(feature)) for feature in sources)
    return derive(mix(first), mix(others[0])) if others else first


def level_indices(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    freeze(keys)  # as a model's are, so that one compiled kernel serves both
    find_keys(keys, wanted, indices := np.empty(len(wanted), np.uint32))
    return indices
