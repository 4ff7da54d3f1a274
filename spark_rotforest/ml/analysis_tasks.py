"""What executors run for an evaluation or a comparison."""

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

import pyarrow as pa
from pyspark import TaskContext

from spark_rotforest.analysis.evaluation import Examiner
from spark_rotforest.analysis.probing import Probe
from spark_rotforest.analysis.protocol import Protocol, run_fold
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.target import Thresholds
from spark_rotforest.ml.blocks import pack_object, unpack_objects
from spark_rotforest.ml.shipping import Parcel
from spark_rotforest.ml.tasks import Batches, Report, read_rows, task_threads

TALLY, SAMPLE = range(2)


def examine(
    batches: Batches, parcel: Parcel, schema: Schema, thresholds: Thresholds, explain: bool, token: str
) -> Iterator[pa.RecordBatch]:
    """A partition's mistakes and tally, for the driver; and its sample, which stays on the executors."""
    partition = context.partitionId() if (context := TaskContext.get()) else 0
    examiner, report = Examiner(parcel.value, thresholds, explain, task_threads(), partition), Report()
    for arrow in (arrow for arrow in batches if arrow.num_rows):
        try:
            rows = read_rows(arrow, schema)
            if isinstance(rows, Report):
                report += rows
            elif report == Report():
                examiner.add(*rows)
        except InputError as error:
            report += Report(error=error)
    yield pack_object((report, examiner.tally), TALLY)
    if examiner.sample:
        yield pack_object(examiner.sample, SAMPLE)


def probe(batches: Batches, parcel: Parcel) -> Iterator[pa.RecordBatch]:
    yield pack_object(Probe(parcel.value, reduce(add, unpack_objects(batches)), task_threads()).run(), TALLY)


def run_folds(batches: Batches, shared: Any, protocol: Protocol, numbers: Sequence[int]) -> Iterator[pa.RecordBatch]:
    for place in [place for batch in batches for place in batch["id"].to_pylist()]:
        yield pa.record_batch(
            {"place": [place], "result": [json.dumps(run_fold(shared.value, protocol, numbers[place]))]}
        )
