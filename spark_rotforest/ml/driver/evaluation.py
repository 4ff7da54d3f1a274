"""Evaluating on Spark: one pass over the rows, from which only counts reach the driver."""

import uuid
from functools import partial, reduce
from operator import add
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_rotforest.analysis.evaluation.evaluator import NO_ROWS, results
from spark_rotforest.analysis.evaluation.report import Evaluation
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.errors import NoRowsError
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.targets.base import Thresholds
from spark_rotforest.ml.driver.batch_sizes import bounded_batches
from spark_rotforest.ml.driver.columns import select_labelled
from spark_rotforest.ml.executor import analysis_tasks, tasks
from spark_rotforest.ml.platform import compat, sessions
from spark_rotforest.ml.platform.support import explaining_failures
from spark_rotforest.ml.transport.chunks import unpack_objects
from spark_rotforest.ml.transport.shipping import ship

_TASKS_A_SLOT = 2  # each task yields a tally and a sample, so there must not be one for each of many partitions


def evaluate(
    frame: DataFrame, forest: Forest, schema: Schema, weight: str | None, thresholds: Thresholds, explain: bool
) -> Evaluation:
    spark, inspected = frame.sparkSession, None
    with explaining_failures(spark), bounded_batches(frame, schema):
        handle, (rows, read_as) = ship(forest, spark), select_labelled(frame, schema, weight)
        settings: dict[str, Any] = {
            "schema": read_as,
            "thresholds": thresholds,
            "explain": explain,
            "token": uuid.uuid4().hex,
        }
        count = partial(analysis_tasks.evaluate_partition, handle=handle, **settings)
        counted = rows.coalesce(_TASKS_A_SLOT * sessions.task_slots(spark)).mapInArrow(count, tasks.OBJECTS)
        with sessions.persisted(counted) as chunks:
            with sessions.step(spark, "scoring and counting"):
                parts = list(unpack_objects(compat.collect_arrow(chunks.where(F.col("tag") == analysis_tasks.TALLY))))
            sum((report for report, _ in parts), tasks.PartitionReport()).refuse_mistakes(schema, weight)
            if not (tallies := [tally for _, tally in parts if tally]):
                raise NoRowsError(NO_ROWS)
            if explain:
                with sessions.step(spark, "shuffling the columns of a sample"):
                    samples = chunks.where(F.col("tag") == analysis_tasks.SAMPLE).coalesce(1)
                    inspect = partial(analysis_tasks.inspect, handle=handle)
                    (inspected,) = unpack_objects(compat.collect_arrow(samples.mapInArrow(inspect, tasks.OBJECTS)))
    return Evaluation(results(forest, reduce(add, tallies), inspected))
