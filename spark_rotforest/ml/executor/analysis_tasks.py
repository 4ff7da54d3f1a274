"""What executors run for an evaluation or a comparison."""

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

import pyarrow as pa
from pyspark import TaskContext

from spark_rotforest.analysis.comparison.protocol import Protocol, run_fold
from spark_rotforest.analysis.evaluation.evaluator import Evaluator, inspect_sample
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.targets.base import Thresholds
from spark_rotforest.ml.executor.tasks import Batches, PartitionReport, read_rows, task_threads
from spark_rotforest.ml.transport.chunks import pack_object, unpack_objects
from spark_rotforest.ml.transport.shipping import ModelHandle

TALLY, SAMPLE = range(2)


def evaluate_partition(
    batches: Batches, handle: ModelHandle, schema: Schema, thresholds: Thresholds, explain: bool, token: str
) -> Iterator[pa.RecordBatch]:
    """A partition's mistakes and tally, for the driver; and its sample, which stays on the executors."""
    partition = context.partitionId() if (context := TaskContext.get()) else 0
    evaluator, report = Evaluator(handle.value, thresholds, explain, task_threads(), partition), PartitionReport()
    for arrow in (arrow for arrow in batches if arrow.num_rows):
        try:
            rows = read_rows(arrow, schema)
            if isinstance(rows, PartitionReport):
                report += rows
            elif report == PartitionReport():
                evaluator.add(*rows)
        except InputError as error:
            report += PartitionReport(error=error)
    yield pack_object((report, evaluator.tally), TALLY)
    if evaluator.sample:
        yield pack_object(evaluator.sample, SAMPLE)


def inspect(batches: Batches, handle: ModelHandle) -> Iterator[pa.RecordBatch]:
    yield pack_object(inspect_sample(handle.value, reduce(add, unpack_objects(batches)), task_threads()), TALLY)


def run_folds(batches: Batches, shared: Any, protocol: Protocol, numbers: Sequence[int]) -> Iterator[pa.RecordBatch]:
    for index in [index for batch in batches for index in batch["id"].to_pylist()]:
        yield pa.record_batch(
            {"index": [index], "result": [json.dumps(run_fold(shared.value, protocol, numbers[index]))]}
        )
