"""What an operator sees: jobs, shuffles, leftovers, retries and file systems."""

import os
import time
from contextlib import contextmanager

import numpy as np
import pytest
from pyspark import InheritableThread, TaskContext
from pyspark.sql import functions as F
from support import blobs, fit, probabilities, vector_frame

from spark_rotforest import RotationForestClassificationModel, RotationForestClassifier
from spark_rotforest.core.data.table import Table
from spark_rotforest.ml.executor import tasks
from spark_rotforest.ml.platform.hadoop import HadoopFolder
from spark_rotforest.ml.platform.sessions import TASKS_PROPERTY
from spark_rotforest.ml.transport import shipping

X, y = blobs(3000)


@pytest.fixture(scope="module")
def frame(spark):
    return vector_frame(spark, X, y)


@contextmanager
def watched(spark):
    """The names of the jobs that ran meanwhile, and the bytes that they shuffled."""
    context, seen, group = spark.sparkContext, {}, str(time.time())
    context.setJobGroup(group, "the caller's")
    yield seen
    assert context.getLocalProperty("spark.job.description") == "the caller's"
    context.setLocalProperty("spark.jobGroup.id", None)
    context._jsc.sc().listenerBus().waitUntilEmpty()
    store, tracker = context._jsc.sc().statusStore(), context.statusTracker()
    jobs = sorted(tracker.getJobIdsForGroup(group))
    seen["names"] = [store.job(job).description().get() for job in jobs]
    stages = {stage for job in jobs for stage in tracker.getJobInfo(job).stageIds}
    seen["bytes"] = sum(store.lastStageAttempt(stage).shuffleWriteBytes() for stage in stages)


@contextmanager
def with_tasks(spark, n_tasks):
    spark.conf.set(TASKS_PROPERTY, n_tasks)
    yield
    spark.conf.unset(TASKS_PROPERTY)


@pytest.mark.parametrize("budget", [None, 1500])
def test_passes_and_shuffles_do_not_grow_with_the_trees(spark, frame, budget):
    runs = []
    for n_trees in (12, 120):
        with watched(spark) as seen:
            RotationForestClassifier(numTrees=n_trees, maxDepth=2, maxRowsPerTree=budget).fit(frame)
        runs.append(seen)
    assert runs[0]["names"] == [name.replace("120", "12") for name in runs[1]["names"]]
    assert "Rotation Forest: growing 12 trees" in runs[0]["names"]
    assert 0 < runs[1]["bytes"] < 1.1 * runs[0]["bytes"]


def test_transform_starts_no_job(spark, frame):
    model = RotationForestClassifier(numTrees=1).fit(frame)
    with watched(spark) as seen:
        model.transform(frame)
    assert seen["names"] == []


def test_past_the_budget_tasks_and_order_within_partitions_change_nothing(spark, frame):
    doubled, forests = frame.union(frame), []
    for n_tasks, rows in ((1, doubled), (5, doubled.sortWithinPartitions("label"))):
        with with_tasks(spark, n_tasks):
            forests.append(RotationForestClassifier(numTrees=7, maxRowsPerTree=700).fit(rows).forest)
    np.testing.assert_array_equal(*(forest.predict(Table([X])) for forest in forests))


def test_tasks_that_fail_once_give_the_same_model(frame, monkeypatch):
    def failing_once(function):
        def run(batches, **keywords):
            yield from function(batches, **keywords)
            if TaskContext.get().attemptNumber() == 0:
                raise OSError("a passing fault")

        return run

    for name in ("take_snapshot", "add_up", "ship_rows", "grow_members"):
        monkeypatch.setattr(tasks, name, failing_once(getattr(tasks, name)))
    model = RotationForestClassifier(numTrees=5).fit(frame)
    np.testing.assert_array_equal(model.forest.predict(Table([X])), fit(X, y).predict_proba(X))


def leftovers(spark):
    context = spark.sparkContext
    return set(context._jsc.getPersistentRDDs()), set(os.listdir(context._temp_dir))


def test_fits_leave_nothing_behind(spark, frame):
    before = leftovers(spark)
    for seed in range(3):
        RotationForestClassifier(numTrees=2, seed=seed).fit(frame)
    assert all(now <= then for now, then in zip(leftovers(spark), before, strict=True))


def test_a_fit_can_be_cancelled(spark):
    slow = F.udf(lambda number: time.sleep(120) or 1.0, "double")
    endless, context, errors = (
        spark.range(2).select(slow("id").alias("x"), F.col("id").alias("label")),
        spark.sparkContext,
        [],
    )
    before = leftovers(spark)

    def run():
        context.setJobGroup("nightly", "a fit", interruptOnCancel=True)
        try:
            RotationForestClassifier(featuresCols=["x"]).fit(endless)
        except Exception as error:
            errors.append(str(error))

    thread = InheritableThread(run)
    thread.start()
    while thread.is_alive():
        context.cancelJobGroup("nightly")
        thread.join(0.5)
    assert "cancelled" in errors[0]
    assert leftovers(spark)[0] <= before[0]


def test_another_file_system_and_a_failed_overwrite(spark, frame, tmp_path, monkeypatch):
    spark.conf.set("fs.viewfs.mounttable.store.link./models", tmp_path.as_uri())
    path = "viewfs://store/models/forest"
    RotationForestClassifier(numTrees=5).fit(frame).save(path)
    original = HadoopFolder.write

    def write(folder, name, content):
        if name.startswith("metadata"):
            raise OSError("the disk is full")
        original(folder, name, content)

    monkeypatch.setattr(HadoopFolder, "write", write)
    with pytest.raises(OSError, match="full"):
        RotationForestClassifier(numTrees=1).fit(frame).write().overwrite().save(path)
    scored = RotationForestClassificationModel.load(path).transform(frame)
    np.testing.assert_array_equal(probabilities(scored), fit(X, y).predict_proba(X))


def test_a_time_limit_shuffles_once_and_can_cut_a_forest_short(spark, frame):
    with watched(spark) as plain:
        RotationForestClassifier(numTrees=4).fit(frame)
    with watched(spark) as timed:
        model = RotationForestClassifier(numTrees=100_000, timeLimit=3, tune=False).fit(frame)
    assert timed["bytes"] < 1.1 * plain["bytes"]
    assert 2 <= model.getNumTrees < 100_000
    np.testing.assert_array_equal(
        model.forest.predict(Table([X])), fit(X, y, n_estimators=model.getNumTrees, tune=False).predict_proba(X)
    )


def test_models_that_are_out_of_use_leave_the_disk(spark, frame, tmp_path, monkeypatch):
    monkeypatch.setattr(shipping, "LARGEST_IN_CLOSURE", 0)
    fit(X, y).save(tmp_path)
    before, early = leftovers(spark)[1], RotationForestClassificationModel.load(str(tmp_path)).transform(frame)
    for _ in range(6):
        RotationForestClassificationModel.load(str(tmp_path)).transform(frame.limit(1)).collect()
        time.sleep(1)  # Py4J tells the JVM of dropped objects once a second
    assert len(leftovers(spark)[1] - before) <= 4
    np.testing.assert_array_equal(probabilities(early), fit(X, y).predict_proba(X))
