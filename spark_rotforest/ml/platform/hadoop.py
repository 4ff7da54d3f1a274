"""Paths and folders on any file system that Spark can reach."""

import re
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from spark_rotforest.ml.platform import compat


def escape_glob(path: str) -> str:
    """Spark's readers take every path as a glob."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", path)


class HadoopPath:
    def __init__(self, spark: SparkSession, path: Any) -> None:
        self._spark, (self._make, configuration) = spark, compat.hadoop_api(spark)
        path = self._make(path) if isinstance(path, str) else path
        self._files = path.getFileSystem(configuration)
        self._path = self._files.makeQualified(path)
        self.is_local = self._path.toUri().getScheme() == "file"
        if self.is_local and "getRaw" in dir(self._files):
            self._files = self._files.getRaw()  # leaves no .crc files to go stale

    def __str__(self) -> str:
        return self._path.toUri().getPath() if self.is_local else self.uri

    def __truediv__(self, name: str) -> "HadoopPath":
        return HadoopPath(self._spark, f"{self.uri}/{name}")

    @property
    def uri(self) -> str:
        return self._path.toString()

    @property
    def name(self) -> str:
        return self._path.getName()

    @property
    def parent(self) -> "HadoopPath | None":
        return None if self._path.isRoot() else HadoopPath(self._spark, self._path.getParent())

    def sibling(self, name: str) -> "HadoopPath":
        return HadoopPath(self._spark, self._path.getParent()) / name

    def exists(self) -> bool:
        return self._files.exists(self._path)

    def is_folder(self) -> bool:
        return self._files.isDirectory(self._path)

    def size(self) -> int:
        return self._files.getContentSummary(self._path).getLength()

    def names(self) -> list[str]:
        """The entries, or none if there is no such path. A plain file lists itself."""
        return [status.getPath().getName() for status in self._files.listStatus(self._path)] if self.exists() else []

    def glob(self) -> list["HadoopPath"]:
        return [HadoopPath(self._spark, status.getPath()) for status in self._files.globStatus(self._path) or ()]

    def rename(self, target: "HadoopPath") -> None:
        if not self._files.rename(self._path, self._make(target.uri)):
            raise OSError(f"Could not move {self} to {target}.")

    def delete(self) -> None:
        self._files.delete(self._path, True)

    def tail(self, n_bytes: int) -> bytes:
        with closing(self._files.open(self._path)) as stream:
            stream.seek(max(self.size() - n_bytes, 0))
            return bytes(stream.readAllBytes())

    # Bytes go by way of a local file, since Py4J would send them as text.

    def read_bytes(self) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            local = Path(scratch, "content")
            self._files.copyToLocalFile(False, self._path, self._make(f"file:{local}"), True)
            return local.read_bytes()

    def write_bytes(self, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            local = Path(scratch, "content")
            local.write_bytes(content)
            self._files.copyFromLocalFile(self._make(f"file:{local}"), self._path)


class HadoopFolder:
    """The core's `Folder`."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        self._root = HadoopPath(spark, path)

    def __str__(self) -> str:
        return str(self._root)

    def names(self, subfolder: str = "") -> list[str]:
        return (self._root / subfolder).names()

    def read(self, name: str) -> bytes:
        if not (path := self._root / name).exists():
            raise FileNotFoundError(f"There is no file {path}")
        return path.read_bytes()

    def write(self, name: str, content: bytes) -> None:
        path = self._root / name
        hidden = path.sibling(f"_{path.name}")
        hidden.write_bytes(content)
        hidden.rename(path)

    def remove(self, name: str) -> None:
        (self._root / name).delete()
