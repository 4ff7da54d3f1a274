"""Analyses that rescore a sample with one column changed: permutation importance and partial dependence."""

from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from spark_rotforest.analysis.impurity import impurity_importances
from spark_rotforest.analysis.inputs import inputs_of
from spark_rotforest.analysis.sample import Sample
from spark_rotforest.core.categories import codes_of
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.grove import blocks
from spark_rotforest.core.schema import Column, Kind
from spark_rotforest.core.seeds import children
from spark_rotforest.core.table import Table
from spark_rotforest.core.target import NumberTarget
from spark_rotforest.core.threads import run_all

N_SHUFFLES = 5
MOST_SHUFFLED = 500  # columns
MOST_CURVES = 6  # outputs in a plot

_MOST_RESCORED = 1_000_000
_FEWEST_SHUFFLED = 200
_N_LEADING = 6
_DEPENDENCE_ROWS = 500
_GRID_POINTS = 16
_MOST_LEVELS = 10
_RESIDUAL_BINS = 40


class _Rows:
    """A sample, encoded and ready to be rescored."""

    def __init__(self, forest: Forest, sample: Sample) -> None:
        self.forest, self.sample, self.features = forest, sample, forest.encode(Table([sample.cells]))
        self.weights = sample.weights / sample.weights.max() * sample.multiples
        self.weights /= self.weights.sum()

    def scores(self, columns: Any = (), cells: np.ndarray | None = None) -> np.ndarray:
        """With some encoded columns replaced."""
        pieces = []
        for rows in blocks(*self.features.shape):
            features = self.features[rows].copy()
            if cells is not None:
                features[:, columns] = cells[rows] if cells.ndim == 2 else cells
            pieces.append(self.forest.score(features))
        return np.concatenate(pieces)


class Probe:
    def __init__(self, forest: Forest, sample: Sample, n_threads: int) -> None:
        self._forest, self._inputs, self._n_threads = forest, inputs_of(forest), n_threads
        self._all = _Rows(forest, sample.settled())
        self._few = _Rows(forest, self._all.sample.cut(_DEPENDENCE_ROWS))

    def run(self) -> dict[str, Any]:
        permutation = self._permutation()
        leading = (at for at in np.argsort(-permutation["mean"], kind="stable") if len(self._grid(at)[0]) > 1)
        curves = run_all(self._dependence, list(islice(leading, _N_LEADING)), self._n_threads)
        result = {"permutation": permutation, "dependence": {"n_rows": len(self._few.weights), "columns": curves}}
        return result | ({"residuals": self._residuals()} if isinstance(self._forest.target, NumberTarget) else {})

    def _permutation(self) -> dict[str, Any]:
        """The share of the labels' variance that the scores no longer explain once a column is shuffled."""
        shuffled = np.argsort(-impurity_importances(self._forest), kind="stable")[:MOST_SHUFFLED].tolist()
        size = max(_MOST_RESCORED // (N_SHUFFLES * len(shuffled)), _FEWEST_SHUFFLED)
        rows = _Rows(self._forest, self._all.sample.cut(size))
        n_rows, passed, worth = len(rows.weights), rows.sample.multiples.cumsum(), self._worth(rows)
        # Each row gives its cells as often as it occurs in the table: once, unless its class was favoured.
        donors = np.searchsorted(passed, (np.arange(n_rows) + 0.5) * passed[-1] / n_rows)
        orders = donors[np.argsort(children(children(np.uint64(0), np.arange(N_SHUFFLES)), np.arange(n_rows)))]

        def loss(scores: np.ndarray) -> float:
            return rows.weights @ (scores - rows.sample.truth) ** 2 @ worth

        def losses(at: int) -> list[float]:
            columns = np.flatnonzero(self._inputs.owners == at)
            return [loss(rows.scores(columns, rows.features[order[:, None], columns])) for order in orders]

        rises = np.full((len(self._inputs.names), N_SHUFFLES), np.nan)
        rises[shuffled] = np.array(run_all(losses, shuffled, self._n_threads)) - loss(rows.scores())
        return {"n_rows": n_rows, "mean": rises.mean(axis=1), "spread": rises.std(axis=1)}

    def _worth(self, rows: _Rows) -> np.ndarray:
        """What each output's squared error counts for. Labels that never vary here leave it in plain units."""
        offsets, target = rows.sample.truth - rows.sample.truth[0], self._forest.target
        variances = rows.weights @ (offsets - rows.weights @ offsets) ** 2
        if isinstance(target, NumberTarget):
            return 1 / (np.where(variances > 0, variances, np.square(target.spreads)) * len(variances))
        return np.full(len(variances), 1 / (variances.sum() or 1))

    def _grid(self, at: int) -> tuple[np.ndarray, list[Any]]:
        """Rows that hold the values to try, and those values as the user knows them."""
        column, cells = self._inputs.columns[at], self._all.sample.cells[:, self._inputs.first_cells[at]]
        known = np.flatnonzero(np.isfinite(cells))
        values, first, counts = np.unique(cells[known], return_index=True, return_counts=True)
        if column.kind == Kind.VECTOR or not len(values):
            return known[:0], []
        if column.kind == Kind.CATEGORY or column.nominal_slots:
            texts = _texts(column, values)
            chosen = [place for place in np.argsort(-counts, kind="stable") if texts[place] is not None][:_MOST_LEVELS]
            return known[first[chosen]], [texts[place] for place in chosen]
        # Quantiles of the distinct values, so that a column that is nearly all zeros still has a curve.
        chosen = np.unique(np.rint(np.linspace(0.02, 0.98, _GRID_POINTS) * (len(values) - 1))).astype(int).tolist()
        return known[first[chosen]], [_spelt(column.kind, value) for value in values[chosen].tolist()]

    def _dependence(self, at: int) -> dict[str, Any]:
        (donors, values), column = self._grid(at), self._inputs.columns[at]
        owned = np.flatnonzero(self._inputs.owners == at)
        means = [self._few.weights @ self._few.scores(owned, self._all.features[donor, owned]) for donor in donors]
        kind = Kind.CATEGORY if column.nominal_slots else column.kind
        return {"name": column.name, "kind": str(kind), "values": values, "scores": np.transpose(means)}

    def _residuals(self) -> dict[str, Any]:
        """Counts on a grid, since rows themselves stay where they are."""
        grids = []
        for guess, truth in zip(self._all.scores().T[:MOST_CURVES], self._all.sample.truth.T, strict=False):
            (across, across_edges), (up, up_edges) = _binned(guess), _binned(truth - guess)
            counts = np.histogram2d(across, up, [across_edges, up_edges])[0].astype(int)
            grids.append({"predicted": across_edges, "residual": up_edges, "counts": counts})
        return {"n_rows": len(self._all.weights), "targets": grids}


def _binned(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values, with the farthest drawn in; and edges that span them."""
    low, high = np.quantile(values, [0.001, 0.999], method="nearest")
    margin = max(abs(low) * 1e-9, (high - low) / 50) or 1
    return values.clip(low, high), np.linspace(low - margin, high + margin, _RESIDUAL_BINS + 1)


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
