"""A model folder reached through DataFrames alone, as on Spark Connect."""

from collections.abc import Callable
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from spark_rotforest.ml.platform.hadoop import escape_glob


class RemoteFolder:
    """The core's `Folder`. Spark chooses the names of the files that it writes, and they too start with `part-`."""

    def __init__(self, spark: SparkSession, path: str, remove: Callable[[SparkSession, str], None]) -> None:
        self._spark, self._path, self._remove = spark, path.rstrip("/"), remove

    def __str__(self) -> str:
        return self._path

    def _files(self, name: str, pattern: str = "") -> DataFrame:
        return self._spark.read.load(escape_glob(f"{self._path}/{name}".rstrip("/")) + pattern, "binaryFile")

    def names(self, subfolder: str = "") -> list[str]:
        names = set()
        for pattern, depth in (("", 1), ("/*/?*", 2)):  # its own files, then its subfolders'
            try:
                names |= {unquote(file).split("/")[-depth] for file in self._files(subfolder, pattern).inputFiles()}
            except AnalysisException as error:
                if "PATH_NOT_FOUND" not in str(error):
                    raise
        return sorted(names)

    def read(self, name: str) -> bytes:
        try:
            return bytes(self._files(name).select("content").collect()[0][0])
        except AnalysisException as error:
            raise FileNotFoundError(f"{self._path}/{name}: {error}") from error

    def write(self, name: str, content: bytes) -> None:
        is_parquet = name.endswith(".parquet")
        table = (
            pq.read_table(pa.BufferReader(content)) if is_parquet else pa.table({"value": [content.decode().strip()]})
        )
        folder, kind = f"{self._path}/{name.rpartition('/')[0]}", "parquet" if is_parquet else "text"
        self._spark.createDataFrame(table).coalesce(1).write.save(
            folder, kind, mode="append", compression="none"
        )  # whatever the cluster's default

    def remove(self, name: str) -> None:
        self._remove(self._spark, f"{self._path}/{name}")
