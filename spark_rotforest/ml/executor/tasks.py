"""What executors run during training. Each function maps one partition's Arrow batches to others."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import groupby
from operator import add
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext

from spark_rotforest.core.data.arrow import read_numbers, read_table, reread_texts
from spark_rotforest.core.data.batch import Batch, count_bad_weights, make_batch
from spark_rotforest.core.data.labels import (
    Labels,
    check_classes,
    count_missing,
    refuse_bad_weights,
    refuse_missing_labels,
)
from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.data.schema import Kind, Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.preprocessing.inference import profile_frame_column
from spark_rotforest.core.preprocessing.profiles import Profile
from spark_rotforest.core.preprocessing.summary import Summary, summarise
from spark_rotforest.core.targets import TARGETS
from spark_rotforest.core.targets.labelling import Labelling
from spark_rotforest.core.text.shapes import is_text
from spark_rotforest.core.training.growing import Grower, Grown
from spark_rotforest.core.training.plan import Plan
from spark_rotforest.core.training.request import FitRequest
from spark_rotforest.core.training.sampling import SamplingKeys
from spark_rotforest.ml.transport.chunks import CHUNK_BYTES, from_chunks, pack_object, to_chunks, unpack_objects
from spark_rotforest.ml.transport.spill_store import SpillStore, pack_rows

Batches = Iterable[pa.RecordBatch]

OBJECTS = "chunk binary, last boolean, tag long"
SUMS = "chunk binary, tag long"
SHIPMENT = "chunk binary, receipt long, is_pool boolean, tasks array<int>"

# Tags in the snapshot. Only the first partitions report straight to the driver; the rest merge on executors.
ROWS, REPORT, LATE_REPORT = range(3)
N_DIRECT_REPORTS = 16

_SUMS_PER_CHUNK = CHUNK_BYTES // 8
_CHUNKS_PER_BATCH = 2048


@dataclass(frozen=True)
class PartitionReport:
    """What step 1 learnt from some partitions. A user's mistake travels in it, so that Spark does not retry."""

    summary: Summary | None = None
    fingerprint: int = 0
    n_missing_labels: int = 0
    n_bad_weights: int = 0
    n_late: int = 0
    error: InputError | None = None
    profiles: Mapping[int, Profile] = field(default_factory=dict)  # of the columns that may spell numbers or dates

    def __add__(self, other: "PartitionReport") -> "PartitionReport":
        summaries = [report.summary for report in (self, other) if report.summary]
        return PartitionReport(
            reduce(add, summaries) if summaries else None,
            self.fingerprint + other.fingerprint,
            self.n_missing_labels + other.n_missing_labels,
            self.n_bad_weights + other.n_bad_weights,
            self.n_late + other.n_late,
            self.error or other.error,
            {**self.profiles, **{at: self.profiles.get(at, Profile()) + each for at, each in other.profiles.items()}},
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
        if column.kind in (Kind.DATE, Kind.TIMESTAMP) and not is_text(array.type)
        else array
        for array, column in zip(arrays, schema.columns, strict=True)
    ]
    return read_table(restored, schema)


def read_rows(arrow: pa.RecordBatch, schema: Schema) -> tuple[Table, Labels, np.ndarray | None] | PartitionReport:
    """A batch as `select_labelled` sends it; or, if labels or weights are bad, a report that counts them."""
    labels = arrow.columns[len(schema.columns) :][: len(schema.labels)]
    weights = read_numbers(arrow["weight"]) if "weight" in arrow.schema.names else None
    n_missing, n_bad = count_missing(labels), 0 if weights is None else count_bad_weights(weights)
    if n_missing or n_bad:
        return PartitionReport(n_missing_labels=n_missing, n_bad_weights=n_bad)
    return (
        read_features(arrow.columns[: len(schema.columns)], schema),
        TARGETS[schema.task].read_labels(labels, schema),
        weights,
    )


# A partition's number with a batch of its rows; or what is wrong with some rows, and what their texts spell.
Piece = tuple[int, Batch] | PartitionReport


def take_snapshot(
    batches: Batches, schema: Schema, undecided: Sequence[int], request: FitRequest, token: str
) -> Iterator[pa.RecordBatch]:
    """Step 1: pass the rows on as hashed batches, then a report with their summary.

    `token` makes each fit's plan unique, since Spark shares one cache among equal plans.
    """

    def pieces() -> Iterator[Piece]:
        for arrow in (arrow for arrow in batches if arrow.num_rows):
            if isinstance(rows := read_rows(arrow, schema), PartitionReport):
                yield rows
                continue
            yield PartitionReport(
                profiles={at: profile_frame_column(arrow[at], schema.columns[at]) for at in undecided}
            )
            yield arrow["partition"][0].as_py(), request.make_batch(*rows)

    return _snapshot_of(pieces(), schema)


def reread_snapshot(batches: Batches, before: Schema, after: Schema) -> Iterator[pa.RecordBatch]:
    """Step 1 again, once some text columns have proved to spell numbers or dates."""
    pieces = (
        (partition, make_batch(reread_texts(batch.table, before, after), batch.labels, batch.weights))
        for partition, batch in unpack_objects(batches)
    )
    return _snapshot_of(pieces, after)


def _snapshot_of(pieces: Iterable[Piece], schema: Schema) -> Iterator[pa.RecordBatch]:
    report, partition = PartitionReport(), 0
    try:
        for piece in pieces:
            if isinstance(piece, PartitionReport):
                report += piece
            elif not report.n_missing_labels + report.n_bad_weights:
                partition, batch = piece
                report += PartitionReport(summary := summarise(batch, schema), batch.fingerprint())
                check_classes(list((report.summary or summary).classes), schema.label_text)
                yield pack_object(piece, ROWS)
    except InputError as error:
        report = PartitionReport(error=error)
    if partition >= N_DIRECT_REPORTS and report.summary:
        yield pack_object(report, LATE_REPORT)
        report = PartitionReport(n_late=1)
    yield pack_object(report, REPORT)


def merge_reports(batches: Batches) -> Iterator[pa.RecordBatch]:
    yield pack_object(sum(unpack_objects(batches), PartitionReport()), REPORT)


def _snapshot(batches: Batches, labelling: Labelling) -> Iterator[tuple[int, Batch]]:
    """Each batch with its partition. Rows that the summary never saw show up later, as a wrong fingerprint."""
    return (item for item in unpack_objects(batches) if len(item[1].table) and labelling.covers(item[1]))


def check_fingerprint(found: int, expected: int) -> InputError | None:
    if (found - expected) % 2**64 == 0:
        return None
    return InputError(
        "The training rows changed during the fit: Spark lost part of their snapshot, and computing it again gave "
        "other rows, as rand(), sample() or limit() can. Call checkpoint() on the DataFrame, or write it out, first."
    )


def _as_long(fingerprint: int) -> np.ndarray:
    return np.array([fingerprint % 2**64], np.uint64).view(np.int64)


def merge_results(batches: Batches, function: Callable[[Batch], Any], labelling: Labelling) -> Iterator[pa.RecordBatch]:
    results = (function(batch) for _, batch in _snapshot(batches, labelling))
    if (first := next(results, None)) is not None:
        yield pack_object(reduce(add, results, first), 0)


def add_up(
    batches: Batches, function: Callable[[Batch, np.ndarray], None], labelling: Labelling, shape: tuple[int, ...]
) -> Iterator[pa.RecordBatch]:
    """The rows' fingerprint, and then the sums that the function adds each batch to."""
    sums, fingerprint = np.zeros(shape, np.int64), 0
    for _, batch in _snapshot(batches, labelling):
        function(batch, sums)
        fingerprint += batch.fingerprint()
    sums, step = sums.reshape(-1), _SUMS_PER_CHUNK * _CHUNKS_PER_BATCH
    yield _pack_sums(_as_long(fingerprint), np.array([0]))
    for start in range(0, len(sums), step):
        yield _pack_sums(sums[start : start + step], 1 + start // _SUMS_PER_CHUNK + np.arange(_CHUNKS_PER_BATCH))


def _pack_sums(sums: np.ndarray, tags: np.ndarray) -> pa.RecordBatch:
    chunks = to_chunks(np.pad(sums, (0, -len(sums) % _SUMS_PER_CHUNK)))
    return pa.record_batch({"chunk": chunks, "tag": tags[: len(chunks)]})


def add_sums(batches: Batches) -> dict[int, np.ndarray]:
    """The total of the chunks with each tag."""
    totals: dict[int, np.ndarray] = {}
    for batch in (batch for batch in batches if batch.num_rows):
        chunks = np.frombuffer(from_chunks(batch["chunk"]), np.int64).reshape(-1, _SUMS_PER_CHUNK)
        for tag, chunk in zip(batch["tag"].to_pylist(), chunks, strict=True):
            totals[tag] = chunk + totals.get(tag, 0)
    return totals


def merge_sums(batches: Batches) -> Iterator[pa.RecordBatch]:
    for tag, total in add_sums(batches).items():
        yield _pack_sums(total, np.array([tag]))


def ship_rows(
    batches: Batches, plan: Plan, numbers: range, addresses: Sequence[int], ships_pool: bool
) -> Iterator[pa.RecordBatch]:
    """Encode the rows and address them to the tree tasks that need them. Every task gets a receipt for all."""

    def shipment(chunks: pa.Array, tasks: Sequence[int], receipt: int = 0, is_pool: bool = False) -> pa.RecordBatch:
        routes, count = pa.scalar(tasks, pa.list_(pa.int32())), len(chunks)
        columns = chunks, _as_long(receipt).repeat(count), pa.repeat(is_pool, count), pa.repeat(routes, count)
        return pa.record_batch(list(columns), ["chunk", "receipt", "is_pool", "tasks"])

    fingerprint = 0
    for partition, items in groupby(_snapshot(batches, plan.labelling), lambda item: item[0]):
        sampling_keys = SamplingKeys(partition) if plan.sampler else None
        for _, batch in items:
            metadata, fingerprint = plan.metadata(batch), fingerprint + batch.fingerprint()
            for rows in plan.pooled_blocks(metadata) if ships_pool else ():
                pooled = EncodedRows(plan.encoder.encode(batch.table, rows), metadata.take(rows))
                yield shipment(pack_rows(pooled), addresses, is_pool=True)
            metadata = sampling_keys.draw(metadata) if sampling_keys else metadata
            marks = np.ones((1, len(metadata.labels)), bool)
            marks = plan.sampler.route(metadata, numbers, len(addresses)) if plan.sampler else marks
            if plan.sampler and (holdout := plan.holdout):  # every task needs the rows that are held out
                marks |= holdout.scatter(metadata.hashes) < holdout.spared_share + holdout.sample_share
            for rows in plan.blocks(np.flatnonzero(marks.any(axis=0))):
                features = plan.encoder.encode(batch.table, rows)
                for task, marked in enumerate(marks[:, rows]):
                    chunks = pack_rows(EncodedRows(features[marked], metadata.take(rows[marked])))
                    yield shipment(chunks, [addresses[task]] if plan.sampler else addresses)
    yield shipment(pa.array([b""]), addresses, fingerprint)


def grow_members(batches: Batches, shared: Any, addresses: Sequence[int], fingerprint: int) -> Iterator[pa.RecordBatch]:
    """Step 4: gather the rows and grow this task's members.

    `shared.value` is the plan, the request and the rotations; or None for those, if each task is to find its own.
    """
    plan, request, solved = shared.value
    total, task, layout = (
        0,
        0,
        (plan.encoder.width, plan.target.n_values, len(plan.statistics.parts), not plan.labelling.weighting.is_uniform),
    )
    with closing(SpillStore(*layout)) as store, closing(SpillStore(*layout)) as pool:
        for batch in (batch for batch in batches if batch.num_rows):
            chunks, is_pool = batch["chunk"], batch["is_pool"]
            if is_pool.true_count:
                pool.add(chunks.filter(is_pool))
                chunks = chunks.filter(pc.invert(is_pool))
            store.add(chunks)
            total += int(batch["receipt"].to_numpy().view(np.uint64).sum())
            task = addresses.index(batch["task"][0].as_py())
        if error := check_fingerprint(total, fingerprint):
            yield pack_object(error, 0)
            return
        rotations: Any = (
            partial(plan.stored_rotations, pool if plan.sampler else store) if solved is None else lambda _: solved
        )
        grown = Grower(plan, request, store, rotations, task_threads()).grow(task, len(addresses))
    yield pack_object(replace(grown, members={}), task)
    for number, member in grown.members.items():  # apart, so that the driver can fetch a few at a time
        yield pack_object(Grown({number: member}), number)


class MomentAdder:
    """Step 2: draws every subset's classes and bootstrap. The subsets are drawn anew on each executor."""

    def __init__(self, plan: Plan, numbers: range) -> None:
        self._plan, self._numbers, self._moments = plan, numbers, cast(Any, None)

    def __call__(self, batch: Batch, sums: np.ndarray) -> None:
        self._moments = self._moments or self._plan.zero_moments(self._numbers)
        self._moments.sums = sums
        self._plan.add_moments(batch, self._moments)
