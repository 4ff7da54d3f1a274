"""Analyses that rescore a sample with one column changed: permutation importance and partial dependence."""

from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from spark_rotforest.analysis.inputs import inputs_of
from spark_rotforest.analysis.sample import Sample
from spark_rotforest.analysis.tallies import ratio
from spark_rotforest.core.categories import codes_of
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.grove import blocks
from spark_rotforest.core.schema import Column, Kind
from spark_rotforest.core.seeds import children
from spark_rotforest.core.table import Table
from spark_rotforest.core.target import NumberTarget
from spark_rotforest.core.threads import run_all

N_SHUFFLES = 5
MOST_CURVES = 6  # outputs in a plot

_MOST_RESCORED = 1_000_000
_FEWEST_SHUFFLED = 200
_N_LEADING = 6
_DEPENDENCE_ROWS = 500
_GRID_POINTS = 16
_MOST_LEVELS = 10
_RESIDUAL_BINS = 40


class Probe:
    def __init__(self, forest: Forest, sample: Sample, n_threads: int) -> None:
        self._forest, self._sample, self._n_threads = forest, sample, n_threads
        self._inputs, self._features = inputs_of(forest), forest.encode(Table([sample.cells]))

    def run(self) -> dict[str, Any]:
        permutation = self._permutation()
        has_grid = (at for at in np.argsort(-permutation["mean"], kind="stable") if len(self._grid(at)[0]) > 1)
        curves = run_all(
            self._dependence, [at for _, at in zip(range(_N_LEADING), has_grid, strict=False)], self._n_threads
        )
        n_rows = min(len(self._features), _DEPENDENCE_ROWS)
        result = {"permutation": permutation, "dependence": {"n_rows": n_rows, "columns": curves}}
        return result | ({"residuals": self._residuals()} if isinstance(self._forest.target, NumberTarget) else {})

    def _scores(self, n_rows: int, at: int = -1, donors: Any = None) -> np.ndarray:
        """Of the first rows, with input `at` taken from other rows."""
        owned, pieces = np.flatnonzero(self._inputs.owners == at), []
        for rows in blocks(n_rows, self._features.shape[1]):
            features = self._features[:n_rows][rows].copy()
            if donors is not None:
                features[:, owned] = self._features[donors[rows, None], owned]
            pieces.append(self._forest.score(features))
        return np.concatenate(pieces)

    def _permutation(self) -> dict[str, Any]:
        """The share of the labels' variance that the scores no longer explain once a column is shuffled."""
        n_inputs, used = len(self._inputs.names), np.unique(self._inputs.owners).tolist()
        n_rows = min(max(_MOST_RESCORED // (N_SHUFFLES * len(used)), _FEWEST_SHUFFLED), len(self._features))
        truth, weights = self._sample.truth[:n_rows], self._sample.weights[:n_rows]
        variances = weights @ (truth - np.average(truth, 0, weights)) ** 2
        if not isinstance(self._forest.target, NumberTarget):  # probabilities share one unit
            variances[:] = variances.mean()
        worth = ratio(1 / len(variances), variances, 0)
        orders = np.argsort(children(children(np.uint64(0), np.arange(N_SHUFFLES)), np.arange(n_rows)), axis=1)

        def loss(at: int = -1, donors: np.ndarray | None = None) -> float:
            return weights @ (self._scores(n_rows, at, donors) - truth) ** 2 @ worth

        rises = np.zeros((n_inputs, N_SHUFFLES))
        rises[used] = (
            np.array(run_all(lambda at: [loss(at, order) for order in orders], used, self._n_threads)) - loss()
        )
        return {"n_rows": n_rows, "mean": rises.mean(axis=1), "spread": rises.std(axis=1)}

    def _grid(self, at: int) -> tuple[np.ndarray, list[Any]]:
        """Rows that hold the values to try, and those values as the user knows them."""
        column, cells = self._inputs.columns[at], self._sample.cells[:, self._inputs.first_cells[at]]
        known = np.flatnonzero(np.isfinite(cells))
        values, first, counts = np.unique(cells[known], return_index=True, return_counts=True)
        if column.kind == Kind.VECTOR or not len(values):
            return known[:0], []
        if column.kind == Kind.CATEGORY or column.nominal_slots:
            texts = _texts(column, values)
            chosen = [place for place in np.argsort(-counts, kind="stable") if texts[place] is not None][:_MOST_LEVELS]
            return known[first[chosen]], [texts[place] for place in chosen]
        chosen = np.unique(
            np.searchsorted(counts.cumsum(), np.linspace(0.02, 0.98, _GRID_POINTS) * len(known))
        ).tolist()
        chosen = list(range(len(values))) if len(values) <= 2 else chosen
        return known[first[chosen]], [_spelt(column.kind, value) for value in values[chosen].tolist()]

    def _dependence(self, at: int) -> dict[str, Any]:
        (donors, values), n_rows = self._grid(at), min(len(self._features), _DEPENDENCE_ROWS)
        weights, column = self._sample.weights[:n_rows], self._inputs.columns[at]
        means = [np.average(self._scores(n_rows, at, np.full(n_rows, donor)), 0, weights) for donor in donors]
        kind = Kind.CATEGORY if column.nominal_slots else column.kind
        return {"name": column.name, "kind": str(kind), "values": values, "scores": np.transpose(means)}

    def _residuals(self) -> dict[str, Any]:
        """Counts on a grid, since rows themselves stay where they are."""
        scores, grids = self._scores(len(self._features)).T, []
        for guess, truth in zip(scores[:MOST_CURVES], self._sample.truth.T, strict=False):
            points = [
                np.clip(each, *np.quantile(each, [0.001, 0.999], method="nearest")) for each in (guess, truth - guess)
            ]
            spans = [
                (each.min() - (pad := max(abs(each).max() * 1e-9, np.ptp(each) / 50) or 1), each.max() + pad)
                for each in points
            ]
            counts, across, up = np.histogram2d(points[0], points[1], _RESIDUAL_BINS, spans)
            grids.append({"predicted": across, "residual": up, "counts": counts.astype(int)})
        return {"n_rows": len(self._features), "targets": grids}


def _texts(column: Column, values: np.ndarray) -> list[str | None]:
    if column.kind != Kind.CATEGORY:
        return [f"{value:g}" for value in values]
    levels = dict(zip(codes_of(pa.array(column.levels, pa.string())).tolist(), column.levels, strict=True))
    return list(map(levels.get, values.tolist()))


def _spelt(kind: Kind, value: float) -> Any:
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        return (date(1970, 1, 1) + timedelta(min(max(value, -719_000), 2_932_000))).isoformat()
    return str(bool(value)).lower() if kind == Kind.BOOLEAN else value
