"""Against a real local MLflow store."""

import os
import subprocess
import sys

import mlflow
import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline
from support import fit, probabilities, raw_table

from spark_rotforest import RotationForestClassifier
from spark_rotforest.mlflow import log_model

X, y = raw_table()
X = X[["age", "city", "member"]].fillna("none")


@pytest.fixture(scope="module")
def fitted(spark, tmp_path_factory):
    store = tmp_path_factory.mktemp("mlflow")
    mlflow.set_tracking_uri(f"sqlite:///{store}/mlflow.db")
    mlflow.set_experiment(experiment_id=mlflow.create_experiment("churn", str(store / "artifacts")))
    frame = spark.createDataFrame(X.assign(churn=y))
    forest = RotationForestClassifier(featuresCols=list(X), labelCol="churn", numTrees=5, thresholds=[0.8, 0.2])
    return Pipeline(stages=[forest]).fit(frame), frame


def test_as_a_spark_pipeline(fitted):
    pipeline, frame = fitted
    with mlflow.start_run():
        logged = mlflow.spark.log_model(pipeline, "pipeline", pip_requirements=["pyspark"])
    np.testing.assert_array_equal(
        probabilities(mlflow.spark.load_model(logged.model_uri).transform(frame)), fit(X, y).predict_proba(X)
    )


def test_as_a_pyfunc_where_there_is_no_java_or_spark(fitted, tmp_path):
    pipeline, frame = fitted
    with mlflow.start_run():
        logged = log_model(pipeline.stages[-1], input_example=X[:3])
    X.to_parquet(tmp_path / "in.parquet")
    script = (
        "import sys; sys.modules['pyspark'] = None; import mlflow, pandas as pd;"
        f"mlflow.pyfunc.load_model({logged.model_uri!r}).predict(pd.read_parquet('in.parquet')).to_parquet('out.parquet')"
    )
    environment = os.environ | {"PATH": "", "JAVA_HOME": "", "MLFLOW_TRACKING_URI": mlflow.get_tracking_uri()}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    scores = pd.read_parquet(tmp_path / "out.parquet")
    np.testing.assert_array_equal(scores[["probability_no", "probability_yes"]], fit(X, y).predict_proba(X))
    assert scores.prediction.tolist() == [row.prediction for row in pipeline.transform(frame).collect()]
