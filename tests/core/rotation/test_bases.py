"""Other bases, and the kinds of sampling that are off by default."""

import naive
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from support import blobs, fit_untuned

from spark_rotforest.core.data.table import Table
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.rotation import solvers
from spark_rotforest.core.training import growing
from spark_rotforest.core.training.growing import Grown
from spark_rotforest.core.training.request import FitRequest

X, y = blobs(n_columns=6)


def blocks_of(model, size=3):
    return model.forest_.packed.axes.loadings.reshape(-1, size, size).astype(float)


@pytest.mark.parametrize("rotation", ["sparse_pca", "ica", "random"])
@pytest.mark.parametrize("seed", range(4))
def test_no_basis_loses_a_dimension(rotation, seed):
    random = np.random.default_rng(seed)
    base = random.normal(size=([3, 8, 60, 400][seed], 3))
    X = np.column_stack([base, base[:, 0], base[:, 1] + 1e-7 * base[:, 2], base > 1, np.arange(len(base)) == 1])
    blocks = blocks_of(fit_untuned(X, random.integers(3, size=len(X)), rotation=rotation))
    np.testing.assert_allclose(np.linalg.norm(blocks, axis=2), 1, atol=1e-6)
    assert np.linalg.svd(blocks, compute_uv=False).min() > 1e-3


@pytest.mark.parametrize("found", [np.zeros((3, 3)), np.ones((3, 3)), np.full((3, 3), np.nan)])
def test_a_failed_solver_is_made_good(found):
    basis = solvers.full_basis(lambda *_: found, X[:, :3])
    np.testing.assert_allclose(basis @ basis.T, np.eye(3), atol=1e-9)


def test_ica_unmixes_independent_sources():
    random = np.random.default_rng(0)
    sources = random.uniform(-1, 1, size=(3000, 3))
    mixed = sources @ [[1, 0.6, 0.2], [0.5, 1, 0.4], [0.1, 0.7, 1]]
    forest = fit_untuned(mixed, np.zeros(3000), rotation="ica").forest_
    for number in range(5):
        rotated = naive.rotate(forest, forest.encoder.encode(Table([mixed])), number)
        assert np.abs(np.corrcoef(rotated.T, sources.T)[:3, 3:]).max(axis=0).min() > 0.99


def test_sparse_pca_keeps_an_unrelated_column_out_of_a_pair():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    forest = fit_untuned(
        np.column_stack([a, a + noise / 2, b]), np.zeros(500), rotation="sparse_pca", n_estimators=1
    ).forest_
    columns, loadings = forest.packed.axes
    assert sorted(columns[0][loadings[0] != 0]) == [0, 1]


def test_random_axes_are_orthonormal_and_uniform():
    blocks = blocks_of(fit_untuned(X[:9], y[:9], rotation="random", n_estimators=300))
    np.testing.assert_allclose(blocks @ blocks.swapaxes(1, 2), np.broadcast_to(np.eye(3), blocks.shape), atol=1e-6)
    # On a sphere, each coordinate of a uniform point is uniform.
    np.testing.assert_allclose(np.quantile(np.abs(blocks), [0.25, 0.5, 0.75]), [0.25, 0.5, 0.75], atol=0.03)


def test_a_diversified_forest_takes_each_tree_from_one_of_the_pure_forests():
    mixed, *pure = (
        fit_untuned(X, y, rotation=each, n_estimators=30).apply(X) for each in (["pca", "random"], "pca", "random")
    )
    is_pca, is_random = ((mixed == leaves).all(axis=0) for leaves in pure)
    assert (is_pca != is_random).all()
    assert 8 < is_pca.sum() < 22


def test_a_subspace_gives_each_tree_its_own_share_of_the_columns():
    X, y = blobs(n_columns=40)
    columns = fit_untuned(X, y, subspace_fraction=0.25, n_estimators=40).forest_.packed.axes.columns.reshape(40, -1)
    assert {len(set(each)) for each in columns} == {10}
    assert len(np.unique(columns)) == 40


@pytest.mark.parametrize(
    ("options", "seen"),
    [({"bootstrap": True}, 0.632), ({"max_samples": 0.3}, 0.3), ({"bootstrap": True, "max_samples": 0.5}, 0.393)],
)
def test_bagging_shows_a_tree_the_expected_share_of_rows(options, seen):
    model = fit_untuned(np.arange(2000.0)[:, None], np.arange(2000), **options)  # each row that is seen gets a leaf
    assert model.forest_.leaf_counts.mean() / 2000 == pytest.approx(seen, abs=0.015)


@pytest.mark.parametrize(
    ("rule", "n_tried"), [(1, 1), ("sqrt", 3), ("log2", 4), (0.5, 6), ("onethird", 4), ("all", 12)]
)
def test_a_node_tries_the_given_number_of_axes(rule, n_tried):
    X = np.random.default_rng(0).normal(size=(60, 12))
    model = fit_untuned(
        X, X[:, 0] > 0, rotation="none", max_features=rule, max_depth=1, leaf_smoothing=0, n_estimators=500
    )
    axes = model.forest_.packed.axes.columns.reshape(500, 12)[range(500), model.forest_.packed.trees.splits["axis"]]
    assert np.mean(axes == 0) == pytest.approx(n_tried / 12, abs=0.05)


def test_sampled_axes_that_are_constant_do_not_end_a_branch():
    X = np.eye(50)[np.arange(500) % 50]
    assert (
        fit_untuned(X, np.arange(500) % 50 % 2, rotation="none", max_features=1, leaf_smoothing=0).score(
            X[:50], np.arange(50) % 2
        )
        == 1
    )


def test_without_rotation_and_with_sampling_it_is_a_random_forest():
    X, y = blobs(4000, 12)
    ours = fit_untuned(
        X[:2000], y[:2000], n_estimators=60, rotation="none", bootstrap=True, max_features="sqrt", leaf_smoothing=0
    )
    theirs = RandomForestClassifier(60, criterion="entropy", random_state=0).fit(X[:2000], y[:2000])
    assert ours.score(X[2000:], y[2000:]) == pytest.approx(theirs.score(X[2000:], y[2000:]), abs=0.015)


@pytest.mark.parametrize(("fixed_cost", "n_workers"), [(0, 1), (5, 4)])
def test_the_time_contract_spends_its_budget_and_no_more(monkeypatch, fixed_cost, n_workers):
    clock = [0.0]
    monkeypatch.setattr(growing.time, "time", lambda: clock[0])

    def grow(numbers):
        clock[0] += fixed_cost + len(numbers) / n_workers
        return Grown(dict.fromkeys(numbers))

    request = FitRequest(Options(time_limit=200), range(10**6), started=0.0)
    grown = growing.grow_in_time(request, request.numbers, grow, n_workers)
    assert list(grown.members) == list(range(len(grown.members)))
    assert 185 < clock[0] <= 200


def test_a_forest_cut_short_by_time_is_the_start_of_the_whole():
    np.testing.assert_array_equal(fit_untuned(X, y, time_limit=1e-9).apply(X), fit_untuned(X, y).apply(X)[:, :1])
    np.testing.assert_array_equal(
        fit_untuned(X, y, time_limit=1e6, n_estimators=40).apply(X), fit_untuned(X, y, n_estimators=40).apply(X)
    )
