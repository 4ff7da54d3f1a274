"""Partial dependence: the mean score with one column set to each of some values."""

from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from spark_rotforest.analysis.inspection.inputs import Inputs, inputs_of
from spark_rotforest.analysis.inspection.sample import EncodedSample
from spark_rotforest.core.data.categories import codes_of
from spark_rotforest.core.data.schema import Column, Kind
from spark_rotforest.core.threads import run_all

_N_LEADING = 6
_DEPENDENCE_ROWS = 500
_GRID_POINTS = 16
_MOST_LEVELS = 10


def partial_dependence(whole: EncodedSample, importances: np.ndarray, n_threads: int) -> dict[str, Any]:
    """For the most important inputs that vary."""
    inputs, few = inputs_of(whole.forest), EncodedSample(whole.forest, whole.sample.cut(_DEPENDENCE_ROWS))

    def curve(at: int) -> dict[str, Any]:
        (donors, values) = _grid(whole, inputs, at)
        column = inputs.columns[at]
        means = [few.weights @ few.scores(at, whole, donor) for donor in donors]
        kind = Kind.CATEGORY if column.nominal_slots else column.kind
        return {"name": column.name, "kind": str(kind), "values": values, "scores": np.transpose(means)}

    leading = (at for at in np.argsort(-importances, kind="stable") if len(_grid(whole, inputs, at)[0]) > 1)
    return {"n_rows": len(few.weights), "columns": run_all(curve, list(islice(leading, _N_LEADING)), n_threads)}


def _grid(whole: EncodedSample, inputs: Inputs, at: int) -> tuple[np.ndarray, list[Any]]:
    """Rows that hold the values to try, and those values as the user knows them."""
    column, cells = inputs.columns[at], whole.sample.cells[:, inputs.feature_offsets[at]]
    known = np.flatnonzero(np.isfinite(cells))
    values, first, counts = np.unique(cells[known], return_index=True, return_counts=True)
    if column.kind == Kind.VECTOR or not len(values):
        return known[:0], []
    if column.kind == Kind.CATEGORY or column.nominal_slots:
        texts = _texts(column, values)
        chosen = [index for index in np.argsort(-counts, kind="stable") if texts[index] is not None][:_MOST_LEVELS]
        return known[first[chosen]], [texts[index] for index in chosen]
    # Quantiles of the distinct values, so that a column that is nearly all zeros still has a curve.
    chosen = np.unique(np.rint(np.linspace(0.02, 0.98, _GRID_POINTS) * (len(values) - 1))).astype(int).tolist()
    return known[first[chosen]], [_spelt(column.kind, value) for value in values[chosen].tolist()]


def _texts(column: Column, values: np.ndarray) -> list[str | None]:
    if column.kind != Kind.CATEGORY:
        return [f"{value:g}" for value in values]
    levels = dict(zip(codes_of(pa.array(column.levels, pa.string())).tolist(), column.levels, strict=True))
    return list(map(levels.get, values.tolist()))


def _spelt(kind: Kind, value: float) -> Any:
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        time = np.datetime64(round(min(max(value, -719_000), 2_932_000) * 86_400), "s")  # years 1 to 9999
        return np.datetime_as_string(time, "D" if kind == Kind.DATE else "s").item()
    return str(bool(value)).lower() if kind == Kind.BOOLEAN else value
