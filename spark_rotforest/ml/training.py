"""Training on Spark: the driver's side of the steps. Rows stay on the executors."""

import uuid
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_rotforest.core.covariance import Moments
from spark_rotforest.core.errors import InputError, NoRowsError
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.grove import Member
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.limits import check_width
from spark_rotforest.core.plan import Plan
from spark_rotforest.core.planning import make_plan
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.training import Order, build_forest
from spark_rotforest.ml import compat, tasks
from spark_rotforest.ml.blocks import after_input, unpack_objects
from spark_rotforest.ml.columns import select_labelled
from spark_rotforest.ml.routing import task_addresses
from spark_rotforest.ml.shipping import broadcast

# The most that passes through the driver's JVM at once, which a default heap of 1 GB bears.
FETCH_BYTES = 96 << 20


def train(frame: DataFrame, schema: Schema, weight: str | None, order: Order) -> Forest:
    check_width(schema.n_cells)
    spark = frame.sparkSession
    # Not the task's own number, which differs when a coalesced step has to recompute a lost part of the snapshot.
    selected = select_labelled(frame, schema, weight, partition=F.spark_partition_id())
    take_snapshot = partial(tasks.take_snapshot, schema=schema, token=uuid.uuid4().hex)
    snapshot = selected.mapInArrow(after_input(take_snapshot), tasks.OBJECTS).persist(StorageLevel.DISK_ONLY)
    try:
        with compat.step(spark, "summarising the columns"):
            report = _summarise(snapshot)
            plan = _plan(report, schema, weight, order)
        n_slots = compat.task_slots(spark)
        rows = snapshot.where(F.col("tag") == tasks.ROWS).coalesce(n_slots)

        def grow(numbers: range) -> list[Member]:
            if moments := plan.zero_moments(numbers):
                with compat.step(spark, f"computing covariances of {plan.n_rows:,} rows"):
                    _sum_moments(rows, plan, numbers, moments, n_slots, report.fingerprint)
            pcas = moments.rotations() if moments else {}
            with compat.step(spark, f"growing {len(numbers):,} {order.options.members}"):
                return _grow(rows, plan, pcas, numbers, min(n_slots, len(numbers)), report.fingerprint)

        return build_forest(plan, order, grow, n_slots)
    finally:
        snapshot.unpersist()


def _fetch(cells: DataFrame, n_bytes: int = 0) -> Iterator[pa.RecordBatch]:
    """Bring cells to the driver: if there may be many bytes of them, a few tags at a time."""
    n_trips = n_bytes // FETCH_BYTES + 1
    if n_trips == 1:
        yield from compat.collect_arrow(cells)
        return
    cells.persist(StorageLevel.DISK_ONLY)
    try:
        for trip in range(n_trips):
            yield from compat.collect_arrow(cells.where(F.col("tag") % n_trips == trip))
    finally:
        cells.unpersist()


def _summarise(snapshot: DataFrame) -> tasks.Report:
    report = sum(unpack_objects(_fetch(snapshot.where(F.col("tag") == tasks.REPORT))), tasks.Report())
    if report.n_late:
        late = snapshot.where(F.col("tag") == tasks.LATE_REPORT).coalesce(tasks.N_DIRECT_REPORTS)
        report = sum(unpack_objects(_fetch(late.mapInArrow(tasks.merge_reports, tasks.OBJECTS))), report)
    return report


def _plan(report: tasks.Report, schema: Schema, weight: str | None, order: Order) -> Plan:
    report.refuse_mistakes(schema, weight)
    if report.summary is None:
        raise NoRowsError("The training table is empty. Check its source and filters.")
    return make_plan(report.summary, schema, order.options, order.earlier)


def _sum_moments(rows: DataFrame, plan: Plan, numbers: range, moments: Moments, n_slots: int, fingerprint: int) -> None:
    sums = rows.mapInArrow(partial(tasks.sum_moments, plan=plan, numbers=numbers), tasks.SUMS)
    if moments.sums.nbytes * n_slots > FETCH_BYTES:
        sums = sums.repartition(n_slots, "tag").mapInArrow(tasks.merge_sums, tasks.SUMS)
    totals = tasks.add_sums(_fetch(sums, moments.sums.nbytes))
    if error := tasks.check_fingerprint(int(totals.pop(0)[0]), fingerprint):
        raise error
    flat = moments.sums.reshape(-1)
    while totals:
        tag, cell = totals.popitem()
        place = flat[(tag - 1) * len(cell) : tag * len(cell)]
        np.copyto(place, cell[: len(place)])


def _grow(
    rows: DataFrame, plan: Plan, pcas: dict[int, Axes], numbers: range, n_tasks: int, fingerprint: int
) -> list[Member]:
    """Send each task the rows that its trees need, once."""
    addresses, members = task_addresses(n_tasks), {}
    ship_rows = partial(tasks.ship_rows, plan=plan, numbers=numbers, addresses=addresses)
    shipped = rows.mapInArrow(after_input(ship_rows), tasks.SHIPMENT)
    routed = shipped.select("cell", "receipt", F.explode("tasks").alias("task")).repartition(n_tasks, "task")
    rotation_bytes = sum(array.nbytes for axes in pcas.values() for array in axes)
    with broadcast(rows.sparkSession, (plan, pcas, numbers), rotation_bytes) as shared:
        grow = partial(tasks.grow_members, shared=shared, addresses=addresses, fingerprint=fingerprint)
        cells = routed.mapInArrow(grow, tasks.OBJECTS)
        items = list(unpack_objects(_fetch(cells, len(numbers) * plan.largest_member_bytes)))
    for item in items:
        if isinstance(item, InputError):
            raise item
        members[item[0]] = item[1]
    return [members[number] for number in numbers]
