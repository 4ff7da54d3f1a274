"""Evaluating on Spark: one pass over the rows, from which only counts reach the driver."""

import uuid
from functools import partial, reduce
from operator import add

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_rotforest.analysis.evaluation import NO_ROWS, findings
from spark_rotforest.analysis.evaluation_report import Evaluation
from spark_rotforest.core.errors import NoRowsError
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.target import Thresholds
from spark_rotforest.ml import analysis_tasks, compat, tasks
from spark_rotforest.ml.blocks import unpack_objects
from spark_rotforest.ml.columns import select_labelled
from spark_rotforest.ml.shipping import ship

_TASKS_A_SLOT = 2  # each task yields a tally and a sample, so there must not be one for each of many partitions


def evaluate(
    frame: DataFrame, forest: Forest, schema: Schema, weight: str | None, thresholds: Thresholds, explain: bool
) -> Evaluation:
    spark, token, probed = frame.sparkSession, uuid.uuid4().hex, None
    parcel = ship(forest, spark)
    examine = partial(
        analysis_tasks.examine, parcel=parcel, schema=schema, thresholds=thresholds, explain=explain, token=token
    )
    rows = select_labelled(frame, schema, weight).coalesce(_TASKS_A_SLOT * compat.task_slots(spark))
    cells = rows.mapInArrow(examine, tasks.OBJECTS).persist(StorageLevel.DISK_ONLY)
    try:
        with compat.step(spark, "scoring and counting"):
            results = list(unpack_objects(compat.collect_arrow(cells.where(F.col("tag") == analysis_tasks.TALLY))))
        sum((report for report, _ in results), tasks.Report()).refuse_mistakes(schema, weight)
        if not (tallies := [tally for _, tally in results if tally]):
            raise NoRowsError(NO_ROWS)
        if explain:
            with compat.step(spark, "shuffling the columns of a sample"):
                samples = cells.where(F.col("tag") == analysis_tasks.SAMPLE).coalesce(1)
                probe = partial(analysis_tasks.probe, parcel=parcel)
                (probed,) = unpack_objects(compat.collect_arrow(samples.mapInArrow(probe, tasks.OBJECTS)))
    finally:
        cells.unpersist()
    return Evaluation(findings(forest, reduce(add, tallies), probed))
