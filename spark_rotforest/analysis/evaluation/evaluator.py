"""Evaluating a forest: one pass that tallies every row, then the analyses that rescore a sample."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from spark_rotforest.analysis.inspection.dependence import partial_dependence
from spark_rotforest.analysis.inspection.impurity import impurity_importances
from spark_rotforest.analysis.inspection.inputs import inputs_of
from spark_rotforest.analysis.inspection.permutation import permutation_importance
from spark_rotforest.analysis.inspection.residuals import residual_grids
from spark_rotforest.analysis.inspection.sample import EncodedSample, Sample, draw_sample
from spark_rotforest.analysis.inspection.staged import StagedPredictions, StagedSums
from spark_rotforest.core.data.labels import Labels
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.metrics.sums import METRIC_SUMS
from spark_rotforest.core.metrics.tallies import Additive
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.packed_trees import blocks
from spark_rotforest.core.preprocessing.audit import audit
from spark_rotforest.core.targets.base import Thresholds
from spark_rotforest.core.threads import run_all
from spark_rotforest.core.training.sampling import SamplingKeys

NO_ROWS = "There are no rows with a weight above zero to evaluate. Check the table's source and filters."

_PIECE_SCORES = 1 << 20


@dataclass(frozen=True)
class Tally(Additive):
    n_rows: int
    weights: np.ndarray  # their sum, and that of their squares
    sums: Any
    staged: StagedSums | None
    n_unseen: Any = 0  # categories, for each column


class Evaluator:
    """Tallies batches of labelled rows. With `explain`, it also stages the predictions and keeps a sample."""

    def __init__(
        self, forest: Forest, thresholds: Thresholds, explain: bool, n_threads: int, partition: int = 0
    ) -> None:
        self._forest, self._thresholds, self._n_threads = forest, thresholds, n_threads
        self._staged = StagedPredictions(forest, thresholds) if explain and not forest.spec.stores_rows else None
        self._sampling_keys = SamplingKeys(partition) if explain else None
        self.tally: Tally | None = None
        self.sample: Sample | None = None

    def add(self, table: Table, labels: Labels, weights: np.ndarray | None) -> None:
        weights = np.ones(len(table)) if weights is None else weights
        for rows in self._pieces(weights):
            piece, truth = table.take(rows), self._forest.target.true_scores(labels.take(rows))
            tally = self._tally(piece, truth, weights[rows])
            self.tally = self.tally + tally if self.tally else tally
            if self._sampling_keys:
                sample = draw_sample(self._forest, piece, truth, weights[rows], self._sampling_keys)
                self.sample = self.sample + sample if self.sample else sample
        if self.tally and (schema := self._forest.schema).nominal_features:
            n_unseen = audit(table, schema, self._forest.encoder).n_unseen
            self.tally = replace(self.tally, n_unseen=self.tally.n_unseen + n_unseen)

    def _pieces(self, weights: np.ndarray) -> Iterator[np.ndarray]:
        rows, step = np.flatnonzero(weights), _PIECE_SCORES // max(self._forest.target.n_outputs, 16)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def _tally(self, table: Table, truth: np.ndarray, weights: np.ndarray) -> Tally:
        forest, staged, staged_sums = self._forest, self._staged, None
        if staged:
            parts = run_all(
                lambda rows: staged.predict(forest.encode(table.take(rows)), truth[rows], weights[rows]),
                blocks(len(table), forest.encoder.width),
                self._n_threads,
            )
            scores, staged_sums = np.concatenate([part[0] for part in parts]), reduce(add, (part[1] for part in parts))
        else:
            scores = forest.predict(table, self._n_threads)
        sums = METRIC_SUMS[forest.schema.task].of(scores, truth, weights, self._thresholds)
        return Tally(
            len(table), np.array([weights.sum(), np.square(weights, dtype=np.longdouble).sum()]), sums, staged_sums
        )


def inspect_sample(forest: Forest, sample: Sample, n_threads: int) -> dict[str, Any]:
    rows = EncodedSample(forest, sample.settled())
    permutation = permutation_importance(rows, n_threads)
    found = {"permutation": permutation, "dependence": partial_dependence(rows, permutation["mean"], n_threads)}
    return found | ({"residuals": residual_grids(rows)} if forest.target.is_continuous else {})


def results(forest: Forest, tally: Tally, inspected: dict[str, Any] | None) -> dict[str, Any]:
    """Everything as plain data. `inspected` is the result of `inspect_sample`."""
    found = {
        "model": f"{forest.spec.title}, {forest.n_members:,} {forest.spec.member_noun}",
        "task": str(forest.schema.task),
        "labels": forest.schema.labels,
        "outputs": forest.target.names,
        "n_rows": tally.n_rows,
        "is_weighted": bool((tally.weights != tally.n_rows).any()),
        "unseen": {forest.schema.names[at]: tally.n_unseen[at] for at in np.flatnonzero(tally.n_unseen)},
        "effective_rows": float(tally.weights[0] ** 2 / tally.weights[1]),
        **tally.sums.to_dict(forest.target),
        **(StagedPredictions(forest, None).to_dict(tally.staged) if tally.staged else {}),
    }
    if inspected:
        inspected = dict(inspected)
        shuffled, names, impurity = inspected.pop("permutation"), inputs_of(forest).names, impurity_importances(forest)
        columns = [
            {
                "name": names[at],
                "permutation": shuffled["mean"][at],
                "spread": shuffled["spread"][at],
                "impurity": impurity[at],
            }
            for at in np.lexsort((-impurity, -shuffled["mean"]))
        ]
        found |= {"importance": {"n_rows": shuffled["n_rows"], "columns": columns}, **inspected}
    return plain(found)


def plain(value: Any) -> Any:
    """Only what JSON holds. A figure that is undefined becomes None."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
