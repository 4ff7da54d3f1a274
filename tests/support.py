"""Data and conversions that many tests use."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from spark_rotforest.cli.settings import flag_of
from spark_rotforest.core.options.declaration import OPTIONS
from spark_rotforest.sklearn import RotationForestClassifier

ROOT = Path(__file__).parent.parent
QUICK_JVM = "-XX:TieredStopAtLevel=1"  # short jobs never repay the full JIT


def blobs(n_rows=300, n_columns=7, n_classes=3, seed=0):
    return make_classification(
        n_rows, n_columns, n_informative=n_columns - 2, n_classes=n_classes, flip_y=0.05, random_state=seed
    )


def fit(X, y, sample_weight=None, **options):
    return RotationForestClassifier(**{"n_estimators": 5, "random_state": 0, **options}).fit(X, y, sample_weight)


def fit_untuned(X, y, sample_weight=None, **options):
    return fit(X, y, sample_weight, tune=False, **options)


def vector_frame(spark, X, y, **others):
    from pyspark.ml.linalg import Vectors

    columns = [map(Vectors.dense, X), *(np.asarray(values).tolist() for values in (y, *others.values()))]
    return spark.createDataFrame(list(zip(*columns, strict=True)), ["features", "label", *others])


def probabilities(scored):
    return np.array([row[0].toArray() for row in scored.select("probability").collect()])


# A value for each option that must change a fit, in the estimators that have it.
CHANGED_OPTIONS = {
    "n_estimators": 3,
    "tune": False,
    "holdout": 0.4,
    "original_axes": True,
    "level_statistics": 2,
    "rotation": ["pca", "random"],
    "n_features_per_subset": 2,
    "n_feature_subsets": 2,
    "sample_fraction": 0.3,
    "subspace_fraction": 0.8,
    "max_features": 0.5,
    "bootstrap": True,
    "max_samples": 0.9,
    "criterion": "gain_ratio",
    "max_depth": 4,
    "min_samples_leaf": 4,
    "min_samples_split": 30,
    "min_weight_fraction_leaf": 0.04,
    "min_info_gain": 0.2,
    "max_leaf_nodes": 8,
    "max_rows_per_tree": 150,
    "pruning_confidence": 0.1,
    "leaf_smoothing": 20.0,
    "max_categories": 2,
    "class_weight": "balanced",
    "time_limit": 1e-6,
    "boosting": "multiboost",
    "n_rounds": 3,
    "learning_rate": 0.5,
    "n_boosters": 2,
    "loss": "tweedie",
    "ridge_penalty": 0.5,
    "max_stored_rows": 150,
    "random_state": 7,
}


def changed_together(spec, left_out="n_feature_subsets"):
    """As many changed options as go together, and give the same forest on any number of workers."""
    changed = CHANGED_OPTIONS | {
        "time_limit": 1e6,
        "tune": True,
        "trees_per_update": 2,
        "max_trees": 4,
        "min_info_gain": 0.01,
    }
    return {o.name: changed[o.name] for o in spec.options if o.name in changed and o.name != left_out}


def as_arguments(options):
    arguments = []
    for option in (option for option in OPTIONS if option.name in options):
        value = options[option.name]
        flag = flag_of(option).replace("--", "--no-") if value is False else flag_of(option)
        arguments += [flag, *map(str, [] if isinstance(value, bool) else np.atleast_1d(value))]
    return arguments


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


def raw_problem(task, n_rows=240, seed=0):
    """The raw table, with a frame of label columns for the task."""
    table, churn = raw_table(n_rows, seed)
    noise = np.random.default_rng(seed).normal(size=n_rows)
    labels = {
        "classification": {"churn": churn},
        "regression": {
            "spend": table.age * 10.0 + 300 * table.member + noise * 20,
            "risk": (churn == "yes") + noise / 9,
        },
        "multilabel": {"leaves": churn == "yes", "old": table.age + noise * 5 > 60, "rich": table.income > 5000},
    }
    return table, pd.DataFrame(labels[task])


def assert_close(found, expected, path=""):
    """Nested plain data, equal but for rounding."""
    if isinstance(expected, dict):
        assert list(found) == list(expected), path
        for key in expected:
            assert_close(found[key], expected[key], f"{path}/{key}")
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, path)
    elif isinstance(expected, float):
        assert math.isclose(found, expected, rel_tol=1e-6, abs_tol=1e-6), (path, found, expected)
    else:
        assert found == expected, path


def id_table(n_rows, seed=0):
    """Categories of many levels, of which only the first two together say anything of the label."""
    random = np.random.default_rng(seed)
    shop, item, visitor = (random.integers(n_levels, size=n_rows) for n_levels in (24, 24, n_rows // 2))
    table = pd.DataFrame({"shop": shop, "item": item, "visitor": visitor}).astype(str)
    label = ((shop + item) % 2 == 1) ^ (random.uniform(size=n_rows) < 0.05)
    return table.assign(noise=random.normal(size=n_rows)), label
