"""Files as people have them give the forest and the scores of the clean table."""

import gzip
import json
import unicodedata
from pathlib import Path

import arff
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from support import blobs, fit, raw_table

from spark_rotforest import load
from spark_rotforest.ml.platform.sessions import keeping_settings
from spark_rotforest.tables import reading

X, y = raw_table()
TABLE = X.assign(churn=y)
LOCAL = fit(X, y)
CLEAN = TABLE.to_csv(index=False)
TRAIN = "train --label churn --model model --num-trees 5 --holdout 0 --input"
PREDICT = "predict --model local --output out.parquet --overwrite --input"


@pytest.fixture(autouse=True)
def local(tmp_path):
    LOCAL.save(tmp_path / "local")


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def assert_scores(rows=slice(None)):
    np.testing.assert_array_equal(pd.read_parquet("out.parquet").iloc[:, -2:], LOCAL.predict_proba(X[rows]))


def assert_reads_as_clean(rotforest, *arguments):
    rotforest(TRAIN, *arguments)
    np.testing.assert_array_equal(
        load("model").forest_.packed.trees.leaf_values, LOCAL.forest_.packed.trees.leaf_values
    )
    rotforest(PREDICT, *arguments)
    assert_scores()


def dated(spelling):
    return TABLE.assign(joined=pd.to_datetime(TABLE.joined).dt.strftime(spelling))


FILES = {
    "european.csv": "\ufeffKunden;;;\r\n\r\n"
    + dated("%d.%m.%Y").to_csv(index=False, sep=";", decimal=",", na_rep="NA", lineterminator="\r\n")
    + ";;;;;;\r\n",
    "shouting.TSV": dated("%m/%d/%y")
    .rename(columns=lambda name: f" {name.upper()} ")
    .to_csv(index=False, sep="\t", na_rep="?"),
    "mac [1].csv.gz": gzip.compress(
        unicodedata.normalize("NFD", dated("%d %b %Y").to_csv(lineterminator="\r")).encode()
    ),
    "records.jsonl": dated("%Y-%m-%d").to_json(orient="records", lines=True, date_format="iso"),
}


@pytest.mark.parametrize("name", FILES)
def test_text_files(rotforest, name):
    assert_reads_as_clean(rotforest, write(name, FILES[name]))


def test_a_folder_and_a_glob_keep_the_order_of_their_files(rotforest):
    for name, rows in (("a", slice(30)), ("b", slice(30, 200)), ("c", slice(200, None))):
        write(f"parts/{name}.csv", TABLE[rows].to_csv(index=False))
    assert_reads_as_clean(rotforest, "parts")
    rotforest(PREDICT, "parts/[ab].csv")
    assert_scores(slice(200))
    write("parts/d.csv", TABLE.iloc[:, ::-1].to_csv(index=False))
    assert "header of" in rotforest(PREDICT, "parts", status=2)


def test_a_partitioned_folder_gives_its_column(rotforest):
    for label, rows in TABLE.groupby("churn"):
        Path("parts").mkdir(exist_ok=True)
        write(f"parts/churn={label}/part.csv", rows.drop(columns="churn").to_csv(index=False))
    rotforest(TRAIN, "parts")
    np.testing.assert_array_equal(load("model").predict_proba(X), LOCAL.predict_proba(X))


def test_a_large_file_is_parsed_in_pieces_under_the_user_s_setting(rotforest, monkeypatch, spark):
    monkeypatch.setattr(reading, "_WORTH_SPLITTING", 0)
    with keeping_settings(spark, [setting := "spark.sql.files.maxPartitionBytes"]):
        spark.conf.set(setting, size := str(len(CLEAN) // 3 + 1))
        rotforest(PREDICT, write("large.csv", CLEAN), "--output", "parts")
        monkeypatch.setattr(reading, "_WORTH_SPLITTING", 10**9)
        rotforest(PREDICT, "large.csv", "--output", "whole")
        assert spark.conf.get(setting) == size
    parts, whole = (
        [pd.read_parquet(file) for file in sorted(Path(name).glob("part-*"))] for name in ("parts", "whole")
    )
    assert (len(parts), len(whole)) == (3, 1)
    np.testing.assert_array_equal(pd.concat(parts).iloc[:, -2:], LOCAL.predict_proba(X))


def test_nanosecond_timestamps(rotforest):
    table = TABLE.assign(seen=X.seen.dt.as_unit("ns"), wall=X.seen.dt.tz_localize(None).dt.as_unit("ns"))
    table.to_parquet("in.parquet", version="2.6")
    rotforest(PREDICT, "in.parquet")
    assert_scores()
    assert pd.read_parquet("out.parquet").wall.tolist() == table.wall.tolist()


def test_skipped_files_are_named_and_a_delta_table_is_not_read_as_parquet(rotforest):
    write("parts/a.csv", CLEAN), write("parts/_late.csv", CLEAN), write("parts/_SUCCESS", "")
    said = rotforest(PREDICT, "parts")
    assert ("_late.csv" in said, "_SUCCESS" in said) == (True, False)
    Path("lake/delta/_delta_log").mkdir(parents=True)
    TABLE.to_parquet("lake/delta/part-0.parquet")
    for name in ("lake/delta", "lake/delta/*.parquet", "lake"):
        assert "Delta table" in rotforest(PREDICT, name, status=2)


def test_a_row_number_totals_and_label_spellings_change_nothing(rotforest):
    table = TABLE.assign(id=[f"{row:,}" for row in range(901, 1141)], churn=y.mask(X.age < 30, y.str.title()))
    totals = f"{X.age.sum()},{X.income.sum():.2f},,,,,,Total\n{X.age.mean():.1f},,,,,,,Mean\n"
    said = rotforest(TRAIN, write("in.csv", table.to_csv(index=False) + totals), "--decimal", ".")
    for words in ("--include keeps it", "last 2 rows of", "'No' as 'no'", "240 rows", "2 classes"):
        assert words in said
    np.testing.assert_array_equal(load("model").predict_proba(X), LOCAL.predict_proba(X))
    rotforest("evaluate --input in.csv --model model --metrics-only --json out.json")
    assert json.loads(Path("out.json").read_text())["metrics"]["accuracy"] == LOCAL.score(X, y)


def test_a_typed_row_number_is_left_out_unless_included_and_a_week_is_kept(rotforest):
    TABLE[["churn"]].assign(
        id=range(240), row=range(240), week=range(240), code=pd.Categorical(["1.1", "2.5"] * 120)
    ).to_parquet("in.parquet")
    rotforest(TRAIN, "in.parquet", "--include", "row")
    assert [(each["name"], each["kind"]) for each in load("model").describe().columns] == [
        ("row", "number"),
        ("week", "number"),
        ("code", "category"),
    ]


def test_orc_and_a_catalog_table(rotforest, spark, tmp_path):
    TABLE.to_parquet("in.parquet", coerce_timestamps="us")
    spark.read.parquet(str(tmp_path / "in.parquet")).write.saveAsTable(
        "customers", format="orc", path=str(tmp_path / "orc")
    )
    assert_reads_as_clean(rotforest, "orc")
    rotforest(PREDICT, "customers", "--format", "table")
    assert_scores()
    assert "being read" in rotforest(PREDICT, "customers", "--format", "table", "--output", "orc", status=2)
    spark.sql("drop table customers")
    assert "no table customers" in rotforest(PREDICT, "customers", "--format", "table", status=2)


def test_arff_keeps_its_declared_types_and_names_its_label(rotforest):
    table = X[["income", "city"]].assign(doors=(X.age % 3).astype(str), churn=y)
    attributes = [(name, "REAL" if name == "income" else sorted(table[name].dropna().unique())) for name in table]
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    rotforest(
        TRAIN.replace("--label churn", ""),
        write("in.arff", arff.dumps({"relation": "r", "attributes": attributes, "data": rows})),
    )
    np.testing.assert_array_equal(load("model").predict_proba(table), fit(table.iloc[:, :3], y).predict_proba(table))


def test_libsvm_of_any_width(rotforest):
    values, labels = blobs()
    values = np.maximum(values, 0).round(3)
    dump_svmlight_file(values, labels, "in.libsvm", zero_based=False)
    rotforest(TRAIN.replace("--label churn", ""), "in.libsvm")
    for line, row in (("0 2:1.5", [0, 1.5, 0, 0, 0, 0, 0]), ("0 7:2 9:1", [0, 0, 0, 0, 0, 0, 2])):
        rotforest(PREDICT, write("new.svm", line), "--model", "model", "--output", "out.csv")
        np.testing.assert_allclose(pd.read_csv("out.csv").iloc[:, -3:], fit(values, labels).predict_proba([row]))


@pytest.mark.parametrize("output", ["out.csv", "out.tsv.gz", "out.jsonl"])
def test_columns_pass_through_as_they_came(rotforest, output):
    extra = {"id": ["007", "1e3", "1.50"], "note": ['two\nlines, "quoted"', " NA ", "?"]}
    rotforest(PREDICT, write("in.csv", TABLE[:3].assign(**extra).to_csv(index=False)), "--output", output)
    if output == "out.jsonl":
        scores = pd.DataFrame(map(json.loads, Path(output).read_text().splitlines()))
    else:
        scores = pd.read_csv(output, sep="\t" if "tsv" in output else ",", dtype=str, keep_default_na=False)
    assert scores[list(extra)].to_dict("list") == extra


def test_one_row_is_read_as_the_model_learnt_it(rotforest):
    table = pd.DataFrame({"zip": ["007", "7", "NA", "x"] * 20, "size": 1.0, "day": pd.Timestamp("2024-01-01")})
    fit(table, np.arange(80) % 4).save("zips")
    for label, code in ((0, "007"), (2, "NA")):
        said = rotforest(PREDICT, write("one.csv", f"zip,size,day\n{code},,\n"), "--model", "zips")
        assert pd.read_parquet("out.parquet").prediction.tolist() == [label]
    assert "Missing cells: 2 (size 1, day 1)\nUnseen categories: 0" in said
    assert "Unseen categories: 1 (zip 1)" in rotforest(
        PREDICT, write("one.csv", "zip,size,day\n8,1,2024-01-01"), "--model", "zips"
    )


def test_a_header_alone_scores_to_a_header(rotforest):
    assert "Wrote 0 scored rows" in rotforest(
        PREDICT, write("in.csv", TABLE[:0].to_csv(index=False)), "--output", "out.csv"
    )
    assert list(pd.read_csv("out.csv")) == [*TABLE, "prediction", "probability_no", "probability_yes"]


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_missing_markers_and_categories_are_remembered(rotforest, name):
    table = pd.DataFrame({"income": X.income.fillna(-999.0), "grade": (X.age % 3) * 1.0, "churn": y})
    table.to_csv(name, index=False) if name == "in.csv" else table.to_parquet(name)
    rotforest(TRAIN, name, "--missing", "-999", "--categorical", "grade")
    said = rotforest(PREDICT, name, "--model", "model")
    assert f"Missing cells: {X.income.isna().sum()} (income" in said
    assert "Unseen categories: 0" in said
    model, written = load("model"), pd.read_parquet("out.parquet").iloc[:, -2:]
    for rows in (table, table.assign(income=X.income)):
        np.testing.assert_array_equal(model.predict_proba(rows), written)


def test_a_model_trained_on_decimal_commas_doubts_a_point(rotforest):
    rotforest(TRAIN, write("in.tsv", TABLE[["income", "churn"]].to_csv(index=False, sep="\t", decimal=",")))
    assert "--decimal" in rotforest(PREDICT, write("new.tsv", "income\tnote\n1.234\tx\n"), "--model", "model", status=2)


def test_one_common_text_or_mostly_gaps_is_no_identifier(rotforest):
    own = pd.Series([f"u{row}" for row in range(30_000)]).where(np.arange(30_000) % 5 == 0)
    table = pd.DataFrame({"referrer": own.fillna("direct"), "refund": own, "churn": own.isna()})
    assert "Left out" not in rotforest(TRAIN, write("in.csv", table.to_csv(index=False)))


def test_train_says_what_it_made_of_each_column(rotforest):
    ids = {"name": [f"n{row}" for row in range(240)], "code": [f"{row:05d}" for row in range(240)], "blank": None}
    said = rotforest(TRAIN, write("in.csv", TABLE.assign(**ids).to_csv(index=False)), "--categorical", "age")
    rows = {line.split()[0]: line.split()[1:3] for line in said.splitlines() if line.startswith("  ")}
    assert [rows[name][0] for name in X] == ["category", "number", "category", "date", "timestamp", "boolean"]
    assert [rows[name] for name in ids] == [["an", "identifier:"], ["an", "identifier:"], ["empty"]]
    assert list(load("model").feature_names_in_) == list(X)
    assert json.loads(rotforest("describe --model model --json"))["classes"] == ["no", "yes"]


def with_cell(column, text):
    return (
        TABLE.astype(object)
        .assign(**{column: lambda table: table[column].mask(table.index == 4, text)})
        .to_csv(index=False)
    )


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (
            TABLE.assign(joined="01/02/2024").to_csv(index=False),
            "column 'joined': '01/02/2024' may have",
            "--date-order day-first",
        ),
        (TABLE.assign(income="1,234").to_csv(index=False), "column 'income': the mark in '1,234'", "--decimal ."),
        (with_cell("income", "unknown"), "column 'income': 'unknown' is not a plain number", "--missing unknown"),
        (with_cell("joined", "2024-02-30"), "column 'joined': '2024-02-30' is not a real date", "--missing 2024-02-30"),
        (TABLE.assign(income="$" + X.age.astype(str)).to_csv(index=False), "column 'income': '$", "--exclude income"),
        (CLEAN + "Total,1\n", "line 242: the row 'Total,1'", "--skip-ragged"),
        (CLEAN.replace("member", "age", 1), "more than one column 'age'", "--number-duplicates"),
        (
            TABLE.assign(income=["987", "1.234", "5.000"] * 80).to_csv(index=False, sep="\t"),
            "the mark in",
            "--decimal ,",
        ),
        (
            TABLE.assign(joined=["06/01/45", "03/25/00", "01/01/75"] * 80).to_csv(index=False),
            "another century",
            "--first-year 1930",
        ),
        (CLEAN.encode("cp1252"), "the text is not utf-8", "--encoding cp1252"),
    ],
    ids=["date", "mark", "word", "impossible", "currency", "ragged", "duplicate", "thousands", "century", "encoding"],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(rotforest, content, message, remedy):
    error = rotforest(TRAIN, write("in.csv", content), status=2)
    assert ("in.csv" in error, message in error, remedy.split()[0] in error) == (True, True, True), error
    assert "240 rows" in rotforest(TRAIN, "in.csv", *remedy.split())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", "", "is empty"),
        ("in.csv", "age,churn\n", "no rows"),
        ("in.csv", with_cell("churn", "NA"), "'churn' is null or NaN in 1 row"),
        ("in.jsonl", '{"age": 1, "churn": 2}\n{"age": 1,\n', "in.jsonl, line 2"),
        ("in.xlsx", "PK", "save it as CSV"),
        ("in.dat", CLEAN, "--format"),
        ("in.arff", "@relation r\n@attribute a {x}\n@data\ny\n", "line 4"),
    ],
    ids=["empty", "header", "label", "json", "workbook", "extension", "arff"],
)
def test_unusable_files_name_the_cause(rotforest, name, content, message):
    assert message in rotforest(TRAIN, write(name, content), status=2)
