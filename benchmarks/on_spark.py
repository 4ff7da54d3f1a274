"""The Spark stage on local[2], warm, beside xgboost.spark and MLlib's random forest."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from common import cached_vectors, show, start_spark, synthetic, timed
from pyspark.ml.classification import RandomForestClassifier
from pyspark.sql import functions as F
from xgboost.spark import SparkXGBClassifier

from spark_rotforest import RotationForestClassifier


def accuracy(model: Any, frame: Any) -> float:
    return 100 * model.transform(frame).select(F.avg((F.col("prediction") == F.col("label")).cast("int"))).first()[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--trees", type=int, default=20)
    arguments = parser.parse_args()
    spark, data, rows = start_spark(), synthetic(arguments.rows, arguments.rows * 2 // 5), []
    estimators = {
        f"Rotation Forest, {arguments.trees} trees": RotationForestClassifier(numTrees=arguments.trees),
        "xgboost.spark, defaults": SparkXGBClassifier(verbose=False),
        "xgboost.spark, two workers": SparkXGBClassifier(num_workers=2, verbose=False),
        f"MLlib's forest, {arguments.trees} trees of depth 10": RandomForestClassifier(
            numTrees=arguments.trees, maxDepth=10
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        train = cached_vectors(spark, data.X, data.y, Path(folder, "train.parquet"))
        test = cached_vectors(spark, data.X_test, data.y_test, Path(folder, "test.parquet"))
        for name, estimator in estimators.items():
            accuracy(estimator.fit(train.sample(min(1.0, 20_000 / arguments.rows), seed=0)), test)  # warms up
            fit, model = timed(partial(estimator.fit, train))
            score, percent = timed(partial(accuracy, model, test))
            ratio = fit / rows[0]["Fit, s"] if rows else 1.0
            rows.append(
                {"Model": name, "Fit, s": fit, "vs ours": ratio, "Score, s": score, "Accuracy": f"{percent:.2f}"}
            )
    show(rows)


if __name__ == "__main__":
    main()
