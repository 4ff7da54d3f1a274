"""What training and scoring need from the session."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession

log = logging.getLogger("spark_rotforest")


def task_slots(spark: SparkSession) -> int:
    """How many tasks can run at once."""
    return max(spark.sparkContext.defaultParallelism // int(spark.conf.get("spark.task.cpus", "1") or 1), 1)


@contextmanager
def step(spark: SparkSession, description: str) -> Iterator[None]:
    """Log a step, and name its jobs in the Spark UI."""
    log.info(description)
    context = spark.sparkContext
    before: Any = context.getLocalProperty("spark.job.description")
    context.setJobDescription(f"Rotation Forest: {description}")
    try:
        yield
    finally:
        context.setJobDescription(before)


@contextmanager
def broadcast(spark: SparkSession, value: Any) -> Iterator[Any]:
    shared = spark.sparkContext.broadcast(value)
    try:
        yield shared
    finally:
        shared.destroy()
