"""What the other estimators add to the Spark stage."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.evaluation import MultilabelClassificationEvaluator, RegressionEvaluator
from sklearn.metrics import f1_score
from support import blobs, fit, vector_frame

import spark_rotforest.sklearn as local
from spark_rotforest import (
    InputError,
    RotationForestClassifier,
    RotationForestMultiLabelClassifier,
    RotationForestMultiLabelModel,
    RotationForestRegressor,
)
from spark_rotforest.core.data.table import Table

X, y = blobs()


def test_one_target_with_its_spread_and_mllibs_evaluator(spark):
    twice, targets = np.tile(X, (2, 1)), np.append(X[:, 0] * X[:, 1], y)  # equal features, unequal targets
    frame = vector_frame(spark, twice, targets)
    model = RotationForestRegressor(numTrees=5, spreadCol="spread").fit(frame.repartition(3))
    twin = local.RotationForestRegressor(5, random_state=0).fit(twice, targets)
    scored = model.transform(frame).cache()
    np.testing.assert_array_equal(
        np.transpose(scored.select("prediction", "spread").collect()), twin.predict(twice, True)
    )
    assert RegressionEvaluator(metricName="r2").evaluate(scored) == pytest.approx(twin.score(twice, targets))
    assert model.predict(X[0]) == twin.predict(X[:1])[0]
    scored.unpersist()
    with pytest.raises(InputError, match="Cast it to a number"):
        RotationForestRegressor().fit(frame.withColumn("label", frame.label.cast("string")))


def test_arrays_of_labels_and_mllibs_evaluator(spark):
    carried = np.column_stack([X[:, 0] > 0, X[:, 1] > 1, np.arange(len(X)) > 280])  # the last is in one partition
    sets = [(np.flatnonzero(row) * 2.0).tolist() for row in carried]
    frame = spark.createDataFrame(
        list(zip(X.tolist(), sets, strict=True)), "features array<double>, label array<double>"
    )
    model = RotationForestMultiLabelClassifier(numTrees=5, maxDepth=3, thresholds=[0.5, 0.3, 0.1]).fit(frame)
    twin = local.RotationForestMultiLabelClassifier(5, max_depth=3, random_state=0).fit(X, sets)
    expected = twin.predict_proba(X) >= [0.5, 0.3, 0.1]
    found = MultilabelClassificationEvaluator(metricName="microF1Measure").evaluate(model.transform(frame))
    assert found == pytest.approx(f1_score(carried, expected, average="micro"))
    assert (model.classes, model.predict(X[-1])) == ([0, 2, 4], (np.flatnonzero(expected[-1]) * 2).tolist())


def test_updates_in_foreach_batch_match_partial_fit(spark, tmp_path):
    table = pd.DataFrame(X).add_prefix("x").assign(label=y).sort_values("label")
    names, batches = list(table)[:-1], [table[:150], table[150:220], table[:0], table[220:]]
    first = spark.createDataFrame(batches[0])
    models = [
        RotationForestClassifier(featuresCols=names, numTrees=5, treesPerUpdate=2, predictionCol="guess").fit(first)
    ]
    twin = fit(batches[0][names], batches[0].label, trees_per_update=2, max_trees=6)
    rows = spark.readStream.schema(first.schema).parquet(str(tmp_path))
    stream = rows.writeStream.foreachBatch(lambda batch, _: models.append(models[-1].update(batch, maxTrees=6))).start()
    try:
        for number, batch in enumerate(batches[1:]):
            batch.to_parquet(tmp_path / "_new", index=False)
            (tmp_path / "_new").rename(tmp_path / f"{number}.parquet")
            stream.processAllAvailable()
            twin = twin.partial_fit(batch[names], batch.label) if len(batch) else twin
    finally:
        stream.stop()
    assert [(model.getNumTrees, model.numClasses) for model in models] == [(5, 2), (6, 3), (6, 3), (7, 3)]
    assert (models[-1].getPredictionCol(), models[0].getMaxTrees()) == ("guess", None)
    np.testing.assert_array_equal(models[-1].forest.predict(Table([X])), twin.predict_proba(X))


def test_a_spent_time_limit_leaves_one_tree_a_task(spark):
    assert RotationForestClassifier(timeLimit=0.001).fit(vector_frame(spark, X, y)).getNumTrees == 2


def test_an_update_may_rename_the_label_columns(spark, tmp_path):
    twin = local.RotationForestMultiLabelClassifier(3).fit(X, pd.DataFrame({"a": y == 0, "b": y == 1}))
    twin.save(tmp_path)
    frame = vector_frame(spark, X, y == 0, other=y == 1)
    model = RotationForestMultiLabelModel.load(str(tmp_path)).update(frame, labelCols=["label", "other"])
    model.write().overwrite().save(str(tmp_path))
    np.testing.assert_array_equal(
        local.load(tmp_path).predict_proba(X), twin.partial_fit(X, np.eye(3)[y, :2]).predict_proba(X)
    )
