"""The quality that `train` reports, from a side fit that is tested on held-out rows."""

import math
from typing import Any

from pyspark import StorageLevel
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_rotforest.cli.progress import log
from spark_rotforest.core.description import printable
from spark_rotforest.core.schema import Task
from spark_rotforest.ml.columns import named
from spark_rotforest.ml.stages import ForestEstimator

# The side fit and its test draw on about this many rows, however large the table.
_SIDE_FIT_ROWS = 100_000


def try_side_fit(estimator: ForestEstimator, frame: DataFrame, weight: str | None, n_rows: int, holdout: float) -> str:
    log.info("testing a side fit on held-out rows")
    lot, share = f"lot_{estimator.uid}", min(1.0, _SIDE_FIT_ROWS / n_rows)
    drawn = frame.withColumn(lot, F.rand(estimator.getOrDefault("seed"))).where(F.col(lot) < share)
    drawn = (drawn.where(named(weight) > 0) if weight else drawn).persist(StorageLevel.DISK_ONLY)
    try:
        is_test = F.col(lot) < share * holdout
        n_test, n_fit = drawn.select(F.count_if(is_test), F.count_if(~is_test)).collect()[0]
        if not n_test or not n_fit:
            return "There are too few rows to hold any out, so quality was not measured."
        verdict = _verdict(estimator.fit(drawn.where(~is_test)), drawn.where(is_test), weight)
    finally:
        drawn.unpersist()
    return f"Held-out {verdict} on {n_test:,} rows, from a side fit on {n_fit:,} others."


def _verdict(model: Any, test: DataFrame, weight: str | None) -> str:
    schema, guess = model.forest.schema, F.col(name := f"guess_{model.uid}")
    unwanted = {param: "" for param in ("probabilityCol", "rawPredictionCol") if model.hasParam(param)}
    scored = model._set(predictionCol=name, **unwanted).transform(test)
    weights, labels = named(weight).cast("double") if weight else F.lit(1.0), list(map(named, schema.labels))

    def means(*terms: Column) -> list[float]:
        return list(
            scored.select(*(F.sum(weights * term.cast("double")) / F.sum(weights) for term in terms)).collect()[0]
        )

    if schema.task == Task.CLASSIFICATION:
        rate, mean_weight = means(guess == labels[0], weights)
        low, high = _wilson_interval(rate, scored.select(F.sum(weights)).collect()[0][0] / mean_weight)
        return f"accuracy: {rate:.1%} (95% interval {low:.1%} to {high:.1%})"
    if schema.task == Task.REGRESSION:
        errors = means(
            *((label.cast("double") - (guess[at] if labels[1:] else guess)) ** 2 for at, label in enumerate(labels))
        )
        return "RMSE: " + ", ".join(
            f"{math.sqrt(e):.4g} for {printable(n)}" for e, n in zip(errors, schema.labels, strict=True)
        )
    flags = F.array(*(F.when(label.cast("boolean"), name) for label, name in zip(labels, schema.labels, strict=True)))
    truth = F.array_distinct(labels[0]) if schema.has_label_sets else F.array_compact(flags)
    shared, total = means(F.size(F.array_intersect(truth, guess)), F.size(truth) + F.size(guess))
    return f"micro-F1: {2 * shared / (total or 1):.3f}"


def _wilson_interval(rate: float, n: float, z: float = 1.96) -> tuple[float, float]:
    centre, reach = rate + z * z / (2 * n), z * math.sqrt(max(rate * (1 - rate), 0) / n + z * z / (4 * n * n))
    return max(centre - reach, 0) / (1 + z * z / n), (centre + reach) / (1 + z * z / n)
