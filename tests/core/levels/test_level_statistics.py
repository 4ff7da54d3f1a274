"""Categories of many levels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from support import fit, id_table

from spark_rotforest import load
from spark_rotforest.core.data.rows import EncodedRows, RowMetadata
from spark_rotforest.core.kernels.levels import N_FOLDS, add_level_sums
from spark_rotforest.core.levels import search
from spark_rotforest.core.levels.statistics import LevelStatistics, LevelSums, row_terms
from spark_rotforest.sklearn import RotationForestMultiLabelClassifier, RotationForestRegressor


def auc(model, X, y):
    return roc_auc_score(y, model.predict_proba(X)[:, 1])


def decided_by_level(n_rows, n_levels, seed):
    random = np.random.default_rng(seed)
    level = random.integers(n_levels, size=n_rows)
    return pd.DataFrame({"level": level.astype(str), "noise": random.normal(size=n_rows)}), level % 2


@pytest.mark.parametrize(("n_rows", "n_levels"), [(5000, 500), (90_000, 15_000)])
def test_a_large_category_decides_the_label(n_rows, n_levels):
    training, test = decided_by_level(n_rows, n_levels, 0), decided_by_level(2000, n_levels, 1)
    assert auc(fit(*training), *test) > 0.99
    assert auc(fit(*training, level_statistics=0), *test) < 0.75


def test_regression_and_label_sets_get_statistics_too():
    (X, y), (X_new, y_new) = decided_by_level(5000, 300, 0), decided_by_level(1000, 300, 1)
    assert RotationForestRegressor(5, random_state=0).fit(X, y * 1e6).score(X_new, y_new * 1e6) > 0.99
    model = RotationForestMultiLabelClassifier(5, random_state=0).fit(X, np.column_stack([y, 1 - y]))
    assert model.score(X_new, np.column_stack([y_new, 1 - y_new])) > 0.99


@pytest.mark.parametrize("seed", range(4))
def test_a_training_row_gets_the_weighted_mean_of_the_other_folds(seed):
    random, target = np.random.default_rng(seed), fit(np.eye(2), [0, 1]).forest_.target
    level, labels = random.integers(20, size=400).astype(np.uint32), random.integers(2, size=400).astype(np.uint16)
    metadata = RowMetadata(labels, None, np.float32(random.uniform(0.1, 1, 400)))._replace(levels=level[:, None])
    (weights, signals), sums = row_terms(metadata, target), np.zeros((21, 3), np.int64)
    add_level_sums(level, weights, signals, 1, sums)
    unit, rows = sums[:, 1].sum() / weights.sum(), EncodedRows(np.zeros((400, 1), np.float32), metadata)
    part = LevelSums((0,), np.arange(20), sums, np.array([[0.0], [3 * unit], [1.0]]))
    LevelStatistics(target, [part], [0]).fill_out_of_fold(rows, np.arange(400))
    fold = np.arange(400) % N_FOLDS
    others = (level[:, None] == level) & (fold[:, None] != fold)
    np.testing.assert_allclose(
        rows.features[:, 0], others @ (weights * signals[:, 0]) / (others @ weights + 3), atol=1e-4
    )


def test_a_table_of_few_distinct_rows_gets_its_true_rates():
    random = np.random.default_rng(0)
    level, rates = random.integers(40, size=40_000), np.linspace(0.05, 0.95, 40)
    model = fit(pd.DataFrame({"level": level.astype(str)}), random.uniform(size=40_000) < rates[level], n_estimators=20)
    found = model.predict_proba(pd.DataFrame({"level": np.arange(40).astype(str)}))[:, 1]
    np.testing.assert_allclose(found, rates, atol=0.07)


def test_levels_of_pure_noise_teach_nothing_and_the_estimate_says_so():
    (X, _), (X_new, _) = decided_by_level(15_000, 5000, 0), decided_by_level(15_000, 5000, 1)
    y, y_new = np.random.default_rng(2).uniform(size=(2, 15_000)) < 0.3
    model = fit(X, y, n_estimators=20)
    assert log_loss(y_new, model.predict_proba(X_new)) < log_loss(y_new, np.full(15_000, y.mean())) + 0.003
    assert model.validation_["auc"] == pytest.approx(0.5, abs=0.04)


def test_a_pair_is_found_where_neither_part_says_anything(tmp_path):
    model, test = fit(*id_table(12_000)), id_table(2000, seed=1)
    assert auc(model, *test) > 0.9
    assert [table.sources for table in model.forest_.encoder.tables if table.sources[1:]] == [(0, 1)]
    assert "also paired with 'item'" in str(model.describe())
    base, values, names = model.path_contributions(test[0])
    assert list(names) == list(test[0])
    np.testing.assert_allclose(base + values.sum(axis=1), model.predict_proba(test[0]), atol=1e-5)
    assert model.feature_importances_[:2].min() > 0.3
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict_proba(test[0]), model.predict_proba(test[0]))


def test_a_level_of_one_row_is_not_kept():
    X, y = decided_by_level(600, 400, 0)
    (table,) = fit(X, y).forest_.encoder.tables
    assert len(table.keys) == (X.level.value_counts() > 1).sum()


def test_the_sample_of_levels_is_bounded_and_merges_exactly(monkeypatch):
    monkeypatch.setattr(search, "MOST_KEYS", 50)
    random = np.random.default_rng(0)
    keys, hashes = random.integers(900, size=3000, dtype=np.uint64), random.permutation(3000).astype(np.uint64)
    first, *others = (search.KeySample.of(keys[rows], hashes[rows]) for rows in np.array_split(np.arange(3000), 7))
    expected = pd.Series(hashes).groupby(keys).min().nsmallest(50).index
    assert sum(others, first).keys.tolist() == expected.tolist()
