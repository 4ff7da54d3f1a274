import gzip
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from support import blobs, fit, raw_table

from spark_rotforest import InputError, ModelError, load
from spark_rotforest.core.model.saving import files
from spark_rotforest.core.model.saving.folders import LocalFolder
from spark_rotforest.core.model.saving.layout import ARRAYS, put_together, take_apart

X, y = blobs()
X[::9, 2] = np.nan


@pytest.fixture
def saved(tmp_path):
    fit(X, y).save(tmp_path / "model")
    return tmp_path / "model"


def edit_metadata(folder, seal=False, **changes):
    (path,) = folder.glob("metadata/*")
    metadata = json.loads(path.read_text()) | changes
    path.write_text(json.dumps(files.seal(metadata) if seal else metadata))


@pytest.mark.parametrize("labels", [y, y * 2.0, y == 1, np.array(["é", "b", "=c"])[y]])
def test_a_saved_model_is_the_same_model(tmp_path, labels):
    model = fit(X, labels, criterion="gini", max_depth=6)
    model.save(tmp_path)
    loaded = load(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert loaded.get_params() == model.get_params()


def test_large_arrays_span_files(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PIECE_BYTES", 100)
    monkeypatch.setattr(files, "_FILE_BYTES", 1000)
    fit(X, y).save(tmp_path)
    assert len(list(tmp_path.glob("arrays-*/*"))) > 5
    np.testing.assert_array_equal(load(tmp_path).predict_proba(X), fit(X, y).predict_proba(X))


def test_nothing_is_overwritten_unasked(saved, tmp_path):
    with pytest.raises(InputError, match="overwrite=True"):
        fit(X, y).save(saved)
    with pytest.raises(InputError, match="not a saved forest"):
        fit(X, y).save(tmp_path, overwrite=True)
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata/part-00000").write_text("a pipeline")
    with pytest.raises(InputError, match="not a saved forest"):
        fit(X, y).save(tmp_path, overwrite=True)
    fit(X, y, n_estimators=2).save(saved, overwrite=True)
    assert load(saved).n_estimators == 2
    assert len(list(saved.rglob("part-*"))) == 2


@pytest.mark.parametrize("n_steps", range(4))
def test_an_overwrite_that_stops_at_any_step_leaves_a_whole_model(saved, monkeypatch, n_steps):
    steps = iter(range(n_steps))

    def failing(method):
        def step(*arguments):
            if next(steps, None) is None:
                raise KeyboardInterrupt
            method(*arguments)

        return step

    with monkeypatch.context() as patch:
        patch.setattr(LocalFolder, "write", failing(LocalFolder.write))
        patch.setattr(LocalFolder, "remove", failing(LocalFolder.remove))
        with pytest.raises(KeyboardInterrupt):
            fit(X, y, n_estimators=2).save(saved, overwrite=True)
    assert load(saved).n_estimators == (5 if n_steps < 2 else 2)
    fit(X, y).save(saved, overwrite=True)
    assert len(list(saved.rglob("part-*"))) == 2


def test_truncated_or_altered_files_never_score_wrongly(saved):
    expected, random, n_refused = load(saved).predict_proba(X), np.random.default_rng(0), 0
    for path in saved.rglob("part-*"):
        whole = path.read_bytes()
        for trial in range(150):
            content, at = bytearray(whole), random.integers(len(whole) - 1)
            content[at] ^= 1 << random.integers(8)
            path.write_bytes(content if trial % 5 else whole[:at])
            try:
                np.testing.assert_array_equal(load(saved).predict_proba(X), expected)
            except ModelError:
                n_refused += 1
        path.write_bytes(whole)
    assert n_refused > 250


def test_each_refusal_names_its_cause(saved, tmp_path):
    with pytest.raises(ModelError, match="no saved model"):
        load(tmp_path / "absent")
    edit_metadata(saved, seal=True, arraysFolder="../elsewhere")
    with pytest.raises(ModelError, match="not in its own folder"):
        load(saved)
    edit_metadata(saved, formatVersion=files.FORMAT_VERSION + 1)
    with pytest.raises(ModelError, match=r"newer.*Upgrade"):
        load(saved)


def test_missing_arrays_are_noticed_and_can_be_overwritten(saved):
    shutil.rmtree(next(saved.glob("arrays-*")))
    with pytest.raises(ModelError, match="damaged"):
        load(saved)
    fit(X, y, n_estimators=2).save(saved, overwrite=True)
    assert load(saved).n_estimators == 2


@pytest.mark.parametrize("n_steps", range(4))
@pytest.mark.parametrize("method", ["write", "read"])
def test_a_save_that_another_overtakes_leaves_one_whole_model(saved, monkeypatch, method, n_steps):
    original, steps = getattr(LocalFolder, method), iter(range(-n_steps, 10**6))

    def overtaken(*arguments):
        if next(steps) == 0:
            fit(X, y, n_estimators=3).save(saved, overwrite=True)
        return original(*arguments)

    monkeypatch.setattr(LocalFolder, method, overtaken)
    fit(X, y, n_estimators=2).save(saved, overwrite=True)
    monkeypatch.undo()
    assert load(saved).n_estimators in (2, 3)


def test_saves_and_loads_at_once(saved):
    models = [fit(X, y, n_estimators=count) for count in (2, 3, 4)]
    with ThreadPoolExecutor(4) as pool:
        for _ in range(20):
            jobs = [pool.submit(model.save, saved, overwrite=True) for model in models] + [pool.submit(load, saved)]
            assert [job.result() for job in jobs][-1].n_estimators in (2, 3, 4, 5)
            assert load(saved).n_estimators in (2, 3, 4)


@pytest.mark.parametrize("spoilt", ["arrays", "metadata"])
def test_a_save_that_does_not_read_back_keeps_the_old_model(saved, monkeypatch, spoilt):
    write = LocalFolder.write
    monkeypatch.setattr(
        LocalFolder,
        "write",
        lambda self, name, data: write(self, name, gzip.compress(data) if spoilt in name else data),
    )
    with pytest.raises(OSError, match="as it was"):
        fit(X, y, n_estimators=2).save(saved, overwrite=True)
    assert (load(saved).n_estimators, len(list(saved.rglob("part-*")))) == (5, 2)


def test_a_file_uri_works_and_others_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="not on this machine"):
        fit(X, y).save("s3a://bucket/m")
    assert os.listdir() == []
    fit(X, y).save((tmp_path / "my model").as_uri())
    assert load((tmp_path / "my model").as_uri()).n_estimators == load("my model").n_estimators == 5


@pytest.mark.parametrize("classes", [[0, 1, 2], [0.0, 1.0, 2.0], ["1", "B", "b"], [False, True, True]])
def test_class_weights_and_thresholds_are_kept(tmp_path, classes):
    labels = np.array(classes)[y]
    model = fit(X, labels, class_weight={classes[1]: 9.0}, max_depth=3)
    model.thresholds_ = np.linspace(0.1, 0.9, len(model.classes_))
    model.save(tmp_path)
    loaded = load(tmp_path)
    assert loaded.class_weight == {classes[1]: 9.0}
    for each in (model, loaded):
        each.partial_fit(X, labels)
    np.testing.assert_array_equal(
        loaded.predict(X), model.classes_[(model.predict_proba(X) / model.thresholds_).argmax(axis=1)]
    )
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("splits", "children", 0),
        ("splits", "children", 10**6),
        ("splits", "children", -(10**6)),
        ("splits", "axis", 10**6),
        ("splits", "threshold", np.nan),
        ("leaf_starts", ..., 10**6),
        ("leaf_outputs", ..., 3),
        ("leaf_values", ..., -1),
        ("leaf_weights", ..., 0),
        ("axis_columns", ..., 8),
        ("axis_loadings", ..., np.inf),
        ("tree_starts", ..., -1),
        ("tree_weights", ..., 0),
        ("member_weights", ..., 0),
        ("member_rows", ..., 0),
        ("encoder_sources", ..., 7),
        ("encoder_scales", ..., np.nan),
    ],
)
def test_a_bad_array_with_a_good_checksum_is_refused(tmp_path, name, field, value):
    header, arrays = take_apart(fit(X, y).forest_)
    header, arrays[name] = json.loads(json.dumps(header)), arrays[name].copy()
    arrays[name][field][1] = value
    files.save_forest(put_together(header, arrays), LocalFolder(tmp_path))
    with pytest.raises(ModelError, match="something is wrong"):
        load(tmp_path)


@pytest.mark.parametrize("name", [name for name in ARRAYS if name not in ("encoder_levels", "table_values")])
def test_a_short_array_with_a_good_checksum_is_refused(tmp_path, name):
    header, arrays = take_apart(fit(*raw_table(), level_statistics=2).forest_)
    files.save_forest(
        put_together(json.loads(json.dumps(header)), arrays | {name: arrays[name][:-1]}), LocalFolder(tmp_path)
    )
    with pytest.raises(ModelError, match="something is wrong"):
        load(tmp_path)


def test_fewer_classes_than_the_leaves_name_are_refused(tmp_path):
    forest = fit(X, y).forest_
    files.save_forest(replace(forest, target=replace(forest.target, classes=(0, 1))), LocalFolder(tmp_path))
    with pytest.raises(ModelError, match="classes"):
        load(tmp_path)
