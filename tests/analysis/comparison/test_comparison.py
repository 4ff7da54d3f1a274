import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import blobs, fit_untuned

from spark_rotforest import InputError
from spark_rotforest.analysis.comparison.protocol import Protocol, held_out_rows, run_fold
from spark_rotforest.analysis.comparison.significance import corrected_t_test, pairwise_tests
from spark_rotforest.core.data.batch import make_batch
from spark_rotforest.core.data.labels import Labels
from spark_rotforest.core.data.table import Table
from spark_rotforest.sklearn import compare, comparison

X, y = blobs(120)
BATCH = make_batch(Table([X]), Labels([0, 1, 2], y), None)


def test_the_t_test_is_scipys_with_a_wider_error():
    first, second = np.random.default_rng(0).normal(size=(2, 30))
    plain = stats.ttest_rel(first, second)
    assert corrected_t_test(first - second, 0) == pytest.approx((plain.statistic, plain.pvalue))
    t = plain.statistic / np.sqrt(1 + 30 / 9)
    assert corrected_t_test(first - second, 1 / 9) == pytest.approx((t, 2 * stats.t.sf(abs(t), 29)))


def test_duels_in_a_worked_example():
    # Differences of 1, 2, 3, 2 have mean 2 and variance 2/3: t = 2 / sqrt(2/3 * (1/4 + 1/3)) = 3.207, just past 3.182.
    outcome = pairwise_tests(np.array([[[1, 2, 3, 2], [0, 0, 0, 0], [0, 0, 0, 0], [0, 2, 4, 1]]], float), n_folds=4)
    assert outcome.wins[0].sum(axis=1).tolist() == [3, 0, 0, 2]
    assert outcome.significant_wins[0].sum(axis=1).tolist() == [2, 0, 0, 0]


def test_folds_are_stratified_cover_each_row_once_and_differ_by_repeat():
    folds = np.array([held_out_rows(BATCH, Protocol(n_folds=5), number) for number in range(10)])
    assert (folds[:5].sum(axis=0) == 1).all()
    assert np.ptp(folds @ np.eye(3)[y], axis=0).max() <= 1
    assert len({fold.tobytes() for fold in folds}) == 10


def test_a_fold_is_an_ordinary_fit_on_its_own_training_rows():
    found = compare({"blobs": (X, y)}, n_repeats=1, n_folds=3)["tables"][0]["accuracies"][0]
    for number, accuracy in enumerate(found):
        test = held_out_rows(BATCH, Protocol(n_folds=3), number)
        c45 = {"criterion": "gain_ratio", "min_samples_leaf": 2, "pruning_confidence": 0.25, "leaf_smoothing": 0}
        assert accuracy == fit_untuned(X[~test], y[~test], n_estimators=10, random_state=number, **c45).score(
            X[test], y[test]
        )


def test_an_interrupted_run_resumes_and_changed_data_does_not(tmp_path, monkeypatch):
    ran, settings = [], {"n_folds": 3, "n_repeats": 2, "n_trees": 3}

    def interrupted_once(problem, protocol, number):
        ran.append(number)
        if len(ran) == 6:
            raise KeyboardInterrupt
        return run_fold(problem, protocol, number)

    expected = compare({"blobs": (X, y)}, **settings).to_dict()
    monkeypatch.setattr(comparison, "run_fold", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        compare({"blobs": (X, y)}, checkpoint=tmp_path, **settings)
    assert compare({"blobs": (X[::-1], y[::-1])}, checkpoint=tmp_path, **settings).to_dict() == expected
    assert ran[6:] == [4, 5]
    compare({"blobs": (X + 1, y)}, checkpoint=tmp_path, **settings)
    assert ran[8:] == list(range(6))


def test_the_command_agrees_with_the_local_run(rotforest, tmp_path):
    import json

    tables = {
        name: (pd.DataFrame(X[:, :width]).add_prefix("x"), pd.Series(y, name="y"))
        for name, width in (("a", 7), ("b", 3))
    }
    for name, (features, labels) in tables.items():
        features.join(labels).assign(**{"note": 1.5 * y} if name == "a" else {}).to_csv(f"{name}.csv", index=False)
    line = "compare --input a.csv b.csv --label y --exclude note --repeats 1 --folds 3 --num-trees 4 --output out"
    assert "Wins less losses" in rotforest(line)
    assert (
        json.loads((tmp_path / "out/results.json").read_text())
        == compare(tables, n_repeats=1, n_folds=3, n_trees=4).to_dict()
    )
    assert (tmp_path / "out/report.html").read_text().count("<svg") == 3


@pytest.mark.parametrize(
    ("rows", "settings", "message"), [(5, {}, "a row for each fold"), (99, {"n_folds": 1}, "number of folds")]
)
def test_impossible_comparisons_are_refused(rows, settings, message):
    with pytest.raises(InputError, match=message):
        compare({"few": (X[:rows], y[:rows])}, **settings)
