"""Metrics and diversity against scikit-learn."""

import json
from itertools import combinations

import naive
import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_friedman1, make_multilabel_classification
from support import assert_close, blobs, fit, fit_untuned

from spark_rotforest import InputError
from spark_rotforest.analysis.evaluation import evaluator
from spark_rotforest.analysis.inspection import sample
from spark_rotforest.sklearn import (
    RotationBoostClassifier,
    RotationForestMultiLabelClassifier,
    RotationForestRegressor,
)

WEIGHTS = pytest.mark.parametrize("w", [None, np.random.default_rng(0).integers(4, size=500) / 3])


@WEIGHTS
@pytest.mark.parametrize("n_classes", [2, 4])
def test_classification(n_classes, w):
    X, y = blobs(800, n_classes=n_classes)
    model, X, y = fit(X[:300], y[:300]), X[300:], y[300:]
    found, chances, guess = model.evaluate(X, y, w), model.predict_proba(X), model.predict(X)
    expected = {
        "accuracy": metrics.accuracy_score(y, guess, sample_weight=w),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, guess, sample_weight=w),
        "log_loss": metrics.log_loss(y, chances, sample_weight=w),
        "auc": metrics.roc_auc_score(
            y, chances[:, 1] if n_classes == 2 else chances, sample_weight=w, multi_class="ovr"
        ),
    }
    assert found.metrics == pytest.approx(expected, abs=5e-5)
    by_class = [[row[key] for row in found["classes"]] for key in ("precision", "recall", "f1", "weight")]
    np.testing.assert_allclose(by_class, metrics.precision_recall_fscore_support(y, guess, sample_weight=w))
    true, said, weight = found["confusion"].values()
    np.testing.assert_allclose(metrics.confusion_matrix(y, guess, sample_weight=w)[true, said], weight)
    assert sum(weight) == pytest.approx(500 if w is None else w.sum())
    if w is None:
        judged = (y, chances[:, 1]) if n_classes == 2 else (y == guess, chances.max(axis=1))
        bins = found["calibration"]
        np.testing.assert_allclose([bins["observed"], bins["predicted"]], calibration_curve(*judged, n_bins=10))


@WEIGHTS
def test_regression(w):
    X, y = make_friedman1(800, noise=1, random_state=0)
    Y = np.column_stack([y + 1e9, X[:, 0]])
    model = RotationForestRegressor(5).fit(X[:300], Y[:300])
    found, guess = model.evaluate(X[300:], Y[300:], w), model.predict(X[300:])
    for key, metric in {
        "r2": metrics.r2_score,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }.items():
        expected = metric(Y[300:], guess, sample_weight=w, multioutput="raw_values")
        np.testing.assert_allclose([row[key] for row in found["targets"]], expected, rtol=1e-6)
    assert np.sum(found["residuals"]["targets"][0]["counts"]) == found["n_rows"]


@WEIGHTS
def test_multi_label(w):
    X, Y = make_multilabel_classification(800, random_state=0)
    model, X, Y = RotationForestMultiLabelClassifier(5, tune=False).fit(X[:300], Y[:300]), X[300:], Y[300:]
    chances, guess = model.predict_proba(X), model.predict(X)
    expected = {
        "micro_f1": metrics.f1_score(Y, guess, average="micro", sample_weight=w),
        "macro_f1": metrics.f1_score(Y, guess, average="macro", sample_weight=w),
        "subset_accuracy": metrics.accuracy_score(Y, guess, sample_weight=w),
        "hamming_loss": metrics.hamming_loss(Y, guess, sample_weight=w),
        "ranking_loss": metrics.label_ranking_loss(Y, chances, sample_weight=w),
        "log_loss": np.mean([metrics.log_loss(y, p, sample_weight=w) for y, p in zip(Y.T, chances.T, strict=True)]),
        "auc": metrics.roc_auc_score(Y, chances, sample_weight=w),
    }
    assert model.evaluate(X, Y, w).metrics == pytest.approx(expected)


@WEIGHTS
@pytest.mark.parametrize("model", [fit(*blobs()), RotationBoostClassifier(1, n_rounds=5, max_depth=2).fit(*blobs())])
def test_kappa_and_error_of_every_pair(model, w):
    (X, y), forest = (each[-500:] for each in blobs(800)), model.forest_
    leaves = model.apply(X).T
    said = [[naive.leaf_vector(forest.tree(t), ~leaf, 3).argmax() for leaf in leaves[t]] for t in range(5)]
    expected = [
        (metrics.cohen_kappa_score(a, b, sample_weight=w), np.average([a != y, b != y], 1, w).mean())
        for a, b in combinations(said, 2)
    ]
    pairs = model.evaluate(X, y, w)["diversity"]
    np.testing.assert_allclose(sorted(zip(pairs["kappa"], pairs["error"], strict=True)), sorted(expected), atol=1e-5)


def test_the_growth_curve_is_the_accuracy_of_smaller_forests():
    X, y = blobs(800)
    curve = fit_untuned(X[:300], y[:300], n_estimators=6).evaluate(X[300:], y[300:])["growth"]
    assert curve["count"] == [1, 2, 3, 4, 5, 6]
    assert curve["quality"] == pytest.approx(
        [fit_untuned(X[:300], y[:300], n_estimators=n).score(X[300:], y[300:]) for n in curve["count"]]
    )


def test_pieces_row_order_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 150)
    X, y = blobs(400)
    model, X, y = fit(X[:200], y[:200]), np.tile(X, (2, 1)), np.tile(y, 2)
    whole = model.evaluate(X, y)
    monkeypatch.setattr(evaluator, "_PIECE_SCORES", 1600)
    assert_close(model.set_params(n_jobs=2).evaluate(X[::-1], y[::-1]).to_dict(), whole.to_dict())
    assert "a random sample of 150 of the 800 rows" in " ".join(str(whole).split())


def test_unseen_and_absent_classes():
    X, y = np.arange(6.0)[:, None], list("aaabbb")
    found = fit(X, y).evaluate(X[:4], list("aaaz"))
    assert [(row["name"], row["recall"]) for row in found["classes"]] == [
        ("a", 1),
        ("b", None),
        ("(not in training)", 0),
    ]
    assert (found.metrics["accuracy"], found.metrics["auc"]) == (0.75, None)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False)) == found.to_dict()
    with pytest.raises(InputError, match="labels are like 'a', but these are like 1"):
        fit(X, y).evaluate(X[:1], [1])
    with pytest.raises(InputError, match="no rows with a weight"):
        fit(X, y).evaluate(X, y, 0)
