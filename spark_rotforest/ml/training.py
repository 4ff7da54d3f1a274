"""Training on Spark: the driver's side of the steps. Rows stay on the executors."""

import uuid
from collections.abc import Iterator
from functools import partial
from typing import Any

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.forest import Forest, Member
from spark_rotforest.core.options import Options
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.target import refuse_bad_rows
from spark_rotforest.core.training import Plan, make_plan
from spark_rotforest.ml import cluster, tasks
from spark_rotforest.ml.blocks import unpack_objects
from spark_rotforest.ml.columns import fields_of, select_features, select_label, select_weight


def train(frame: DataFrame, schema: Schema, weight: str | None, options: Options) -> Forest:
    spark = frame.sparkSession
    selected = {f"feature{index}": column for index, column in enumerate(select_features(frame, schema))}
    selected["label"] = select_label(*fields_of(frame, [schema.label]))
    if weight:
        selected["weight"] = select_weight(*fields_of(frame, [weight]))
    take_snapshot = partial(tasks.take_snapshot, schema=schema, token=uuid.uuid4().hex)
    snapshot = frame.select(*selected.values()).toDF(*selected).mapInArrow(take_snapshot, tasks.SNAPSHOT)
    snapshot.persist(StorageLevel.DISK_ONLY)
    try:
        with cluster.step(spark, "summarising the columns"):
            report = _gather(snapshot.where("report"))
            plan = _plan(report, schema, weight, options)
        n_slots = cluster.task_slots(spark)
        rows = snapshot.where("not report").coalesce(n_slots)
        with cluster.step(spark, f"computing covariances of {plan.n_rows:,} rows"):
            moments = _gather(rows.mapInArrow(partial(tasks.sum_moments, plan=plan), tasks.OBJECTS))
            if error := tasks.check_fingerprint(moments.fingerprint, report.fingerprint):
                raise error
        with cluster.step(spark, f"growing {options.n_estimators:,} trees"):
            n_tasks = min(n_slots, options.n_estimators)
            return plan.assemble(_grow(rows, plan, moments.result, n_tasks, report.fingerprint))
    finally:
        snapshot.unpersist()


def _collect(objects: DataFrame) -> Iterator[Any]:
    return unpack_objects(objects.toArrow().to_batches())


def _gather(reports: DataFrame) -> tasks.Report:
    return sum(_collect(reports), tasks.Report())


def _plan(report: tasks.Report, schema: Schema, weight: str | None, options: Options) -> Plan:
    if report.error:
        raise report.error
    refuse_bad_rows(
        report.n_missing_labels, f"The label {schema.label!r}", report.n_bad_weights, f"The weight {weight!r}"
    )
    if report.result is None:
        raise InputError("The training table is empty. Check its source and filters.")
    return make_plan(report.result, schema, options)


def _grow(rows: DataFrame, plan: Plan, moments: Any, n_tasks: int, fingerprint: int) -> list[Member]:
    """Send the rows once to each task, which then grows its share of the trees."""
    shipped = rows.mapInArrow(partial(tasks.ship_rows, plan=plan), tasks.SHIPMENT)
    routed = shipped.withColumn("task", F.explode(F.sequence(F.lit(0), F.lit(n_tasks - 1)))).repartitionById(
        n_tasks, "task"
    )
    members = {}
    with cluster.broadcast(rows.sparkSession, (plan, plan.rotations(moments))) as shared:
        grow = partial(tasks.grow_members, shared=shared, n_tasks=n_tasks, fingerprint=fingerprint)
        for item in _collect(routed.mapInArrow(grow, tasks.OBJECTS)):
            if isinstance(item, InputError):
                raise item
            members[item[0]] = item[1]
    return [members[number] for number in range(plan.options.n_estimators)]
