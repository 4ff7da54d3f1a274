"""Importances, partial dependence and path contributions."""

import naive
import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from support import blobs, fit, fit_untuned, raw_problem, raw_table

from spark_rotforest.analysis.inspection import sample
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.training import sampling
from spark_rotforest.core.training.sampling import SamplingKeys
from spark_rotforest.sklearn import (
    RotationBoostClassifier,
    RotationForestClassifier,
    RotationForestMultiLabelClassifier,
    RotationForestRegressor,
)


def planted(seed, rule, n_rows=3000):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 8))).add_prefix("noise")
    X = X.assign(a=random.normal(size=n_rows), town=random.choice(list("uvwxyz"), n_rows), b=random.normal(size=n_rows))
    return X, {"sum": X.a + X.b > 0, "product": X.a * X.b > 0, "level": (X.town == "u") | (X.a > 1)}[rule]


@pytest.mark.parametrize(("rule", "true"), [("sum", {"a", "b"}), ("product", {"a", "b"}), ("level", {"a", "town"})])
def test_planted_columns_lead_and_loadings_give_noise_no_credit(rule, true):
    model = fit(*planted(0, rule), n_estimators=40)
    shares = pd.Series(model.feature_importances_, model.feature_names_in_)
    assert (shares.sum(), shares.min() >= 0) == (pytest.approx(1), True)
    assert shares[list(true)].sum() > 0.85
    assert shares[list(true)].min() > 5 * shares.drop(true).max()
    columns = model.evaluate(*planted(1, rule, 500))["importance"]["columns"]
    assert {column["name"] for column in columns[:2]} == true
    effects = np.abs(model.path_contributions(planted(1, rule, 200)[0]).values).mean(axis=(0, 2))
    assert set(shares.index[effects > effects.max() / 8]) == true


@pytest.mark.parametrize("seed", range(3))
def test_a_noise_column_of_many_levels_does_not_lead(seed):
    X, _ = planted(seed, "sum", 1000)
    random = np.random.default_rng(seed + 9)
    X, y = X[["a", "b"]].assign(zip=random.integers(100, size=1000).astype(str)), X.a + X.b + X.noise0 > 0
    a, b, levels = fit(X, y, n_estimators=30).feature_importances_
    assert levels < min(a, b) / 3


def test_a_rare_class_and_a_rare_value_are_not_sampled_away(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 3000)
    X = planted(0, "sum", 20_000)[0].assign(claim=lambda X: X.a.where(X.a > 3.2, 0))[["noise0", "noise1", "claim"]]
    found = fit(X, X.claim > 0).evaluate(X, X.claim > 0)
    assert found["importance"]["columns"][0]["name"] == found["dependence"]["columns"][0]["name"] == "claim"
    assert 0.9 < found["importance"]["columns"][0]["permutation"] < 3
    assert found["dependence"]["columns"][0]["scores"][1][0] < 0.01


def test_copies_in_many_partitions_are_sampled_independently(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 400)
    monkeypatch.setattr(sampling, "_TABLE_SLOTS", 1024)
    X = np.repeat(np.arange(8.0), 20)[:, None]
    forest, samples = RotationForestRegressor(1).fit(X, X[:, 0]).forest_, []
    for partition in range(100):
        samples.append(sample.draw_sample(forest, Table([X]), X, np.ones(len(X)), SamplingKeys(partition)))
    assert np.bincount(sum(samples[1:], samples[0]).cells[:, 0].astype(int)).min() > 25


def test_constant_labels_and_extreme_weights_give_sane_figures():
    X, y = blobs()
    columns = RotationForestRegressor(3).fit(X, X[:, 0]).evaluate(X, np.full(len(X), 0.1))["importance"]["columns"]
    assert all(abs(column["permutation"]) < 5 for column in columns)
    plain, tiny = (fit(X, y).evaluate(X, y, weight) for weight in (1, 1e-200))
    assert tiny["diversity"]["mean_kappa"] == pytest.approx(plain["diversity"]["mean_kappa"])
    assert tiny["effective_rows"] == pytest.approx(len(X))


def test_without_rotation_importance_and_contributions_match_a_direct_calculation():
    X, y = blobs()
    model = fit_untuned(X, y, n_estimators=2, rotation="none", leaf_smoothing=0, max_depth=6)
    forest, gains, steps = model.forest_, np.zeros(7), np.zeros((len(X), 7, 3))
    for number in range(2):
        rotated, tree = naive.rotate(forest, forest.encode(Table([X])), number), forest.tree(number)
        leaf_shares = pd.DataFrame(np.eye(3)[y]).groupby(model.apply(X)[:, number]).transform("mean").to_numpy()
        for link, _, rows in (node for node in naive.nodes(tree, rotated) if node[0] >= 0):
            axis, threshold = tree.splits[link].tolist()[:2]
            column, right = forest.packed.axes.columns[7 * number + axis, 0], rotated[rows, axis] > threshold
            gain, below = naive.gain(right, y[rows], np.ones(len(rows)), "gini"), leaf_shares[rows].var(axis=0).sum()
            gains[column] += len(rows) * gain / (1 + (2 * np.log(8 * 7) * below / (len(rows) * gain)) ** 4)
            for side in (rows[right], rows[~right]):
                steps[side, column] += (np.eye(3)[y[side]].mean(axis=0) - np.eye(3)[y[rows]].mean(axis=0)) / 2
    np.testing.assert_allclose(model.feature_importances_, gains / gains.sum(), atol=1e-6)
    base, values, names = model.path_contributions(X)
    np.testing.assert_allclose(values, steps, atol=1e-6)
    np.testing.assert_allclose(base, np.bincount(y) / len(y), atol=1e-6)
    assert names[0] == "features[0]"


@pytest.mark.parametrize(
    "model",
    [
        RotationForestClassifier(5, rotation=["pca", "ica"], n_feature_subsets=4, n_jobs=2),
        RotationForestRegressor(5, subspace_fraction=0.5),
        RotationForestMultiLabelClassifier(5),
        RotationBoostClassifier(2, n_rounds=4),
        RotationBoostClassifier(2, n_rounds=20, boosting="logitboost"),
    ],
    ids=str,
)
def test_contributions_add_up_even_after_an_update(model):
    (X, y), (X_new, y_new) = (raw_problem(model._spec.task, seed=seed) for seed in (0, 1))
    model.fit(X, y.squeeze()).partial_fit(X_new, y_new.squeeze())
    base, values, names = model.path_contributions(X_new)
    assert names == list(X)
    np.testing.assert_allclose(
        base + values.sum(axis=1), getattr(model, "predict_proba", model.predict)(X_new), 1e-7, 1e-6
    )


def test_with_nothing_learnt_importances_still_sum_to_one():
    assert fit(np.zeros((4, 2)), [0, 1, 0, 1]).feature_importances_.tolist() == [0.5, 0.5]


def test_permutation_importance_is_scikit_learns_fall_in_r2():
    X = np.random.default_rng(0).normal(size=(4000, 4))
    model = RotationForestRegressor(10, random_state=0).fit(X, y := X @ [3, 2, 1, 0])
    columns, theirs = model.evaluate(X, y)["importance"]["columns"], permutation_importance(model, X, y, random_state=0)
    np.testing.assert_allclose([column["permutation"] for column in columns], theirs.importances_mean, 0.05, 0.001)
    assert 0.2 < columns[0]["spread"] / theirs.importances_std[0] < 5


def test_partial_dependence_is_the_mean_with_a_column_set():
    X, y = raw_table()
    model = fit(X, y)
    curves = {curve["name"]: curve for curve in model.evaluate(X, y)["dependence"]["columns"]}
    assert set(curves["city"]["values"]) == set(X.city.dropna())
    for name, read in {"age": float, "city": str, "member": "true".__eq__, "joined": pd.Timestamp}.items():
        direct = [model.predict_proba(X.assign(**{name: read(value)})).mean(axis=0) for value in curves[name]["values"]]
        np.testing.assert_allclose(curves[name]["scores"], np.transpose(direct))


def test_a_local_linear_model_explains_why_it_has_no_contributions(rotforest):
    from spark_rotforest.sklearn import LocalLinearForestRegressor

    X, y = raw_problem("regression")
    LocalLinearForestRegressor(2).fit(X, y).save("model")
    X.to_csv("in.csv", index=False)
    assert "no path contributions" in rotforest(
        "predict --input in.csv --model model --output out.csv --explain", status=2
    )
