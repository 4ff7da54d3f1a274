"""Permutation importance."""

from typing import Any

import numpy as np

from spark_rotforest.analysis.inspection.impurity import impurity_importances
from spark_rotforest.analysis.inspection.inputs import inputs_of
from spark_rotforest.analysis.inspection.sample import EncodedSample
from spark_rotforest.core.seeds import children
from spark_rotforest.core.threads import run_all

N_SHUFFLES = 5
MOST_SHUFFLED = 500  # columns

_MOST_RESCORED = 1_000_000
_FEWEST_SHUFFLED = 200


def permutation_importance(whole: EncodedSample, n_threads: int) -> dict[str, Any]:
    """The share of the labels' variance that the scores no longer explain once a column is shuffled."""
    forest, inputs = whole.forest, inputs_of(whole.forest)
    shuffled = np.argsort(-impurity_importances(forest), kind="stable")[:MOST_SHUFFLED].tolist()
    size = max(_MOST_RESCORED // (N_SHUFFLES * len(shuffled)), _FEWEST_SHUFFLED)
    rows = EncodedSample(forest, whole.sample.cut(size))
    n_rows, passed = len(rows.weights), rows.sample.multiples.cumsum()
    offsets = rows.sample.truth - rows.sample.truth[0]
    worth = forest.target.error_weights(rows.weights @ (offsets - rows.weights @ offsets) ** 2)
    # Each row gives its cells as often as it occurs in the table: once, unless its class was favoured.
    donors = np.searchsorted(passed, (np.arange(n_rows) + 0.5) * passed[-1] / n_rows)
    orders = donors[np.argsort(children(children(np.uint64(0), np.arange(N_SHUFFLES)), np.arange(n_rows)))]

    def loss(scores: np.ndarray) -> float:
        return rows.weights @ (scores - rows.sample.truth) ** 2 @ worth

    def losses(at: int) -> list[float]:
        return [loss(rows.scores(at, rows, order)) for order in orders]

    rises = np.full((len(inputs.names), N_SHUFFLES), np.nan)
    rises[shuffled] = np.array(run_all(losses, shuffled, n_threads)) - loss(rows.scores())
    return {"n_rows": n_rows, "mean": rises.mean(axis=1), "spread": rises.std(axis=1)}
