"""What a full report costs, and how far the two importances agree."""

from functools import partial
from pathlib import Path

import numpy as np
from common import accuracy, cached_vectors, read_split, show, start_spark, synthetic, timed
from scipy.stats import spearmanr

import spark_rotforest
from spark_rotforest.sklearn import RotationForestClassifier


def report_time(data: Path, folder: Path) -> None:
    split, spark, rows = synthetic(100_000, 1_000_000, seed=16), start_spark(), []
    frame = cached_vectors(spark, split.X_test, split.y_test, folder / "test.parquet")
    for n_trees in (10, 100):
        local = RotationForestClassifier(n_trees, random_state=0, n_jobs=2).fit(split.X, split.y)
        local.save(folder / "model", overwrite=True)
        stage = spark_rotforest.RotationForestClassificationModel.load(str(folder / "model"))
        interfaces = {
            "scikit-learn": (partial(local.predict, split.X_test), partial(local.evaluate, split.X_test, split.y_test)),
            "Spark": (partial(accuracy, stage, frame), partial(stage.evaluate, frame)),
        }
        for interface, (score, evaluate) in interfaces.items():
            scoring, report = timed(score, 2)[0], timed(lambda evaluate=evaluate: evaluate().to_html(), 2)[0]
            rows.append(
                {
                    "Interface": interface,
                    "Trees": n_trees,
                    "Score, s": scoring,
                    "Report, s": report,
                    "Ratio": report / scoring,
                }
            )
    spark.stop()
    show(rows)


def importance_agreement(data: Path, folder: Path) -> None:
    correlations = {}
    for path in sorted((data / "continuous").glob("*.parquet")):
        X, y, X_test, y_test = read_split(path)
        columns = (
            RotationForestClassifier(random_state=0, n_jobs=2)
            .fit(X, y)
            .evaluate(X_test, y_test)["importance"]["columns"]
        )
        correlations[path.stem] = spearmanr([(each["permutation"], each["impurity"]) for each in columns]).statistic
    ordered = sorted(correlations, key=correlations.get)
    spread = {
        end: f"{correlations[name]:.2f} ({name})" for end, name in (("Lowest", ordered[0]), ("Highest", ordered[-1]))
    }
    quartiles = np.quantile(list(correlations.values()), [0.25, 0.5, 0.75])
    show([{"Sets": len(ordered), **spread, "Quartiles": ", ".join(f"{each:.2f}" for each in quartiles)}])
