import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import blobs, raw_problem

from spark_rotforest import InputError, load
from spark_rotforest.sklearn import (
    RotationBoostClassifier,
    RotationForestClassifier,
    RotationForestMultiLabelClassifier,
    RotationForestRegressor,
)

ONLINE = [
    RotationForestClassifier(rotation=["pca", "ica"], max_rows_per_tree=100),
    RotationForestRegressor(bootstrap=True),
    RotationForestMultiLabelClassifier(),
    RotationBoostClassifier(n_rounds=3),
    RotationBoostClassifier(n_rounds=3, boosting="logitboost"),
]


def scores(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("estimator", ONLINE, ids=str)
def test_a_warm_start_gives_the_forest_of_one_fit(estimator, tmp_path):
    (X, y), X_new = raw_problem(estimator._spec.task), raw_problem("regression", seed=1)[0]
    warm = clone(estimator).set_params(n_estimators=2, warm_start=True)
    warm.set_params(**{"tune": False} if "tune" in warm.get_params() else {}).fit(X, y.squeeze())
    warm.set_params(n_estimators=3).fit(X, y.squeeze()).save(tmp_path)
    warm = load(tmp_path).set_params(n_estimators=6, warm_start=True).fit(X, y.squeeze())
    cold = clone(warm).fit(X, y.squeeze())
    np.testing.assert_array_equal(scores(warm, X_new), scores(cold, X_new))
    assert warm.forest_.encoder.width == cold.forest_.encoder.width
    with pytest.raises(InputError, match="6 already"):
        warm.set_params(n_estimators=5).fit(X, y.squeeze())


@pytest.mark.parametrize("estimator", ONLINE[:4], ids=str)
def test_an_updated_forest_averages_the_batches_in_its_window(estimator, tmp_path):
    batches = [raw_problem(estimator._spec.task, n_rows, seed) for seed, n_rows in enumerate([9, 200, 300, 200, 250])]
    model = clone(estimator).set_params(trees_per_update=2, max_trees=6, random_state=0)
    latest, X_new, alone = clone(model).set_params(max_trees=2), batches[1][0], []
    for X, y in batches:
        model.partial_fit(X, y.squeeze(), **{"classes": ["no", "yes"]} if y.shape[1] == 1 else {})
        alone.append(scores(latest.partial_fit(X, y.squeeze()), X_new))
    model.save(tmp_path)
    np.testing.assert_allclose(scores(load(tmp_path), X_new), np.mean(alone[-3:], axis=0), rtol=1e-5, atol=1e-6)
    assert "updated 4 time(s), and has retired 4" in str(model.describe())


def test_classes_categories_and_gaps_may_appear_late():
    early = pd.DataFrame({"city": ["Oslo", "Rome"] * 50, "size": 1.0})
    late = pd.DataFrame({"city": ["Oslo", "Lima", "Oslo"] * 50, "size": [2.0, 2.0, np.nan] * 50})
    model = RotationForestClassifier(trees_per_update=3).partial_fit(early, ["cold", "warm"] * 50)
    model.set_params(trees_per_update=4).partial_fit(late, ["cold", "arid", "unknown"] * 50)
    assert model.classes_.tolist() == ["arid", "cold", "unknown", "warm"]
    assert model.predict(late[:3]).tolist() == ["cold", "arid", "unknown"]
    assert model.predict_proba(early[1:2])[0, 3] > 0.3
    assert set(model.forest_.schema.columns[0].levels) == {"Oslo", "Rome", "Lima"}
    with pytest.raises(InputError, match="labels are like 'arid'"):
        model.partial_fit(late, [1, 2, 3] * 50)


def test_labels_may_appear_late_in_lists():
    X = np.arange(40.0)[:, None]
    model = RotationForestMultiLabelClassifier().partial_fit(X, [["b"]] * 20 + [[]] * 20)
    model.partial_fit(X, [["b"]] * 20 + [["a"]] * 20)
    np.testing.assert_allclose(model.predict_proba(X[[0, -1]]), [[0, 1], [0.5, 0]])


def test_a_long_drifting_stream_is_followed_in_bounded_memory():
    random, model = np.random.default_rng(0), RotationForestRegressor(6, trees_per_update=2, random_state=0)
    for step in range(40):
        X = random.normal(size=(200, 3)) + np.array([0, 0, 10.0**step])
        model.partial_fit(X, y := X[:, 0] * (1 if step < 30 else -1))
    assert model.score(X, y) > 0.8
    assert (model.forest_.n_trees, model.forest_.encoder.width <= 9) == (6, True)


def test_a_failed_update_leaves_the_model_as_it_was():
    X, y = blobs()
    model = RotationBoostClassifier(2, boosting="logitboost", n_rounds=2).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(InputError, match="same classes"):
        model.partial_fit(X, y + 1)
    with pytest.raises(InputError, match="cannot be averaged"):
        model.set_params(boosting="rotboost").partial_fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_batches_of_one_row_or_one_value_keep_their_votes():
    model = RotationForestRegressor()
    for value in (1.0, 2.0, 3.0, 1000.0):
        model.partial_fit([[0.0]], [value])
    assert model.predict([[0.0]]) == pytest.approx(251.5)


def test_batches_may_lack_labels_and_weighted_classes():
    X = np.zeros((2, 1))
    model = RotationForestMultiLabelClassifier().partial_fit(X, [[0, 2], [1]]).partial_fit(X, [[], []])
    np.testing.assert_allclose(model.partial_fit(X, [[0], [1]]).predict_proba(X[:1]), [[1 / 3, 1 / 3, 1 / 6]])
    weighted = RotationForestClassifier(class_weight={1: 3}).partial_fit(X, [0, 0]).partial_fit(X, [0, 1])
    np.testing.assert_allclose(weighted.predict_proba(X[:1]), [[0.625, 0.375]])


@pytest.mark.parametrize("names", [["a", "b"], ["label_0", "label_1"]])
def test_label_columns_are_matched_by_name(names):
    X, y = np.zeros((2, 1)), pd.DataFrame([[1, 0], [1, 0]], columns=names)
    assert RotationForestMultiLabelClassifier().fit(X, y).partial_fit(X, y[names[::-1]]).predict_proba(X)[0, 0] == 1


@pytest.mark.parametrize("n_rows", [1, 4])
def test_tiny_updates_leave_a_forest_as_it_was(n_rows):
    X, y = blobs(1500)
    model = RotationForestClassifier(random_state=0).fit(X[:1000], y[:1000])
    chances, importances = model.predict_proba(X[1000:]), model.feature_importances_
    for start in range(0, 10 * n_rows, n_rows):
        model.partial_fit(X[start : start + n_rows], y[start : start + n_rows])
    assert np.abs(model.predict_proba(X[1000:]) - chances).max() < 0.01 * n_rows
    np.testing.assert_allclose(model.feature_importances_, importances, atol=0.01)


@pytest.mark.parametrize(
    ("n_rows", "expected"), [(10, 0.5 / 100.5), (50, 2.5 / 100.5), (100, 0.05), (200, 0.1), (900, 0.1)]
)
def test_a_batch_counts_in_proportion_up_to_200_rows(n_rows, expected, tmp_path):
    model = RotationForestRegressor().fit(np.arange(500.0)[:, None], np.zeros(500))
    model.partial_fit(np.zeros((n_rows, 1)), np.ones(n_rows)).save(tmp_path)
    means, spreads = load(tmp_path).predict([[0.0]], return_std=True)
    assert (means, spreads) == (pytest.approx(expected), pytest.approx(np.sqrt(expected * (1 - expected))))


def test_a_small_first_batch_gives_way_to_a_full_one():
    model = RotationForestRegressor().partial_fit(np.zeros((2, 1)), np.zeros(2))
    assert model.partial_fit(np.zeros((200, 1)), np.ones(200)).predict([[0.0]]) == pytest.approx(100 / 101)
