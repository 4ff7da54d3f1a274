"""Raw tables, where the encoder has an independent answer or a promise to keep."""

import json
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.class_weight import compute_sample_weight
from support import blobs, fit, raw_table

from spark_rotforest import InputError, load
from spark_rotforest.core.data import categories
from spark_rotforest.core.data.batch import make_batch
from spark_rotforest.core.data.labels import Labels
from spark_rotforest.core.data.times import time_cells
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.encoder import fit_encoder
from spark_rotforest.core.preprocessing.summary import summarise
from spark_rotforest.sklearn.tables import read_training_features

X, y = raw_table()


def encode(model, table):
    return model.forest_.encoder.encode(model._read(table))


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.from_pandas,
        pl.from_pandas,
        lambda table: pl.from_pandas(table).with_columns(pl.col("city").cast(pl.Categorical)),
        lambda table: table.astype({"city": pd.CategoricalDtype(["unused", *table.city.dropna().unique()])}),
        lambda table: table.astype(object),
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.assign(income=[None if np.isnan(value) else Decimal(str(value)) for value in table.income]),
        lambda table: table.assign(seen=table.seen.dt.tz_convert("Asia/Tokyo").dt.as_unit("ns")),
        lambda table: pa.concat_tables([pa.Table.from_pandas(table)[:100], pa.Table.from_pandas(table)[100:]]),
    ],
)
def test_every_kind_of_table_gives_the_same_forest(convert):
    np.testing.assert_array_equal(fit(convert(X), y).predict_proba(convert(X)), fit(X, y).predict_proba(X))


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_matrices_are_their_dense_twins(convert):
    values, labels = blobs()
    values[values < 0] = 0
    np.testing.assert_array_equal(
        fit(convert(values), labels).predict_proba(convert(values)), fit(values, labels).predict_proba(values)
    )


def test_a_vector_column_is_its_slots():
    values, labels = blobs()
    table = pd.DataFrame({"first": values[:, 0], "rest": list(values[:, 1:])})
    model = fit(table, labels)
    np.testing.assert_array_equal(model.predict_proba(table), fit(values, labels).predict_proba(values))
    with pytest.raises(InputError, match="'rest' has a vector of length 2 where length 6"):
        model.predict(table.assign(rest=list(values[:, :2])))
    np.testing.assert_array_equal(
        model.predict_proba(table.assign(rest=None)), model.predict_proba(table.assign(rest=[[np.nan] * 6] * 300))
    )


def test_categories_become_standardised_indicators():
    encoded, dummies = encode(fit(X[["city"]], y), X), pd.get_dummies(X.city, dummy_na=True).to_numpy(float)
    expected = (dummies - dummies.mean(axis=0)) / dummies.std(axis=0)
    np.testing.assert_allclose(*(matrix[:, np.lexsort(matrix)] for matrix in (encoded, expected)), atol=1e-6)


def test_unseen_categories_nulls_and_empty_strings_switch_every_indicator_off():
    known = X.dropna()
    model, new = fit(known[["city"]], y[known.index]), pd.DataFrame({"city": ["Oslo", None, ""]})
    assert (encode(model, new) < 0).all()
    assert np.ptp(model.predict_proba(new), axis=0).max() == 0


@pytest.mark.parametrize("column", ["income", "city", "joined"])
def test_absence_is_learnt_in_every_kind_of_column(column):
    (table, _), (new, _) = raw_table(2000), raw_table(2000, seed=1)
    assert fit(table, table[column].isna(), n_estimators=10).score(new, new[column].isna()) > 0.995


def test_time_parts_match_the_calendar():
    moments = [datetime(2024, 2, 29, 18, 30), datetime(1969, 12, 31, 23), datetime(1, 1, 1), datetime(9999, 12, 31)]
    expected = [
        ((m - datetime(1970, 1, 1)) / timedelta(1), m.timetuple().tm_yday, m.day, m.weekday(), m.hour + m.minute / 60)
        for m in moments
    ]
    np.testing.assert_allclose(time_cells(pa.array([*moments, None])).T, [*expected, [np.nan] * 5])
    np.testing.assert_array_equal(time_cells(pa.array([date(1, 1, 1)])).T, expected[2:3])
    elsewhere = moments[0].replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=9)))
    np.testing.assert_allclose(time_cells(pa.array([elsewhere])).T, expected[:1])


def test_a_weekly_pattern_carries_into_the_future():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1200)})
    weekend = days.day.dt.day_of_week >= 5
    assert fit(days[:1000], weekend[:1000], n_estimators=20).score(days[1000:], weekend[1000:]) > 0.97


def test_many_levels_and_identifiers_are_bounded():
    random = np.random.default_rng(0)
    level = np.where(
        random.uniform(size=30_000) < 0.5, random.integers(10, size=30_000), random.integers(5000, size=30_000)
    )
    table, labels = pd.DataFrame({"level": level.astype(str), "id": np.arange(30_000).astype(str)}), level < 5
    model = fit(table, labels, level_statistics=0)
    assert [len(column.levels) for column in model.forest_.schema.columns] == [100, 0]
    assert model.forest_.encoder.width == 100
    assert model.score(table.assign(id="new"), labels) == 1


@pytest.mark.parametrize("n_pieces", [2, 9])
def test_levels_past_the_count_limit_do_not_depend_on_the_pieces(monkeypatch, n_pieces):
    monkeypatch.setattr(categories, "MOST_LEVELS", 300)
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"level": random.zipf(1.5, 6000).astype(str), "x": random.normal(size=6000)})
    table, schema = read_training_features(frame, None)

    def levels(pieces):
        first, *rest = (summarise(make_batch(table.take(rows), Labels([0], rows * 0), None), schema) for rows in pieces)
        summary = sum(rest, first)
        assert not summary.levels[0].complete
        encoder, fitted = fit_encoder(summary, schema, Options(max_categories=20))
        return fitted.columns[0].levels, encoder.centres.tolist()

    whole = levels([np.arange(6000)])
    assert whole[0][:3] == ("1", "2", "3")
    assert levels(np.array_split(random.permutation(6000), n_pieces)) == whole


def test_columns_are_matched_by_name_and_checked_by_kind():
    model = fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X.iloc[:, ::-1].assign(extra=b"")), model.predict_proba(X))
    np.testing.assert_array_equal(
        model.predict_proba(X[:1].assign(city=np.nan, joined=np.nan)),
        model.predict_proba(X[:1].assign(city=None, joined=None)),
    )
    for table, message in (
        (X.drop(columns="city"), "no column 'city'"),
        (X.assign(age="old"), "'age' is read as a number, but 'old' is not"),
        (X.assign(seen=3), "'seen' is int64, but the model learnt it as a timestamp"),
        (np.zeros((1, 14)), "needs a table with the columns"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(table)


@pytest.mark.parametrize(("cells", "message"), [([1, "a"], "mixes types"), ([b"a", b"b"], "cannot be a feature")])
def test_unusable_columns_are_named(cells, message):
    with pytest.raises(InputError, match=f"'odd' .*{message}"):
        fit(pd.DataFrame({"odd": cells}), [0, 1])


def test_balanced_weights_are_scikit_learns():
    labels, weights = np.arange(90) % 9 // 4, np.linspace(1, 3, 90)
    np.testing.assert_allclose(
        fit(np.zeros((90, 1)), labels, weights, class_weight="balanced").predict_proba([[0]]), [[1 / 3] * 3], atol=1e-6
    )
    values, labels = blobs(12_000, n_classes=2)
    kept = (labels == 0) | (np.arange(12_000) % 20 == 0)
    scores = [
        balanced_accuracy_score(
            labels[~kept | (labels == 0)],
            fit(values[kept], labels[kept], max_depth=4, **how).predict(values[~kept | (labels == 0)]),
        )
        for how in (
            {},
            {"class_weight": "balanced"},
            {"sample_weight": compute_sample_weight("balanced", labels[kept])},
        )
    ]
    assert scores[0] + 0.05 < scores[1] == pytest.approx(scores[2], abs=0.01)


def test_the_encoder_is_saved_and_described(tmp_path):
    model = fit(X.assign(flat=1), y)
    model.save(tmp_path)
    loaded = load(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(X.assign(flat=2)), model.predict_proba(X.assign(flat=1)))
    facts = json.loads(json.dumps(loaded.describe().to_dict()))
    assert [column["kind"] for column in facts["columns"]] == [
        "number",
        "number",
        "category",
        "date",
        "timestamp",
        "boolean",
        "number",
    ]
    assert (facts["labels"][0], facts["classes"], facts["options"]["n_estimators"]) == ("churn", ["no", "yes"], 5)
    assert facts["leaves"] == (model.apply(X.assign(flat=1)).max(axis=0) + 1).tolist()
    assert "flat    number     unused" in str(loaded.describe())
