"""Keeping Arrow batches of wide rows within memory. By default, Spark limits their bytes only from 4.1."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from pyspark.sql import DataFrame, SparkSession

from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.errors import warn
from spark_rotforest.ml.driver.columns import largest_row_bytes
from spark_rotforest.ml.platform import sessions

BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"

_BATCH_BYTES = 64 << 20
_UNBOUNDED_VERSIONS = ("3.", "4.0.")
_setting_lock = threading.RLock()  # fits of a parallel search share the session's setting


def _is_wide(spark: SparkSession, row_bytes: int) -> bool:
    return row_bytes * 10_000 > _BATCH_BYTES and spark.version.startswith(_UNBOUNDED_VERSIONS)


def _batch_rows(spark: SparkSession) -> int:
    n_rows = int(spark.conf.get(BATCH_ROWS) or 0)
    return n_rows if n_rows > 0 else 2**31 - 1


@contextmanager
def batches_of(spark: SparkSession, row_bytes: int) -> Iterator[None]:
    """Bound the batches of the jobs that run meanwhile, whose rows are this large."""
    with ExitStack() as stack:
        if _is_wide(spark, row_bytes):
            stack.enter_context(_setting_lock)
            stack.enter_context(sessions.keeping_settings(spark, [BATCH_ROWS]))
            spark.conf.set(BATCH_ROWS, min(max(_BATCH_BYTES // row_bytes, 1), _batch_rows(spark)))
        yield


def bounded_batches(frame: DataFrame, schema: Schema) -> AbstractContextManager[None]:
    """For the jobs that read the frame's features."""
    spark = frame.sparkSession
    return batches_of(spark, largest_row_bytes(frame, schema) if _is_wide(spark, 8 * schema.n_features) else 0)


def warn_of_large_batches(spark: SparkSession, schema: Schema) -> None:
    """A transformed frame is computed later, under whatever setting there is by then."""
    if _is_wide(spark, 8 * schema.n_features) and 8 * schema.n_features * _batch_rows(spark) > 4 * _BATCH_BYTES:
        n_rows = max(_BATCH_BYTES // (8 * schema.n_features), 1)
        warn(f"Spark {spark.version} can run out of memory on dense rows this wide. Set {BATCH_ROWS} to {n_rows}.")
