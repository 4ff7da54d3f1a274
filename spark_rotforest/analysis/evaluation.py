"""Evaluating a forest: one pass that tallies every row, then the analyses that probe a sample."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from spark_rotforest.analysis.diversity import Voters, Voting
from spark_rotforest.analysis.impurity import impurity_importances
from spark_rotforest.analysis.inputs import inputs_of
from spark_rotforest.analysis.metrics import sums_for, true_scores
from spark_rotforest.analysis.sample import Sample, draw_sample
from spark_rotforest.analysis.tallies import Additive
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.grove import blocks
from spark_rotforest.core.labels import Labels
from spark_rotforest.core.local_linear import LocalLinearForest
from spark_rotforest.core.sampling import Lottery
from spark_rotforest.core.table import Table
from spark_rotforest.core.target import Thresholds
from spark_rotforest.core.threads import run_all

NO_ROWS = "There are no rows with a weight above zero to evaluate. Check the table's source and filters."

_PIECE_SCORES = 1 << 20


@dataclass(frozen=True)
class Tally(Additive):
    n_rows: int
    weights: np.ndarray  # their sum, and that of their squares
    sums: Any
    voting: Voting | None


class Examiner:
    """Tallies batches of labelled rows. With `explain`, it also follows the voters and keeps a sample."""

    def __init__(
        self, forest: Forest, thresholds: Thresholds, explain: bool, n_threads: int, partition: int = 0
    ) -> None:
        self._forest, self._thresholds, self._n_threads = forest, thresholds, n_threads
        # A local linear prediction is no sum of votes.
        self._voters = Voters(forest, thresholds) if explain and not isinstance(forest, LocalLinearForest) else None
        self._lottery = Lottery(partition) if explain else None
        self.tally: Tally | None = None
        self.sample: Sample | None = None

    def add(self, table: Table, labels: Labels, weights: np.ndarray | None) -> None:
        weights = np.ones(len(table)) if weights is None else weights
        for rows in self._pieces(weights):
            piece, truth = table.take(rows), true_scores(self._forest.target, labels.take(rows))
            tally = self._tally(piece, truth, weights[rows])
            self.tally = self.tally + tally if self.tally else tally
            if self._lottery:
                sample = draw_sample(self._forest, piece, truth, weights[rows], self._lottery)
                self.sample = self.sample + sample if self.sample else sample

    def _pieces(self, weights: np.ndarray) -> Iterator[np.ndarray]:
        rows, step = np.flatnonzero(weights), _PIECE_SCORES // max(self._forest.target.n_outputs, 16)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def _tally(self, table: Table, truth: np.ndarray, weights: np.ndarray) -> Tally:
        forest, voters, voting = self._forest, self._voters, None
        if voters:
            polls = run_all(
                lambda rows: voters.poll(forest.encode(table.take(rows)), truth[rows], weights[rows]),
                blocks(len(table), forest.encoder.width),
                self._n_threads,
            )
            scores, voting = np.concatenate([poll[0] for poll in polls]), reduce(add, (poll[1] for poll in polls))
        else:
            scores = forest.predict(table, self._n_threads)
        sums = sums_for(forest.target).of(scores, truth, weights, self._thresholds)
        return Tally(len(table), np.array([weights.sum(), np.square(weights, dtype=np.longdouble).sum()]), sums, voting)


def findings(forest: Forest, tally: Tally, probed: dict[str, Any] | None) -> dict[str, Any]:
    """Everything as plain data. `probed` is the result of a `Probe`."""
    found = {
        "model": f"{forest.relative.title}, {forest.n_members:,} {forest.options.members}",
        "task": str(forest.schema.task),
        "labels": forest.schema.labels,
        "outputs": forest.target.names,
        "n_rows": tally.n_rows,
        "is_weighted": bool((tally.weights != tally.n_rows).any()),
        "effective_rows": float(tally.weights[0] ** 2 / tally.weights[1]),
        **tally.sums.to_dict(forest.target),
        **(Voters(forest, None).to_dict(tally.voting) if tally.voting else {}),
    }
    if probed:
        probed = dict(probed)
        shuffled, names, impurity = probed.pop("permutation"), inputs_of(forest).names, impurity_importances(forest)
        columns = [
            {
                "name": names[at],
                "permutation": shuffled["mean"][at],
                "spread": shuffled["spread"][at],
                "impurity": impurity[at],
            }
            for at in np.lexsort((-impurity, -shuffled["mean"]))
        ]
        found |= {"importance": {"n_rows": shuffled["n_rows"], "columns": columns}, **probed}
    return plain(found)


def plain(value: Any) -> Any:
    """Only what JSON holds. A figure that is undefined becomes None."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
