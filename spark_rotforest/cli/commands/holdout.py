"""The quality that `train` reports, from a side fit that is tested on held-out rows."""

import math

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_rotforest.analysis.evaluation.report import Evaluation, title_of
from spark_rotforest.analysis.rendering.report import figure
from spark_rotforest.core.errors import log
from spark_rotforest.ml.driver.columns import named
from spark_rotforest.ml.estimator import ForestEstimator

# The side fit and its test draw on about this many rows, however large the table.
_SIDE_FIT_ROWS = 100_000


def try_side_fit(estimator: ForestEstimator, frame: DataFrame, weight: str | None, n_rows: int, holdout: float) -> str:
    log.info("testing a side fit on held-out rows")
    key, share = f"key_{estimator.uid}", min(1.0, _SIDE_FIT_ROWS / n_rows)
    drawn = frame.withColumn(key, F.rand(estimator.getOrDefault("seed"))).where(F.col(key) < share)
    drawn = (drawn.where(named(weight) > 0) if weight else drawn).persist(StorageLevel.DISK_ONLY)
    try:
        is_test = F.col(key) < share * holdout
        n_test, n_fit = drawn.select(F.count_if(is_test), F.count_if(~is_test)).collect()[0]
        if not n_test or not n_fit:
            return "There are too few rows to hold any out, so quality was not measured."
        evaluation = estimator.fit(drawn.where(~is_test)).evaluate(drawn.where(is_test), explain=False)
    finally:
        drawn.unpersist()
    return f"Held-out {_verdict(evaluation)} on {n_test:,} rows, from a side fit on {n_fit:,} others."


def _verdict(evaluation: Evaluation) -> str:
    if "accuracy" in evaluation.metrics:
        low, high = _wilson_interval(rate := evaluation["metrics"]["accuracy"], evaluation["effective_rows"])
        return f"accuracy: {rate:.1%} (95% interval {low:.1%} to {high:.1%})"
    shown = {key: value for key, value in evaluation.metrics.items() if key in ("r2", "rmse", "micro_f1")}
    return ", ".join(f"{title_of(key)}: {figure(value, '#.4g')}" for key, value in shown.items())


def _wilson_interval(rate: float, n: float, z: float = 1.96) -> tuple[float, float]:
    centre, reach = rate + z * z / (2 * n), z * math.sqrt(max(rate * (1 - rate), 0) / n + z * z / (4 * n * n))
    return max(centre - reach, 0) / (1 + z * z / n), (centre + reach) / (1 + z * z / n)
