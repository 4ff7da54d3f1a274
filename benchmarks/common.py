"""Data, timing and sessions that the benchmarks share."""

import ctypes
import gc
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.stats import gmean
from sklearn.datasets import make_classification

UNTUNED: dict[str, Any] = {"tune": False, "level_statistics": 0}  # for comparisons tree for tree


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def synthetic(n_train: int, n_test: int, n_columns: int = 30, seed: int = 0) -> Split:
    X, y = make_classification(
        n_train + n_test, n_columns, n_informative=15, n_clusters_per_class=4, flip_y=0.05, random_state=seed
    )
    return Split(X[:n_train], y[:n_train], X[n_train:], y[n_train:])


def read_split(path: Path) -> Split:
    """A random three quarters of a Parquet table to train on, and the rest to test. The class is in `label`."""
    table = pd.read_parquet(path).sample(frac=1, random_state=0)
    X, y, cut = table.drop(columns="label"), table["label"].to_numpy(), len(table) * 3 // 4
    return Split(X[:cut], y[:cut], X[cut:], y[cut:])


def timed(work: Callable[[], Any], most_runs: int = 3, patience: float = 20) -> tuple[float, Any]:
    """The best of a few runs in wall seconds, and the result. Runs stop once `patience` seconds are spent."""
    times: list[float] = []
    while len(times) < most_runs and sum(times) < patience:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def with_peak(work: Callable[[], Any]) -> tuple[int, Any]:
    """The most bytes by which resident memory rose, and the result. Needs Linux and glibc."""

    def status(key: str) -> int:
        return 1024 * int(Path("/proc/self/status").read_text().partition(key)[2].split()[1])

    gc.collect()
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before, result = status("VmRSS"), work()
    return status("VmHWM") - before, result


def with_means(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows, then the geometric means of their floats."""
    first, *keys = rows[0]
    means = {key: gmean([row[key] for row in rows]) for key in keys if isinstance(rows[0][key], float)}
    return [*rows, {first: "geometric mean"} | means]


def accuracy(model: Any, frame: Any) -> float:
    hits = model.transform(frame).selectExpr("avg(int(prediction = label))")
    return 100 * hits.first()[0]


def show(rows: list[dict[str, Any]]) -> None:
    """Print a Markdown table."""
    print("\n| " + " | ".join(rows[0]) + " |\n|---|" + "--:|" * (len(rows[0]) - 1))
    for row in rows:
        cells = (row.get(key, "") for key in rows[0])
        print("| " + " | ".join(map(_cell, cells)) + " |", flush=True)


def _cell(value: Any) -> str:
    return (f"{value:.3g}" if value < 999 else f"{value:,.0f}") if isinstance(value, float) else str(value)


def start_spark(master: str = "local[2]", **properties: str) -> Any:
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    quiet = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR", "spark.driver.memory": "8g"}
    return SparkSession.builder.master(master).config(map=quiet | properties).getOrCreate()


def cached_vectors(spark: Any, X: np.ndarray, y: np.ndarray, file: Path) -> Any:
    """A cached DataFrame of `features` and `label`."""
    from pyspark.ml.functions import array_to_vector

    features = pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1])
    pq.write_table(pa.table({"features": features, "label": y}), file, row_group_size=25_000)
    frame = spark.read.parquet(str(file)).withColumn("features", array_to_vector("features")).cache()
    frame.count()
    return frame
