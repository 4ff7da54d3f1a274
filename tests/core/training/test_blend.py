"""Gradient boosting on rotated axes, and its blend with the forest."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_tweedie_deviance
from support import blobs, fit

from spark_rotforest import InputError, load
from spark_rotforest.core.kernels.newton import find_newton_steps
from spark_rotforest.core.kernels.score import SPLIT
from spark_rotforest.core.targets import losses
from spark_rotforest.core.targets.numbers import NumberTarget
from spark_rotforest.core.training import holdout
from spark_rotforest.sklearn import RotationBlendClassifier, RotationBlendRegressor, RotationForestRegressor

TARGET = NumberTarget(("y",), (0.0,), (1.0,))


def classify(X, y, **options):
    return RotationBlendClassifier(**{"n_estimators": 20, "random_state": 0, **options}).fit(X, y)


def regress(X, y, weights=None, **options):
    return RotationBlendRegressor(**{"n_estimators": 20, "random_state": 0, **options}).fit(X, y, weights)


def claims(n_rows, seed):
    random = np.random.default_rng(seed)
    X, exposure = random.normal(size=(n_rows, 5)), random.uniform(0.05, 1, n_rows)
    rates = 0.2 * np.exp(0.6 * X[:, 0] - 0.4 * X[:, 1])
    return X, random.poisson(rates * exposure), exposure, rates


@pytest.mark.parametrize(
    ("loss", "n_outputs", "factor"),
    [
        (losses.BinaryLogLoss(2), 1, 1),
        (losses.LogLoss(3), 3, 1),
        (losses.SquaredError(TARGET), 2, 2),
        (losses.Tweedie(TARGET, 1), 1, 2),
        (losses.Tweedie(TARGET, 1.4), 1, 2),
    ],
)
def test_a_descent_is_the_slope_of_the_deviance(loss, n_outputs, factor):
    random = np.random.default_rng(0)
    scores, truth = random.normal(size=(n_outputs, 9)), np.eye(3)[np.arange(9) % 3].T[:n_outputs]
    nudge = 1e-6 * np.eye(n_outputs)[:, :1]
    up, down = (loss.deviances(loss.means(scores + step), truth) for step in (nudge, -nudge))
    np.testing.assert_allclose(
        factor * loss.derivatives(loss.means(scores), truth)[0][0], (down - up) / 2e-6, atol=1e-6
    )


@pytest.mark.parametrize("power", [1, 1.5])
def test_tweedies_deviance_is_scikit_learns(power):
    truth, means = np.array([[0, 0.5, 3]]), np.array([[0.2, 1, 2]])
    expected = mean_tweedie_deviance(truth[0], means[0], power=power)
    assert losses.Tweedie(TARGET, power).deviances(means, truth).mean() == pytest.approx(expected)


@pytest.mark.parametrize("smoothing", [0.0, 2.0])
def test_newton_steps_in_a_worked_example(smoothing):
    # With a penalty of 1, the root's step is 2 / 5, and the leaves' are 4 / 3 and -2 / 3.
    splits, descents, steps = np.array([(0, 0, (-1, -2))], SPLIT), np.float32([[2, 2, -1, -1]]), np.empty((1, 3))
    gain = 16 / 3 + 4 / 3 - 4 / 5
    trust = gain / (gain + smoothing * 10 / 4)  # noise would gain the mean squared descent
    leaves = np.int32([0, 0, 1, 1])
    find_newton_steps(splits, leaves, descents, descents * 0 + 1, 1.0, smoothing, np.empty((3, 2)), steps, np.zeros(1))
    np.testing.assert_allclose(steps[0, 1:], 0.4 + trust * (np.array([4 / 3, -2 / 3]) - 0.4))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_blend_beats_the_forest_and_explains_itself(n_classes, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 12))
    y = (X**2 @ random.normal(size=(12, n_classes))).argmax(axis=1)
    model, new = classify(X[:2000], y[:2000]), X[2000:]
    chances = model.predict_proba(new)
    assert log_loss(y[2000:], chances) < 0.9 * log_loss(
        y[2000:], fit(X[:2000], y[:2000], n_estimators=50).predict_proba(new)
    )
    base, values, _ = model.path_contributions(new[:50])
    np.testing.assert_allclose(base + values.sum(axis=1), chances[:50], atol=1e-5)
    np.testing.assert_array_equal(model.predict_proba(new[:1]), chances[:1])
    evaluation = model.evaluate(new[:300], y[2000:2300])
    assert evaluation.metrics["log_loss"] == pytest.approx(log_loss(y[2000:2300], chances[:300]))
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict_proba(new), chances)
    assert "booster(s) of" in str(load(tmp_path).describe())


def test_a_part_without_weight_is_dropped(tmp_path):
    X = np.random.default_rng(0).normal(size=(6000, 10))
    y = np.sin(2 * X[:, :8]).sum(axis=1)
    model = regress(X[:4000], y[:4000], n_boosters=2)
    assert model.describe().blend.share == 1
    assert not model.forest_.shared.member_weights.any()
    assert model.score(X[4000:], y[4000:]) > RotationForestRegressor(20).fit(X[:4000], y[:4000]).score(
        X[4000:], y[4000:]
    )
    assert model.feature_importances_[:8].sum() > 0.95
    base, values, _ = model.path_contributions(X[:50])
    np.testing.assert_allclose((base + values.sum(axis=1))[:, 0], model.predict(X[:50]), atol=1e-4)
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict(X), model.predict(X))
    assert regress(X[:4000], y[:4000], n_rounds=1, learning_rate=0.01).forest_.n_trees == 20


@pytest.mark.parametrize(("n_rows", "n_classes"), [(45, 2), (800, 40)])
def test_few_rows_or_many_classes_get_the_forest(n_rows, n_classes):
    y = np.arange(n_rows) % n_classes
    X = np.random.default_rng(0).normal(size=(n_rows, 4)) + y[:, None]
    model = classify(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), fit(X, y, n_estimators=20).predict_proba(X))
    assert "the forest alone" in str(model.describe())


@pytest.mark.parametrize(("loss", "amount"), [("poisson", 1), ("tweedie", 900)])
def test_claims_come_out_right_in_total(loss, amount):
    (X, counts, exposure, _), (X_new, _, new_exposure, rates) = claims(20_000, 0), claims(20_000, 1)
    totals = counts if amount == 1 else np.random.default_rng(2).gamma(counts + 1e-9, amount)
    model = regress(X, totals / exposure, exposure, loss=loss)
    guesses = model.predict(X_new)
    assert guesses.min() > 0
    assert new_exposure @ guesses / new_exposure.sum() == pytest.approx(totals.sum() / exposure.sum(), rel=0.03)
    assert np.corrcoef(guesses, rates)[0, 1] > 0.9
    base, values, _ = model.path_contributions(X_new[:50])
    np.testing.assert_allclose((base + values.sum(axis=1))[:, 0], guesses[:50], rtol=1e-4)


@pytest.mark.parametrize("budget", [None, 1500])
def test_a_long_table_stops_its_boosters_on_the_spared_rows(monkeypatch, budget):
    monkeypatch.setattr(holdout, "LONG_ROWS", 1000)
    X, y = blobs(7000)
    model = classify(X[:6000], y[:6000], max_rows_per_tree=budget)
    assert len(model.describe().blend.rounds) == (4 if budget else 2)
    assert model.validation_["accuracy"] == pytest.approx(model.score(X[6000:], y[6000:]), abs=0.06)


def test_mistakes_are_refused():
    X, y = blobs()
    with pytest.raises(InputError, match="zero or more"):
        regress(X, y - 1, loss="poisson")
    with pytest.raises(InputError, match="tweedie_power has no meaning"):
        regress(X, y, tweedie_power=1.2)
    with pytest.raises(InputError, match="cannot be updated"):
        classify(X, y).partial_fit(X, y)
