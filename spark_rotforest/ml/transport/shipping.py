"""Getting rotations and fitted forests to the Python workers."""

import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from pyspark.sql import SparkSession

from spark_rotforest.core.model.forest import Forest
from spark_rotforest.ml.platform import compat, sessions

# A closure is sent and unpickled for every task, so anything larger travels apart.
LARGEST_IN_CLOSURE = 16 << 20
# Spark frees a broadcast once nothing refers to it, but never a file. Past this, one would strain a 1 GB driver.
LARGEST_BROADCAST = 350_000_000

_sent: "weakref.WeakKeyDictionary[Forest, dict[str, Any]]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class ModelHandle:
    """An object, or the name of the file that holds it."""

    content: Any

    @property
    def value(self) -> Any:
        return _map_file(self.content) if isinstance(self.content, str) else self.content


def _send(value: Any, n_bytes: int, spark: SparkSession) -> ModelHandle:
    if n_bytes <= LARGEST_IN_CLOSURE:
        return ModelHandle(value)
    import joblib

    name = f"rotforest-{uuid.uuid4().hex}"
    sessions.add_file(spark, name, partial(joblib.dump, value))
    return ModelHandle(name)


@lru_cache(maxsize=16)
def _map_file(name: str) -> Any:
    import joblib
    from pyspark import SparkFiles  # a Connect client may lack it

    return joblib.load(SparkFiles.get(name), mmap_mode="r")


def ship(forest: Forest, spark: SparkSession) -> Any:
    """Something whose `value` is the forest. A large one is sent once a session, however often it scores."""
    if forest.n_bytes <= LARGEST_IN_CLOSURE:
        return ModelHandle(forest)
    sent, session = _sent.setdefault(forest, {}), sessions.session_id(spark)
    if session in sent:
        return sent[session]
    if sessions.is_connect(spark) or forest.n_bytes > LARGEST_BROADCAST:
        sent[session] = _send(forest, forest.n_bytes, spark)
    else:
        sent[session] = compat.broadcast_until_unused(spark, forest)
    return sent[session]


@contextmanager
def broadcast(spark: SparkSession, value: Any, n_bytes: int) -> Iterator[Any]:
    """Something whose `value` workers can read."""
    if sessions.is_connect(spark):  # it has no broadcast variables
        yield _send(value, n_bytes, spark)
        return
    shared = spark.sparkContext.broadcast(value)
    try:
        yield shared
    finally:
        shared.destroy()
