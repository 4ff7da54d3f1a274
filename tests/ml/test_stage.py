"""The stages as MLlib citizens."""

import os
import subprocess
import sys

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import OneVsRest, RandomForestClassifier
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.feature import IndexToString, StringIndexer
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder, TrainValidationSplit
from support import blobs, fit, probabilities, vector_frame

import spark_rotforest
from spark_rotforest import InputError, ModelError, RotationForestClassificationModel, RotationForestClassifier
from spark_rotforest.ml.transport import shipping

X, y = blobs()


@pytest.fixture(scope="module")
def frame(spark):
    return vector_frame(spark, X, y * 1.0, name=np.array(["x", "y", "z"])[y]).cache()


@pytest.fixture(scope="module")
def model(frame):
    return RotationForestClassifier(numTrees=5).fit(frame)


def test_params_are_read_as_mllib_reads_them():
    estimator = RotationForestClassifier(featureSubsetStrategy="0.5")
    assert estimator.getFeatureSubsetStrategy() == 0.5
    assert estimator.setMaxDepth(4.0).setImpurity("Gini").getMaxDepth() == 4
    assert not estimator.setMaxDepth(None).isDefined("maxDepth")


@pytest.mark.parametrize(
    ("params", "message"),
    [({"numTree": 3}, "Did you mean 'numTrees'"), ({"maxBins": 32}, "no meaning"), ({"numTrees": 0}, "at least 1")],
)
def test_bad_params_are_refused(params, message):
    with pytest.raises(InputError, match=message):
        RotationForestClassifier(**params)


@pytest.mark.parametrize("Forest", [RandomForestClassifier, RotationForestClassifier])
def test_code_written_for_mllib(Forest, frame, tmp_path):
    indexer = StringIndexer(inputCol="name", outputCol="index").fit(frame)
    forest = Forest(
        labelCol="index", numTrees=8, maxDepth=6, impurity="gini", minInfoGain=0.001, seed=1, leafCol="leaves"
    )
    stages = [
        indexer,
        forest.setMinWeightFractionPerNode(0.01),
        IndexToString(inputCol="prediction", outputCol="guess", labels=indexer.labels),
    ]
    Pipeline(stages=stages).fit(frame).write().overwrite().save(str(tmp_path))
    fitted = PipelineModel.load(str(tmp_path))
    model, rows = fitted.stages[1], fitted.transform(frame).collect()
    assert (model.getNumTrees, model.numClasses, model.numFeatures, model.treeWeights) == (8, 3, 7, [1.0] * 8)
    assert (model.getMaxDepth(), model.uid) == (6, forest.uid)
    assert 8 < model.totalNumNodes < 8 * 2**7
    assert np.mean([row.guess == row.name for row in rows]) > 0.8
    for row in rows[:5]:
        assert (model.predict(row.features), model.predictLeaf(row.features)) == (row.prediction, row.leaves)
        np.testing.assert_allclose(model.predictRaw(row.features), row.rawPrediction)
        np.testing.assert_allclose(model.predictProbability(row.features), row.rawPrediction.toArray() / 8)


def test_the_prediction_carries_the_labels_metadata(frame):
    indexed = (
        StringIndexer(inputCol="name", outputCol="index", stringOrderType="alphabetAsc").fit(frame).transform(frame)
    )
    model = RotationForestClassifier(labelCol="index", numTrees=5).fit(indexed.where("name != 'z'"))
    named = IndexToString(inputCol="prediction", outputCol="guess").transform(model.transform(indexed))
    assert (model.numClasses, {row.guess for row in named.collect()}) == (3, {"x", "y"})


def test_thresholds(model, frame):
    expected = (fit(X, y).predict_proba(X) / [0.9, 0.05, 0.5]).argmax(axis=1)
    shifted = model.copy().setThresholds([0.9, 0.05, 0.5])
    assert (
        [row.prediction for row in shifted.transform(frame).collect()]
        == expected.tolist()
        != fit(X, y).predict(X).tolist()
    )
    assert [shifted.predict(row) for row in X[:30]] == expected[:30].tolist()
    with pytest.raises(InputError, match="2 values, but there are 3"):
        model.transform(frame, {model.thresholds: [0.5, 0.5]})


def test_output_columns_can_be_dropped_but_not_replaced(model, frame):
    assert model.copy().setRawPredictionCol("").setProbabilityCol("").transform(frame).columns[-2:] == [
        "name",
        "prediction",
    ]
    with pytest.raises(InputError, match="'label' already exists"):
        model.copy().setPredictionCol("label").transform(frame)


def reloaded(stage, path):
    stage.save(str(path))
    return type(stage).load(str(path))


@pytest.mark.parametrize("Tuner", [CrossValidator, TrainValidationSplit])
def test_tuning_in_parallel_saved_and_loaded(Tuner, frame, tmp_path):
    forest, binary = RotationForestClassifier(numTrees=5), frame.selectExpr("features", "double(label = 0) as label")
    grid = ParamGridBuilder().addGrid(forest.maxDepth, [0, None]).build()
    tuner = Tuner(
        estimator=Pipeline(stages=[forest]),
        estimatorParamMaps=grid,
        evaluator=BinaryClassificationEvaluator(),
        parallelism=2,
        seed=1,
    )
    fitted = reloaded(tuner.setNumFolds(2) if Tuner is CrossValidator else tuner, tmp_path / "tuner").fit(binary)
    loaded = reloaded(fitted, tmp_path / "fitted")
    stump, full = loaded.avgMetrics if Tuner is CrossValidator else loaded.validationMetrics
    assert stump == 0.5 < 0.75 < full
    np.testing.assert_array_equal(probabilities(loaded.transform(binary)), fit(X, y == 0).predict_proba(X))


def test_one_vs_rest(frame, tmp_path):
    fitted = reloaded(OneVsRest(classifier=RotationForestClassifier(numTrees=5)), tmp_path / "before").fit(frame)
    scored = reloaded(fitted, tmp_path / "after").transform(frame)
    expected = np.argmax([fit(X, y == label).predict_proba(X)[:, 1] for label in range(3)], axis=0)
    assert [row.prediction for row in scored.collect()] == expected.tolist()
    assert MulticlassClassificationEvaluator(metricName="accuracy").evaluate(scored) == np.mean(expected == y)


def test_a_spark_model_scores_where_there_is_no_java_or_spark(model, tmp_path):
    model.save(str(tmp_path / "model"))
    np.save(tmp_path / "X.npy", X)
    script = (
        "import sys; sys.modules['pyspark'] = None; import numpy as np, spark_rotforest;"
        "np.save('out.npy', spark_rotforest.load('model').predict_proba(np.load('X.npy')))"
    )
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PATH": "", "JAVA_HOME": ""}, check=True
    )
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), fit(X, y).predict_proba(X))


def test_spark_loads_a_local_model(frame, tmp_path):
    fit(X, y, max_depth=4).save(tmp_path)
    model = RotationForestClassificationModel.load(str(tmp_path))
    assert model.getMaxDepth() == 4
    np.testing.assert_array_equal(probabilities(model.transform(frame)), fit(X, y, max_depth=4).predict_proba(X))


def test_saving_keeps_params_and_asks_before_overwriting(model, tmp_path):
    path = str(tmp_path / "a model [1]")
    model.save(path)
    with pytest.raises(InputError, match="overwrite"):
        model.save(path)
    model.copy().setThresholds([0.1, 0.2, 0.3]).setFeaturesCol("v").write().overwrite().save(path)
    loaded = RotationForestClassificationModel.load(path)
    assert (loaded.getThresholds(), loaded.getFeaturesCol()) == ([0.1, 0.2, 0.3], "v")


def test_a_pipeline_folder_is_explained(model, tmp_path):
    PipelineModel([model]).save(str(tmp_path / "pipeline"))
    with pytest.raises(ModelError, match="stages/"):
        spark_rotforest.load(tmp_path / "pipeline")


def test_a_huge_model_travels_as_a_mapped_file(model, frame, monkeypatch):
    monkeypatch.setattr(shipping, "LARGEST_BROADCAST", 0)
    monkeypatch.setattr(shipping, "LARGEST_IN_CLOSURE", 0)
    handle = shipping.ship(model.forest, frame.sparkSession)
    assert handle == shipping.ship(model.forest, frame.sparkSession)
    assert handle.value is shipping.ModelHandle(handle.content).value
    assert isinstance(handle.value.packed.trees.splits, np.memmap)
    np.testing.assert_array_equal(probabilities(model.transform(frame)), fit(X, y).predict_proba(X))


def test_workers_import_nothing_heavy():
    script = (
        "import sys, spark_rotforest.ml.executor.analysis_tasks, spark_rotforest.ml.executor.scoring_task;"
        "assert not {'sklearn', 'matplotlib', 'pyspark.ml'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
