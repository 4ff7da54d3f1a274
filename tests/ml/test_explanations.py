"""Contributions and importances on Spark and through the commands."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.feature import VectorAssembler
from support import blobs, fit, vector_frame

from spark_rotforest import InputError, RotationForestClassifier, RotationForestRegressor
from spark_rotforest.analysis.inspection import contributions

X, y = blobs()
TABLE = pd.DataFrame(X).add_prefix("x.")


def test_contributions_follow_the_probability_slots_under_the_assemblers_names(spark, monkeypatch):
    monkeypatch.setattr(contributions, "_BLOCK_ROWS", 70)
    table = pd.DataFrame(X).add_prefix("x").assign(label=y * 2)
    frame = VectorAssembler(inputCols=list(table)[:-1], outputCol="features").transform(spark.createDataFrame(table))
    model = RotationForestClassifier(numTrees=5, contributionsCol="why").fit(frame)
    assert model.featureNames == list(table)[:-1]
    rows, expected = model.transform(frame).collect(), fit(X, y).path_contributions(X).values
    parts = np.array([[row.why.columns[name] for name in model.featureNames] for row in rows])
    np.testing.assert_allclose(parts[:, :, ::2], expected, atol=1e-12)
    np.testing.assert_allclose(rows[0].why.base + parts.sum(axis=1), [row.probability for row in rows], atol=1e-6)
    with pytest.raises(InputError, match="null or NaN in 300 row"):
        model.evaluate(frame.withColumn("label", frame.label * float("nan")))
    with pytest.raises(InputError, match="no rows"):
        model.evaluate(frame.limit(0))


def test_one_targets_contributions_are_plain_numbers(spark):
    frame = vector_frame(spark, X, X[:, 0] * 9)
    row = RotationForestRegressor(numTrees=3).fit(frame).setContributionsCol("why").transform(frame).first()
    assert row.why.base + sum(row.why.columns.values()) == pytest.approx(row.prediction)


def test_predict_explains_and_evaluate_overwrites_nothing(rotforest):
    model = fit(TABLE, pd.Series(y, name="kind"))
    model.save("model")
    TABLE.assign(kind=y).to_csv("in.csv", index=False)
    rotforest("predict --input in.csv --model model --output out.csv --explain")
    written, effects = (
        pd.read_csv("out.csv"),
        model.path_contributions(TABLE).values[range(len(y)), :, model.predict(TABLE)],
    )
    assert (written.reason_1 == TABLE.columns[effects.argmax(axis=1)]).all()
    np.testing.assert_allclose(written.filter(like="effect"), np.sort(effects)[:, :-4:-1])
    line = "evaluate --input in.csv --model model"
    assert "already exists" in rotforest(line, "--report=out.csv", status=2)
    assert "being read" in rotforest(line, "--json=in.csv", "--overwrite", status=2)
    assert rotforest(line).strip() == str(model.evaluate(TABLE, y))
