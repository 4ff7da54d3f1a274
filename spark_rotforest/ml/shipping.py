"""Getting a fitted forest to the Python workers that score with it."""

import tempfile
import uuid
import weakref
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pyspark import SparkFiles
from pyspark.sql import SparkSession

from spark_rotforest.core.forest import Forest

# A closure is sent and unpickled for every task, so larger forests travel as a file that workers map.
LARGEST_IN_CLOSURE = 16 << 20

_files: "weakref.WeakKeyDictionary[Forest, dict[str, str]]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Parcel:
    """A forest, or the name of the file that holds it."""

    content: Forest | str

    def open(self) -> Forest:
        return _map_file(self.content) if isinstance(self.content, str) else self.content


def ship(forest: Forest, spark: SparkSession) -> Parcel:
    if forest.n_bytes <= LARGEST_IN_CLOSURE:
        return Parcel(forest)
    import joblib

    context, sent = spark.sparkContext, _files.setdefault(forest, {})
    if context.applicationId not in sent:
        # Spark deletes this folder when it stops. Until then, an executor that starts late may ask for the file.
        path = Path(tempfile.mkdtemp(dir=context._temp_dir)) / f"rotforest-{uuid.uuid4().hex}"
        joblib.dump(forest, path)
        context.addFile(str(path))
        sent[context.applicationId] = path.name
    return Parcel(sent[context.applicationId])


@lru_cache(maxsize=16)
def _map_file(name: str) -> Forest:
    import joblib

    return joblib.load(SparkFiles.get(name), mmap_mode="r")
