"""Everything that differs between Spark 3.5 and 4, and between classic Spark and Connect."""

import os
import socket
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_rotforest.core.errors import InputError, log
from spark_rotforest.core.model.saving.folders import Folder
from spark_rotforest.ml.platform import compat
from spark_rotforest.ml.platform.hadoop import HadoopFolder, HadoopPath
from spark_rotforest.ml.platform.remote_folder import RemoteFolder

TASKS_PROPERTY = "spark.rotforest.tasks"


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def session_id(spark: Any) -> str:
    return spark.session_id if is_connect(spark) else spark.sparkContext.applicationId


def task_slots(spark: SparkSession) -> int:
    """How many tasks to spread a step over: by default, as many as can run at once."""
    if given := spark.conf.get(TASKS_PROPERTY, None):
        if not given.isdecimal() or not int(given):
            raise InputError(f"{TASKS_PROPERTY} must be a whole number, at least 1, not {given!r}.")
        return int(given)
    if not is_connect(spark):
        return max(compat.concurrent_tasks(spark), 1)
    # A range has one partition a core, unless a setting says otherwise. Then the workers count their machines' cores.
    n_cores = spark.range(1 << 16).select(F.spark_partition_id()).tail(1)[0][0] + 1
    if any(
        spark.conf.get(name, None) for name in ("spark.default.parallelism", "spark.sql.leafNodeDefaultParallelism")
    ):
        n_cores = _count_cores(spark, n_cores)
    return max(int(n_cores / float(spark.conf.get("spark.task.cpus", "1") or 1)), 1)


def _count_cores(spark: SparkSession, n_tasks: int) -> int:
    def machine(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.record_batch({"host": [socket.gethostname()], "cores": [os.cpu_count()]}) for _ in batches)

    return sum(dict(spark.range(n_tasks).mapInArrow(machine, "host string, cores long").collect()).values())


@contextmanager
def persisted(frame: DataFrame) -> Iterator[DataFrame]:
    """The frame, computed once and kept on the executors' disks."""
    spark = frame.sparkSession
    with ExitStack() as undo:
        if is_connect(spark):  # it pickles a function anew for each action, so only a view's plan finds its cache
            frame.createTempView(name := f"rotforest_{uuid.uuid4().hex}")
            undo.callback(spark.catalog.dropTempView, name)
            frame = spark.table(name)
        undo.callback(frame.persist(StorageLevel.DISK_ONLY).unpersist)
        yield frame


@contextmanager
def keeping_settings(spark: SparkSession, names: Iterable[str]) -> Iterator[None]:
    """Put these settings back afterwards."""
    before = {name: spark.conf.get(name, None) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            spark.conf.unset(name) if value is None else spark.conf.set(name, value)


@contextmanager
def step(spark: SparkSession, description: str) -> Iterator[None]:
    """Log a step, and name its jobs in the Spark UI. The caller's job group and tags stay, so they can cancel it."""
    log.info(description)
    name = f"Rotation Forest: {description}"
    if is_connect(spark):  # it has no job descriptions
        spark.addTag(tag := name.replace(",", ""))
        restore: Callable[[], None] = lambda: spark.removeTag(tag)  # noqa: E731
    else:
        before: Any = spark.sparkContext.getLocalProperty("spark.job.description")
        spark.sparkContext.setJobDescription(name)
        restore = lambda: spark.sparkContext.setJobDescription(before)  # noqa: E731
    try:
        yield
    finally:
        restore()


def as_rows(frame: DataFrame) -> DataFrame:
    """The same rows, safe to pass through a pandas UDF.

    Straight after a columnar scan, Spark 4.3 cannot carry a vector past a UDF. Exploding a one-item array puts a row
    operator in between, which filters can still be pushed through.
    """
    if all(isinstance(field.dataType, T.AtomicType) for field in frame.schema):
        return frame
    return frame.select("*", F.explode(F.array(F.lit(0))).alias("rotforest barrier")).drop("rotforest barrier")


def add_file(spark: Any, name: str, write: Callable[[Path], Any]) -> None:
    """Make a file that every worker can find with SparkFiles."""
    if is_connect(spark):
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch, name))
            spark.addArtifacts(str(Path(scratch, name)), file=True)
    else:
        # Until Spark stops, an executor that starts late may ask for the file.
        path = Path(compat.temp_folder(spark), name)
        write(path)
        spark.sparkContext.addFile(str(path))


def remove(spark: SparkSession, path: str) -> None:
    if is_connect(spark):
        from pyspark.ml.connect.readwrite import RemoteMLWriter

        RemoteMLWriter.handleOverwrite(path, True)
    else:
        HadoopPath(spark, path).delete()


def open_folder(spark: SparkSession, path: str) -> Folder:
    return RemoteFolder(spark, path, remove) if is_connect(spark) else HadoopFolder(spark, path)
