"""What executors run during training. Each function maps one partition's Arrow batches to others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext

from spark_rotforest.core.batch import Batch, count_bad_weights, make_batch
from spark_rotforest.core.cells import read_numbers, read_table
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.rows import EncodedRows, join
from spark_rotforest.core.schema import Kind, Schema
from spark_rotforest.core.summary import summarise
from spark_rotforest.core.table import Table
from spark_rotforest.core.target import check_classes
from spark_rotforest.core.training import Plan
from spark_rotforest.ml.blocks import pack_object, pack_rows, unpack_objects, unpack_rows

Batches = Iterable[pa.RecordBatch]

OBJECTS = "cell binary, last boolean"
SNAPSHOT = f"{OBJECTS}, report boolean"
SHIPMENT = "cell binary, receipt long"


@dataclass(frozen=True)
class Report:
    """What a pass learnt from some partitions. A user's mistake travels in it, so that Spark does not retry."""

    result: Any = None  # a summary, or moments
    fingerprint: int = 0
    n_missing_labels: int = 0
    n_bad_weights: int = 0
    error: InputError | None = None

    def __add__(self, other: "Report") -> "Report":
        results = [report.result for report in (self, other) if report.result is not None]
        return Report(
            reduce(add, results) if results else None,
            (self.fingerprint + other.fingerprint) % 2**64,
            self.n_missing_labels + other.n_missing_labels,
            self.n_bad_weights + other.n_bad_weights,
            self.error or other.error,
        )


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


def take_snapshot(batches: Batches, schema: Schema, token: str) -> Iterator[pa.RecordBatch]:
    """Step 1: pass the rows on as hashed batches, then a report with their summary.

    `token` makes each fit's plan unique, since Spark shares one cache among equal plans.
    """

    def emit(item: Batch | Report) -> pa.RecordBatch:
        columns = pack_object(item)
        return pa.record_batch({**columns, "report": np.full(len(columns["last"]), item is report)})

    report = Report()
    try:
        for arrow in (arrow for arrow in batches if arrow.num_rows):
            weights = read_numbers(arrow["weight"]) if "weight" in arrow.schema.names else None
            n_missing = arrow["label"].is_null(nan_is_null=True).true_count
            report += Report(
                n_missing_labels=n_missing, n_bad_weights=0 if weights is None else count_bad_weights(weights)
            )
            if not report.n_missing_labels + report.n_bad_weights:
                batch = _read_batch(arrow, schema, weights)
                report += Report(summarise(batch, schema), batch.fingerprint())
                yield emit(batch)
    except InputError as error:
        report = Report(error=error)
    yield emit(report)


def _read_batch(arrow: pa.RecordBatch, schema: Schema, weights: np.ndarray | None) -> Batch:
    labels = arrow["label"]
    labels = pc.add(labels, 0.0) if pa.types.is_floating(labels.type) else labels  # -0.0 is 0.0
    distinct = labels.unique().sort()
    classes = distinct.to_pylist()
    check_classes(classes, f"The label {schema.label!r}")
    table = read_features(arrow.columns[: len(schema.columns)], schema)
    return make_batch(table, classes, pc.index_in(labels, distinct).to_numpy(), weights)


def _encode(batches: Batches, plan: Plan) -> Iterator[tuple[EncodedRows, int]]:
    """The snapshot's rows with their fingerprints. Rows that the summary never saw show up as a wrong total."""
    known = set(plan.target.classes)
    for batch in unpack_objects(batches):
        if len(batch.labels) and known.issuperset(batch.classes):
            yield plan.encode(batch), batch.fingerprint()


def check_fingerprint(found: int, expected: int) -> InputError | None:
    if (found - expected) % 2**64 == 0:
        return None
    return InputError(
        "The training rows changed during the fit: Spark lost part of their snapshot, and computing it again gave "
        "other rows, as rand(), sample() or limit() can. Call checkpoint() on the DataFrame, or write it out, first."
    )


def sum_moments(batches: Batches, plan: Plan) -> Iterator[pa.RecordBatch]:
    """Step 2: draw every subset's classes and bootstrap, and report their moments."""
    moments, total = plan.zero_moments(), 0
    for rows, fingerprint in _encode(batches, plan):
        plan.add_moments(rows, moments)
        total += fingerprint
    yield pa.record_batch(pack_object(Report(moments, total % 2**64)))


def ship_rows(batches: Batches, plan: Plan) -> Iterator[pa.RecordBatch]:
    """Encode the rows for the tree tasks. The receipts add up to the snapshot's fingerprint."""
    for rows, fingerprint in _encode(batches, plan):
        cells = pack_rows(rows)
        receipts = np.zeros(len(cells), np.uint64)
        receipts[0] = fingerprint
        yield pa.record_batch({"cell": cells, "receipt": receipts.view(np.int64)})


def grow_members(batches: Batches, shared: Any, n_tasks: int, fingerprint: int) -> Iterator[pa.RecordBatch]:
    """Step 4: gather the rows and grow every n_tasks-th member. `shared` is the broadcast plan and rotations."""
    plan, rotations = shared.value
    pieces, total, task = [], 0, 0
    for batch in (batch for batch in batches if batch.num_rows):
        pieces.append(unpack_rows(batch["cell"], plan.encoder.width, not plan.weighting.is_uniform))
        total += int(batch["receipt"].to_numpy().view(np.uint64).sum())
        task = batch["task"][0].as_py()
    if error := check_fingerprint(total, fingerprint):
        yield pa.record_batch(pack_object(error))
        return
    rows = join(pieces)
    del pieces
    numbers = range(task, len(rotations), n_tasks)
    for numbered in zip(numbers, plan.grow(rows, rotations, numbers, task_threads()), strict=True):
        yield pa.record_batch(pack_object(numbered))
