"""Models that a release saved, with the scores that it gave. Never regenerate them: a new format adds a folder."""

import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT, probabilities

from spark_rotforest import load

V1 = ROOT / "tests/golden/v1"
ROWS = pd.read_parquet(V1 / "rows.parquet")
EXPECTED = json.loads((V1 / "expected.json").read_text())
MODELS = [name for name in EXPECTED if name != "pipeline"]


def assert_scores(found, name):
    np.testing.assert_allclose(found, EXPECTED[name]["scores"], rtol=1e-9, atol=1e-12)


def test_the_plain_classifier():
    expected, model = pd.read_parquet(V1 / "scores.parquet"), load(V1 / "model")
    columns = [f"probability_{label}" for label in model.classes_]
    np.testing.assert_allclose(model.predict_proba(expected), expected[columns], atol=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_whole_and_survives_another_save(name, tmp_path):
    load(V1 / name).save(tmp_path)
    for model in (load(V1 / name), load(tmp_path)):
        assert_scores(getattr(model, "predict_proba", model.predict)(ROWS), name)
        assert model.predict(ROWS).ravel().tolist() == pytest.approx(np.ravel(EXPECTED[name]["predictions"]).tolist())
        np.testing.assert_allclose(model.feature_importances_, EXPECTED[name]["importances"], atol=1e-9)


@pytest.mark.parametrize("name", ["classifier", "updated", "trained_by_command"])
def test_a_model_opens_on_spark(spark, name):
    from spark_rotforest import RotationForestClassificationModel

    model = RotationForestClassificationModel.load(str(V1 / name))
    assert_scores(probabilities(model.transform(spark.read.parquet(str(V1 / "rows.parquet")))), name)


def test_a_pipeline(spark):
    from pyspark.ml import PipelineModel

    scored = PipelineModel.load(str(V1 / "pipeline")).transform(spark.read.parquet(str(V1 / "rows.parquet")))
    assert_scores(probabilities(scored), "pipeline")
    assert [row.guess for row in scored.collect()] == EXPECTED["pipeline"]["predictions"]


def test_a_logged_model():
    import mlflow

    assert_scores(mlflow.pyfunc.load_model(str(V1 / "logged")).predict(ROWS).iloc[:, 1:], "classifier")
