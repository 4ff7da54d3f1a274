"""Tables past the row budget, wide tables, and large trees."""

import logging
import re
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from support import blobs, fit, fit_untuned

from spark_rotforest import InputError
from spark_rotforest.core.data.batch import canonical_order
from spark_rotforest.core.data.rows import RowMetadata
from spark_rotforest.core.learners import tree
from spark_rotforest.core.training import sampling
from spark_rotforest.core.training.sampling import SamplingKeys, choose_sampler


def lots_for(counts, n_distinct=2**63):
    labels = np.repeat(np.arange(len(counts), dtype=np.uint16), counts)
    return SamplingKeys(0).draw(
        RowMetadata(labels, np.random.default_rng(0).integers(n_distinct, size=len(labels), dtype=np.uint64), None)
    )


@pytest.mark.parametrize("n_distinct", [3, 2**63])
@pytest.mark.parametrize("seed", range(8))
def test_samples_fit_keep_rare_classes_and_add_up_to_the_table(seed, n_distinct):
    random = np.random.default_rng(seed)
    counts = np.append((10 ** random.uniform(0, 4, 5)).astype(int), [0, 20_000])
    budget = int(random.integers(200, 8000))
    sampler, metadata = choose_sampler(counts, budget, 0), lots_for(counts, n_distinct)
    routes, seen, samples = sampler.route(metadata, range(400), 3), np.zeros(counts.sum()), set()
    for number in range(400 if budget < 500 else 60):
        indices, taken = sampler.pick([metadata.take(slice(999)), metadata.take(slice(999, None))], number)
        sizes, weights = np.bincount(taken.labels), np.bincount(taken.labels, sampler.corrected(taken).weights)
        assert budget - len(counts) <= len(indices) <= budget
        assert (sizes >= np.minimum(counts, budget // 24)).all()
        np.testing.assert_allclose(weights / weights.sum(), counts / counts.sum(), rtol=0.04)
        assert routes[number % 3, indices].all()
        seen[indices] += 1
        samples.add(np.sort(indices).tobytes())
    assert len(samples) == number + 1
    assert (seen > 0).mean() > 0.99


def test_lots_do_not_depend_on_order_or_batches():
    metadata = RowMetadata(np.zeros(1000, np.uint16), np.arange(1000, dtype=np.uint64) % np.uint64(70), None)
    sampling_keys, order = SamplingKeys(5), np.random.default_rng(0).permutation(1000)
    pieces = np.concatenate([sampling_keys.draw(metadata.take(rows)).hashes for rows in np.array_split(order, 7)])
    assert sorted(pieces) == sorted(SamplingKeys(5).draw(metadata).hashes)
    assert len({*pieces, *SamplingKeys(6).draw(metadata).hashes}) == 2000


def test_lots_stay_distinct_when_the_table_of_rows_fills(monkeypatch):
    monkeypatch.setattr(sampling, "_TABLE_SLOTS", 64)
    assert len(set(lots_for([5000], n_distinct=500).hashes)) == 5000


def test_probabilities_stay_true_on_sorted_duplicates_with_a_rare_class(caplog):
    values = np.repeat([[0.0], [1.0]], 100_000, axis=0)
    labels = np.concatenate([np.arange(100_000) < 100, np.arange(100_000) < 2000])
    with caplog.at_level(logging.INFO, "spark_rotforest"):
        model = fit(values, labels, n_estimators=40, max_rows_per_tree=5000)  # enough to reach every row
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.001, 0.02], rtol=0.1)
    assert re.search("a sample of 4,7.. of the 200,000 rows", caplog.text)  # a twentieth is held out
    assert "a sample of 4,7" in str(model.describe())


def test_samples_from_all_rows_beat_one_sample_of_the_same_size():
    X, y = blobs(60_000, n_columns=20)
    sampled, first = (
        fit(X[:50_000], y[:50_000], n_estimators=50, max_rows_per_tree=1000),
        fit(X[:1000], y[:1000], n_estimators=50),
    )
    assert sampled.score(X[50_000:], y[50_000:]) > first.score(X[50_000:], y[50_000:]) + 0.005


def test_a_sparse_table_is_never_dense_whole():
    X, y = sparse.random_array((20_000, 2000), density=0.002, format="csr", rng=0), np.arange(20_000) % 2
    fit(X[:50], y[:50], max_rows_per_tree=20)
    tracemalloc.start()
    fit(X, y, n_estimators=1, max_rows_per_tree=500, max_depth=3).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 2000 * 4 / 2


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (sparse.csr_array((4, 2**20 + 1)), {}, "limit is 1,048,576"),
        (np.arange(8000.0).reshape(4, -1), {"n_estimators": 100, "n_feature_subsets": 1}, "smaller subsets"),
        (np.eye(4), {"max_rows_per_tree": 3}, "cannot hold 4 classes"),
    ],
)
def test_limits_are_refused_with_a_remedy(X, options, message):
    with pytest.raises(InputError, match=message):
        fit(X, np.arange(4), **options)


@pytest.mark.parametrize("n_classes", [2, 300])
def test_the_default_leaf_cap_bounds_bytes_and_says_so(monkeypatch, caplog, n_classes):
    monkeypatch.setattr(tree, "_TREE_BYTES", 20_000)
    random = np.random.default_rng(0)
    model = fit_untuned(random.normal(size=(6000, 3)), random.integers(n_classes, size=6000))
    sizes = [sum(array.nbytes for array in model.forest_.tree(number)) for number in range(5)]
    assert 15_000 < min(sizes) <= max(sizes) <= 20_000
    assert "the leaf cap cut back 5 tree(s)" in caplog.text
    assert "cut back 5" in str(model.describe())


def test_rows_are_ordered_even_where_hashes_differ_only_in_their_low_bits():
    random = np.random.default_rng(0)
    hashes, labels = random.integers(3000, size=500, dtype=np.uint64), random.integers(3, size=500, dtype=np.uint16)
    np.testing.assert_array_equal(canonical_order(labels, hashes, None), np.lexsort((hashes, labels)))
