"""Getting rotations and fitted forests to the Python workers."""

import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from pyspark import SparkFiles
from pyspark.sql import SparkSession

from spark_rotforest.core.forest import Forest
from spark_rotforest.ml import compat

# A closure is sent and unpickled for every task, so anything larger travels as a file that workers map.
LARGEST_IN_CLOSURE = 16 << 20

_sent: "weakref.WeakKeyDictionary[Forest, dict[str, Parcel]]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Parcel:
    """An object, or the name of the file that holds it."""

    content: Any

    @property
    def value(self) -> Any:
        return _map_file(self.content) if isinstance(self.content, str) else self.content


def _send(value: Any, n_bytes: int, spark: SparkSession) -> Parcel:
    if n_bytes <= LARGEST_IN_CLOSURE:
        return Parcel(value)
    import joblib

    name = f"rotforest-{uuid.uuid4().hex}"
    compat.add_file(spark, name, partial(joblib.dump, value))
    return Parcel(name)


@lru_cache(maxsize=16)
def _map_file(name: str) -> Any:
    import joblib

    return joblib.load(SparkFiles.get(name), mmap_mode="r")


def ship(forest: Forest, spark: SparkSession) -> Parcel:
    """A large forest is sent once a session, however often it scores."""
    if forest.n_bytes <= LARGEST_IN_CLOSURE:
        return Parcel(forest)
    sent, session = _sent.setdefault(forest, {}), compat.session_id(spark)
    if session not in sent:
        sent[session] = _send(forest, forest.n_bytes, spark)
    return sent[session]


@contextmanager
def broadcast(spark: SparkSession, value: Any, n_bytes: int) -> Iterator[Any]:
    """Something whose `value` workers can read."""
    if compat.is_connect(spark):  # it has no broadcast variables
        yield _send(value, n_bytes, spark)
        return
    shared = spark.sparkContext.broadcast(value)
    try:
        yield shared
    finally:
        shared.destroy()
