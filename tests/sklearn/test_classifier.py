import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from support import blobs, fit

from spark_rotforest import InputError
from spark_rotforest.sklearn import RotationForestClassifier

X, y = blobs()
X_NEW = blobs(seed=1)[0]


@pytest.mark.parametrize(
    "options",
    [
        {"n_estimators": 0},
        {"n_estimators": 2.5},
        {"max_depth": True},
        {"criterion": "variance"},
        {"sample_fraction": float("nan")},
        {"pruning_confidence": 0},
        {"n_jobs": 0},
        {"rotation": ["pca", "lda"]},
        {"rotation": []},
        {"max_features": 1.5},
        {"bootstrap": "yes"},
        {"sample_fraction": 0.5, "rotation": "random"},
        {"n_features_per_subset": 2, "rotation": "none"},
        {"trees_per_update": 6},
        {"n_feature_subsets": 2, "n_features_per_subset": 4},
    ],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InputError, match=next(iter(options))):
        fit(X, y, **options)


@pytest.mark.parametrize("weighted", [False, True])
def test_threads_row_order_and_dtype_change_nothing(weighted):
    X, y = blobs(6000)
    X, y = np.tile(np.float32(X), (2, 1)), np.tile(y, 2)
    random = np.random.default_rng(0)
    weights, order = random.uniform(size=len(y)) if weighted else np.ones(len(y)), random.permutation(len(y))
    other = fit(np.asfortranarray(X[order], float), y[order] * 1.0, weights[order], n_jobs=3)
    np.testing.assert_array_equal(fit(X, y, weights).predict_proba(X), other.predict_proba(X))


def test_more_trees_extend_the_same_forest():
    np.testing.assert_array_equal(fit(X, y, n_estimators=3).apply(X_NEW), fit(X, y).apply(X_NEW)[:, :3])


def test_weights_matter_but_their_scale_does_not():
    weights = np.random.default_rng(0).uniform(size=len(y))
    expected = fit(X, y, weights).predict_proba(X_NEW)
    for scale in (2.0**-200, 2.0**200):
        np.testing.assert_array_equal(fit(X, y, weights * scale).predict_proba(X_NEW), expected)
    np.testing.assert_allclose(fit(np.zeros((2, 1)), [0, 1], [1, 3]).predict_proba([[0]]), [[0.25, 0.75]], atol=1e-6)


def test_a_row_without_weight_is_a_dropped_row():
    kept = np.arange(len(y)) % 3 > 0
    np.testing.assert_array_equal(fit(X, y, kept).predict_proba(X_NEW), fit(X[kept], y[kept]).predict_proba(X_NEW))


def test_named_columns_are_matched_by_name():
    table = pd.DataFrame(X).add_prefix("x")
    model = fit(table, y)
    np.testing.assert_array_equal(model.predict_proba(table.iloc[:, ::-1].assign(note="a")), fit(X, y).predict_proba(X))
    with pytest.raises(InputError, match="no column 'x3'"):
        model.predict(table.drop(columns="x3"))


def test_a_pickled_model_stays_immutable():
    assert not pickle.loads(pickle.dumps(fit(X, y), protocol=2)).forest_.packed.trees.splits.flags.writeable


def test_it_beats_a_random_forest_of_the_same_size():
    X, y = load_digits(return_X_y=True)
    ours, theirs = (
        cross_val_score(make(10, random_state=0), X, y).mean()
        for make in (RotationForestClassifier, RandomForestClassifier)
    )
    assert ours > theirs + 0.01
