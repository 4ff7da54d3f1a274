import json
import os
import re
import subprocess
import sys
from unittest.mock import MagicMock

import numpy as np
import pandas as pd
import pytest
from support import as_arguments, blobs, changed_together, fit

from spark_rotforest import load
from spark_rotforest.cli.commands import describe
from spark_rotforest.cli.main import main
from spark_rotforest.cli.settings import option_setting
from spark_rotforest.core.model.specs import CLASSIFIER
from spark_rotforest.core.options.declaration import OPTIONS

X, y = blobs()
TABLE = pd.DataFrame(X).add_prefix("x").assign(kind=np.array(["ant", "bee", "Cow"])[y])
FEATURES = TABLE.drop(columns="kind")
TRAIN = "train --input in.csv --label kind --model model --num-trees 5 --holdout 0"
PREDICT = "predict --input in.csv --model model --output out.csv"


@pytest.fixture(autouse=True)
def files(tmp_path):
    TABLE.to_csv(tmp_path / "in.csv", index=False)
    TABLE.to_parquet(tmp_path / "in.parquet")


@pytest.fixture
def model(tmp_path):
    fit(FEATURES, TABLE.kind).save(tmp_path / "model")


@pytest.mark.parametrize(("extension", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_train_and_predict_match_the_local_estimator(rotforest, extension, read):
    assert "5 trees on 300 rows" in rotforest(TRAIN.replace("csv", extension))
    assert "300 scored rows" in rotforest(PREDICT.replace("csv", extension))
    scores, local = read(f"out.{extension}"), fit(FEATURES, TABLE.kind)
    assert list(scores) == [*TABLE, "prediction", "probability_Cow", "probability_ant", "probability_bee"]
    np.testing.assert_allclose(scores.iloc[:, -3:], local.predict_proba(FEATURES), atol=1e-12)
    assert scores.prediction.tolist() == local.predict(FEATURES).tolist()
    assert sorted(os.listdir()) == ["in.csv", "in.parquet", "model", f"out.{extension}"]


def test_the_holdout_is_unseen_and_the_model_sees_every_row(rotforest):
    TABLE.assign(kind=np.random.default_rng(0).integers(2, size=300)).to_csv("in.csv", index=False)
    accuracy, n_held = re.search(r"accuracy: ([\d.]+)% .* on (\d+) rows", rotforest(TRAIN, "--holdout=0.3")).groups()
    assert 35 < float(accuracy) < 65
    assert load("model").forest_.provenance.rows_per_tree == 300
    assert 65 < int(n_held) == load("model").validation_["n_rows"] < 115


@pytest.mark.parametrize("as_flags", [True, False])
def test_every_option_arrives_by_flag_and_by_file(rotforest, tmp_path, as_flags):
    options = changed_together(CLASSIFIER, ["n_feature_subsets", "n_features_per_subset"][as_flags])
    settings = [(option_setting(option), options[option.name]) for option in OPTIONS if option.name in options]
    (tmp_path / "job.toml").write_text("".join(f"{each.name} = {json.dumps(value)}\n" for each, value in settings))
    more = as_arguments(options) if as_flags else ["--config", "job.toml"]
    rotforest(TRAIN.replace(" --num-trees 5", "").replace(" --holdout 0", ""), *more)
    assert load("model").forest_.options == fit(X, y, **options).forest_.options


def test_flags_override_the_file_and_columns_can_be_set_aside(rotforest, tmp_path, spark):
    (tmp_path / "job.toml").write_text('num_trees = 9\nmax-depth = 4\nexclude = "x1"\n[spark]\nrotforest.test = true')
    weights = np.arange(300) % 4
    TABLE.assign(w=weights).to_csv("in.csv", index=False)
    rotforest(TRAIN, "--config", "job.toml", "--weight", "w")
    expected = fit(FEATURES.drop(columns="x1"), TABLE.kind, weights, max_depth=4)
    np.testing.assert_array_equal(load("model").predict_proba(TABLE), expected.predict_proba(TABLE))
    assert spark.conf.get("spark.rotforest.test") == "true"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--label knid", "no column 'knid'"),
        ("--exclude nope", "no column 'nope'"),
        ("--input absent.csv", "no file or folder"),
        ("--num-trees 0", "--num-trees must be"),
        ("--num-tres 3", "unrecognized"),
        ("--holdout 1", "--holdout must be"),
        ("--label x0 --task classification", "predicts one column"),
        ("--config in.csv", "not valid TOML"),
        ("--config absent.toml", "absent.toml"),
        ("--model in.csv --overwrite", "not a saved forest"),
    ],
)
def test_mistakes_end_in_one_message(rotforest, more, message):
    assert message in rotforest(f"{TRAIN} {more}", status=2)
    assert sorted(os.listdir()) == ["in.csv", "in.parquet"]


@pytest.mark.parametrize(
    ("text", "message"), [("num_tree = 3", "Did you mean 'num_trees'"), ('seed = "1"', "whole number")]
)
def test_a_bad_setting_is_named(rotforest, tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    assert message in rotforest(TRAIN, "--config", "job.toml", status=2)


@pytest.mark.usefixtures("model")
def test_existing_files_are_kept(rotforest, tmp_path):
    (tmp_path / "out.csv").write_text("precious")
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    assert "--overwrite" in rotforest(TRAIN, status=2)
    assert "--overwrite" in rotforest(PREDICT, status=2)
    for output in ("in.csv", "link.csv", "model", "model/scores.csv", "."):
        assert "being read" in rotforest(PREDICT, "--overwrite", "--output", output, status=2)
    assert (tmp_path / "out.csv").read_text() == "precious"
    rotforest(PREDICT, "--overwrite")
    assert len(pd.read_csv("out.csv")) == 300


def test_an_output_survives_a_run_that_fails_while_scoring(rotforest, tmp_path):
    fit(X, y).save("model")
    pd.DataFrame({"features": [*X, X[0, :3]]}).to_parquet("in.parquet")
    (tmp_path / "out.csv").write_text("precious")
    assert "length 3 where length 7" in rotforest(PREDICT, "--overwrite", "--input", "in.parquet", status=2)
    assert (tmp_path / "out.csv").read_text() == "precious"
    assert sorted(os.listdir()) == ["in.csv", "in.parquet", "model", "out.csv"]


@pytest.mark.usefixtures("model")
def test_scoring_scores_again_needs_a_prefix_and_a_folder_takes_parts(rotforest):
    rotforest(PREDICT)
    again = "predict --input out.csv --model model --output again"
    assert "--prefix" in rotforest(again, status=2)
    rotforest(again, "--prefix", "new_")
    scores = pd.read_parquet("again")
    assert scores.prediction.tolist() == scores.new_prediction.tolist()


@pytest.mark.usefixtures("model")
def test_formulas_stay_text_in_csv(rotforest):
    harmless, formulas = (
        ["-1.5", "+", "+1 (555) 010", "@handle", " a ", "-1e-5", "-1.234,5"],
        ["=1+1", "@SUM(A1)", "-2+cmd|' /C calc'!A0", "+1+1", "-2+3", "+A1", "@B2", "\t-x"],
    )
    TABLE[:15].assign(note=harmless + formulas).to_parquet("in.parquet")
    rotforest(PREDICT, "--input", "in.parquet")
    assert pd.read_csv("out.csv").note.tolist() == harmless + [f"'{text}" for text in formulas]
    rotforest(PREDICT, "--input", "in.parquet", "--overwrite", "--keep-formulas")
    assert pd.read_csv("out.csv").note.tolist() == harmless + formulas


def test_a_missing_java_gets_one_line(tmp_path):
    command = [sys.executable, "-m", "spark_rotforest", *TRAIN.split()]
    done = subprocess.run(command, cwd=tmp_path, env={"PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 2
    assert re.fullmatch(r"rotforest: error: Spark needs Java.*Install Java 17.*\n", done.stderr)


@pytest.mark.parametrize(("error", "status"), [(OSError(28, "No space left on device"), 1), (PermissionError("no"), 2)])
def test_only_a_user_s_mistake_has_status_2(monkeypatch, error, status):
    monkeypatch.setattr(describe, "run", MagicMock(side_effect=error))
    assert main(["describe", "--model", "model"]) == status


def test_describe_takes_a_file_uri(model, tmp_path, capsys):
    assert main(["describe", "--model", (tmp_path / "model").as_uri()]) == 0
    assert "Trees: 5" in capsys.readouterr().out
