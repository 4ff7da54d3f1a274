"""A bounded random sample of labelled rows, which merges to the same result however the rows were divided."""

from dataclasses import dataclass

import numpy as np

from spark_rotforest.core.batch import row_hashes
from spark_rotforest.core.kernels.hashing import derive
from spark_rotforest.core.rows import Keys
from spark_rotforest.core.sampling import Lottery
from spark_rotforest.core.seeds import children
from spark_rotforest.core.table import Table

MOST_ROWS = 10_000
_MOST_CELLS = 1 << 22
_FEWEST_ROWS = 32


@dataclass(frozen=True)
class Sample:
    """The rows with the smallest lots, in their order."""

    lots: np.ndarray
    cells: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    def __add__(self, other: "Sample") -> "Sample":
        lots, cells, truth, weights = map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        kept = _smallest(lots, cells.shape[1] + truth.shape[1])
        return Sample(lots[kept], cells[kept], truth[kept], weights[kept])


def draw_sample(table: Table, truth: np.ndarray, weights: np.ndarray, lottery: Lottery) -> Sample:
    whole = Table([*table.parts, truth])
    hashes = derive(row_hashes(whole, children(np.uint64(1), np.arange(whole.width))), weights.view(np.uint64))
    lots = lottery.draw(Keys(np.zeros(len(hashes), np.uint16), hashes, None)).hashes
    kept = _smallest(lots, whole.width)
    return Sample(lots[kept], table.take(kept).dense(), truth[kept], weights[kept])


def _smallest(lots: np.ndarray, width: int) -> np.ndarray:
    return np.argsort(lots)[: min(max(_MOST_CELLS // width, _FEWEST_ROWS), MOST_ROWS)]
