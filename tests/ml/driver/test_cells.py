"""A cell means on Spark what it means locally."""

from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from pyspark.sql import functions as F
from sklearn import metrics
from support import fit, probabilities, raw_table

from spark_rotforest import (
    InputError,
    RotationForestClassificationModel,
    RotationForestClassifier,
    RotationForestEvaluator,
    load,
)

X, y = raw_table()


def frame_of(spark, table):
    return spark.createDataFrame(pa.Table.from_pandas(table, preserve_index=False))


def on_spark(local, path):
    local.save(path)
    return RotationForestClassificationModel.load(str(path))


def test_text_is_read_as_it_is_locally_and_a_dict_weighs_classes(spark, tmp_path):
    texts = X.assign(
        joined=X.joined.map(str, "ignore"),
        income=X.income.map(str).replace("nan", "?"),
        size=(X.age / 8).map(str),
        wait=X.seen - X.seen.min(),
    )
    frame = frame_of(spark, texts.assign(churn=y))
    estimator = RotationForestClassifier(
        featuresCols=list(texts), categoricalCols=["size"], labelCol="CHURN", numTrees=5, classWeight={"yes": 3}
    )
    estimator.save(str(tmp_path / "estimator"))
    model = RotationForestClassifier.load(str(tmp_path / "estimator")).fit(frame.repartition(3))
    local = fit(texts.astype({"size": "category"}), y, class_weight={"yes": 3})
    assert model.describe().columns == local.describe().columns
    np.testing.assert_array_equal(probabilities(model.transform(frame)), local.predict_proba(texts))


def test_levels_are_matched_whatever_their_type(spark, tmp_path):
    table = pd.DataFrame({name: ["007", "12345678901"] * 30 for name in "abc"} | {"d": ["gold", "tin"] * 30})
    local = fit(table, [0, 1] * 30)
    codes = spark.createDataFrame([(7, "Gold"), (12345678901, "tin ")], "a long, d string")
    codes = codes.withColumns({"b": F.col("a").cast("double"), "c": F.col("a").cast("decimal(14, 2)")})
    np.testing.assert_array_equal(
        probabilities(on_spark(local, tmp_path).transform(codes)), local.predict_proba(table[:2])
    )


def test_a_wall_clock_time_ignores_daylight_saving(spark, tmp_path):
    times = pd.DataFrame({"at": pd.date_range(datetime(2024, 3, 10), periods=48, freq="10min", unit="us")})
    local, before = fit(times, np.arange(48)), spark.conf.get("spark.sql.session.timeZone")
    times.to_parquet(tmp_path / "in.parquet")
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    try:
        scored = probabilities(
            on_spark(local, tmp_path / "model").transform(spark.read.parquet(str(tmp_path / "in.parquet")))
        )
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)
    np.testing.assert_array_equal(scored, local.predict_proba(times))


def test_slots_are_matched_by_name_and_survive_an_update(spark):
    values = np.random.default_rng(0).normal(size=(300, 6)).clip(0.2) - 0.2  # so that some vectors are sparse
    frame = frame_of(spark, pd.DataFrame(values, columns=list("abcdef")).assign(label=values[:, 0] > 0))

    def assembled(names, output="features"):
        return VectorAssembler(inputCols=list(names), outputCol=output).transform(frame.withColumn("z", F.lit(0)))

    model = RotationForestClassifier(numTrees=5).fit(assembled("abcdef", "FEATURES")).update(assembled("cabfde"))
    assert model.featureNames == list("abcdef")
    twin = fit(values, values[:, 0] > 0).partial_fit(values, values[:, 0] > 0)
    np.testing.assert_array_equal(probabilities(model.transform(assembled("fabcde"))), twin.predict_proba(values))
    with pytest.raises(InputError, match="another position"):
        model.transform(assembled("zabcde"))


def test_a_model_of_columns_refuses_an_update_by_vector(spark, tmp_path):
    model = on_spark(fit(X[["age", "member"]], y), tmp_path).setFeaturesCol("v")
    with pytest.raises(InputError, match="an update needs them too"):
        model.update(spark.createDataFrame([(Vectors.dense(1, 0), "yes")], ["v", "churn"]))


def test_thresholds_set_locally_reach_spark(tmp_path, spark):
    local = fit(X, (y == "yes") + 1)
    local.thresholds_ = [0.9, 0.1]
    model = on_spark(local, tmp_path)
    assert [row.prediction for row in model.transform(frame_of(spark, X)).collect()] == local.predict(X).tolist()
    model.write().overwrite().save(str(tmp_path))
    assert load(tmp_path).thresholds_ == [0.9, 0.1]


def test_the_evaluator_agrees_with_scikit_learn_on_string_labels(spark, tmp_path):
    local, frame = fit(X[:120], y[:120]), frame_of(spark, X.assign(churn=y))
    scored, chances = on_spark(local, tmp_path / "model").transform(frame).cache(), local.predict_proba(X)[:, 1]
    expected = {
        "f1": metrics.f1_score(y, local.predict(X), average="weighted"),
        "logLoss": metrics.log_loss(y, chances.clip(1e-15, 1 - 1e-15)),
        "areaUnderROC": metrics.roc_auc_score(y, chances),
    }
    for name, value in expected.items():
        assert RotationForestEvaluator(labelCol="churn", metricName=name).evaluate(scored) == pytest.approx(value)
    scored.unpersist()
    forest = RotationForestClassifier(featuresCols=list(X), labelCol="churn", numTrees=3)
    grid, evaluator = (
        ParamGridBuilder().addGrid(forest.maxDepth, [4]).build(),
        RotationForestEvaluator(labelCol="churn"),
    )
    CrossValidator(estimator=forest, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2).fit(frame).save(
        str(tmp_path / "search")
    )
    assert CrossValidatorModel.load(str(tmp_path / "search")).avgMetrics[0] > 0.6
