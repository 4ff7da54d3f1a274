"""From Python objects to Arrow."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from spark_rotforest.core.text.shapes import MISSING, plain_numbers

_GAP_TYPES = ("NAType", "NaTType", "datetime64", "timedelta64")  # by name, so that pandas need not be imported


def is_gap(cell: Any) -> bool:
    """Whether a cell among numbers or dates says that it is missing."""
    if isinstance(cell, str):
        return cell.strip() in ("", *MISSING)
    if isinstance(cell, Decimal):
        return not cell.is_finite()
    if isinstance(cell, float | np.floating):
        return not math.isfinite(cell)
    return cell is None or cell is np.ma.masked or (type(cell).__name__ in _GAP_TYPES and str(cell) in ("<NA>", "NaT"))


def to_arrow(cells: Iterable[Any]) -> pa.Array:
    """One column, of cells or of vectors."""
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        words = [cell for cell in cells if isinstance(cell, str) and not is_gap(cell)]
        if words and plain_numbers(pa.array(words)) is not None:  # numbers, some of which came as text
            return pa.array([None if is_gap(cell) else str(cell) for cell in cells])
        return pa.array([cell if words and isinstance(cell, str) else _plain(cell) for cell in cells])


def _plain(cell: Any) -> Any:
    cell = cell.toArray() if hasattr(cell, "toArray") else cell  # Spark's vectors
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.dtype == object):
        return list(map(_plain, cell))
    if is_gap(cell):
        return None
    return float(cell) if isinstance(cell, Decimal) or (isinstance(cell, int) and abs(cell) >= 2**63) else cell
