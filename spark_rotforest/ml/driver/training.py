"""Training on Spark: the driver's side of the steps. Rows stay on the executors."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_rotforest.core.data.batch import Batch
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.errors import InputError, NoRowsError
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.levels.passes import Passes
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.preprocessing.inference import infer_frame_columns
from spark_rotforest.core.preprocessing.weights import check_class_weight
from spark_rotforest.core.rotation.bases import rotations_from_moments
from spark_rotforest.core.targets.labelling import Labelling
from spark_rotforest.core.training.fitting import build_forest
from spark_rotforest.core.training.growing import Grown
from spark_rotforest.core.training.limits import check_width
from spark_rotforest.core.training.plan import Plan
from spark_rotforest.core.training.planning import make_plan
from spark_rotforest.core.training.request import FitRequest
from spark_rotforest.ml.driver.batch_sizes import batches_of, bounded_batches
from spark_rotforest.ml.driver.columns import select_labelled
from spark_rotforest.ml.executor import tasks
from spark_rotforest.ml.platform import compat, sessions
from spark_rotforest.ml.platform.support import explaining_failures
from spark_rotforest.ml.transport.chunks import Mapper, after_input, unpack_objects
from spark_rotforest.ml.transport.routing import task_addresses
from spark_rotforest.ml.transport.shipping import broadcast

# The most that passes through the driver's JVM at once, which a default heap of 1 GB bears.
FETCH_BYTES = 96 << 20
_RETURN_SHARE = 0.07  # of a time limit, kept for bringing the trees to the driver


def train(
    frame: DataFrame, schema: Schema, weight: str | None, request: FitRequest, undecided: Sequence[int] = ()
) -> Forest:
    """`undecided` holds the indices of text columns that may spell numbers or dates."""
    check_width(schema.n_features)
    spark = frame.sparkSession
    with explaining_failures(spark), ExitStack() as snapshots:
        with sessions.step(spark, "summarising the columns"), bounded_batches(frame, schema):
            # Not the task's own number, which differs when a coalesced step recomputes a lost part of the snapshot.
            selected, read_as = select_labelled(frame, schema, weight, partition=F.spark_partition_id())
            take = partial(
                tasks.take_snapshot,
                schema=read_as,
                undecided=undecided,
                request=request,
                token=uuid.uuid4().hex,
            )
            rows, report = _snapshot(selected, take, snapshots)
            report.refuse_mistakes(schema, weight)
            if (inferred := infer_frame_columns(schema, report.profiles)) != schema:
                rows, report = _snapshot(rows, partial(tasks.reread_snapshot, before=schema, after=inferred), snapshots)
        n_slots = sessions.task_slots(spark)
        rows, solved = rows.coalesce(n_slots), None
        passes = _SnapshotPasses(rows, n_slots, report.fingerprint)
        plan = _plan(report, inferred, request, passes)
        numbers = request.numbers_for(plan.n_rows)
        if limit := request.options.time_limit:  # the number of trees is unknown, so each task finds its own rotations
            request = replace(request, started=request.started - _RETURN_SHARE * limit)
        else:
            if moments := plan.zero_moments(numbers):
                what = f"computing covariances of {plan.n_rows:,} rows"
                passes.add_up(tasks.MomentAdder(plan, numbers), plan.labelling, moments.sums, what)
            solved = rotations_from_moments(moments, plan.options)
        members = f"trees and {plan.n_boosters} booster(s)" if plan.spec.is_blend else plan.spec.member_noun
        with sessions.step(spark, f"growing {'up to ' if limit else ''}{len(numbers):,} {members}"):
            grown = _grow(rows, plan, request, solved, min(n_slots, len(numbers)), report.fingerprint)
    return build_forest(plan, request, grown)


def _fetch(chunks: DataFrame, most_bytes: int = 0) -> Iterator[pa.RecordBatch]:
    """Bring chunks to the driver: if there are many bytes of them, a few tags at a time."""
    if most_bytes < FETCH_BYTES:
        yield from compat.collect_arrow(chunks)
        return
    with sessions.persisted(chunks) as kept:
        n_trips = kept.select(F.sum(F.length("chunk"))).collect()[0][0] // FETCH_BYTES + 1
        for trip in range(n_trips):
            yield from compat.collect_arrow(kept.where(F.col("tag") % n_trips == trip))


def _snapshot(source: DataFrame, take: Mapper, snapshots: ExitStack) -> tuple[DataFrame, tasks.PartitionReport]:
    """The rows, which stay on the executors' disks until `snapshots` closes; and their merged report."""
    snapshot = snapshots.enter_context(sessions.persisted(source.mapInArrow(after_input(take), tasks.OBJECTS)))
    report = sum(unpack_objects(_fetch(snapshot.where(F.col("tag") == tasks.REPORT))), tasks.PartitionReport())
    if report.n_late:
        late = snapshot.where(F.col("tag") == tasks.LATE_REPORT).coalesce(tasks.N_DIRECT_REPORTS)
        report = sum(unpack_objects(_fetch(late.mapInArrow(tasks.merge_reports, tasks.OBJECTS))), report)
    return snapshot.where(F.col("tag") == tasks.ROWS), report


def _plan(report: tasks.PartitionReport, schema: Schema, request: FitRequest, passes: Passes) -> Plan:
    if report.error:
        raise report.error
    if report.summary is None:
        raise NoRowsError("The training table is empty. Check its source and filters.")
    if not request.earlier:
        check_class_weight(request.options.class_weight, sorted(report.summary.classes))
    return make_plan(report.summary, schema, request, passes)


class _SnapshotPasses:
    """The core's `Passes`, as jobs over the snapshot."""

    def __init__(self, rows: DataFrame, n_slots: int, fingerprint: int) -> None:
        self._rows, self._n_slots, self._fingerprint = rows, n_slots, fingerprint

    def merge(self, function: Callable[[Batch], Any], labelling: Labelling, what: str) -> Any:
        merge = partial(tasks.merge_results, function=function, labelling=labelling)
        with sessions.step(self._rows.sparkSession, what):
            merged = self._rows.coalesce(tasks.N_DIRECT_REPORTS).mapInArrow(merge, tasks.OBJECTS)
            return reduce(add, unpack_objects(_fetch(merged)))

    def add_up(
        self, function: Callable[[Batch, np.ndarray], None], labelling: Labelling, sums: np.ndarray, what: str
    ) -> None:
        parts = self._rows.mapInArrow(
            partial(tasks.add_up, function=function, labelling=labelling, shape=sums.shape), tasks.SUMS
        )
        if sums.nbytes * self._n_slots > FETCH_BYTES:
            parts = parts.repartition(self._n_slots, "tag").mapInArrow(tasks.merge_sums, tasks.SUMS)
        with sessions.step(self._rows.sparkSession, what):
            totals = tasks.add_sums(_fetch(parts, sums.nbytes))
        if error := tasks.check_fingerprint(int(totals.pop(0)[0]), self._fingerprint):
            raise error
        flat = sums.reshape(-1)
        while totals:
            tag, chunk = totals.popitem()
            own = flat[(tag - 1) * len(chunk) : tag * len(chunk)]
            np.copyto(own, chunk[: len(own)])


def _grow(
    rows: DataFrame, plan: Plan, request: FitRequest, solved: dict[int, Axes] | None, n_tasks: int, fingerprint: int
) -> Grown:
    """Send each task the rows that its trees need, once."""
    addresses, numbers = task_addresses(n_tasks), request.numbers_for(plan.n_rows)
    ships_pool = solved is None and plan.sampler is not None  # within the row budget, a task has every row anyway
    ship_rows = partial(tasks.ship_rows, plan=plan, numbers=numbers, addresses=addresses, ships_pool=ships_pool)
    shipped = rows.mapInArrow(after_input(ship_rows), tasks.SHIPMENT)
    routed = shipped.select("chunk", "receipt", "is_pool", F.explode("tasks").alias("task")).repartition(
        n_tasks, "task"
    )
    shared_bytes = sum(array.nbytes for axes in (solved or {}).values() for array in axes)
    shared_bytes += sum(part.sums.nbytes for part in plan.statistics.parts)
    spark, row_bytes = rows.sparkSession, 4 * plan.encoder.width  # a chunk holds at least one whole row
    with broadcast(spark, (plan, request, solved), shared_bytes) as shared, batches_of(spark, row_bytes):
        grow = partial(tasks.grow_members, shared=shared, addresses=addresses, fingerprint=fingerprint)
        chunks = routed.mapInArrow(grow, tasks.OBJECTS)
        items = list(unpack_objects(_fetch(chunks, plan.largest_bytes(len(numbers)))))
    for item in items:
        if isinstance(item, InputError):
            raise item
    return sum(items, Grown())
