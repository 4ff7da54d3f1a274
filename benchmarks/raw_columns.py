"""What raw columns cost, against the same table already encoded: 10 trees, in scikit-learn and on Spark."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import UNTUNED, cached_vectors, read_split, show, start_spark, timed

import spark_rotforest
from spark_rotforest.sklearn import RotationForestClassifier


def mixed(n_rows: int = 200_000) -> tuple[pd.DataFrame, np.ndarray]:
    """Numbers with gaps, strings, booleans and timestamps."""
    random = np.random.default_rng(0)
    numbers, levels = random.normal(size=(n_rows, 8)), random.integers([3, 8, 20], size=(n_rows, 3))
    table = pd.DataFrame(np.where(random.uniform(size=numbers.shape) < 0.02, np.nan, numbers)).add_prefix("x")
    table = table.join(pd.DataFrame(levels).astype(str).radd("level ").add_prefix("c")).assign(flag=numbers[:, 0] > 1)
    table["seen"] = pd.to_datetime(random.integers(1.6e9, 1.7e9, n_rows), unit="s", utc=True)
    return table, (numbers[:, :4].sum(axis=1) + levels[:, 1] % 2 + random.normal(size=n_rows) > 0.5).astype(int)


def local_times(X: pd.DataFrame | np.ndarray, y: np.ndarray) -> np.ndarray:
    fit, model = timed(partial(RotationForestClassifier(10, random_state=0, **UNTUNED).fit, X, y))
    return np.array([fit, timed(partial(model.predict_proba, X))[0]])


def spark_times(frame, **params) -> np.ndarray:
    fit, model = timed(
        partial(
            spark_rotforest.RotationForestClassifier(numTrees=10, tune=False, levelStatistics=0, **params).fit, frame
        )
    )
    return np.array([fit, timed(lambda: model.transform(frame).selectExpr("sum(prediction)").first())[0]])


def raw_columns(data: Path, folder: Path) -> None:
    tables = {"mixed synthetic": mixed(), "nycflights13": read_split(data / "large/nycflights13.parquet")[:2]}
    spark, rows = start_spark(), []
    for name, (X, y) in tables.items():
        model = RotationForestClassifier(1, **UNTUNED).fit(X, y)
        encoded = model.forest_.encoder.encode(model._read(X))
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            X.assign(label=y).to_parquet(Path(scratch, "raw.parquet"), index=False, row_group_size=25_000)
            raw = spark.read.parquet(f"{scratch}/raw.parquet").repartition(2).cache()
            vectors = cached_vectors(spark, encoded, y, Path(scratch, "encoded.parquet")).repartition(2).cache()
            interfaces = {
                "scikit-learn": (local_times(X, y), local_times(encoded, y)),
                "Spark": (spark_times(raw, featuresCols=list(X)), spark_times(vectors)),
            }
        for interface, (times, plain) in interfaces.items():
            ratios = times / plain
            rows.append(
                {
                    "Table": name,
                    "Interface": interface,
                    "Fit, s": times[0],
                    "vs encoded": ratios[0],
                    "Score, s": times[1],
                    "vs encoded ": ratios[1],
                }
            )
    spark.stop()
    show(rows)
