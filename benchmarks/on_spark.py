"""The Spark stage on local[2], warm, beside xgboost.spark and MLlib's random forest."""

import logging
import os
from functools import partial
from pathlib import Path
from typing import Any

from common import Split, accuracy, cached_vectors, show, start_spark, synthetic, timed
from pyspark.ml.classification import RandomForestClassifier
from xgboost.spark import SparkXGBClassifier

from spark_rotforest import RotationForestClassifier

logging.getLogger("XGBoost-PySpark").disabled = True


def race(estimators: dict[str, Any], split: Split, folder: Path, most_runs: int) -> None:
    spark, rows = start_spark(), []
    train = cached_vectors(spark, split.X, split.y, folder / "train.parquet")
    test = cached_vectors(spark, split.X_test, split.y_test, folder / "test.parquet")
    for name, estimator in estimators.items():
        accuracy(estimator.fit(train.sample(min(1.0, 5000 / len(split.y)), seed=0)), test)  # warms up
        fit, model = timed(partial(estimator.fit, train), most_runs)
        score, percent = timed(partial(accuracy, model, test), 7, patience=8)
        ours = rows[0] if rows else {"Fit, s": fit, "Score, s": score}
        row = {"Model": name, "Fit, s": fit, "vs ours": fit / ours["Fit, s"]}
        rows.append(row | {"Score, s": score, "vs ours ": score / ours["Score, s"], "Accuracy": f"{percent:.2f}"})
    spark.stop()
    show(rows)


def spark_peers(data: Path, folder: Path) -> None:
    """Set QUICK=1 to leave out MLlib's deep forest, which takes minutes."""
    estimators = {
        "Rotation Forest, 20 trees": RotationForestClassifier(numTrees=20),
        "xgboost.spark, defaults": SparkXGBClassifier(verbose=False),
        "xgboost.spark, two workers": SparkXGBClassifier(num_workers=2, verbose=False),
    }
    start_spark()  # MLlib's stages need a JVM
    if not os.environ.get("QUICK"):
        estimators["MLlib's forest, 20 trees of depth 20"] = RandomForestClassifier(numTrees=20, maxDepth=20)
    race(estimators, synthetic(500_000, 200_000, seed=14), folder, 4)


def spark_small(data: Path, folder: Path) -> None:
    start_spark()
    estimators = {
        "Rotation Forest, 100 trees": RotationForestClassifier(),
        "MLlib's forest, 100 trees of depth 5 (its default)": RandomForestClassifier(numTrees=100),
        "MLlib's forest, 100 trees of depth 20": RandomForestClassifier(numTrees=100, maxDepth=20),
    }
    race(estimators, synthetic(1000, 1000, seed=15), folder, 10)
