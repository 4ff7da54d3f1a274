"""The short suite that also runs on Spark 3.5 and through Spark Connect."""

import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import functions as F
from support import assert_close, blobs, fit, id_table, probabilities, raw_table, vector_frame

import spark_rotforest.sklearn as local
from spark_rotforest import (
    InputError,
    RotationBlendClassifier,
    RotationForestClassificationModel,
    RotationForestClassifier,
    RotationForestRegressor,
    compare,
    load,
)
from spark_rotforest.core.data.schema import matrix_schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.learners import members
from spark_rotforest.core.training import holdout
from spark_rotforest.ml.driver import batch_sizes, training
from spark_rotforest.ml.platform.sessions import keeping_settings
from spark_rotforest.ml.transport import shipping
from spark_rotforest.ml.transport.routing import task_addresses

X, y = blobs()
EXPECTED = fit(X, y).predict_proba(X)


@pytest.fixture(scope="module")
def frame(spark):
    return vector_frame(spark, X, y * 1.0)


@pytest.fixture(scope="module")
def model(frame):
    return RotationForestClassifier(numTrees=5).fit(frame)


def test_vectors(model, frame):
    np.testing.assert_array_equal(probabilities(model.transform(frame)), EXPECTED)


def test_raw_columns_past_the_row_budget(spark, tmp_path):
    table, labels = raw_table()
    table["wall"] = table.seen.dt.tz_localize(None)
    table.assign(churn=labels).to_parquet(tmp_path / "in.parquet", coerce_timestamps="us")
    frame = spark.read.parquet(str(tmp_path / "in.parquet"))
    model = RotationForestClassifier(featuresCols=list(table), labelCol="churn", numTrees=5, maxRowsPerTree=100).fit(
        frame
    )
    np.testing.assert_array_equal(
        probabilities(model.transform(frame)), fit(table, labels, max_rows_per_tree=100).predict_proba(table)
    )


@pytest.mark.parametrize(("long_rows", "budget"), [(10**5, None), (1000, None), (1000, 2000)])
def test_level_statistics_and_tuning_do_not_depend_on_the_partitions(spark, monkeypatch, long_rows, budget):
    monkeypatch.setattr(holdout, "LONG_ROWS", long_rows)  # from which rows are spared
    table, labels = id_table(6000)
    frame = spark.createDataFrame(table.assign(label=labels)).repartition(1 if budget else 5)
    model = RotationForestClassifier(featuresCols=list(table), numTrees=6, maxRowsPerTree=budget).fit(frame)
    twin = fit(table, labels, n_estimators=6, max_rows_per_tree=budget)
    assert any(each.sources[1:] for each in twin.forest_.encoder.tables)
    assert model.validation == twin.validation_ != {}
    np.testing.assert_array_equal(
        probabilities(model.transform(spark.createDataFrame(table[:200]))), twin.predict_proba(table[:200])
    )


def test_a_blend_past_the_row_budget(spark, monkeypatch):
    monkeypatch.setattr(holdout, "LONG_ROWS", 1000)
    values, labels = blobs(3000)
    frame = vector_frame(spark, values, labels).coalesce(1)
    model = RotationBlendClassifier(numTrees=4, maxRowsPerTree=1000).fit(frame)
    twin = local.RotationBlendClassifier(4, max_rows_per_tree=1000, random_state=0).fit(values, labels)
    assert len(model.describe().blend.rounds) == 3
    np.testing.assert_array_equal(probabilities(model.transform(frame)), twin.predict_proba(values))
    with pytest.raises(InputError, match="cannot be updated"):
        model.update(frame)


def test_what_is_too_large_for_one_message_goes_in_pieces_or_as_a_file(frame, monkeypatch):
    monkeypatch.setattr(training, "FETCH_BYTES", 1500)
    monkeypatch.setattr(members, "largest_tree_bytes", lambda *_: 600)
    monkeypatch.setattr(shipping, "LARGEST_IN_CLOSURE", 0)
    model = RotationForestClassifier(numTrees=5).fit(frame)
    np.testing.assert_array_equal(probabilities(model.transform(frame)), EXPECTED)


def test_a_regressor_updates_explains_and_evaluates(frame):
    model = RotationForestRegressor(numTrees=3, spreadCol="spread", contributionsCol="why").fit(frame).update(frame)
    twin = local.RotationForestRegressor(3, random_state=0).fit(X, y).partial_fit(X, y)
    rows = model.transform(frame).collect()
    np.testing.assert_array_equal([(row.prediction, row.spread) for row in rows], np.transpose(twin.predict(X, True)))
    assert rows[0].why.base + sum(rows[0].why.columns.values()) == pytest.approx(rows[0].prediction)
    assert_close(model.evaluate(frame).to_dict(), twin.evaluate(X, y).to_dict())


def test_a_comparison_keeps_its_folds(frame, tmp_path):
    settings = {"n_repeats": 1, "n_folds": 2, "n_trees": 2}
    expected = local.compare({"blobs": (X, y)}, **settings).to_dict()
    for _ in range(2):
        assert compare({"blobs": frame}, checkpoint=str(tmp_path), **settings).to_dict() == expected
    assert len(list(tmp_path.glob("folds/*/part-*"))) == 1


def test_each_address_reaches_its_own_task(spark):
    rows = spark.createDataFrame([(address,) for address in task_addresses(37)], "task int")
    assert dict(rows.repartition(37, "task").select(F.spark_partition_id(), "task").collect()) == dict(
        enumerate(task_addresses(37))
    )


def test_saving_and_overwriting(model, frame, tmp_path):
    path = str(tmp_path / "model")
    fit(X, y, n_estimators=1).save(path)
    assert RotationForestClassificationModel.load(path).getNumTrees == 1
    with pytest.raises(InputError, match="overwrite"):
        model.save(path)
    model.copy().setThresholds([0.9, 0.1, 0.1]).write().overwrite().save(path)
    assert len(list((tmp_path / "model").rglob("part-*"))) == 2
    np.testing.assert_array_equal(
        probabilities(RotationForestClassificationModel.load(path).transform(frame)), EXPECTED
    )
    np.testing.assert_array_equal(load(path).predict(X), (EXPECTED / [0.9, 0.1, 0.1]).argmax(axis=1))
    for n_trees in (3, 4):
        RotationForestClassifier(numTrees=n_trees).write().overwrite().save(str(tmp_path / "estimator"))
    assert RotationForestClassifier.load(str(tmp_path / "estimator")).getNumTrees() == 4


def test_tuning_a_pipeline(frame, tmp_path):
    forest = RotationForestClassifier(numTrees=5)
    grid, evaluator = ParamGridBuilder().addGrid(forest.maxDepth, [None]).build(), MulticlassClassificationEvaluator()
    tuned = CrossValidator(
        estimator=Pipeline(stages=[forest]), estimatorParamMaps=grid, evaluator=evaluator, numFolds=2
    ).fit(frame)
    tuned.bestModel.save(str(tmp_path / "best"))
    np.testing.assert_array_equal(probabilities(PipelineModel.load(str(tmp_path / "best")).transform(frame)), EXPECTED)


def test_a_stream_scores_as_a_batch_does(spark, model, frame, tmp_path):
    frame.write.parquet(str(tmp_path / "in"))
    batch = model.transform(spark.read.parquet(str(tmp_path / "in"))).collect()
    assert sorted(tuple(row.probability) for row in batch) == sorted(map(tuple, EXPECTED))
    stream = spark.readStream.schema(frame.schema).option("maxFilesPerTrigger", 1).parquet(str(tmp_path / "in"))
    writer = model.transform(stream).writeStream.trigger(availableNow=True)
    writer.start(str(tmp_path / "out"), "parquet", checkpointLocation=str(tmp_path / "state")).awaitTermination()
    assert sorted(map(tuple, probabilities(spark.read.parquet(str(tmp_path / "out"))))) == sorted(map(tuple, EXPECTED))


def test_the_input_is_read_once_and_nothing_is_left(spark, tmp_path):
    folder = str(tmp_path)

    def counted(batches):
        Path(folder, uuid.uuid4().hex).touch()
        yield from batches

    rows = spark.range(400, numPartitions=1).mapInArrow(counted, "id long").where("rand() < 0.8")
    rows = rows.select((F.col("id") / 8).cast("string").alias("x"), (F.col("id") > 200).alias("label"))
    model = RotationForestClassifier(featuresCols=["x"], numTrees=2).fit(rows)
    assert model.evaluate(rows).metrics["accuracy"] > 0.98
    assert (len(list(tmp_path.iterdir())), spark.catalog.listTables()) == (2, [])


def test_a_filter_on_the_prediction_scores_once_and_others_reach_the_scan(spark, tmp_path, capsys):
    table = raw_table()[0][["age", "income"]]
    table.to_parquet(tmp_path / "in.parquet")
    fit(table, table.age > 50).save(tmp_path / "model")
    scored = RotationForestClassificationModel.load(str(tmp_path / "model")).transform(
        spark.read.parquet(str(tmp_path / "in.parquet"))
    )
    scored.where("prediction and age > 30").explain()
    plan = capsys.readouterr().out
    assert (plan.count("ArrowEvalPython"), "GreaterThan(age,30)" in plan) == (1, True)


@pytest.mark.parametrize("budget", [None, 100])
def test_a_time_limit_gives_the_start_of_the_plain_forest(frame, budget):
    model = RotationForestClassifier(numTrees=6, timeLimit=1e4, maxRowsPerTree=budget).fit(frame.coalesce(1))
    np.testing.assert_array_equal(
        model.forest.predict(Table([X])), fit(X, y, n_estimators=6, max_rows_per_tree=budget).predict_proba(X)
    )


def test_a_cluster_that_compresses_its_output_still_saves(spark, model, tmp_path):
    with keeping_settings(spark, ["mapreduce.output.fileoutputformat.compress"]):
        spark.conf.set("mapreduce.output.fileoutputformat.compress", "true")
        model.save(str(tmp_path))
    np.testing.assert_array_equal(load(tmp_path).predict_proba(X), EXPECTED)


def test_wide_rows_arrive_in_small_batches(spark, monkeypatch):
    monkeypatch.setattr(batch_sizes, "_BATCH_BYTES", 80_000)
    monkeypatch.setattr(batch_sizes, "_UNBOUNDED_VERSIONS", spark.version)
    rows = spark.range(500, numPartitions=1).select(F.array_repeat(F.lit(1.0), 99).alias("features"))
    with batch_sizes.bounded_batches(rows, matrix_schema(99)):
        sizes = rows.mapInArrow(
            lambda batches: (pa.record_batch({"n": [len(each)]}) for each in batches), "n long"
        ).collect()
    assert ([row.n for row in sizes], spark.conf.get(batch_sizes.BATCH_ROWS)) == ([100] * 5, "10000")
