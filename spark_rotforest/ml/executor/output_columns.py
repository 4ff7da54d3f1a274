"""What the scoring UDF can compute for a batch. Workers import this, so it keeps clear of pyspark.ml."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from spark_rotforest.analysis.inspection.contributions import path_contributions
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.targets.base import Thresholds
from spark_rotforest.core.targets.classes import best_classes
from spark_rotforest.core.targets.label_sets import carried_labels
from spark_rotforest.core.targets.numbers import NumberTarget
from spark_rotforest.ml.executor.slots import Slots

Fields = dict[str, Any]  # vectors, matrices or Arrow arrays, with an entry for each row
OutputColumns = Callable[[Forest, Table, int], Fields]


def classes(slots: Slots, thresholds: Thresholds, forest: Forest, table: Table, n_threads: int) -> Fields:
    scores = forest.predict(table, n_threads)
    guesses = np.array(slots.labels)[list(slots.indices)][best_classes(scores, thresholds)]
    return {"probability": slots.spread(scores), "prediction": guesses}


def label_sets(labels: Sequence[Any], thresholds: Thresholds, forest: Forest, table: Table, n_threads: int) -> Fields:
    scores = forest.predict(table, n_threads)
    carried = carried_labels(scores, thresholds)
    bounds = np.append(0, carried.sum(axis=1).cumsum()).astype(np.int32)
    sets = pa.ListArray.from_arrays(bounds, pa.array(labels).take(np.nonzero(carried)[1]))
    return {"probability": scores, "prediction": sets}


def numbers(forest: Forest, table: Table, n_threads: int) -> Fields:
    return {"prediction": NumberTarget.squeezed(forest.predict(table, n_threads))}


def spread(forest: Forest, table: Table, n_threads: int) -> Fields:
    return {"spread": NumberTarget.squeezed(forest.spread(table, n_threads))}


def leaves(forest: Forest, table: Table, n_threads: int) -> Fields:
    return {"leaves": forest.leaves(table, n_threads).astype(float)}


def contributions(arrange: Callable[[np.ndarray], np.ndarray], forest: Forest, table: Table, n_threads: int) -> Fields:
    base, values, names = path_contributions(forest, table, n_threads)
    parts = arrange(values.reshape(-1, len(base)))
    return {
        "base": arrange(np.tile(base, (len(table), 1))),
        "parts": parts.reshape(len(table), len(names), *parts.shape[1:]),
    }


def flat_scores(thresholds: Thresholds, forest: Forest, table: Table, n_threads: int) -> Fields:
    return forest.target.columns(forest.predict(table, n_threads), thresholds)


def flat_spread(forest: Forest, table: Table, n_threads: int) -> Fields:
    assert isinstance(forest.target, NumberTarget)
    return forest.target.columns(forest.spread(table, n_threads), None, "spread")
