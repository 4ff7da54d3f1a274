"""Ten trees on one thread, beside aeon's rotation forest and scikit-learn's random forest."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from aeon.classification.sklearn import RotationForestClassifier as AeonForest
from common import Split, read_split, show, synthetic, timed
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

from spark_rotforest.sklearn import RotationForestClassifier

MODELS = {"ours": RotationForestClassifier, "aeon": AeonForest, "forest": RandomForestClassifier}


def measure(data: Split) -> np.ndarray:
    """Fit seconds, scoring seconds and accuracy, with a column for each model."""
    results = []
    for make in MODELS.values():
        fit, model = timed(partial(make(n_estimators=10, random_state=0).fit, np.asarray(data.X), data.y), patience=5)
        score, guess = timed(partial(model.predict, np.asarray(data.X_test)))
        results.append((fit, score, 100 * np.mean(guess == data.y_test)))
    return np.array(results).T


def report(name: str, results: np.ndarray) -> dict:
    fit, score, accuracy = results
    row = {"Data": name, "Fit, s": fit[0], "vs aeon": fit[1] / fit[0], "vs forest": fit[2] / fit[0]}
    row |= {"Score, s": score[0], "vs aeon ": score[1] / score[0], "vs forest ": score[2] / score[0]}
    return row | {f"Accuracy: {model}": f"{value:.2f}" for model, value in zip(MODELS, accuracy, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of Parquet tables with a `label` column")
    sets = {"synthetic": synthetic(100_000, 50_000)}
    for path in sorted(parser.parse_args().data.glob("*.parquet")):
        data = read_split(path)
        if data.X.select_dtypes(exclude="number").empty:  # the peers take numbers only
            sets[path.stem] = data
    with threadpool_limits(1):
        measure(synthetic(200, 50))  # compiles
        results = {name: measure(data) for name, data in sets.items()}
    stacked = np.array(list(results.values()))
    results["mean"] = np.vstack([gmean(stacked[:, :2]), stacked[:, 2].mean(axis=0)])
    show([report(name, each) for name, each in results.items()])


if __name__ == "__main__":
    main()
