from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from support import blobs, fit

from spark_rotforest.core.data.batch import make_batch
from spark_rotforest.core.data.labels import Labels
from spark_rotforest.core.data.schema import matrix_schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.summary import summarise
from spark_rotforest.core.rotation.bases import rotations_from_moments
from spark_rotforest.core.rotation.subsets import PADDING, draw_subsets
from spark_rotforest.core.training.planning import make_plan
from spark_rotforest.core.training.request import FitRequest

UNIT = 4096**2  # of fixed-point moments


def batch_of(X, y, weights=None):
    classes, labels = np.unique(y, return_inverse=True)
    return make_batch(Table([X]), Labels(classes.tolist(), labels), weights)


def moments_of(X, y, weights=None, n_pieces=1, **options):
    pieces = [
        batch_of(X[rows], y[rows], None if weights is None else weights[rows])
        for rows in np.array_split(np.arange(len(y)), n_pieces)
    ]
    summaries = [summarise(piece, matrix_schema(X.shape[1])) for piece in pieces]
    request = FitRequest(Options(tune=False, **options), range(0))
    plan = make_plan(sum(summaries[1:], summaries[0]), matrix_schema(X.shape[1]), request, passes=None)
    moments = plan.zero_moments(range(plan.options.n_estimators))
    for piece in pieces:
        plan.add_moments(piece, moments)
    return plan, moments


def test_subsets_cover_every_column_and_fill_the_last_from_the_others():
    subsets = draw_subsets(7, Options(), range(50))
    assert subsets.shape == (50, 3, 3)
    for tree in subsets:
        assert sorted(tree.ravel()[:7]) == list(range(7))
        assert len(set(tree[-1])) == 3
    assert len({tree.tobytes() for tree in subsets}) > 45
    assert draw_subsets(2, Options(), range(100)).shape == (100, 1, 2)


def test_a_number_of_subsets_gives_sizes_that_differ_by_one():
    for tree in draw_subsets(11, Options(n_feature_subsets=4), range(5)):
        assert sorted((tree != PADDING).sum(axis=1)) == [2, 3, 3, 3]
        assert sorted(tree[tree != PADDING]) == list(range(11))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("options", [{}, {"n_features_per_subset": 4}, {"n_feature_subsets": 2}])
def test_without_a_bootstrap_each_block_is_numpys_pca_of_some_classes(weighted, options):
    X, y = blobs(400)
    weights = np.random.default_rng(0).uniform(0.2, 5, len(y)) if weighted else np.ones(len(y))
    plan, moments = moments_of(X, y, weights, sample_fraction=0.0, n_estimators=60, **options)
    encoded, used = plan.encoder.encode(Table([X])), Counter()
    choices = [classes for size in (1, 2, 3) for classes in combinations(range(3), size)]
    for subsets, axes in zip(moments.subsets, rotations_from_moments(moments, plan.options).values(), strict=True):
        first = 0
        for columns in (subset[subset != PADDING] for subset in subsets):
            block, first = axes.loadings[first : first + len(columns), : len(columns)], first + len(columns)
            errors = []
            for rows in (np.isin(y, classes) for classes in choices):
                rotated = block @ np.cov(encoded[rows][:, columns].T, aweights=weights[rows]) @ block.T
                errors.append(np.abs(rotated - np.diag(np.sort(np.diag(rotated))[::-1])).max())
            assert min(errors) < 1e-3
            used[choices[np.argmin(errors)]] += 1
    assert set(used) == set(choices)


def test_classes_are_kept_half_the_time_and_the_bootstrap_is_poisson():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    counts = moments_of(X, np.zeros(1000), n_estimators=2000)[1].sums[:, 0, -1, -1] / UNIT
    assert (counts.mean(), counts.var()) == (pytest.approx(750, rel=0.01), pytest.approx(750, rel=0.1))
    counts = (
        moments_of(X, np.arange(1000) % 10, n_estimators=2000, sample_fraction=0.0)[1].sums[:, 0, -1, -1] / UNIT / 100
    )
    assert (counts.mean(), counts.var(), counts.min()) == (pytest.approx(5, rel=0.03), pytest.approx(2.5, rel=0.1), 1)


def test_a_pooled_class_keeps_its_weight_and_pieces_add_up_exactly():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(220_000, 3)), random.permutation(np.arange(220_000) < 20_000)
    _, moments = moments_of(X, y, n_estimators=30, sample_fraction=0.0)
    small, large, _ = np.unique(moments.sums[:, 0, -1, -1])
    assert large / small == pytest.approx(10, rel=0.03)
    np.testing.assert_array_equal(
        moments.sums, moments_of(X[::-1], y[::-1], n_pieces=7, n_estimators=30, sample_fraction=0.0)[1].sums
    )


def test_blocks_are_orthonormal_with_one_row_classes_and_wide_subsets():
    X, y = np.random.default_rng(0).normal(size=(4, 12)), np.arange(4)
    blocks = fit(X, y, n_estimators=30, n_features_per_subset=6).forest_.packed.axes.loadings.reshape(-1, 6, 6)
    np.testing.assert_allclose(blocks @ blocks.swapaxes(1, 2), np.broadcast_to(np.eye(6), blocks.shape), atol=1e-6)
