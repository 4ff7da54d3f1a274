"""A cell means the same however a DataFrame holds it."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score
from support import ROOT, blobs, fit, raw_table

from spark_rotforest import DataWarning, InputError, load
from spark_rotforest.sklearn import RotationForestMultiLabelClassifier

pytestmark = pytest.mark.filterwarnings("error::spark_rotforest.DataWarning")

X, y = raw_table()
MODEL = fit(X, y)


def kinds(model):
    return [column["kind"] for column in model.describe().columns]


def level_model(levels, **options):
    """It predicts the index of a row's level."""
    return fit(pd.DataFrame({"code": pd.Series(levels * 30)}), list(range(len(levels))) * 30, **options)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize(("dates", "mark"), [("%Y-%m-%d", "."), ("%d.%m.%Y", ",")])
def test_text_that_spells_dates_or_fractions_is_read_as_such(convert, dates, mark, caplog, tmp_path):
    texts = X.assign(
        joined=pd.to_datetime(X.joined).dt.strftime(dates),
        seen=X.seen.astype(str),
        income=[str(value).replace("nan", "?").replace(".", mark) for value in X.income],
    )
    fit(convert(texts), y).save(tmp_path)
    assert "'joined' is text, and is read as a date" in caplog.text
    for model, table in ((load(tmp_path), texts), (load(tmp_path), X), (MODEL, texts)):
        np.testing.assert_array_equal(model.predict_proba(table), MODEL.predict_proba(X))


@pytest.mark.parametrize("cells", [["1", "20", "007"], pd.Categorical(["0.5", "1.5", "2.5"]), ["NA", "EU", "?"]])
def test_codes_stay_categories(cells):
    model = fit(pd.DataFrame({"code": cells}), [0, 1, 2], leaf_smoothing=0)
    assert (kinds(model), model.predict(pd.DataFrame({"code": cells})).tolist()) == (["category"], [0, 1, 2])


@pytest.mark.parametrize(
    "cells", [["250.0", "250.00", "401.9"], ["001.1", "250.1"], ["0.5", "1.5", "low"], ["01/02/2024", "03/04/2024"]]
)
def test_doubtful_text_stays_a_category_with_a_warning(cells):
    with pytest.warns(DataWarning, match="'code' looks like"):
        assert kinds(level_model(cells)) == ["category"]


def test_a_date_order_and_a_century_are_remembered():
    born = pd.Series(pd.date_range("1940-01-01", "2005-01-01", 300).normalize())
    model = fit(pd.DataFrame({"born": born.dt.strftime("%d/%m/%Y")}), born.dt.year > 1970)
    expected = model.predict_proba(pd.DataFrame({"born": [pd.Timestamp("1945-01-06")]}))
    np.testing.assert_array_equal(model.predict_proba({"born": "06/01/45"}), expected)
    with pytest.raises(InputError, match=r"'joined'.*day or its month first"):
        MODEL.predict(X.assign(joined="06/01/2023"))


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        (["gold", "Zürich"], ["Gold ", "zu\N{COMBINING DIAERESIS}rich"]),
        (["007", "012"], [7, 12]),
        (["1.0", "2.50"], [1, 2.5]),
        (["12345678901", "12345678902"], [12345678901.0, 12345678902.0]),
        (["007", "8"], [Decimal("7.00"), Decimal("8.00")]),
        (["FALSE", "TRUE"], [False, True]),
        (["aB", "Ab", "x"], ["aB", "Ab", "X"]),
    ],
)
def test_a_level_is_matched_in_another_spelling(levels, cells):
    assert level_model(levels).predict(pd.DataFrame({"code": cells})).tolist() == list(range(len(cells)))


@pytest.mark.parametrize(
    ("levels", "options", "cell"),
    [
        (["aB", "Ab"], {}, "ab"),
        (["007", "x"], {}, "7"),
        (["07", "007"], {}, 7),
        (["gold", "x"], {"match_levels": False}, "Gold"),
    ],
)
def test_a_doubtful_match_is_new_and_says_so(levels, options, cell):
    model = level_model(levels, **options)
    with pytest.warns(DataWarning, match="Most values in column 'code' are new"):
        evaluation = model.evaluate(pd.DataFrame({"code": [cell, cell]}), [0, 1], explain=False)
    assert evaluation["unseen"] == {"code": 2}
    assert "Unseen categories" in str(evaluation)


def test_a_rare_level_is_not_taken_for_a_common_one():
    table = pd.DataFrame({"code": ["ab"] * 50 + ["x"] * 50 + ["AB"]})
    model = fit(table, table.code == "ab", max_categories=2)
    assert model.evaluate(table, table.code == "ab", explain=False)["unseen"] == {"code": 1}


@pytest.mark.parametrize(
    "make",
    [
        lambda age: pd.cut(age, [0, 50, 99]),
        lambda age: pd.cut(age, [0, 50, 99]).astype("interval"),
        lambda age: pd.to_timedelta(age, "D"),
        lambda age: pd.to_datetime(age + 1900, format="%Y").dt.to_period("Y"),
        lambda age: age.map(lambda each: Decimal("Infinity") if each > 50 else Decimal(int(each))),
        lambda age: age.astype(object).mask(age > 50, "?"),
        lambda age: age.map(lambda each: "old" if each > 50 else 1).astype("category"),
    ],
)
def test_whatever_pandas_makes_is_learnt(make):
    table = make(X.age).to_frame()
    assert fit(table, X.age > 50).score(table, X.age > 50) == 1


@pytest.mark.parametrize("labels", [pd.qcut(X.age, 2), X.seen, X.age.astype(object).mask(X.member, "x")])
def test_a_label_that_cannot_be_classes_is_refused_by_name(labels):
    with pytest.raises(InputError, match=f"'{labels.name}' holds .*astype"):
        fit(X, labels)


@pytest.mark.parametrize("gap", [pd.NA, None, pd.NaT, Decimal("NaN"), Decimal("Infinity"), np.ma.masked])
def test_every_way_to_say_missing_in_an_array(gap):
    values, labels = blobs()
    values[::7, 0] = np.nan
    cells = (
        np.ma.masked_invalid(values)
        if gap is np.ma.masked
        else np.where(np.isnan(values), np.array(gap, object), values)
    )
    np.testing.assert_array_equal(fit(cells, labels).predict_proba(cells), fit(values, labels).predict_proba(values))


def test_records_are_scored():
    expected, records = MODEL.predict_proba(X[:30]), X[:30].to_dict("records")
    for rows in (records, X[:30].to_dict("list")):
        np.testing.assert_array_equal(MODEL.predict_proba(rows), expected)
    for row in (records[0], X.iloc[0]):
        np.testing.assert_array_equal(MODEL.predict_proba(row), expected[:1])


def test_a_command_s_markers_apply_in_python():
    model, gappy = load(ROOT / "tests/golden/v1/trained_by_command"), X.assign(wall=X.seen, income=np.nan)
    for marker in (-999, -999.0, "-999"):
        np.testing.assert_array_equal(model.predict_proba(gappy.assign(income=marker)), model.predict_proba(gappy))


def test_names_that_are_not_strings_are_matched():
    values, labels = blobs()
    table = pd.DataFrame(values)
    model = fit(table, labels)
    np.testing.assert_array_equal(model.predict_proba(table.iloc[:, ::-1].assign(extra=1)), model.predict_proba(values))
    with pytest.raises(InputError, match="another position"):
        model.predict(table.rename(columns=lambda name: name + 1))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("id", range(1, 241)),
        ("CustomerID", range(7, 7000, 7)),
        ("n", range(240)),
        ("customerid", range(9, 9000, 9)),
        ("order_no", range(5, 90_000, 99)),
    ],
)
def test_a_row_number_draws_a_warning(name, cells):
    with pytest.warns(DataWarning, match=f"'{name}' seems only to number"):
        fit(X.assign(**{name: cells[:240]}), y)


@pytest.mark.parametrize("name", ["year", "week_number", "amountpaid", "num_words", "price_index"])
def test_a_time_or_an_amount_draws_none(name):
    assert fit(X.assign(**{name: np.arange(240) * (1 if name[0] in "yw" else 7)}), y).n_features_in_ == 7


def test_a_table_without_variation_gives_the_priors_with_a_warning():
    with pytest.warns(DataWarning, match="No column varies"):
        assert fit(np.ones((4, 2)), [0, 1, 1, 1]).predict_proba([[1, 1]]).tolist() == [[0.25, 0.75]]


def test_predicting_many_classes_takes_bounded_memory():
    values = np.random.default_rng(0).normal(size=(50_000, 2))
    model = fit(values[:4000], np.arange(4000) % 2000, n_estimators=1)
    expected = model.predict_proba(values[:500]).argmax(axis=1)
    tracemalloc.start()
    found, peak = model.predict(values), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    np.testing.assert_array_equal(found[:500], expected)


def test_two_labels_are_scored_by_auc():
    values = blobs()[0]
    model = RotationForestMultiLabelClassifier(10, random_state=0)
    assert cross_val_score(model, values, values[:, :2] > 0, scoring="roc_auc", error_score="raise").min() > 0.9


def test_labels_in_another_case_are_the_same_classes():
    model, shouted = fit(X, y), y.mask(X.member, y.str.upper())
    assert model.score(X, shouted) == model.evaluate(X, shouted, explain=False).metrics["accuracy"] == model.score(X, y)
    assert model.partial_fit(X, shouted).classes_.tolist() == ["no", "yes"]


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.to_records(index=False),
        lambda table: table.to_dict(),
        lambda table: list(table.itertuples()),
        lambda table: [row for _, row in table.iterrows()],
        lambda table: [row | {"age": str(row["age"])} if row["member"] else row for row in table.to_dict("records")],
    ],
)
def test_other_named_rows_are_matched_by_name(convert):
    table = X[["age", "income", "member"]]
    model = fit(table, y)
    np.testing.assert_array_equal(model.predict_proba(convert(table.iloc[:, ::-1])), model.predict_proba(table))


def test_permuted_number_names_are_matched():
    values, labels = blobs()
    table = pd.DataFrame(values).iloc[:, ::-1]
    model = fit(table, labels)
    np.testing.assert_array_equal(model.predict_proba(pd.DataFrame(values)), model.predict_proba(table))
