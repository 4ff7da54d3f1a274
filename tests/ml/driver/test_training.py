"""The Spark stage against the local estimator, and the inputs that it must take or refuse."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions as F
from pyspark.sql import types as T
from sklearn.metrics import log_loss
from support import blobs, changed_together, fit, probabilities, vector_frame

from spark_rotforest import InputError, RotationForestClassifier
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.model.specs import CLASSIFIER
from spark_rotforest.core.options.declaration import OPTIONS
from spark_rotforest.ml.driver import training

X, y = blobs()
VECTORS = T.StructType([T.StructField("features", VectorUDT()), T.StructField("label", T.DoubleType())])


def small(**params):
    return RotationForestClassifier(numTrees=5, **params)


def assert_same(model, local, X=X):
    np.testing.assert_array_equal(model.forest.predict(Table([X])), local.predict_proba(X))


@pytest.mark.parametrize("n_partitions", [1, 7, 64])
def test_any_partitioning_and_order_gives_the_local_forest(spark, n_partitions):
    X, y = blobs(1500)
    X, y = np.tile(X, (2, 1)), np.tile(y, 2)
    X[::11, 3] = np.nan
    weights = np.random.default_rng(0).integers(4, size=len(y)) / 3
    order = np.random.default_rng(n_partitions).permutation(len(y))
    frame = vector_frame(spark, X[order], y[order] * 1.0, w=weights[order]).repartition(n_partitions)
    scored = small(weightCol="w").fit(frame).transform(vector_frame(spark, X, y))
    np.testing.assert_allclose(probabilities(scored), fit(X, y, weights).predict_proba(X), atol=1e-12)


def test_a_table_larger_than_the_pool_gives_the_local_forest(spark):
    X, y = blobs(150_000, n_columns=5, n_classes=2)
    frame = spark.createDataFrame(pd.DataFrame(X).add_prefix("x").assign(label=y))
    assert_same(small(featuresCols=frame.columns[:-1], maxDepth=8).fit(frame), fit(X, y, max_depth=8), X)


@pytest.mark.parametrize("left_out", ["n_feature_subsets", "n_features_per_subset"])
def test_every_option_reaches_the_core(spark, left_out):
    options = changed_together(CLASSIFIER, left_out)
    params = {option.spark_name: options[option.name] for option in OPTIONS if option.name in options}
    model, local = RotationForestClassifier(**params).fit(vector_frame(spark, X, y).coalesce(1)), fit(X, y, **options)
    assert model.forest.options == local.forest_.options
    assert_same(model, local)


def test_dense_sparse_and_array_rows_are_the_same_rows(spark):
    holey = np.where(X > 0, X, 0)
    sparse = [Vectors.sparse(7, np.flatnonzero(row), row[row != 0]) for row in holey]
    mixed = [vector if index % 3 else Vectors.dense(vector.toArray()) for index, vector in enumerate(sparse)]
    local = fit(holey, y)
    for rows in (sparse, mixed, holey.tolist()):
        frame = spark.createDataFrame(list(zip(rows, y.tolist(), strict=True)), ["features", "label"])
        model = small().fit(frame)
        np.testing.assert_array_equal(probabilities(model.transform(frame)), local.predict_proba(holey))
        np.testing.assert_array_equal(model.predictProbability(rows[1]), local.predict_proba(holey[1:2])[0])


def test_a_null_vector_is_all_missing(spark):
    rows = [(None if index % 10 == 0 else Vectors.dense(X[index]), float(y[index])) for index in range(len(y))]
    frame, gappy = spark.createDataFrame(rows, VECTORS), X.copy()
    gappy[::10] = np.nan
    model, expected = small().fit(frame), fit(gappy, y).predict_proba(gappy)
    np.testing.assert_array_equal(probabilities(model.transform(frame)), expected)
    np.testing.assert_array_equal(probabilities(model.transform(frame.where("features is null"))), expected[::10])


def test_a_vector_of_the_wrong_length_is_named(spark):
    frame, short = vector_frame(spark, X, y), vector_frame(spark, X[:, :5], y)
    message = "'features' has a vector of length 5 where length 7"
    with pytest.raises(InputError, match=message):
        small().fit(frame.union(short))
    with pytest.raises(Exception, match=message):
        small().fit(frame).transform(short).collect()


def test_whole_labels_index_the_probability_vector(spark):
    from pyspark.ml.evaluation import MulticlassClassificationEvaluator

    labels = np.array([1, 2, 5, 12])[np.arange(len(y)) * 4 // len(y)]
    frame = vector_frame(spark, X, labels)
    model, local = small().fit(frame), fit(X, labels)
    scored = model.transform(frame)
    assert model.classes == list(range(13))
    assert [row.prediction for row in scored.collect()] == local.predict(X).tolist()
    loss = MulticlassClassificationEvaluator(metricName="logLoss").evaluate(scored)
    assert loss == pytest.approx(log_loss(labels, local.predict_proba(X)))


@pytest.mark.parametrize(
    ("labels", "classes", "kind"),
    [
        (np.array(["b", "é", "B"])[y], ["B", "b", "é"], "string"),
        (y == 0, [False, True], "boolean"),
        (np.array([-1, 1, 5000])[y], [-1, 1, 5000], "double"),
        (y * 0, [0, 1], "double"),
    ],
)
def test_predictions_are_the_labels_own_values(spark, labels, classes, kind):
    frame = vector_frame(spark, X, labels)
    model = small().fit(frame)
    scored = model.transform(frame)
    assert (model.classes, dict(scored.dtypes)["prediction"]) == (classes, kind)
    assert [row.prediction for row in scored.collect()] == fit(X, labels).predict(X).tolist()


@pytest.mark.parametrize(
    ("column", "expression", "message"),
    [
        ("label", "if(id < 3, null, label)", "'label' is null or NaN in 3 row"),
        ("label", "if(id % 100 = 0, double('nan'), label)", "'label' is null or NaN in 3 row"),
        ("label", "id / 7", "continuous.*RotationForestRegressor"),
        ("label", "current_date()", "'label' is date"),
        ("w", "case id when 0 then -1 when 299 then null when 7 then double('nan') else 1 end", "'w' is .* in 3 row"),
        ("w", "0", "weight of zero"),
        ("features", "1.0", "not a vector"),
    ],
)
def test_bad_columns_are_refused(spark, column, expression, message):
    frame = vector_frame(spark, X, y, id=range(len(y)), w=[1.0] * len(y))
    with pytest.raises(InputError, match=message):
        small(weightCol="w").fit(frame.withColumn(column, F.expr(expression)))


def test_few_rows_in_many_partitions_and_empty_frames(spark):
    frame = vector_frame(spark, X[:20], y[:20])
    model = small().fit(frame.repartition(64))
    assert_same(model, fit(X[:20], y[:20]))
    scored = model.transform(frame.where("label < 0"))
    assert (scored.collect(), scored.schema) == ([], model.transform(frame).schema)
    for estimator, empty in (
        (small(), frame.limit(0)),
        (small(featuresCols=["id"]), spark.range(0).withColumn("label", F.lit(1))),
    ):
        with pytest.raises(InputError, match="empty"):
            estimator.fit(empty)


def test_awkward_column_names(spark):
    names = ["a.b", "c d", "e`f", "größe", "feature0", "weight", "last"]
    frame = spark.createDataFrame(
        [(*row, int(label)) for row, label in zip(X.tolist(), y, strict=True)], [*names, "the.label"]
    )
    model = small(featuresCols=names, labelCol="the.label", predictionCol="my.guess").fit(frame)
    scored = model.transform(frame)
    assert scored.columns == [*frame.columns, "rawPrediction", "probability", "my.guess"]
    np.testing.assert_array_equal(probabilities(scored), fit(X, y).predict_proba(X))


def unstable_frame(spark):
    coin = F.udf(lambda: float(np.random.default_rng().uniform()), "double").asNondeterministic()
    return spark.range(200, numPartitions=2).select(coin().alias("x"), (F.col("id") % 2).alias("label"))


def test_changing_rows_are_trained_on_as_one_snapshot(spark):
    assert small(featuresCols=["x"]).fit(unstable_frame(spark)).forest.provenance.n_rows == 200


def test_a_recomputed_snapshot_gives_the_same_samples(spark, monkeypatch):
    frame, estimator, grow = (
        vector_frame(spark, X, y).repartition(5, "features"),
        small(maxRowsPerTree=100),
        training._grow,
    )
    expected = estimator.fit(frame).forest.predict(Table([X]))
    monkeypatch.setattr(training, "_grow", lambda *arguments: spark.catalog.clearCache() or grow(*arguments))
    np.testing.assert_array_equal(estimator.fit(frame).forest.predict(Table([X])), expected)


@pytest.mark.parametrize("before", ["_plan", "_grow"])
def test_a_lost_snapshot_is_recomputed_or_refused(spark, monkeypatch, before):
    original = getattr(training, before)

    def lose_the_cache(*arguments):
        spark.catalog.clearCache()
        return original(*arguments)

    monkeypatch.setattr(training, before, lose_the_cache)
    assert_same(small().fit(vector_frame(spark, X, y).repartition(3)), fit(X, y))
    with pytest.raises(InputError, match="checkpoint"):
        small(featuresCols=["x"]).fit(unstable_frame(spark))
