"""Training on Spark: the driver's side of the steps. Rows stay on the executors."""

import uuid
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.errors import InputError, NoRowsError
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.rotation.bases import rotations_from_moments
from spark_rotforest.core.rotation.covariance import Moments
from spark_rotforest.core.training.fitting import FitRequest, build_forest
from spark_rotforest.core.training.limits import check_width
from spark_rotforest.core.training.plan import Grown, Plan
from spark_rotforest.core.training.planning import make_plan
from spark_rotforest.ml.driver.columns import select_labelled
from spark_rotforest.ml.executor import tasks
from spark_rotforest.ml.platform import compat, sessions
from spark_rotforest.ml.transport.chunks import after_input, unpack_objects
from spark_rotforest.ml.transport.routing import task_addresses
from spark_rotforest.ml.transport.shipping import broadcast

# The most that passes through the driver's JVM at once, which a default heap of 1 GB bears.
FETCH_BYTES = 96 << 20


def train(frame: DataFrame, schema: Schema, weight: str | None, request: FitRequest) -> Forest:
    check_width(schema.n_features)
    spark = frame.sparkSession
    # Not the task's own number, which differs when a coalesced step has to recompute a lost part of the snapshot.
    selected = select_labelled(frame, schema, weight, partition=F.spark_partition_id())
    take_snapshot = partial(tasks.take_snapshot, schema=schema, token=uuid.uuid4().hex)
    snapshot = selected.mapInArrow(after_input(take_snapshot), tasks.OBJECTS).persist(StorageLevel.DISK_ONLY)
    try:
        with sessions.step(spark, "summarising the columns"):
            report = _summarise(snapshot)
            plan = _plan(report, schema, weight, request)
        n_slots = sessions.task_slots(spark)
        rows = snapshot.where(F.col("tag") == tasks.ROWS).coalesce(n_slots)

        def grow(numbers: range) -> Grown:
            if moments := plan.zero_moments(numbers):
                with sessions.step(spark, f"computing covariances of {plan.n_rows:,} rows"):
                    _sum_moments(rows, plan, numbers, moments, n_slots, report.fingerprint)
            solved = rotations_from_moments(moments, plan.options)
            with sessions.step(spark, f"growing {len(numbers):,} {plan.spec.member_noun}"):
                return _grow(rows, plan, solved, numbers, min(n_slots, len(numbers)), report.fingerprint)

        return build_forest(plan, request, grow, n_slots)
    finally:
        snapshot.unpersist()


def _fetch(chunks: DataFrame, n_bytes: int = 0) -> Iterator[pa.RecordBatch]:
    """Bring chunks to the driver: if there may be many bytes of them, a few tags at a time."""
    n_trips = n_bytes // FETCH_BYTES + 1
    if n_trips == 1:
        yield from compat.collect_arrow(chunks)
        return
    chunks.persist(StorageLevel.DISK_ONLY)
    try:
        for trip in range(n_trips):
            yield from compat.collect_arrow(chunks.where(F.col("tag") % n_trips == trip))
    finally:
        chunks.unpersist()


def _summarise(snapshot: DataFrame) -> tasks.PartitionReport:
    report = sum(unpack_objects(_fetch(snapshot.where(F.col("tag") == tasks.REPORT))), tasks.PartitionReport())
    if report.n_late:
        late = snapshot.where(F.col("tag") == tasks.LATE_REPORT).coalesce(tasks.N_DIRECT_REPORTS)
        report = sum(unpack_objects(_fetch(late.mapInArrow(tasks.merge_reports, tasks.OBJECTS))), report)
    return report


def _plan(report: tasks.PartitionReport, schema: Schema, weight: str | None, request: FitRequest) -> Plan:
    report.refuse_mistakes(schema, weight)
    if report.summary is None:
        raise NoRowsError("The training table is empty. Check its source and filters.")
    return make_plan(report.summary, schema, request.options, request.earlier)


def _sum_moments(rows: DataFrame, plan: Plan, numbers: range, moments: Moments, n_slots: int, fingerprint: int) -> None:
    sums = rows.mapInArrow(partial(tasks.sum_moments, plan=plan, numbers=numbers), tasks.SUMS)
    if moments.sums.nbytes * n_slots > FETCH_BYTES:
        sums = sums.repartition(n_slots, "tag").mapInArrow(tasks.merge_sums, tasks.SUMS)
    totals = tasks.add_sums(_fetch(sums, moments.sums.nbytes))
    if error := tasks.check_fingerprint(int(totals.pop(0)[0]), fingerprint):
        raise error
    flat = moments.sums.reshape(-1)
    while totals:
        tag, chunk = totals.popitem()
        index = flat[(tag - 1) * len(chunk) : tag * len(chunk)]
        np.copyto(index, chunk[: len(index)])


def _grow(
    rows: DataFrame, plan: Plan, solved: dict[int, Axes], numbers: range, n_tasks: int, fingerprint: int
) -> Grown:
    """Send each task the rows that its trees need, once."""
    addresses = task_addresses(n_tasks)
    ship_rows = partial(tasks.ship_rows, plan=plan, numbers=numbers, addresses=addresses)
    shipped = rows.mapInArrow(after_input(ship_rows), tasks.SHIPMENT)
    routed = shipped.select("chunk", "receipt", F.explode("tasks").alias("task")).repartition(n_tasks, "task")
    rotation_bytes = sum(array.nbytes for axes in solved.values() for array in axes)
    with broadcast(rows.sparkSession, (plan, solved, numbers), rotation_bytes) as shared:
        grow = partial(tasks.grow_members, shared=shared, addresses=addresses, fingerprint=fingerprint)
        chunks = routed.mapInArrow(grow, tasks.OBJECTS)
        items = list(unpack_objects(_fetch(chunks, len(numbers) * plan.largest_member_bytes)))
    for item in items:
        if isinstance(item, InputError):
            raise item
    return sum(items, Grown())
