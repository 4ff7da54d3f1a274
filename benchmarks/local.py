"""The scikit-learn classifier beside aeon's rotation forest and scikit-learn's random forest, tree for tree."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import arff
import numpy as np
import pandas as pd
from aeon.classification.sklearn import RotationForestClassifier as AeonForest
from common import Split, read_split, show, synthetic, timed, with_means, with_peak
from matplotlib.figure import Figure
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

from spark_rotforest.analysis.inspection.impurity import node_values
from spark_rotforest.sklearn import RotationForestClassifier

Untuned = partial(RotationForestClassifier, tune=False)
MODELS = {"ours": Untuned, "aeon": AeonForest, "forest": RandomForestClassifier}

_FIRST_FIT = """
import time, numpy as np
from spark_rotforest.sklearn import RotationForestClassifier
X = np.random.default_rng(0).normal(size=({n_rows}, 30))
model, y = RotationForestClassifier(10, tune=False, random_state=0), X[:, :5].sum(axis=1) > X[:, 5] * X[:, 6]
for work in (lambda: model.fit(X, y), lambda: model.predict(X)):
    for _ in range(4):
        start = time.perf_counter()
        work()
        print(time.perf_counter() - start)
"""


def large_sets(data: Path) -> Iterator[tuple[str, Split]]:
    """As plain matrices, which the peers need."""
    RotationForestClassifier(1).fit(*synthetic(200, 1)[:2]).predict(synthetic(200, 1).X)  # compiles
    yield "synthetic, 2 classes", synthetic(100_000, 50_000, seed=11)
    X, y = make_classification(60_000, 60, n_informative=25, n_classes=8, flip_y=0.02, random_state=12)
    yield "synthetic, 8 classes", Split(X[:40_000], y[:40_000], X[40_000:], y[40_000:])
    for path in sorted((data / "large").glob("*.parquet")):
        split = read_split(path)
        if split.X.select_dtypes(exclude="number").empty:
            yield path.stem, split._replace(X=np.asarray(split.X), X_test=np.asarray(split.X_test))


def peers(data: Path, folder: Path) -> None:
    rows, accuracies = [], []
    for name, split in large_sets(data):
        fits, scores, percents = [], [], []
        for make in MODELS.values():
            fit, model = timed(partial(make(n_estimators=10, random_state=0).fit, split.X, split.y), 7, patience=3)
            score, guess = timed(partial(model.predict, split.X_test), 7, patience=1)
            fits, scores, percents = [*fits, fit], [*scores, score], [*percents, 100 * np.mean(guess == split.y_test)]
        row = {"Data": name, "Fit, s": fits[0], "vs aeon": fits[1] / fits[0], "vs forest": fits[2] / fits[0]}
        rows.append(
            row | {"Score, s": scores[0], "vs aeon ": scores[1] / scores[0], "vs forest ": scores[2] / scores[0]}
        )
        accuracies.append(percents)
    for row, percents in zip(rows := with_means(rows), [*accuracies, np.mean(accuracies, axis=0)], strict=True):
        row |= {f"Accuracy: {who}": f"{percent:.2f}" for who, percent in zip(MODELS, percents, strict=True)}
    show(rows)


def small_tables(data: Path, folder: Path) -> None:
    seconds = np.zeros(len(MODELS))
    RotationForestClassifier(1).fit(*synthetic(200, 1)[:2])
    for path in sorted((data / "uci").glob("*.arff")):
        table = pd.DataFrame(arff.loads(path.read_text("latin1"))["data"]).infer_objects()
        X, y = table.iloc[:, :-1], pd.factorize(table.iloc[:, -1])[0]
        is_identifier = (X.nunique() > 0.9 * len(X)) & ~X.dtypes.map(pd.api.types.is_numeric_dtype)
        X = pd.get_dummies(X.loc[:, ~is_identifier]).astype(float)
        X = X.fillna(X.mean()).to_numpy()
        seconds += [timed(partial(make(n_estimators=10).fit, X, y), 7, patience=0.5)[0] for make in MODELS.values()]
    show(
        [
            {
                "Data": "UCI, summed",
                "Fit, s": seconds[0],
                "vs aeon": seconds[1] / seconds[0],
                "vs forest": seconds[2] / seconds[0],
            }
        ]
    )


def one_row(data: Path, folder: Path) -> None:
    rows = []
    for name, split in large_sets(data):
        times = []
        for make in (Untuned, RandomForestClassifier):
            model = make(100, random_state=0).fit(split.X[:5000], split.y[:5000])
            times.append(
                np.median([timed(partial(model.predict_proba, row[None]), 1)[0] for row in split.X_test[:100]])
            )
        rows.append({"Data": name, "One row, µs": 1e6 * times[0], "vs forest": times[1] / times[0]})
    show(with_means(rows)[-1:])


def threads_and_memory(data: Path, folder: Path) -> None:
    rows = []
    for name, (X, y, X_test, _) in large_sets(data):
        models = [Untuned(100, random_state=0, n_jobs=n_jobs) for n_jobs in (1, 2)]
        (one, two), row = (timed(partial(model.fit, X, y), patience=4)[0] for model in models), {"Data": name}
        row["Fit, two threads vs one"] = one / two
        row["Scoring"] = np.divide(*(timed(partial(model.predict, X_test))[0] for model in models))
        peak, model = with_peak(partial(Untuned(10, random_state=0).fit, X, y))
        row["Peak beyond the model, MB"] = (peak - model.forest_.n_bytes) / 1e6
        rows.append(row | {"Share of the allowance": (peak - model.forest_.n_bytes) / (8 * X.size + 32 * len(X))})
    show(with_means(rows))


def _in_new_process(n_rows: int, **environment: str) -> np.ndarray:
    """Four fit times, then four scoring times."""
    command = [sys.executable, "-c", _FIRST_FIT.format(n_rows=n_rows)]
    return np.array(subprocess.check_output(command, env=os.environ | environment).split(), float).reshape(2, 4)


def cold_start(data: Path, folder: Path) -> None:
    rows = []
    for cache in ("empty", "warm"):
        fit, score = _in_new_process(1000, NUMBA_CACHE_DIR=str(folder))
        rows.append(
            {
                "Kernel cache": cache,
                "First fit, extra s": fit[0] - fit[1],
                "First scoring, extra s": score[0] - score[1],
            }
        )
    show(rows)


def avx2(data: Path, folder: Path) -> None:
    limited = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "NUMBA_CACHE_DIR": str(folder)}
    native, plain = (_in_new_process(100_000, **environment).min(axis=1) for environment in ({}, limited))
    show(
        [
            {
                "Compiled for": "plain AVX2",
                "Fit time vs this processor's": plain[0] / native[0],
                "Scoring time": plain[1] / native[1],
            }
        ]
    )


def cycles(data: Path, folder: Path) -> None:
    hertz, rows = 1e6 * float(re.search(r"MHz\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text())[1]), []
    for name, (X, y, _, _) in large_sets(data):
        (few, _), (many, model) = (timed(partial(Untuned(n, random_state=0).fit, X, y)) for n in (2, 12))
        trees = list(map(model.forest_.tree, range(12)))
        depth = np.mean([node_values(tree, range(1))[1][: len(tree.splits)].sum() for tree in trees])
        cost = (many - few) / 10 * hertz / (X.size * depth)
        rows.append({"Data": name, "Columns": X.shape[1], "Mean depth": depth, "Cycles a row, column and level": cost})
    print(f"At {hertz / 1e9:.2f} GHz")
    show(with_means(rows))


def chart(data: Path, folder: Path) -> None:
    """Writes accuracy-and-time.svg in the working directory."""
    split, axes = synthetic(30_000, 30_000, seed=13), Figure(figsize=(7.2, 4), layout="constrained").subplots()
    RotationForestClassifier(1).fit(split.X[:200], split.y[:200])
    curves = {
        "spark_rotforest": (Untuned, (3, 10, 30, 100)),
        "aeon's rotation forest": (AeonForest, (3, 10, 30)),
        "scikit-learn's random forest": (RandomForestClassifier, (3, 10, 30, 100)),
        "XGBoost": (partial(XGBClassifier, n_jobs=1), (10, 30, 100, 300, 1000)),
    }
    for (name, (make, sizes)), colour in zip(curves.items(), ("#0072b2", "#d55e00", "#009e73", "#777777"), strict=True):
        runs = [
            timed(partial(make(n_estimators=size, random_state=0).fit, split.X, split.y), patience=2) for size in sizes
        ]
        points = [(seconds, 100 * model.score(split.X_test, split.y_test)) for seconds, model in runs]
        axes.plot(*zip(*points, strict=True), "o-", color=colour, label=name)
        for size, point in zip(sizes, points, strict=True):
            axes.annotate(size, point, (-5, 5), textcoords="offset points", ha="right", color=colour, size=8)
        print(name, np.round(points, 2).tolist())
    axes.set(xscale="log", xlabel="Fit time on one thread, seconds", ylabel="Test accuracy, %")
    axes.set_title("30,000 synthetic rows of 30 columns; the numbers count trees", size=10)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    axes.figure.savefig("accuracy-and-time.svg", metadata={"Date": None})
