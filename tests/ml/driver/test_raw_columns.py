"""Raw columns on Spark give the local estimator's forest."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F
from support import fit, probabilities, raw_table

from spark_rotforest import InputError, RotationForestClassificationModel, RotationForestClassifier

X, y = raw_table(600)


def frame_of(spark, table):
    return spark.createDataFrame(pa.Table.from_pandas(table, preserve_index=False))


def estimator(columns, **params):
    return RotationForestClassifier(featuresCols=list(columns), labelCol="churn", numTrees=5, **params)


@pytest.fixture
def daylight_saving(spark):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    yield
    spark.conf.set("spark.sql.session.timeZone", before)


@pytest.mark.usefixtures("daylight_saving")
@pytest.mark.parametrize(("n_partitions", "class_weight"), [(1, None), (7, "balanced")])
def test_every_kind_together(spark, tmp_path, n_partitions, class_weight):
    random = np.random.default_rng(0)
    table = X.assign(
        wall=X.seen.dt.tz_localize(None), pair=list(random.normal(size=(600, 2))), w=random.uniform(size=600)
    )
    table = table.assign(
        member=table.member.astype("boolean").mask(table.age < 22), age=table.age.astype("Int16").mask(table.age > 75)
    )
    table.assign(churn=y).to_parquet(tmp_path / "table.parquet", coerce_timestamps="us")
    frame = spark.read.parquet(str(tmp_path / "table.parquet")).withColumn("pair", array_to_vector("pair"))
    frame = frame.withColumn("income", F.col("income").cast("decimal(9, 2)"))
    assert dict(frame.dtypes)["wall"] == "timestamp_ntz"
    features = table.drop(columns="w")
    model = estimator(features, weightCol="w", classWeight=class_weight).fit(frame.repartition(n_partitions))
    local = fit(features, y, table.w, class_weight=class_weight)
    np.testing.assert_array_equal(probabilities(model.transform(frame)), local.predict_proba(features))
    assert model.describe() == local.describe()
    np.testing.assert_array_equal(model.predictProbability(frame.first()), local.predict_proba(features[:1])[0])


def test_a_local_model_scores_odd_rows_on_spark(spark, tmp_path):
    local = fit(X, y)
    local.save(tmp_path)
    model = RotationForestClassificationModel.load(str(tmp_path))
    new = X[:4].assign(city=["Oslo", None, "", "Zürich"], income=np.inf, extra=1).iloc[:, ::-1]
    scored = model.transform(frame_of(spark, new).withColumn("joined", F.lit(None)).repartition(1))
    assert sorted(map(tuple, probabilities(scored))) == sorted(map(tuple, local.predict_proba(new.assign(joined=None))))
    for frame, message in (
        (new.drop(columns="city"), "no column 'city'"),
        (new.assign(age=new.seen), "learnt it as a number"),
    ):
        with pytest.raises(InputError, match=message):
            model.transform(frame_of(spark, frame))


def test_identifiers_and_many_levels(spark):
    level = np.random.default_rng(0).integers(5000, size=25_000)
    table, labels = pd.DataFrame({"level": level.astype(str), "id": np.arange(25_000).astype(str)}), level % 2
    frame = frame_of(spark, table.assign(churn=labels))
    model = estimator(table).fit(frame.repartition(3))
    assert model.forest.encoder.width == 16 + 2  # indicators, then the mean and the count
    np.testing.assert_array_equal(probabilities(model.transform(frame)), fit(table, labels).predict_proba(table))


def test_slots_marked_nominal_become_indicators(spark):
    indexed = (
        StringIndexer(inputCol="city", outputCol="index")
        .fit(frame := frame_of(spark, X.assign(churn=y).dropna()))
        .transform(frame)
    )
    assembled = VectorAssembler(inputCols=["age", "index"], outputCol="features").transform(indexed)
    by_vector = RotationForestClassifier(labelCol="churn", numTrees=5).fit(assembled)
    assert sorted(by_vector.forest.encoder.levels) == [0, 1, 2, 3]
    by_column = estimator(["age", "index"]).fit(indexed)
    np.testing.assert_array_equal(
        probabilities(by_vector.transform(assembled)), probabilities(by_column.transform(indexed))
    )
