"""What executors run during training. Each function maps one partition's Arrow batches to others."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from spark_rotforest.core.batch import Batch, count_bad_weights, make_batch
from spark_rotforest.core.cells import read_numbers, read_table
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.labels import (
    Labels,
    check_classes,
    count_missing,
    read_labels,
    refuse_bad_weights,
    refuse_missing_labels,
)
from spark_rotforest.core.plan import Plan
from spark_rotforest.core.rows import EncodedRows
from spark_rotforest.core.sampling import Lottery
from spark_rotforest.core.schema import Kind, Schema
from spark_rotforest.core.summary import Summary, summarise
from spark_rotforest.core.table import Table
from spark_rotforest.ml.blocks import CELL_BYTES, from_cells, pack_object, to_cells, unpack_objects
from spark_rotforest.ml.spool import Spool, pack_rows

Batches = Iterable[pa.RecordBatch]

OBJECTS = "cell binary, last boolean, tag long"
SUMS = "cell binary, tag long"
SHIPMENT = "cell binary, receipt long, tasks array<int>"

# Tags in the snapshot. Only the first partitions report straight to the driver; the rest merge on executors.
ROWS, REPORT, LATE_REPORT = range(3)
N_DIRECT_REPORTS = 16

_SUMS_A_CELL = CELL_BYTES // 8
_CELLS_A_BATCH = 2048


@dataclass(frozen=True)
class Report:
    """What step 1 learnt from some partitions. A user's mistake travels in it, so that Spark does not retry."""

    summary: Summary | None = None
    fingerprint: int = 0
    n_missing_labels: int = 0
    n_bad_weights: int = 0
    n_late: int = 0
    error: InputError | None = None

    def __add__(self, other: "Report") -> "Report":
        summaries = [report.summary for report in (self, other) if report.summary]
        return Report(
            reduce(add, summaries) if summaries else None,
            self.fingerprint + other.fingerprint,
            self.n_missing_labels + other.n_missing_labels,
            self.n_bad_weights + other.n_bad_weights,
            self.n_late + other.n_late,
            self.error or other.error,
        )

    def refuse_mistakes(self, schema: Schema, weight: str | None) -> None:
        if self.error:
            raise self.error
        refuse_missing_labels(self.n_missing_labels, schema.label_text)
        refuse_bad_weights(self.n_bad_weights, f"The weight {weight!r}")


def task_threads() -> int:
    context = TaskContext.get()
    return max(int(context.cpus()), 1) if context else 1


def read_features(arrays: Sequence[pa.Array], schema: Schema) -> Table:
    """Columns as `select_features` sends them: times are microseconds, which no session's zone can shift."""
    restored = [
        array.cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
        if column.kind in (Kind.DATE, Kind.TIMESTAMP)
        else array
        for array, column in zip(arrays, schema.columns, strict=True)
    ]
    return read_table(restored, schema)


def read_rows(arrow: pa.RecordBatch, schema: Schema) -> tuple[Table, Labels, np.ndarray | None] | Report:
    """A batch as `select_labelled` sends it; or, if labels or weights are bad, a report that counts them."""
    labels = arrow.columns[len(schema.columns) :][: len(schema.labels)]
    weights = read_numbers(arrow["weight"]) if "weight" in arrow.schema.names else None
    n_missing, n_bad = count_missing(labels), 0 if weights is None else count_bad_weights(weights)
    if n_missing or n_bad:
        return Report(n_missing_labels=n_missing, n_bad_weights=n_bad)
    return read_features(arrow.columns[: len(schema.columns)], schema), read_labels(labels, schema), weights


def take_snapshot(batches: Batches, schema: Schema, token: str) -> Iterator[pa.RecordBatch]:
    """Step 1: pass the rows on as hashed batches, then a report with their summary.

    `token` makes each fit's plan unique, since Spark shares one cache among equal plans.
    """
    report, partition = Report(), 0
    try:
        for arrow in (arrow for arrow in batches if arrow.num_rows):
            partition, rows = arrow["partition"][0].as_py(), read_rows(arrow, schema)
            if isinstance(rows, Report):
                report += rows
            elif not report.n_missing_labels + report.n_bad_weights:
                batch = make_batch(*rows)
                report += Report(summary := summarise(batch, schema), batch.fingerprint())
                check_classes(list((report.summary or summary).classes), schema.label_text)
                yield pack_object((partition, batch), ROWS)
    except InputError as error:
        report = Report(error=error)
    if partition >= N_DIRECT_REPORTS and report.summary:
        yield pack_object(report, LATE_REPORT)
        report = Report(n_late=1)
    yield pack_object(report, REPORT)


def merge_reports(batches: Batches) -> Iterator[pa.RecordBatch]:
    yield pack_object(sum(unpack_objects(batches), Report()), REPORT)


def _snapshot(batches: Batches, plan: Plan) -> Iterator[tuple[int, Batch]]:
    """Each batch with its partition. Rows that the summary never saw show up later, as a wrong fingerprint."""
    return (item for item in unpack_objects(batches) if len(item[1].table) and plan.covers(item[1]))


def check_fingerprint(found: int, expected: int) -> InputError | None:
    if (found - expected) % 2**64 == 0:
        return None
    return InputError(
        "The training rows changed during the fit: Spark lost part of their snapshot, and computing it again gave "
        "other rows, as rand(), sample() or limit() can. Call checkpoint() on the DataFrame, or write it out, first."
    )


def _as_long(fingerprint: int) -> np.ndarray:
    return np.array([fingerprint % 2**64], np.uint64).view(np.int64)


def sum_moments(batches: Batches, plan: Plan, numbers: range) -> Iterator[pa.RecordBatch]:
    """Step 2: draw every subset's classes and bootstrap. The sums are the rows' fingerprint, then the moments."""
    moments, fingerprint = plan.zero_moments(numbers), 0
    assert moments
    for _, batch in _snapshot(batches, plan):
        plan.add_moments(batch, moments)
        fingerprint += batch.fingerprint()
    sums, step = moments.sums.reshape(-1), _SUMS_A_CELL * _CELLS_A_BATCH
    yield _pack_sums(_as_long(fingerprint), np.array([0]))
    for start in range(0, len(sums), step):
        yield _pack_sums(sums[start : start + step], 1 + start // _SUMS_A_CELL + np.arange(_CELLS_A_BATCH))


def _pack_sums(sums: np.ndarray, tags: np.ndarray) -> pa.RecordBatch:
    cells = to_cells(np.pad(sums, (0, -len(sums) % _SUMS_A_CELL)))
    return pa.record_batch({"cell": cells, "tag": tags[: len(cells)]})


def add_sums(batches: Batches) -> dict[int, np.ndarray]:
    """The total of the cells with each tag."""
    totals: dict[int, np.ndarray] = {}
    for batch in (batch for batch in batches if batch.num_rows):
        cells = np.frombuffer(from_cells(batch["cell"]), np.int64).reshape(-1, _SUMS_A_CELL)
        for tag, cell in zip(batch["tag"].to_pylist(), cells, strict=True):
            totals[tag] = cell + totals.get(tag, 0)
    return totals


def merge_sums(batches: Batches) -> Iterator[pa.RecordBatch]:
    for tag, total in add_sums(batches).items():
        yield _pack_sums(total, np.array([tag]))


def ship_rows(batches: Batches, plan: Plan, numbers: range, addresses: Sequence[int]) -> Iterator[pa.RecordBatch]:
    """Encode the rows and address them to the tree tasks that need them. Every task gets a receipt for all."""

    def shipment(cells: pa.Array, tasks: Sequence[int], receipt: int = 0) -> pa.RecordBatch:
        routes = pa.repeat(pa.scalar(tasks, pa.list_(pa.int32())), len(cells))
        return pa.record_batch({"cell": cells, "receipt": _as_long(receipt).repeat(len(cells)), "tasks": routes})

    fingerprint = 0
    for partition, items in groupby(_snapshot(batches, plan), lambda item: item[0]):
        lottery = Lottery(partition) if plan.sampler else None
        for _, batch in items:
            keys, fingerprint = plan.keys(batch), fingerprint + batch.fingerprint()
            keys = lottery.draw(keys) if lottery else keys
            marks = np.ones((1, len(keys.labels)), bool)
            marks = plan.sampler.route(keys, numbers, len(addresses)) if plan.sampler else marks
            for rows in plan.blocks(np.flatnonzero(marks.any(axis=0))):
                features = plan.encoder.encode(batch.table, rows)
                for task, marked in enumerate(marks[:, rows]):
                    cells = pack_rows(EncodedRows(features[marked], keys.take(rows[marked])))
                    yield shipment(cells, [addresses[task]] if plan.sampler else addresses)
    yield shipment(pa.array([b""]), addresses, fingerprint)


def grow_members(batches: Batches, shared: Any, addresses: Sequence[int], fingerprint: int) -> Iterator[pa.RecordBatch]:
    """Step 4: gather the rows and grow this task's members. `shared.value` is the plan, PCAs and numbers."""
    plan, pcas, numbers = shared.value
    total, task = 0, 0
    with closing(Spool(plan.encoder.width, plan.n_values, not plan.weighting.is_uniform)) as spool:
        for batch in (batch for batch in batches if batch.num_rows):
            spool.add(batch["cell"])
            total += int(batch["receipt"].to_numpy().view(np.uint64).sum())
            task = addresses.index(batch["task"][0].as_py())
        if error := check_fingerprint(total, fingerprint):
            yield pack_object(error, 0)
            return
        numbers = numbers[task :: len(addresses)]
        members = plan.grow(spool, pcas, numbers, task_threads())
    for number, member in zip(numbers, members, strict=True):
        yield pack_object((number, member), number)
