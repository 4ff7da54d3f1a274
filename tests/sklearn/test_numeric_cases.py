"""Numeric data and labels that trip comparable tools."""

import naive
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score
from support import blobs, fit, fit_untuned

from spark_rotforest import InputError, load
from spark_rotforest.core.data.table import Table

X, y = blobs(3000)
TRAIN, TEST = slice(2000), slice(2000, None)


@pytest.mark.parametrize("value", [3.0, np.nan])
def test_constant_features_predict_the_class_shares(value):
    model = fit(np.full((10, 4), value), [0] * 7 + [1] * 3)
    np.testing.assert_allclose(model.predict_proba([[3, 3, 3, 3], [9, 0, 1, 2]]), [[0.7, 0.3]] * 2, atol=1e-6)


@pytest.mark.parametrize("n_columns", [1, 2])
def test_one_or_two_features(n_columns):
    labels = X[:, :n_columns].sum(axis=1) > 0
    assert fit(X[TRAIN, :n_columns], labels[TRAIN]).score(X[TEST, :n_columns], labels[TEST]) > 0.97


def test_one_row_or_one_class():
    assert fit([[1.0, 2.0]], ["only"]).predict([[5, 5]]).tolist() == ["only"]


@pytest.mark.parametrize(
    "names", [[1, 2, 5, 12], ["a", "b", "c", "d"], [False, False, True, True], [-3.0, 0.0, 1.0, 2e9]]
)
def test_sorted_labels_keep_their_own_values(names):
    values, labels = np.arange(200.0)[:, None], np.repeat(names, 50)
    np.testing.assert_array_equal(fit(values, labels).predict(values), labels, strict=True)


def test_a_continuous_target_is_refused():
    with pytest.raises(InputError, match=r"continuous.*RotationForestRegressor"):
        fit(X, X[:, 0])


def test_null_labels_and_bad_weights_are_counted():
    with pytest.raises(InputError, match="'outcome' is null or NaN in 2 row"):
        fit(X[:4], pd.Series(["a", None, "b", None], name="outcome"))
    with pytest.raises(InputError, match=r"sample_weight .* in 3 row"):
        fit(X[:4], y[:4], [1, -1, np.nan, np.inf])


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="limit on classes"):
        fit(np.zeros((10_001, 1)), np.arange(10_001))


def test_segments_of_identical_rows_get_their_true_rates():
    values = np.repeat([[0.0, 5.0], [1.0, 5.0]], 20_000, axis=0)
    labels = np.concatenate([np.arange(20_000) < 200, np.arange(20_000) < 4000])
    np.testing.assert_allclose(fit(values, labels).predict_proba(values[[0, -1]])[:, 1], [0.01, 0.2], atol=1e-3)


@pytest.mark.parametrize("fault", ["one sentinel", "many sentinels", "offset"])
def test_sentinels_and_offsets_cost_nothing(fault):
    dirty = X + 1.7e9 if fault == "offset" else X.copy()
    for column in range(X.shape[1] if "sentinel" in fault else 0):
        dirty[column : 2000 : 2000 if fault == "one sentinel" else 100, column] = 1e30
    clean, model = (fit(data[TRAIN], y[TRAIN], n_estimators=30, sample_fraction=0) for data in (X, dirty))
    assert model.score(dirty[TEST], y[TEST]) > clean.score(X[TEST], y[TEST]) - 0.015
    cosines = np.abs((model.forest_.packed.axes.loadings * clean.forest_.packed.axes.loadings).sum(axis=1))
    assert np.median(cosines) > 0.99


def test_the_largest_floats_are_harmless():
    extreme = X.copy()
    extreme[:3], extreme[3:6] = np.finfo(float).max, np.finfo(float).min
    assert (
        fit(extreme[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) > fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) - 0.03
    )


def test_smoothing_does_not_drown_rare_classes():
    scores = np.zeros(2)
    for seed in range(8):
        X, y = make_classification(
            8000,
            10,
            n_informative=6,
            n_classes=4,
            weights=[0.9, 0.08, 0.012],
            flip_y=0,
            class_sep=1.5,
            random_state=seed,
        )
        models = (fit(X[:1500], y[:1500], n_estimators=11, leaf_smoothing=bits) for bits in (6, 0))
        scores += [balanced_accuracy_score(y[1500:], model.predict(X[1500:])) / 8 for model in models]
    assert scores[0] >= scores[1]


def test_absence_is_learnt_and_infinity_is_absence():
    absent = np.random.default_rng(0).uniform(size=len(X)) < 0.3
    gappy, infinite = X.copy(), X.copy()
    gappy[absent, 0], infinite[absent, 0] = np.nan, np.inf * np.sign(X[absent, 1])
    model = fit(gappy[TRAIN], absent[TRAIN], n_estimators=10)
    assert model.score(gappy[TEST], absent[TEST]) > 0.995
    same = fit(infinite[TRAIN], absent[TRAIN], n_estimators=10)
    np.testing.assert_array_equal(same.predict_proba(infinite), model.predict_proba(gappy))


def test_a_very_deep_tree_saves_and_loads(tmp_path):
    values, labels = np.eye(120), np.arange(120) % 2
    model = fit_untuned(values, labels, n_estimators=1, n_features_per_subset=1, leaf_smoothing=0)
    forest = model.forest_
    rotated = naive.rotate(forest, forest.encoder.encode(Table([values])), 0)
    assert max(depth for _, depth, _ in naive.nodes(forest.tree(0), rotated)) > 30
    model.save(tmp_path)
    assert load(tmp_path).score(values, labels) == 1
