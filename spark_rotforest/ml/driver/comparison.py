"""The paper's comparison of ensembles, with its folds spread over Spark."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from spark_rotforest.analysis.comparison import runner
from spark_rotforest.analysis.comparison.protocol import Problem, Protocol
from spark_rotforest.analysis.comparison.report import Comparison
from spark_rotforest.core.data.batch import make_batch
from spark_rotforest.core.data.schema import Task
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.preprocessing.inference import infer_from_arrays
from spark_rotforest.ml.driver.columns import infer_schema, resolve, select_labelled
from spark_rotforest.ml.executor import analysis_tasks, tasks
from spark_rotforest.ml.platform import compat, sessions
from spark_rotforest.ml.platform.support import check_session
from spark_rotforest.ml.transport.shipping import broadcast


def compare(
    tables: Mapping[str, DataFrame], labelCol: str = "label", *, checkpoint: str | None = None, **protocol: int
) -> Comparison:
    """Cross-validate Rotation Forest and its rivals on each named table. All other columns are features.

    `protocol` takes n_trees, n_features_per_subset, n_repeats, n_folds and seed. Finished folds are kept in the folder
    `checkpoint`, so that a second call resumes. Every fold needs a whole table, so each passes through the driver.
    """
    problems = ((str(name), gather(name, frame, labelCol)) for name, frame in tables.items())
    spark = next((frame.sparkSession for frame in tables.values()), None) or SparkSession.active()
    return compare_problems(spark, problems, Protocol.of(protocol), checkpoint)


def compare_problems(
    spark: SparkSession, problems: Iterator[tuple[str, Problem]], protocol: Protocol, checkpoint: str | None
) -> Comparison:
    n_slots = sessions.task_slots(spark)

    def run(problem: Problem, protocol: Protocol, numbers: Sequence[int]) -> list[dict[str, Any]]:
        n_bytes = 8 * len(problem.batch.table) * problem.schema.n_features
        with broadcast(spark, problem, n_bytes) as shared:
            work = partial(analysis_tasks.run_folds, shared=shared, protocol=protocol, numbers=numbers)
            indices = spark.range(len(numbers), numPartitions=min(len(numbers), n_slots))
            rows = sorted(indices.mapInArrow(work, "index long, result string").collect())
        return [json.loads(result) for _, result in rows]

    store = sessions.open_folder(spark, checkpoint) if checkpoint else None
    return runner.compare(problems, protocol, run, n_slots, store)


def gather(name: str, frame: DataFrame, label: str, categorical: Sequence[str] = ()) -> Problem:
    check_session(frame.sparkSession)
    features = [column for column in frame.columns if [column] != resolve(frame, [label])]
    if not features:
        raise InputError(f"{name} has no column besides its label. Give it some features.")
    schema, undecided = infer_schema(frame, features, True, [label], Task.CLASSIFICATION, categorical)
    selected = select_labelled(frame, schema, None)[0].limit(runner.MAX_CELLS // schema.n_features + 1)
    batches = [batch for batch in compat.collect_arrow(selected) if batch.num_rows]
    if not batches:
        raise InputError(f"{name} is empty. Check its source and filters.")
    runner.check_size(name, sum(map(len, batches)), schema.n_features)
    (whole,) = pa.Table.from_batches(batches).combine_chunks().to_batches()
    schema = infer_from_arrays(schema, whole.columns, undecided)
    rows = tasks.read_rows(whole, schema)
    if isinstance(rows, tasks.PartitionReport):
        rows.refuse_mistakes(schema, None)
    assert isinstance(rows, tuple)
    return Problem(make_batch(*rows), schema)
