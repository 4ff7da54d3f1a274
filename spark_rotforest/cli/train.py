"""rotforest train."""

import math

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_rotforest.cli.progress import log, showing_progress
from spark_rotforest.cli.session import start_spark
from spark_rotforest.cli.settings import Settings, options_of
from spark_rotforest.cli.tables.preparation import prepare_for_training
from spark_rotforest.cli.tables.reading import read_input
from spark_rotforest.core.description import aligned, printable
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.options import OPTIONS
from spark_rotforest.core.saving.files import check_destination
from spark_rotforest.ml.classification import RotationForestClassifier
from spark_rotforest.ml.columns import named
from spark_rotforest.ml.hadoop import HadoopFolder

# The side fit and its test draw on about this many rows, however large the table.
_SIDE_FIT_ROWS = 100_000


def run(settings: Settings) -> None:
    options = options_of(settings)
    if not 0 <= settings.holdout < 1:
        raise InputError(f"--holdout must be at least 0 and below 1, not {settings.holdout}.")
    spark = start_spark(settings)
    check_destination(HadoopFolder(spark, settings.model), settings.overwrite, "add --overwrite")
    with showing_progress(spark):
        wanted = [name for name in (settings.label, settings.weight, *settings.exclude, *settings.categorical) if name]
        table = prepare_for_training(read_input(spark, settings, wanted), settings)
        estimator = RotationForestClassifier(featuresCols=table.features, labelCol=table.label, weightCol=table.weight)
        estimator.setParams(**{option.spark_name: getattr(options, option.name) for option in OPTIONS})
        model = estimator.fit(table.frame)
        model._spelling = table.spelling
        log.info("saving the model")
        model.write().overwrite().save(settings.model)
        forest, holdout = model.forest, settings.holdout
        verdict = _test_side_fit(estimator, table.frame, forest.provenance.n_rows, holdout) if holdout else None
    print(f"Columns:\n{model.describe().columns_text(most=len(table.features))}")
    if table.left_out:
        print(f"Left out:\n{aligned([(printable(name), reason) for name, reason in table.left_out.items()])}")
    print(
        f"Trained {forest.n_trees:,} trees on {forest.provenance.n_rows:,} rows and {len(table.features):,} columns, "
        f"to tell the {forest.target.n_outputs:,} classes of {table.label!r}."
    )
    if verdict:
        print(verdict)
    print(f"Saved the model in {settings.model}")


def _test_side_fit(estimator: RotationForestClassifier, frame: DataFrame, n_rows: int, holdout: float) -> str:
    log.info("testing a side fit on held-out rows")
    lot, guess = (f"{name}_{estimator.uid}" for name in ("lot", "guess"))
    share, weight = min(1.0, _SIDE_FIT_ROWS / n_rows), estimator._value("weightCol")
    drawn = frame.withColumn(lot, F.rand(estimator.getOrDefault("seed"))).where(F.col(lot) < share)
    drawn = (drawn.where(named(weight) > 0) if weight else drawn).persist(StorageLevel.DISK_ONLY)
    try:
        is_test = F.col(lot) < share * holdout
        n_test, n_fit = drawn.select(F.count_if(is_test), F.count_if(~is_test)).collect()[0]
        if not n_test or not n_fit:
            return "There are too few rows to hold any out, so accuracy was not measured."
        side = estimator.copy().setParams(predictionCol=guess, probabilityCol="", rawPredictionCol="")
        scored = side.fit(drawn.where(~is_test)).transform(drawn.where(is_test))
        weights = named(weight).cast("double") if weight else F.lit(1.0)
        right = F.when(F.col(guess) == named(side.getLabelCol()), weights).otherwise(0.0)
        hits, total, squares = scored.select(F.sum(right), F.sum(weights), F.sum(weights * weights)).collect()[0]
    finally:
        drawn.unpersist()
    low, high = _wilson_interval(hits / total, total * total / squares)
    return (
        f"Held-out accuracy: {hits / total:.1%} on {n_test:,} rows (95% interval {low:.1%} to {high:.1%}), "
        f"from a side fit on {n_fit:,} others."
    )


def _wilson_interval(rate: float, n: float, z: float = 1.96) -> tuple[float, float]:
    centre, reach = rate + z * z / (2 * n), z * math.sqrt(max(rate * (1 - rate), 0) / n + z * z / (4 * n * n))
    return max(centre - reach, 0) / (1 + z * z / n), (centre + reach) / (1 + z * z / n)
