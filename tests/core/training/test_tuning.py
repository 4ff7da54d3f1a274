"""What a fit learns from held-out rows: its settings, its calibration and its own quality."""

from functools import partial

import numpy as np
import pytest
from sklearn.metrics import log_loss, recall_score
from support import blobs, fit, fit_untuned

from spark_rotforest import load
from spark_rotforest.core.targets.calibration import ClassCalibration
from spark_rotforest.sklearn import (
    LocalLinearForestRegressor,
    RotationBlendRegressor,
    RotationBoostClassifier,
    RotationForestRegressor,
)


def noise(n_rows, rate=0.1, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(n_rows, 8)), random.uniform(size=n_rows) < rate


def regress(X, y, **options):
    return RotationForestRegressor(20, random_state=0, **options).fit(X, y)


@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_noise_gets_its_rate_from_a_small_model(rate):
    (X, y), (X_new, y_new) = noise(8000, rate), noise(8000, rate, seed=1)
    model = fit(X, y, n_estimators=20)
    chances = model.predict_proba(X_new)[:, 1]
    assert chances.mean() == pytest.approx(y.mean(), rel=0.1)
    assert log_loss(y_new, chances) < 1.01 * log_loss(y_new, np.full(8000, y.mean()))
    assert model.forest_.n_bytes < fit_untuned(X, y, n_estimators=20).forest_.n_bytes / 2


@pytest.mark.parametrize("strength", [1, 3, 30])
def test_smoothing_keeps_the_mean_of_the_training_rows(strength):
    X, y = noise(3000)
    assert fit_untuned(X, y, leaf_smoothing=strength).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=1e-4)
    assert regress(X, y * 1.0, tune=False, leaf_smoothing=strength).predict(X).mean() == pytest.approx(
        y.mean(), rel=1e-4
    )


def test_skewed_columns_get_their_original_axes():
    X = np.exp(3 * np.random.default_rng(0).normal(size=(6000, 6)))
    y = (X[:, 0] > 0.5) ^ (X[:, 1] > 1)
    model = fit(X[:4000], y[:4000], n_estimators=20)
    assert model.describe().chosen["original_axes"] is True
    assert "True (chosen)" in str(model.describe())
    assert model.score(X[4000:], y[4000:]) > 0.98


def test_what_the_user_set_is_kept():
    X, y = noise(3000)
    given = {"min_samples_leaf": 1, "leaf_smoothing": 0, "original_axes": False, "n_features_per_subset": 3}
    model = fit(X, y, **given)
    assert model.describe().chosen == {}
    np.testing.assert_array_equal(model.apply(X), fit_untuned(X, y, **given).apply(X))
    assert set(fit(X, y, min_samples_leaf=2).describe().chosen).isdisjoint(
        given.keys() - {"leaf_smoothing", "original_axes"}
    )
    assert fit(X, y).get_params()["min_samples_leaf"] is None


def test_calibration_recovers_a_known_power():
    random = np.random.default_rng(0)
    true = random.dirichlet([0.7] * 3, 30_000)
    truth, timid = random.multinomial(1, true).astype(float), true**0.5 / (true**0.5).sum(axis=1, keepdims=True)
    calibration = ClassCalibration.fit(timid, truth, np.ones(30_000), 10**6)
    assert calibration.powers[0] == pytest.approx(2, abs=0.1)
    np.testing.assert_allclose(calibration.apply(timid), true, atol=0.02)


def test_a_timid_forest_is_sharpened_and_predicts_its_most_probable_class():
    X = np.random.default_rng(0).normal(size=(6000, 10))
    y = np.digitize(X.sum(axis=1), [-1, 3])
    model, plain = (fit(X[:3000], y[:3000], n_estimators=40, tune=tune) for tune in (True, False))
    chances = model.predict_proba(X[3000:])
    assert log_loss(y[3000:], chances) < 0.85 * log_loss(y[3000:], plain.predict_proba(X[3000:]))
    np.testing.assert_array_equal(model.predict(X[3000:]), chances.argmax(axis=1))
    base, values, _ = model.path_contributions(X[3000:3100])
    np.testing.assert_allclose(base + values.sum(axis=1), chances[:100], atol=1e-5)


def test_calibration_does_not_undo_class_weights():
    X = np.random.default_rng(0).normal(size=(12_000, 5))
    y = X[:, 0] + np.random.default_rng(1).normal(size=12_000) > 2.6
    found = fit(X[:6000], y[:6000], n_estimators=20, class_weight="balanced").predict(X[6000:])
    assert recall_score(y[6000:], found) > 0.6


@pytest.mark.parametrize("Estimator", [RotationForestRegressor, RotationBlendRegressor])
@pytest.mark.parametrize("seed", range(6))
def test_one_wild_target_does_not_spoil_the_typical_prediction(Estimator, seed):
    X = np.random.default_rng(seed).normal(size=(600, 5))
    y = X[:, 0] + X[:, 1] ** 2
    model = Estimator(30, random_state=seed).fit(X, np.append(1e9, y[1:]))
    assert np.median(np.abs(model.predict(X) - y)) < y.std() / 2


def test_a_far_value_is_held_near_the_training_range():
    X = np.random.default_rng(0).normal(size=(4000, 6))
    y, spoilt = X[:, :3].sum(axis=1), X[3000:].copy()
    spoilt[:, 5] = -999
    model = regress(X[:3000], y[:3000])
    np.testing.assert_array_equal(model.predict(spoilt), model.predict(spoilt * [1, 1, 1, 1, 1, 50]))
    assert model.score(spoilt, y[3000:]) > model.score(X[3000:], y[3000:]) - 0.02


@pytest.mark.parametrize(("n_rows", "n_copies"), [(4000, 1), (2000, 3), (110_000, 1)])
def test_the_estimate_is_near_the_quality_on_new_rows(n_rows, n_copies):
    X, y = blobs(n_rows + 5000)
    model = fit(np.tile(X[:n_rows], (n_copies, 1)), np.tile(y[:n_rows], n_copies), n_estimators=20)
    assert -0.05 < model.validation_["accuracy"] - model.score(X[n_rows:], y[n_rows:]) < 0.02


@pytest.mark.parametrize("Estimator", [partial(RotationBoostClassifier, tune=False), LocalLinearForestRegressor])
def test_an_estimate_does_not_change_a_model_that_is_not_tuned(Estimator):
    X, y = blobs()
    measured, plain = (Estimator(4, holdout=share, random_state=0).fit(X, y) for share in (0.2, None))
    np.testing.assert_array_equal(measured.predict(X + 0.1), plain.predict(X + 0.1))
    assert measured.validation_["n_rows"] > 50
    assert not plain.validation_


def test_a_model_without_an_estimate_says_why(tmp_path):
    X, y = blobs(600)
    assert "not measured" in str(fit(X, y, holdout=0).validation_)
    with pytest.raises(KeyError, match="not measured"):
        fit(X[:20], y[:20]).validation_["accuracy"]
    model = fit(X[:300], y[:300], n_estimators=20)
    model.save(tmp_path)
    loaded, before = load(tmp_path), model.describe()
    assert loaded.validation_ == model.validation_ != {}
    after = loaded.partial_fit(X[300:], y[300:]).describe()
    assert "has been updated since" in str(after.validation)
    assert (after.chosen, after.calibration) == (before.chosen, before.calibration)
    assert before.chosen
