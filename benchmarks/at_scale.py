"""Large tables and models on separate executor JVMs: a 1 GB driver and 2 GB single-core executors. Needs Linux."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import accuracy, show, start_spark, synthetic, timed

from spark_rotforest import RotationForestClassificationModel, RotationForestClassifier
from spark_rotforest.sklearn import RotationForestClassifier as LocalForest

_FILE_ROWS = 500_000


def write_table(folder: Path, n_files: int, n_columns: int = 30, seed: int = 0, separation: float = 0.6) -> list[str]:
    """Files of 500,000 rows from 32 Gaussian clusters in two classes, with one label in 40 flipped."""
    shape, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    centres = np.float32(separation * shape.normal(size=(32, n_columns)))
    mixing = np.float32(np.eye(n_columns) + 0.2 * shape.normal(size=(n_columns, n_columns)))
    files = [str(folder / f"{seed}-{number}.parquet") for number in range(n_files)]
    for file in files:
        cluster = random.integers(32, size=_FILE_ROWS)
        X = (random.standard_normal((_FILE_ROWS, n_columns), np.float32) + centres[cluster]) @ mixing
        y = (cluster + (random.uniform(size=_FILE_ROWS) < 0.025)) % 2
        table = pa.table({"features": pa.FixedSizeListArray.from_arrays(X.ravel(), n_columns), "label": y})
        pq.write_table(table, file, row_group_size=125_000, compression="none", use_dictionary=False)
    return files


@contextmanager
def cluster(n_executors: int, folder: Path) -> Iterator[Any]:
    properties = {"spark.driver.memory": "1g", "spark.executor.memory": "2g", "spark.ui.enabled": "false"}
    spark = start_spark(f"local-cluster[{n_executors},1,2048]", **properties)
    while spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() <= n_executors:
        time.sleep(0.2)
    warm_up = spark.read.parquet(*write_table(folder, 1, seed=9))
    accuracy(RotationForestClassifier(numTrees=2).fit(warm_up), warm_up)
    yield spark
    spark.stop()


def peak_worker_megabytes() -> int:
    peaks = [0]
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"\0pyspark.daemon" in (process / "cmdline").read_bytes():
                peaks += map(int, re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text()))
    return max(peaks) * 1024 // 10**6


def staged_fit(spark: Any, frame: Any, **params: Any) -> tuple[Any, dict[str, Any]]:
    """The model, with the seconds that each step took and the bytes shuffled."""
    context, group = spark.sparkContext, str(time.time())
    context.setJobGroup(group, "benchmark")
    seconds, model = timed(partial(RotationForestClassifier(**params).fit, frame), most_runs=1)
    context._jsc.sc().listenerBus().waitUntilEmpty()
    tracker, store = context.statusTracker(), context._jsc.sc().statusStore()
    numbers = sorted({stage for job in tracker.getJobIdsForGroup(group) for stage in tracker.getJobInfo(job).stageIds})
    stages = [stage for stage in map(store.lastStageAttempt, numbers) if stage.submissionTime().isDefined()]
    times = [(each.completionTime().get().getTime() - each.submissionTime().get().getTime()) / 1e3 for each in stages]
    sizes = [stage.shuffleWriteBytes() for stage in stages]
    ship = int(np.argmax(sizes))
    steps = {"Summarise, s": sum(times[: ship - 1]), "Covariance, s": times[ship - 1], "Ship, s": times[ship]}
    return model, {"Fit, s": seconds, **steps, "Grow, s": sum(times[ship + 1 :]), "Shuffle, MB": sum(sizes) // 10**6}


def rows(data: Path, folder: Path) -> None:
    files, test, results = write_table(folder, 40), write_table(folder, 1, seed=1), []
    with cluster(2, folder) as spark:
        for n_files in (4, 40):
            frame = spark.read.parquet(*files[:n_files])
            model, steps = staged_fit(spark, frame, numTrees=10, tune=False)
            sizes = {"Rows": f"{n_files * _FILE_ROWS:,}", "A tree": f"{model.forest.provenance.rows_per_tree:,}"}
            scoring = {"Score all, s": timed(partial(accuracy, model, frame), most_runs=1)[0]}
            outcome = {
                "Accuracy": f"{accuracy(model, spark.read.parquet(*test)):.2f}",
                "Worker peak, MB": peak_worker_megabytes(),
            }
            results.append(sizes | steps | scoring | outcome)
    show(results)


def executors(data: Path, folder: Path) -> None:
    files, results = write_table(folder, 1), []
    for n_executors in (1, 2):
        with cluster(n_executors, folder) as spark:
            runs = [staged_fit(spark, spark.read.parquet(*files), numTrees=20, tune=False)[1] for _ in range(3)]
            results.append({"Executors": n_executors} | min(runs, key=lambda steps: steps["Grow, s"]))
    show(results)


def big_model(data: Path, folder: Path) -> None:
    with cluster(2, folder) as spark:
        noise = spark.read.parquet(*write_table(folder, 1, n_columns=3, separation=0))
        fit, model = timed(
            partial(RotationForestClassifier(numTrees=110, tune=False, leafSmoothing=0).fit, noise), most_runs=1
        )
        save = timed(partial(model.save, str(folder / "model")), most_runs=1)[0]
        load, loaded = timed(partial(RotationForestClassificationModel.load, str(folder / "model")), most_runs=1)
        score, scored = timed(loaded.transform(noise.limit(50_000).repartition(4)).collect, most_runs=1)
        assert all(row.probability == model.predictProbability(row.features) for row in scored[::100])
        times = {"Fit, s": fit, "Save, s": save, "Load, s": load, "Score 50,000, s": score}
        show([{"Model, MB": model.forest.n_bytes // 10**6} | times | {"Worker peak, MB": peak_worker_megabytes()}])


def growth(data: Path, folder: Path) -> None:
    """Without Spark, whose fixed costs would flatter the ratios."""

    def seconds(n_rows: int = 50_000, n_columns: int = 30, n_trees: int = 10) -> float:
        return timed(
            partial(LocalForest(n_trees, tune=False, random_state=0).fit, *synthetic(n_rows, 1, n_columns)[:2]),
            patience=3,
        )[0]

    base, larger = seconds(), {"rows": {"n_rows": 500_000}, "columns": {"n_columns": 300}, "trees": {"n_trees": 100}}
    show([{"Ten times the": name, "Times the time": seconds(**sizes) / base} for name, sizes in larger.items()])
