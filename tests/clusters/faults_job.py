"""Run by spark-submit: kills a Python worker and an executor during a fit, and again during scoring."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from spark_rotforest import RotationForestClassifier
from spark_rotforest.ml.executor import tasks
from spark_rotforest.ml.transport import shipping

folder = Path(sys.argv[1])


def strike(when):
    """The first call kills this worker, and the second its executor."""
    for victim in ("worker", "executor"):
        try:
            (folder / f"{when} {victim}").touch(exist_ok=False)
        except FileExistsError:
            continue
        executor = int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(os.getppid())]))  # the daemon's parent
        os.kill(os.getpid() if victim == "worker" else executor, signal.SIGKILL)
        os._exit(1)


def grow_members(batches, original=tasks.grow_members, **keywords):
    yield from original(batches, **keywords)
    strike("fit")


def pass_on(batches):
    yield from batches
    strike("scoring")


spark = SparkSession.builder.getOrCreate()
values = np.random.default_rng(0).normal(size=(60_000, 4))
pd.DataFrame(values[:, :3]).add_prefix("x").assign(label=values.sum(axis=1) > 0).to_parquet(folder / "in.parquet")
frame = spark.read.parquet(str(folder / "in.parquet")).repartition(4, "x0")
estimator = RotationForestClassifier(
    featuresCols=frame.columns[:3], numTrees=10, maxRowsPerTree=25_000, minInstancesPerNode=1, leafSmoothing=0
)
calm = estimator.fit(frame)
expected = sorted(calm.transform(frame).select("x0", "probability").collect())

tasks.grow_members, shipping.LARGEST_IN_CLOSURE = grow_members, 0
shaken = estimator.fit(frame)
assert shaken.forest.n_bytes > 1 << 20, "the model must be past the RPC message limit"
scored = shaken.transform(frame).select("x0", "probability")
assert sorted(scored.mapInArrow(pass_on, scored.schema).collect()) == expected
print("the same model and rows")
