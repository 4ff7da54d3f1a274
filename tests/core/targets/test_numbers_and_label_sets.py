"""Squared-error trees, multi-label forests and local linear prediction, against direct calculations."""

import naive
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1, make_multilabel_classification
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from spark_rotforest import InputError, load
from spark_rotforest.core.data.table import Table
from spark_rotforest.sklearn import (
    LocalLinearForestRegressor,
    RotationForestClassifier,
    RotationForestMultiLabelClassifier,
    RotationForestRegressor,
)

X, y = make_friedman1(900, 6, noise=0.5, random_state=0)
Y = np.column_stack([y, 1e6 * X[:, 5] ** 2])
TRAIN, TEST = slice(600), slice(600, None)
FEATURES, LABELS = make_multilabel_classification(400, 9, n_classes=4, random_state=0)


def regress(X, y, weights=None, **options):
    return RotationForestRegressor(**{"n_estimators": 5, "random_state": 0, **options}).fit(X, y, weights)


def squared_error(values, weights):
    return weights @ ((values - np.average(values, 0, weights)) ** 2).sum(axis=1)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n_targets", "min_rows"), [(1, 1), (2, 1), (2, 3)])
def test_small_nodes_get_the_best_split_and_leaves_hold_means(weighted, n_targets, min_rows):
    weights, targets = np.random.default_rng(0).uniform(0.1, 1, len(y)) ** weighted, Y[:, :n_targets]
    options = {
        "n_estimators": 1,
        "tune": False,
        "leaf_smoothing": 0,
        "min_samples_split": 2,
        "min_samples_leaf": min_rows,
    }
    model = regress(X, targets, weights, **options)
    forest, guesses, n_exact = model.forest_, model.predict(X).reshape(targets.shape), 0
    rotated, standard = naive.rotate(forest, forest.encoder.encode(Table([X])), 0), targets / targets.std(axis=0)

    def error(rows, right):
        return sum(squared_error(standard[side], weights[side]) for side in (rows[right], rows[~right]))

    for link, _, rows in naive.nodes(tree := forest.tree(0), rotated):
        if link < 0:
            assert min_rows <= len(rows) < 2 * min_rows
            np.testing.assert_allclose(
                guesses[rows[0]], np.average(targets[rows], 0, weights[rows]), 1e-5, 0.1 ** (5 - 4 * (n_targets - 1))
            )
        elif len(rows) <= 8:
            axis, threshold = tree.splits[link].tolist()[:2]
            best = min(error(rows, right) for each in rotated[rows].T for right in naive.legal_splits(each, min_rows))
            assert error(rows, rotated[rows, axis] > threshold) <= best + 1e-4 * squared_error(
                standard[rows], weights[rows]
            )
            n_exact += 1
    assert n_exact > 50


@pytest.mark.parametrize("weighted", [False, True])
def test_sampled_nodes_come_close_to_scikit_learns_tree(weighted):
    X, y = make_friedman1(40_000, 6, noise=1, random_state=1)
    weights = X[:, 0] ** (3 * weighted)
    ours = regress(X, y, weights, n_estimators=1, rotation="none", max_depth=4).score(X, y, weights)
    assert ours == pytest.approx(DecisionTreeRegressor(max_depth=4).fit(X, y, weights).score(X, y, weights), abs=0.015)


def test_smoothing_in_a_worked_example():
    values = np.arange(4.0)[:, None]  # the split explains all the variance of four rows
    guess = regress(values, [0, 0, 10, 10], leaf_smoothing=3, min_samples_split=2).predict([[3.0]])
    assert guess == pytest.approx(5 + 5 * 4**2 / (4**2 + 3**2))


def test_the_spread_is_the_trees_standard_deviation():
    model = regress(X[TRAIN], Y[TRAIN], tune=False)
    forest, (means, spreads) = model.forest_, model.predict(X[TEST], return_std=True)
    leaves = model.apply(X[TEST]).T
    each = np.array([[naive.leaf_vector(forest.tree(t), ~leaf, 2) for leaf in leaves[t]] for t in range(5)])
    each = each * forest.target.spreads + forest.target.centres
    np.testing.assert_allclose(means, each.mean(axis=0), rtol=1e-9)
    np.testing.assert_allclose(spreads / Y.std(axis=0), each.std(axis=0) / Y.std(axis=0), atol=1e-6)


@pytest.mark.parametrize(("scale", "offset"), [(1e-20, 0), (1e20, 0), (1, 1.7e9)])
def test_the_targets_units_do_not_matter(scale, offset):
    plain = regress(X[TRAIN], y[TRAIN], n_estimators=30).score(X[TEST], y[TEST])
    moved = y * scale + offset
    assert regress(X[TRAIN], moved[TRAIN], n_estimators=30).score(X[TEST], moved[TEST]) == pytest.approx(
        plain, abs=0.02
    )


def test_constant_targets_and_features(tmp_path):
    regress(X, np.full(len(y), 7.5)).save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict(X[:2]), [7.5, 7.5])
    assert regress(np.zeros((4, 2)), [1, 2, 3, 6], [1, 1, 1, 3]).predict([[0, 0]]) == pytest.approx(4)


def test_it_beats_a_random_forest():
    ours, theirs = regress(X[TRAIN], y[TRAIN], n_estimators=30), RandomForestRegressor(30, random_state=0)
    assert ours.score(X[TEST], y[TEST]) > theirs.fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST])


@pytest.mark.parametrize(
    ("make", "labels", "message"),
    [
        (RotationForestRegressor, [1.0, np.nan, 2.0], "null or NaN in 1 row"),
        (RotationForestRegressor, [1.0, np.inf, 2.0], "holds inf"),
        (RotationForestRegressor, pd.Series(list("abc"), name="kind"), "'kind' holds 'a'.*classifier"),
        (RotationForestMultiLabelClassifier, np.array([[0, 1], [2, 0], [1, 1]]), "holds 2"),
        (RotationForestMultiLabelClassifier, [["a"], [None], []], "null inside"),
        (RotationForestMultiLabelClassifier, np.eye(3, 1001), "more than 1,000"),
        (RotationForestClassifier, np.eye(3), "RotationForestMultiLabelClassifier"),
    ],
)
def test_bad_labels_are_refused(make, labels, message):
    with pytest.raises(InputError, match=message):
        make().fit(X[:3], labels)


def test_label_probabilities_are_the_shares_in_the_leaves():
    model = RotationForestMultiLabelClassifier(4, tune=False, min_samples_leaf=9, random_state=0).fit(FEATURES, LABELS)
    shares = [pd.DataFrame(LABELS).groupby(leaves).transform("mean") for leaves in model.apply(FEATURES).T]
    np.testing.assert_allclose(model.predict_proba(FEATURES), np.mean(shares, axis=0), atol=1e-6)
    np.testing.assert_array_equal(model.predict(FEATURES), model.predict_proba(FEATURES) >= 0.5)


def test_labels_may_be_matrices_or_lists():
    def fitted(labels):
        return RotationForestMultiLabelClassifier(3, tune=False, random_state=0).fit(FEATURES, labels)

    for labels in (
        sparse.csr_array(LABELS),
        LABELS.astype(bool),
        LABELS.tolist(),
        pd.DataFrame(LABELS).add_prefix("x"),
    ):
        np.testing.assert_array_equal(
            fitted(labels).predict_proba(FEATURES + 0.3), fitted(LABELS).predict_proba(FEATURES + 0.3)
        )
    named = fitted([set(np.array(list("abcd"))[row > 0].tolist()) for row in LABELS])
    assert named.classes_.tolist() == list("abcd")
    np.testing.assert_array_equal(named.predict(FEATURES), LABELS)
    sets = [np.array(list("abcd"))[row > 0].tolist() for row in LABELS[:4]]
    assert named.score(FEATURES[:4], [*sets[:3], [*sets[3], "new"]]) == 0.75


def test_each_pca_is_of_the_rows_that_carry_some_labels():
    features, labels = FEATURES[:, :3], LABELS[:, :2]
    forest = (
        RotationForestMultiLabelClassifier(40, tune=False, sample_fraction=0, random_state=0)
        .fit(features, labels)
        .forest_
    )
    encoded, used = forest.encoder.encode(Table([features])), set()
    for number in range(40):
        rotated = naive.rotate(forest, encoded, number)
        choices = [labels[:, chosen].any(axis=1) for chosen in ([0], [1], [0, 1])]
        errors = [np.abs(np.triu(np.cov(rotated[rows].T), 1)).max() for rows in choices]
        assert min(errors) < 1e-3
        used.add(np.argmin(errors))
    assert used == {0, 1, 2}


@pytest.mark.parametrize(
    "options", [{}, {"rotation": "none", "bootstrap": True, "max_features": 2, "ridge_penalty": 1}]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_local_linear_prediction_is_a_weighted_ridge_fit(options, weighted):
    weights = np.random.default_rng(0).uniform(0.1, 1, 600) ** weighted
    model = LocalLinearForestRegressor(7, random_state=0, **options).fit(X[TRAIN], Y[TRAIN], weights)
    standard, leaves = (X - X[TRAIN].mean(axis=0)) / X[TRAIN].std(axis=0), model.apply(X)
    for query, guess in zip(range(600, 620), model.predict(X[600:620]), strict=True):
        shared = (leaves[TRAIN] == leaves[query]) * weights[:, None]
        shares = (shared / shared.sum(axis=0)).mean(axis=1)
        direct = Ridge(model.ridge_penalty).fit(standard[TRAIN] - standard[query], Y[TRAIN], shares)
        np.testing.assert_allclose(guess, direct.intercept_, rtol=1e-4, atol=1e-5 * Y.std())


def test_local_linear_prediction_wins_on_a_smooth_signal_despite_a_sentinel():
    X, y = make_friedman1(2600, 6, noise=0.1, random_state=0)
    TRAIN, TEST, spoilt = slice(2000), slice(2000, None), X.copy()
    spoilt[range(6), range(6)] = spoilt[range(2000, 2006), range(6)] = 1e30
    plain = regress(spoilt[TRAIN], y[TRAIN], n_estimators=50, tune=False)
    local = LocalLinearForestRegressor(50, random_state=0).fit(spoilt[TRAIN], y[TRAIN])
    assert local.score(X[TEST], y[TEST]) > plain.score(X[TEST], y[TEST]) + 0.005
    assert np.abs(local.predict(spoilt[TEST])).max() < 10 * y.max()


def test_the_stored_rows_are_bounded_and_declared():
    model = LocalLinearForestRegressor(3, max_stored_rows=100).fit(X, y)
    assert model.forest_.shared.rows.features.shape == (100, 6)
    assert "holds 100 training rows" in str(model.describe())
    with pytest.raises(InputError, match="limit is 256"):
        model.fit(np.random.default_rng(0).normal(size=(9, 300)), y[:9])
