"""The learner and scorer against brute force. Impurities are compared, so that ties pass."""

from statistics import NormalDist

import naive
import numpy as np
import pytest
from support import blobs, fit, fit_untuned

from spark_rotforest.core.data.rows import EncodedRows, RowMetadata
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.kernels import workspace
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.prune import error_bound
from spark_rotforest.core.learners.tree import ClassLearner
from spark_rotforest.core.options.declaration import Options

TOLERANCE = 2e-3  # of the approximate logarithm


def grow(X, y, weights=None, **options):
    """One tree on unrotated columns. `y` must ascend."""
    axes = Axes(np.arange(X.shape[1], dtype=np.uint32)[:, None], np.ones((X.shape[1], 1), np.float32))
    metadata = RowMetadata(y.astype(np.uint16), None, None if weights is None else np.float32(weights))
    rows = EncodedRows(X.astype(np.float32), metadata)
    return ClassLearner(rows, axes, Options(**{"leaf_smoothing": 0.0, **options})).fit(axes, np.uint64(1))[0]


def problem(seed, n_rows, n_columns=11):
    random = np.random.default_rng(seed)
    y = np.sort(random.integers(3, size=n_rows))
    X = np.float32(random.normal(size=(n_rows, n_columns)) + y[:, None] * random.normal(size=n_columns) / 2)
    return X.round(1) if seed % 2 else X, y, np.float32(random.uniform(0.05, 1, n_rows))


def leaves(tree, X):
    return [(link, depth, rows) for link, depth, rows in naive.nodes(tree, X) if link < 0]


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("seed", "min_rows"), [(0, 1), (1, 1), (2, 2), (3, 3)])
def test_small_nodes_get_the_best_split_and_leaves_have_none(criterion, weighted, seed, min_rows):
    X, y, weights = problem(seed, 150)
    tree = grow(X, y, weights if weighted else None, criterion=criterion, min_samples_leaf=min_rows)
    weights, n_exact = weights.astype(float) if weighted else np.ones(len(y)), 0
    for link, _, rows in naive.nodes(tree, X):
        node = (y[rows], weights[rows], criterion, min_rows)
        if link < 0:
            assert len(rows) >= min_rows
            assert len(set(y[rows])) == 1 or naive.best_gain(X[rows], *node) is None
            shares = np.bincount(y[rows], weights[rows], 3) / weights[rows].sum()
            np.testing.assert_allclose(naive.leaf_vector(tree, link, 3), shares, atol=1e-6)
        elif len(rows) < 32:  # the threshold is exact below 32 rows, and the axis too up to 8
            axis, threshold = tree.splits[link].tolist()[:2]
            rivals = X[rows] if len(rows) <= workspace.N_CANDIDATES else X[rows][:, [axis]]
            assert naive.gain(X[rows, axis] > threshold, *node[:3]) >= naive.best_gain(rivals, *node) - TOLERANCE
            n_exact += 1
    assert n_exact > 5


@pytest.mark.parametrize("seed", range(0, 40, 2))
def test_gain_ratio_follows_c45(seed):
    X, y, _ = problem(seed, 8, n_columns=3)
    ones, options = np.ones(8), []
    for axis in X.T:
        gains = [(naive.gain(right, y, ones, "entropy"), right) for right in naive.legal_splits(axis)]
        best = max(gain for gain, _ in gains)
        ratios = [
            gain / naive.impurity(right.astype(int), ones, "entropy") for gain, right in gains if gain > best - 1e-9
        ]
        options.append((best, min(ratios)))
    average = np.mean([gain for gain, _ in options])
    axis, threshold = grow(X, y, criterion="gain_ratio").splits[0].tolist()[:2]
    right = X[:, axis] > threshold
    gain = naive.gain(right, y, ones, "entropy")
    assert gain >= average - TOLERANCE
    best_ratio = max(ratio for gain, ratio in options if gain >= average - 1e-9)
    assert gain / naive.impurity(right.astype(int), ones, "entropy") >= best_ratio - TOLERANCE


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sampled_node_comes_close_to_the_best_split(weighted):
    X, y, weights = problem(4, 40_000, n_columns=4)
    weights = weights**4 if weighted else np.ones(len(y))
    axis, threshold = grow(X, y, weights if weighted else None, max_depth=1).splits[0].tolist()[:2]
    grid = [column > cut for column in X.T for cut in np.quantile(column, np.arange(1, 50) / 50)]
    best = max(naive.gain(right, y, weights, "entropy") for right in grid)
    assert naive.gain(X[:, axis] > threshold, y, weights, "entropy") > 0.97 * best


def test_xor_is_learnt_although_no_first_split_gains():
    X, y = np.repeat([[0, 0], [1, 1], [0, 1], [1, 0]], 50, axis=0), np.repeat([0, 1], 100)
    assert [len(set(y[rows])) for _, _, rows in leaves(grow(X, y), X)] == [1] * 4


@pytest.mark.parametrize("sign", [1, -1])
def test_a_split_that_every_candidate_misses_is_found(sign):
    X, y = np.zeros((50_000, 3)), np.repeat([0, 1], 25_000)
    X[12_345, 2] = sign
    assert sorted(len(rows) for _, _, rows in leaves(grow(X, y), X)) == [1, 49_999]


def test_limits_hold():
    X, y, weights = problem(0, 3000)
    assert max(depth for _, depth, _ in leaves(grow(X, y, max_depth=4), X)) == 4
    assert len(grow(X, y, max_depth=0).splits) == 0
    assert min(len(rows) for _, _, rows in leaves(grow(X, y, weights, min_samples_leaf=40), X)) == 40
    shares = [
        weights[rows].sum() / weights.sum()
        for _, _, rows in leaves(grow(X, y, weights, min_weight_fraction_leaf=0.05), X)
    ]
    assert 0.05 <= min(shares) <= max(shares) < 0.11
    tree = grow(X, y, min_info_gain=0.05)
    gains = [
        naive.gain(
            X[rows, tree.splits[link]["axis"]] > tree.splits[link]["threshold"], y[rows], np.ones(len(rows)), "entropy"
        )
        for link, _, rows in naive.nodes(tree, X)
        if link >= 0
    ]
    assert min(gains) > 0.05 - TOLERANCE


@pytest.mark.parametrize("cap", [1, 2, 7, 100])
def test_the_leaf_cap_is_met_exactly(cap):
    X, y, _ = problem(0, 3000)
    assert len(leaves(grow(X, y, max_leaf_nodes=cap), X)) == cap


def test_the_leaf_cap_keeps_the_best_splits_on_either_side():
    random = np.random.default_rng(0)
    X = random.uniform(size=(4000, 2))
    y = 2 * (X[:, 0] > 0.5) + (X[:, 1] > 0.5)
    noisy = np.where(random.uniform(size=4000) < 0.05, random.integers(4, size=4000), y)
    order = np.argsort(noisy)
    tree = grow(X[order], noisy[order], max_leaf_nodes=4)
    assert all(np.bincount(y[rows]).max() > 0.95 * len(rows) for _, _, rows in leaves(tree, X))


def bound(n_rows, n_errors):
    return error_bound(n_rows, n_errors, 0.25, NormalDist().inv_cdf(0.75))


def test_error_bounds_match_quinlans_example():
    assert [round(bound(n, 0) / n, 3) for n in (6, 9, 1)] == [0.206, 0.143, 0.75]
    assert bound(16, 1) / 16 == pytest.approx(0.157, abs=0.003)


@pytest.mark.parametrize("seed", range(3))
def test_pruning_matches_a_recursive_twin(seed):
    X, y, _ = problem(seed, 600, n_columns=3)
    full = grow(X, y)
    members = {link: rows for link, _, rows in naive.nodes(full, X)}

    def prune(link):
        rows = members[link]
        as_leaf = bound(len(rows), len(rows) - np.bincount(y[rows]).max()), [tuple(rows)]
        if link < 0:
            return as_leaf
        left, right = (prune(child) for child in full.splits[link]["children"].tolist())
        return as_leaf if as_leaf[0] <= left[0] + right[0] + 0.1 else (left[0] + right[0], left[1] + right[1])

    pruned = sorted(tuple(rows) for _, _, rows in leaves(grow(X, y, pruning_confidence=0.25), X))
    assert pruned == sorted(prune(0)[1])
    assert len(pruned) < len(full.splits)


def test_smoothing_in_a_worked_example():
    X, y = np.arange(4.0)[:, None], np.array([0, 0, 1, 1])
    kept = 4**2 / (4**2 + 6**2)  # four rows gain one bit each
    np.testing.assert_allclose(
        naive.leaf_vector(grow(X, y, leaf_smoothing=6.0), -1, 2), [0.5 + kept / 2, 0.5 - kept / 2], atol=1e-6
    )


def test_a_tree_with_more_tallies_than_expected_is_grown_again():
    X, y = np.eye(200), np.arange(200)  # each split peels one class off
    assert [len(rows) for _, _, rows in leaves(grow(X, y), X)] == [1] * 200


@pytest.mark.parametrize(
    "options", [{}, {"n_features_per_subset": 1}, {"n_features_per_subset": 10}, {"n_feature_subsets": 3}]
)
def test_scoring_matches_a_plain_walk(options):
    X, y = blobs(900, n_columns=13)
    forest, table = fit_untuned(X[:600], y[:600], **options).forest_, Table([X[600:]])
    np.testing.assert_allclose(forest.predict(table), naive.predict(forest, forest.encoder.encode(table)), atol=1e-6)


@pytest.mark.parametrize("size", [2, 3, 9])
def test_training_rows_reach_the_leaves_that_they_grew_in(size):
    """Near-copies with random labels land on thresholds, where any difference in arithmetic would show."""
    random = np.random.default_rng(size)
    X = np.repeat(random.normal(size=(2000, 10)), 10, axis=0) + random.normal(size=(20_000, 10)) * 1e-5
    y = random.integers(2, size=len(X))
    model = fit_untuned(X, y, n_estimators=2, n_features_per_subset=size, leaf_smoothing=0)
    np.testing.assert_array_equal(model.predict_proba(X)[:, 1], y)


@pytest.mark.parametrize("seed", range(6))
def test_a_row_scores_the_same_alone_as_in_a_batch(seed):
    """Batches rotate whole strips first, and single rows project as they go."""
    random = np.random.default_rng(seed)
    X, y = blobs(int(random.integers(33, 700)), int(random.integers(5, 40)), seed=seed)
    model = fit(X.round(1), y, n_features_per_subset=seed + 1, max_depth=[None, 1, 0][seed % 3])
    np.testing.assert_array_equal(model.apply(X.round(1)), [model.apply(row[None])[0] for row in X.round(1)])


def test_pruning_counts_a_heavy_row_as_many():
    X, y = np.arange(40.0)[:, None], np.arange(40) >= 39
    X[39], heavy = 19.5, np.where(y, 1, 0.1)
    assert [len(grow(X, y, weights, pruning_confidence=0.25).splits) for weights in (None, heavy)] == [0, 2]
