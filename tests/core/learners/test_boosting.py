import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from support import blobs

from spark_rotforest import InputError, load
from spark_rotforest.sklearn import RotationBoostClassifier

KINDS = ["rotboost", "multiboost", "logitboost"]


def committee(X, y, weights=None, **options):
    return RotationBoostClassifier(1, **{"rotation": "none", "tune": False, "random_state": 0, **options}).fit(
        X, y, weights
    )


def adaboost(X, y, depth, n_rounds, weights=None, **options):
    return AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), n_estimators=n_rounds, **options).fit(
        X, y, weights
    )


@pytest.mark.parametrize("rate", [1, 0.5])
@pytest.mark.parametrize("boosting", KINDS[:2])
def test_votes_are_scikit_learns_until_multiboost_redraws(boosting, rate):
    random = np.random.default_rng(0)  # eight rows are searched exactly
    X, y, weights = random.normal(size=(8, 2)), np.arange(8) % 3, random.uniform(0.5, 1, 8)
    ours = committee(X, y, weights, boosting=boosting, max_depth=1, n_rounds=9, criterion="gini", learning_rate=rate)
    ratios = ours.forest_.packed.weights[:5] / adaboost(X, y, 1, 5, weights, learning_rate=rate).estimator_weights_
    assert np.isclose(ratios, ratios[0]).tolist() == [True] * 3 + [boosting == "rotboost"] * 2


@pytest.mark.parametrize("boosting", KINDS[:2])
def test_one_unrotated_committee_is_as_accurate_as_adaboost(boosting):
    X, y = blobs(5000, 8, n_classes=2)
    ours = committee(X[:2000], y[:2000], boosting=boosting, max_depth=4, criterion="gini")
    theirs = adaboost(X[:2000], y[:2000], 4, 50, random_state=0)
    assert ours.score(X[2000:], y[2000:]) == pytest.approx(theirs.score(X[2000:], y[2000:]), abs=0.025)


def test_logitboosts_first_round_in_a_worked_example():
    X, y = np.arange(6.0)[:, None], [0, 0, 0, 1, 1, 2]
    # With p = 1/3, z is 3 for a row's own class and -1.5 for the others. Classes 0 and 1 split after three rows, and
    # class 2 after five; the second stump's right leaf is the mean of 3, 3 and -1.5.
    fits = np.array([[3, -1.5, -1.5], [-1.5, 1.5, -1.5], [-1.5, 1.5, 3]])
    steps = 2 / 3 * (fits - fits.mean(axis=1, keepdims=True))
    model = committee(X, y, boosting="logitboost", n_rounds=1, max_depth=1)
    np.testing.assert_allclose(model.predict_proba(X[[0, 3, 5]]), softmax(steps, axis=1), rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_logitboost_follows_the_published_steps(n_classes):
    random = np.random.default_rng(0)
    groups, y, weights = np.arange(200) % 4, random.integers(n_classes, size=200), random.uniform(size=200)
    scores = np.zeros((200, n_classes))
    for _ in range(3):  # a full tree on one column of four values fits each group's weighted mean
        p = softmax(scores, axis=1)
        z = ((np.eye(n_classes)[y] - p) / (p * (1 - p))).clip(-2, 2)
        w = (np.eye(n_classes)[y] - p) / z * weights[:, None]  # p (1 - p), unless z was clipped
        fits = np.array([np.average(z[groups == group], 0, w[groups == group]) for group in range(4)])[groups]
        scores += 0.5 * (n_classes - 1) / n_classes * (fits - fits.mean(axis=1, keepdims=True))
    model = committee(groups[:, None], y, weights, boosting="logitboost", n_rounds=3, max_response=2, learning_rate=0.5)
    np.testing.assert_allclose(model.predict_proba(groups[:, None]), softmax(scores, axis=1), rtol=1e-5)


@pytest.mark.parametrize("boosting", KINDS)
def test_flawless_hopeless_and_one_class_tables(boosting, tmp_path):
    X, y = np.arange(20.0)[:, None], np.arange(20) // 10
    assert committee(X, y, boosting=boosting).score(X, y) == 1
    np.testing.assert_array_equal(committee(X, y * 0, boosting=boosting).predict_proba(X[:1]), [[1]])
    committee(X * 0, y, boosting=boosting, n_rounds=1).save(tmp_path)
    np.testing.assert_allclose(load(tmp_path).predict_proba(X[:1]), [[0.5, 0.5]], atol=1e-6)


def test_logitboost_finds_the_true_rates_of_rare_classes():
    X, y = np.repeat([[0], [1]], 2000, axis=0), np.append(np.arange(2000) < 20, np.arange(2000) < 400)
    np.testing.assert_allclose(
        committee(X, y, boosting="logitboost").predict_proba([[0], [1]])[:, 1], [0.01, 0.2], 0.01
    )


@pytest.mark.parametrize("boosting", KINDS)
def test_probabilities_average_to_the_base_rate(boosting):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 6))
    y = X[:, 0] + X[:, 1] + 1.5 * random.normal(size=6000) > 1.95
    model = RotationBoostClassifier(boosting=boosting, random_state=0).fit(X[:3000], y[:3000])
    assert model.predict_proba(X[3000:])[:, 1].mean() == pytest.approx(y[:3000].mean(), rel=0.1)


def test_committees_count_equally():
    weights = RotationBoostClassifier(3, n_rounds=7, max_depth=2).fit(*blobs()).forest_.packed.weights
    np.testing.assert_allclose(weights.reshape(3, 7).sum(axis=1), 1)


@pytest.mark.parametrize("options", [{"max_response": 2}, {"criterion": "gini", "boosting": "logitboost"}])
def test_options_of_another_booster_are_refused(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} has no meaning when boosting is"):
        committee(*blobs(), **options)
