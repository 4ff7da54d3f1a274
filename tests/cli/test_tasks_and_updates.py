"""Choosing the task, and updating a model."""

import numpy as np
import pandas as pd
import pytest
from support import fit, raw_table

from spark_rotforest import load

X, y = raw_table()
TRAIN = "train --input in.csv --label y --model model --num-trees 4 --holdout 0"


def test_a_whole_label_with_many_values_needs_the_task(rotforest):
    X.assign(y=np.arange(len(X)) % 51).to_csv("in.csv", index=False)
    assert "--task regression or --task classification" in rotforest(TRAIN, status=2)
    assert "--impurity has no meaning" in rotforest(TRAIN, "--task=regression", "--impurity=gini", status=2)
    assert "Chose" not in rotforest(TRAIN, "--task=regression")
    rotforest("predict --input in.csv --model model --output out.csv --spread")
    written = pd.read_csv("out.csv")
    np.testing.assert_allclose(written[["prediction", "spread"]].T, load("model").predict(X, return_std=True))


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        (["n.a.", *np.arange(239) / 7], [], "'n.a.' is not a plain number"),
        (["a", "b"] * 120, ["--task=regression"], "is not a plain number"),
        ([1, 2] * 120, ["--label=age"], "Add --task regression"),
        ([1, 2] * 120, ["--task=regression", "--boosting=rotboost"], "--boosting is for classification"),
    ],
)
def test_a_doubtful_task_is_refused(rotforest, labels, flags, message):
    X.assign(y=labels).to_csv("in.csv", index=False)
    assert message in rotforest(TRAIN, *flags, status=2)


def test_lists_of_labels(rotforest):
    tags = [["old"] * (age > 50) + ["member"] * member for age, member in zip(X.age, X.member, strict=True)]
    X[["age", "member"]].assign(y=tags).to_json("in.jsonl", orient="records", lines=True)
    said = rotforest("train --input in.jsonl --label y --model model --num-trees 4")
    assert "Chose --task multilabel" in said
    assert "micro-F1: 1.000" in said or "micro-F1: 0.9" in said
    rotforest("predict --input in.jsonl --model model --output out.csv")
    assert (pd.read_csv("out.csv").prediction_old == (X.age > 50)).all()


def test_update_matches_partial_fit_and_overwrites_only_when_asked(rotforest):
    twin = fit(X, y, n_estimators=4, trees_per_update=3)
    twin.save("model")
    new = raw_table(seed=1)[0].assign(city="Lima", churn=["maybe", "no"] * 120)
    new.to_csv("new.csv", index=False)
    assert "--overwrite" in rotforest("update --input new.csv --model model", status=2)
    said = rotforest("update --input new.csv --model model --output next --max-trees 5")
    assert "Added 3 trees that learnt 240 rows, and retired 2. The model has 5.\nNew classes: 'maybe'" in said
    assert load("model").forest_.n_trees == 4
    twin.set_params(max_trees=5).partial_fit(new[list(X)], new.churn)
    np.testing.assert_array_equal(load("next").predict_proba(X), twin.predict_proba(X))
