"""Each spec's quality and cost beside the default, on one thread."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import UNTUNED, read_split, show, timed
from scipy.stats import gmean
from sklearn import ensemble, metrics
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from spark_rotforest.sklearn import (
    LocalLinearForestRegressor,
    RotationBoostClassifier,
    RotationForestClassifier,
    RotationForestMultiLabelClassifier,
    RotationForestRegressor,
)

Tables = dict[str, tuple[np.ndarray, np.ndarray]]
AS_RANDOM_FOREST = {"rotation": "none", "bootstrap": True}

# Without tuning, so that each row of a table differs from the first in one thing.
Classifier = partial(RotationForestClassifier, **UNTUNED)
Regressor = partial(RotationForestRegressor, **UNTUNED)
MultiLabel = partial(RotationForestMultiLabelClassifier, **UNTUNED)
Booster = partial(RotationBoostClassifier, tune=False)


def read_tables(folder: Path, most_cells: float = np.inf) -> Tables:
    tables = {}
    for path in sorted(folder.glob("*.parquet")):
        table = pd.read_parquet(path)
        labels = table.filter(regex="^label")
        if table.size <= most_cells:
            X = pd.get_dummies(table.drop(columns=labels.columns)).to_numpy(np.float32)
            tables[path.stem] = X, labels.to_numpy().squeeze()
    return tables


def cross_validate(model: Any, X: np.ndarray, y: np.ndarray, n_folds: int, method: str = "predict") -> tuple:
    """Out-of-fold predictions, and the seconds spent fitting and scoring."""
    guesses, rows, seconds = [], [], np.zeros(2)
    for seed, (train, test) in enumerate(KFold(n_folds, shuffle=True, random_state=0).split(X)):
        fit, fitted = timed(partial(clone(model).set_params(random_state=seed).fit, X[train], y[train]), 1)
        score, guess = timed(partial(getattr(fitted, method), X[test]), 1)
        guesses.append(np.array(guess)[:, :, 1].T if isinstance(guess, list) else guess)
        rows.append(test)
        seconds += fit, score
    return np.concatenate(guesses)[np.argsort(np.concatenate(rows))], seconds


def against_first(models: dict[str, Any], tables: Tables, quality: Callable, n_folds: int = 4) -> None:
    rows, base = [], None
    for name, model in models.items():
        X, y = next(iter(tables.values()))
        clone(model).fit(X[::10], y[::10]).predict(X[:5])  # compiles
        runs = [cross_validate(model, X, y, n_folds) for X, y in tables.values()]
        scores = np.array([100 * quality(y, run[0]) for run, (_, y) in zip(runs, tables.values(), strict=True)])
        seconds = np.array([run[1] for run in runs])
        base = base or (scores, seconds)
        lead, (fit, score) = scores - base[0], gmean(seconds / base[1])
        rows.append(
            {
                "Model": name,
                "Mean": f"{scores.mean():.2f}",
                "Best set": f"{lead.max():+.1f} {list(tables)[lead.argmax()]}" if rows else "",
                "Worst set": f"{lead.min():+.1f} {list(tables)[lead.argmin()]}" if rows else "",
                "Fit time": fit,
                "Scoring time": score,
            }
        )
    print(f"\n{len(tables)} tables: {', '.join(tables)}")
    show(rows)


def classifiers(data: Path, folder: Path) -> None:
    forest = Classifier
    models = {"The plain forest": forest()}
    models |= {f"rotation={kind}": forest(rotation=kind) for kind in ("sparse_pca", "ica", "random", "none")}
    models["Diversified: all but none"] = forest(rotation=["pca", "sparse_pca", "ica", "random"])
    models["subspace_fraction=0.5"] = forest(subspace_fraction=0.5)
    models["bootstrap"] = forest(bootstrap=True)
    models["max_features=sqrt"] = forest(max_features="sqrt")
    models["As a random forest"] = forest(**AS_RANDOM_FOREST, max_features="sqrt")
    models |= {kind: Booster(boosting=kind) for kind in ("rotboost", "multiboost", "logitboost")}
    against_first(models, read_tables(data / "continuous", 150_000), metrics.accuracy_score, 3)


def adaboost(data: Path, folder: Path) -> None:
    one = partial(Booster, 1, rotation="none", criterion="gini")
    models = {
        "scikit-learn's AdaBoost": ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=5)),
        "One unrotated committee, rotboost": one(),
        "One unrotated committee, multiboost": one(boosting="multiboost"),
    }
    against_first(models, read_tables(data / "continuous", 150_000), metrics.accuracy_score, 3)


def regressors(data: Path, folder: Path) -> None:
    models = {
        "The plain forest": Regressor(),
        "Local linear": LocalLinearForestRegressor(),
        "Local linear on a random forest": LocalLinearForestRegressor(**AS_RANDOM_FOREST, max_features="onethird"),
    }
    tables = read_tables(data / "regression") | {"friedman1": make_friedman1(4000, noise=1, random_state=0)}
    against_first(models, tables, metrics.r2_score, 3)


def regression_speed(data: Path, folder: Path) -> None:
    from aeon.regression.sklearn import Regressor as AeonForest

    Regressor(1).fit(*make_friedman1())  # compiles
    rows = []
    for path in sorted((data / "regression").glob("*.parquet")):
        split = read_split(path)
        X = pd.get_dummies(split.X).to_numpy(float)
        makers = Regressor, AeonForest, ensemble.RandomForestRegressor
        ours, aeon, forest = (timed(partial(make(n_estimators=10).fit, X, split.y), 30, 1)[0] for make in makers)
        rows.append({"Data": path.stem, "Fit, s": ours, "vs aeon": aeon / ours, "vs forest": forest / ours})
    seconds, keys = [row["Fit, s"] for row in rows], list(rows[0])[1:]
    means = {key: gmean([row[key] for row in rows]) for key in keys}
    totals = {key: np.average([row[key] for row in rows], weights=seconds) for key in keys} | {"Fit, s": sum(seconds)}
    show([*rows, {"Data": "geometric mean"} | means, {"Data": "total"} | totals])


def multilabel(data: Path, folder: Path) -> None:
    rows = []
    for name, (X, y) in read_tables(data / "multilabel").items():
        MultiLabel(2).fit(X[:50], y[:50]).predict(X[:5])
        models = MultiLabel(), ensemble.RandomForestClassifier()
        (ours, our_time), (theirs, their_time) = (cross_validate(model, X, y, 5, "predict_proba") for model in models)
        row = {"Data": name}
        for who, chances in (("ours", ours), ("forest", theirs)):
            row[f"Micro-F1, {who}"] = metrics.f1_score(y, chances >= 0.5, average="micro")
            row[f"Ranking loss, {who}"] = metrics.label_ranking_loss(y, chances)
        rows.append(row | {"Fit vs forest": their_time[0] / our_time[0]})
    show(rows)


def wide(data: Path, folder: Path) -> None:
    models = {"The plain forest": Classifier()}
    models |= {f"subspace_fraction={share}": Classifier(subspace_fraction=share) for share in (0.1, 0.03)}
    against_first(models, read_tables(data / "wide"), metrics.accuracy_score, 10)


def online(data: Path, folder: Path, batch_size: int = 1000) -> None:
    table = pd.read_parquet(data / "large/electricity.parquet")
    X, y = table.drop(columns="label").to_numpy(), table["label"].to_numpy()
    first, *later = (slice(start, start + batch_size) for start in range(0, len(y), batch_size))
    learners = {
        "Frozen after the first batch": ({}, lambda model, rows: None),
        "Updated": ({}, lambda model, rows: model.partial_fit(X[rows], y[rows])),
        "Updated, max_trees=20": ({"max_trees": 20}, lambda model, rows: model.partial_fit(X[rows], y[rows])),
        "Refitted on all rows so far": ({}, lambda model, rows: model.fit(X[: rows.stop], y[: rows.stop])),
    }
    results = []
    for name, (options, learn) in learners.items():
        model, hits, seconds = Classifier(random_state=0, **options).fit(X[first], y[first]), [], 0.0
        for rows in later:
            hits += list(model.predict(X[rows]) == y[rows])
            seconds += timed(partial(learn, model, rows), 1)[0]
        results.append(
            {"Model": name, "Accuracy": f"{100 * np.mean(hits):.2f}", "ms a batch": round(1e3 * seconds / len(later))}
        )
    show(results)


def contract(data: Path, folder: Path) -> None:
    split, rows = read_split(data / "large/electricity.parquet"), []
    Classifier(1).fit(split.X, split.y)
    for limit in (0.1, 1, 5):
        start = time.perf_counter()
        model = Classifier(10_000, time_limit=limit, random_state=0).fit(split.X, split.y)
        row = {"Limit, s": limit, "Took, s": time.perf_counter() - start, "Trees": model.forest_.n_trees}
        rows.append(row | {"Accuracy": f"{100 * model.score(split.X_test, split.y_test):.2f}"})
    show(rows)
