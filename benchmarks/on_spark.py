"""The Spark stage on local[2], warm, beside xgboost.spark and MLlib's random forest."""

import logging
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import Split, accuracy, cached_vectors, read_split, show, start_spark, synthetic, timed
from pyspark.ml.classification import RandomForestClassifier
from pyspark.ml.functions import vector_to_array
from pyspark.sql import functions as F
from xgboost.spark import SparkXGBClassifier

from spark_rotforest import RotationBlendClassifier, RotationForestClassifier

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
        "Rotation Forest, 20 trees": RotationForestClassifier(numTrees=20, tune=False),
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
        "Rotation Forest, 100 trees": RotationForestClassifier(tune=False),
        "MLlib's forest, 100 trees of depth 5 (its default)": RandomForestClassifier(numTrees=100),
        "MLlib's forest, 100 trees of depth 20": RandomForestClassifier(numTrees=100, maxDepth=20),
    }
    race(estimators, synthetic(1000, 1000, seed=15), folder, 10)


def spark_blend(data: Path, folder: Path) -> None:
    """One run each. xgboost.spark gets the categories as codes."""
    spark, rows, flights = start_spark(), [], read_split(data / "large" / "nycflights13.parquet")
    texts = list(flights.X.select_dtypes(exclude="number"))
    for name, split in {"synthetic": synthetic(500_000, 200_000, seed=14), "nycflights13": flights}.items():
        X, y = pd.concat(map(pd.DataFrame, (split.X, split.X_test))), pd.factorize(np.append(split.y, split.y_test))[0]
        raw, codes = X.rename(columns=str), X.assign(**{each: X[each].factorize()[0] for each in texts if each in X})
        parts = {"train": slice(len(split.y)), "test": slice(len(split.y), None)}
        vectors = tables = [
            cached_vectors(spark, codes[at].to_numpy(float), y[at], folder / (name + part))
            for part, at in parts.items()
        ]
        if columns := {"featuresCols": list(raw)} if split is flights else {}:
            for part, at in parts.items():
                raw[at].assign(label=y[at]).to_parquet(folder / part, index=False)
            tables = [spark.read.parquet(str(folder / part)).repartition(2).cache() for part in parts]
        peer = SparkXGBClassifier(n_estimators=1000, learning_rate=0.05, num_workers=2, verbose=False)
        RotationBlendClassifier(numTrees=2, numRounds=2, **columns).fit(tables[0])  # warms up
        for who, estimator, (train, test) in (
            ("ours", RotationBlendClassifier(**columns), tables),
            ("xgboost", peer, vectors),
        ):
            fit, model = timed(partial(estimator.fit, train), 1)
            chance = vector_to_array("probability")[F.col("label").cast("int")]
            score, loss = timed(model.transform(test).select(F.avg(-F.log(chance))).first, 1)
            rows.append({"Table": name, "Model": who, "Fit, s": fit, "Score, s": score, "Log loss": f"{loss[0]:.4f}"})
    spark.stop()
    show(rows)
