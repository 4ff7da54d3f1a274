"""Held-out loss and CPU time beside CatBoost, LightGBM, XGBoost and a random forest, all with their defaults."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from common import Split, read_split, show
from scipy.stats import gmean
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from spark_rotforest import sklearn as ours

_SUITES = ("business", "business_regression", "continuous", "regression")
_MOST_ROWS = 16_000  # to train on
_MOST_NUMERIC_CELLS = 250_000  # times the classes, which keeps CatBoost's run to minutes


def _models(kind: str, categories: list[str]) -> dict[str, Any]:
    codes = make_column_transformer(
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), categories), remainder="passthrough"
    )
    sampled = {"max_features": 1 / 3} if kind == "Regressor" else {}
    return {
        "CatBoost": getattr(catboost, f"CatBoost{kind}")(
            cat_features=categories, thread_count=1, verbose=0, allow_writing_files=False
        ),
        "Rotation Blend": getattr(ours, f"RotationBlend{kind}")(random_state=0),
        "Rotation Forest": getattr(ours, f"RotationForest{kind}")(random_state=0),
        "LightGBM": getattr(lightgbm, f"LGBM{kind}")(n_jobs=1, verbose=-1),
        "XGBoost": getattr(xgboost, f"XGB{kind}")(n_jobs=1, enable_categorical=True),
        "Random forest": make_pipeline(codes, getattr(ensemble, f"RandomForest{kind}")(random_state=0, **sampled)),
    }


def _splits(folder: Path, is_regression: bool) -> Iterator[tuple[str, Split]]:
    """With floats, categories and class numbers, which every peer takes."""
    for path in sorted(folder.glob("*.parquet")):
        X, y, X_test, y_test = read_split(path)
        X, y = X[:_MOST_ROWS], y[:_MOST_ROWS]
        both = pd.concat([X, X_test]).set_axis([f"x{number}" for number in range(X.shape[1])], axis=1)
        for name, column in both.items():
            is_number = pd.api.types.is_numeric_dtype(column)
            both[name] = column.astype(float) if is_number else pd.Categorical(column.astype(str).factorize()[0] + 1)
        if not is_regression:
            classes, y = np.unique(y, return_inverse=True)
            y_test = pd.Index(classes).get_indexer(y_test)
        if folder.name != "continuous" or X.size * (y.max() + 1) <= _MOST_NUMERIC_CELLS:
            yield path.stem, Split(both[: len(X)], y, both[len(X) :], y_test)


def _run(model: Any, split: Split, is_regression: bool) -> tuple[float, float, float]:
    """RMSE or log loss, and the CPU seconds of fitting and of scoring."""
    start = time.process_time()
    model.fit(split.X, split.y)
    fitted = time.process_time()
    scores = (model.predict if is_regression else model.predict_proba)(split.X_test)
    seconds = fitted - start, time.process_time() - fitted
    if is_regression:
        return np.sqrt(np.mean((scores - split.y_test) ** 2)), *seconds
    chances = (scores * (split.y_test[:, None] == np.arange(scores.shape[1]))).sum(axis=1)
    return -np.log(chances.clip(1e-4)).mean(), *seconds


def losses(data: Path, folder: Path) -> None:
    """Each figure is a ratio to CatBoost's, as a geometric mean over tables."""
    ratios: dict[str, list[np.ndarray]] = {}
    for suite in _SUITES:
        kind = "Regressor" if (is_regression := "regression" in suite) else "Classifier"
        for number, (name, split) in enumerate(_splits(data / suite, is_regression)):
            categories = list(split.X.select_dtypes("category"))
            for warm_up in () if number else list(_models(kind, categories).values())[1:3]:  # compiles
                _run(warm_up, split._replace(X=split.X[:2000], y=split.y[:2000]), is_regression)
            results = np.array([_run(model, split, is_regression) for model in _models(kind, categories).values()])
            ratios.setdefault(suite, []).append(results / results[0])
            print(f"{suite}/{name}: the blend's loss, fit and scoring are {ratios[suite][-1][1].round(3)}", flush=True)
    ratios["all"] = [each for tables in ratios.values() for each in tables]
    for at, title in enumerate(("Loss", "Fit time", "Scoring time")):
        means = {f"{suite} ({len(tables)})": gmean(tables)[:, at] for suite, tables in ratios.items()}
        names = list(enumerate(_models("Classifier", [])))[1:]
        show([{title: name} | {suite: f"{each[row]:.3f}" for suite, each in means.items()} for row, name in names])
