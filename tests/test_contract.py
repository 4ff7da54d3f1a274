"""What every estimator promises, on Spark, in scikit-learn and through the commands."""

import inspect
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import CHANGED_OPTIONS, as_arguments, assert_close, changed_together, raw_problem

import spark_rotforest
from spark_rotforest import InputError, ModelError, load
from spark_rotforest.core.options.declaration import OPTIONS
from spark_rotforest.sklearn.estimators import ESTIMATORS

CASES = {
    "classifier": ("classifier", {"rotation": ["pca", "sparse_pca", "ica", "random", "none"], "n_estimators": 12}),
    "regressor": ("regressor", {}),
    "multilabel": ("multilabel", {"rotation": ["pca", "ica"]}),
    "multiboost": ("booster", {}),
    "logitboost": ("booster", {"boosting": "logitboost", "max_response": 3.0}),
    "local_linear": ("local_linear", {}),
    "blend_classifier": ("blend_classifier", {"n_rounds": 12, "max_rows_per_tree": None}),
    "blend_regressor": ("blend_regressor", {"n_rounds": 12, "loss": "squared_error"}),
}
each_case = pytest.mark.parametrize("case", CASES)
each_estimator = pytest.mark.parametrize("Local", ESTIMATORS.values())


def set_up(case):
    """The local class, options far from their defaults, and a problem."""
    Local, own = ESTIMATORS[CASES[case][0]], CASES[case][1]
    options = changed_together(Local._spec) | own
    options = {name: value for name, value in options.items() if value is not None}
    for name in ("criterion", "pruning_confidence") if case == "logitboost" else ():
        del options[name]
    return Local, options, *raw_problem(Local._spec.task)


def scores(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def spark_scores(model, frame):
    column = "probability" if model.hasParam("probabilityCol") else "prediction"
    return np.array([list(row[0]) for row in model.transform(frame).orderBy("row").select(column).collect()])


@each_case
def test_spark_and_scikit_learn_fit_the_same_model_and_open_each_others(case, spark, tmp_path):
    Local, options, X, y = set_up(case)
    local = Local(**options).fit(X, y.squeeze())
    expected = scores(local, X)
    X.join(y).assign(row=range(len(X))).to_parquet(tmp_path / "in.parquet", coerce_timestamps="us")
    frame = spark.read.parquet(str(tmp_path / "in.parquet"))
    params = {option.spark_name: options[option.name] for option in OPTIONS if option.name in options}
    labels = {"labelCols": list(y)} if y.shape[1] > 1 else {"labelCol": y.columns[0]}
    pipeline = Pipeline(stages=[getattr(spark_rotforest, Local.__name__)(featuresCols=list(X), **labels, **params)])
    pipeline.save(str(tmp_path / "unfitted"))
    Pipeline.load(str(tmp_path / "unfitted")).fit(frame).save(str(tmp_path / "pipeline"))
    (stage,) = PipelineModel.load(str(tmp_path / "pipeline")).stages

    from_spark = load(next(tmp_path.glob("pipeline/stages/0_*")))
    assert (type(from_spark), from_spark.get_params()) == (Local, local.get_params())
    np.testing.assert_array_equal(scores(from_spark, X), expected)
    assert str(stage.describe()) == str(local.describe())
    np.testing.assert_array_equal(stage.featureImportances, local.feature_importances_)
    assert_close(stage.evaluate(frame.repartition(3)).to_dict(), local.evaluate(X, y.squeeze()).to_dict())

    local.save(tmp_path / "local")
    np.testing.assert_allclose(spark_scores(type(stage).load(str(tmp_path / "local")), frame), expected, rtol=1e-12)
    other = (
        spark_rotforest.RotationForestRegressionModel
        if case != "regressor"
        else spark_rotforest.RotationForestMultiLabelModel
    )
    with pytest.raises(ModelError, match=f"{type(stage).__name__}.load"):
        other.load(str(tmp_path / "local"))


@pytest.mark.parametrize("case", list(CASES)[1:])
def test_the_commands_give_the_local_model(case, rotforest):
    Local, options, X, y = set_up(case)
    X.join(y).to_csv("in.csv", index=False)
    flags = [
        *as_arguments(options),
        *["--local-linear"] * (case == "local_linear"),
        *["--blend"] * Local._spec.is_blend,
    ]
    said = rotforest("train --input in.csv --model model --label", *y, *flags)
    assert (
        ("holds 150 training rows" in said)
        == ("holds 150" in rotforest("describe --model model"))
        == (case == "local_linear")
    )
    assert "Held-out" in said
    assert (f"Chose --task {Local._spec.task}" in said) == (case in ("regressor", "multilabel", "blend_classifier"))
    rotforest("predict --input in.csv --model model --output out.parquet")
    if case in ("regressor", "multilabel"):
        rotforest("evaluate --input in.csv --model model --json out.json --metrics-only")
        assert_close(json.loads(Path("out.json").read_text()), load("model").evaluate(X, y, explain=False).to_dict())
    written = pd.read_parquet("out.parquet").filter(
        like="probability" if hasattr(Local, "predict_proba") else "prediction"
    )
    assert written.columns[-1].split("_")[-1] in (y.columns[-1], "yes")
    np.testing.assert_allclose(written, scores(Local(**options).fit(X, y.squeeze()), X), rtol=1e-12)


@each_case
def test_threads_row_order_and_pickling_change_nothing(case):
    Local, options, X, y = set_up(case)
    order = np.random.default_rng(0).permutation(len(X))
    other = Local(**options, n_jobs=2).fit(X.iloc[order], y.iloc[order].squeeze())
    np.testing.assert_array_equal(
        scores(pickle.loads(pickle.dumps(other)), X), scores(Local(**options).fit(X, y.squeeze()), X)
    )


@each_estimator
def test_every_option_takes_effect(Local):
    (X, y), X_new = raw_problem(Local._spec.task), raw_problem(Local._spec.task, seed=1)[0]

    y = y.abs() if "loss" in Local().get_params() else y

    def scores_with(**options):
        return scores(Local(**{"n_estimators": 4, "random_state": 0, **options}).fit(X, y.squeeze()), X_new)

    names = {option.name for option in Local._spec.options}
    fixed = {"original_axes": False} if Local._spec.make_options({}).tune else {}
    plain = scores_with(**fixed)
    assert names - set(CHANGED_OPTIONS) <= {
        "trees_per_update",
        "max_trees",
        "max_response",
        "match_levels",
        "tweedie_power",
    }  # tested on their own
    for name in names & set(CHANGED_OPTIONS) - (set() if fixed else {"holdout"}):  # which then only measures
        assert np.abs(scores_with(**fixed | {name: CHANGED_OPTIONS[name]}) - plain).max() > 0.01, name


@each_estimator
def test_signatures_and_params_follow_the_declaration(Local):
    spec, Stage = Local._spec, getattr(spark_rotforest, Local.__name__)
    declared = {option.name: option.default for option in spec.options} | {"random_state": None, "n_jobs": None}
    assert Local().get_params() == declared | ({"warm_start": False} if hasattr(Local(), "partial_fit") else {})
    stage, signature = Stage(), inspect.signature(Stage).parameters
    assert set(signature) == {param.name for param in stage.params}
    for option in spec.options:
        getter = getattr(stage, f"get{option.spark_name[0].upper()}{option.spark_name[1:]}")
        assert signature[option.spark_name].default == getter() == option.default
        assert option.about in stage.explainParams()
    for option in (option for option in OPTIONS if option.name in spec.lacks):
        with pytest.raises(InputError, match=f"{option.spark_name} has no meaning"):
            Stage(**{option.spark_name: option.default})


# scikit-learn's own forest fails these too: a bootstrap of weighted rows is not one of repeated rows.
EXPECTED_FAILURES = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"], "bootstrap"
)


@parametrize_with_checks(  # most checks give one label a row, which a multi-label estimator refuses
    [
        Local(5, **{"n_rounds": 4} if "n_rounds" in Local().get_params() else {})
        for name, Local in ESTIMATORS.items()
        if name != "multilabel"
    ],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
