"""Data and conversions that many tests use."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from spark_rotforest.sklearn import RotationForestClassifier

ROOT = Path(__file__).parent.parent
QUICK_JVM = "-XX:TieredStopAtLevel=1"  # short jobs never repay the full JIT


def blobs(n_rows=300, n_columns=7, n_classes=3, seed=0):
    return make_classification(
        n_rows, n_columns, n_informative=n_columns - 2, n_classes=n_classes, flip_y=0.05, random_state=seed
    )


def fit(X, y, sample_weight=None, **options):
    return RotationForestClassifier(**{"n_estimators": 5, "random_state": 0, **options}).fit(X, y, sample_weight)


def vector_frame(spark, X, y, **others):
    from pyspark.ml.linalg import Vectors

    columns = [map(Vectors.dense, X), *(np.asarray(values).tolist() for values in (y, *others.values()))]
    return spark.createDataFrame(list(zip(*columns, strict=True)), ["features", "label", *others])


def probabilities(scored):
    return np.array([row[0].toArray() for row in scored.select("probability").collect()])


# A value for each option that must change the forest.
CHANGED_OPTIONS = {
    "n_estimators": 3,
    "n_features_per_subset": 2,
    "n_feature_subsets": 2,
    "sample_fraction": 0.3,
    "criterion": "gain_ratio",
    "max_depth": 5,
    "min_samples_leaf": 4,
    "min_weight_fraction_leaf": 0.02,
    "min_info_gain": 0.2,
    "max_leaf_nodes": 12,
    "max_rows_per_tree": 150,
    "pruning_confidence": 0.1,
    "leaf_smoothing": 0.5,
    "max_categories": 2,
    "class_weight": "balanced",
    "random_state": 7,
}


def raw_table(n_rows=240, seed=0):
    """Every kind of column, with gaps, and a label that depends on several."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.integers(18, 80, n_rows),
            "income": random.uniform(900, 9000, n_rows).round(2),
            "city": random.choice(["Zürich", "New York", "Paris, TX", 'the "Hub"'], n_rows),
            "joined": (pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(700, size=n_rows), "D")).date,
            "seen": pd.Timestamp("2023-01-01", tz="UTC") + pd.to_timedelta(random.integers(7e7, size=n_rows), "s"),
            "member": random.uniform(size=n_rows) < 0.5,
        }
    )
    score = (table.city == "Zürich") * 2 + table.member + (table.age > 50) + random.normal(size=n_rows) / 2
    for column in ("income", "city", "joined"):
        table.loc[random.integers(n_rows, size=n_rows // 20), column] = None
    return table, pd.Series(np.where(score > 1.5, "yes", "no"), name="churn")
