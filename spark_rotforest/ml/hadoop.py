"""Folders on any file system that Spark can reach."""

import tempfile
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession


class HadoopFolder:
    """Bytes go by way of a local file, since Py4J would send them as text."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        session: Any = spark
        self._name, self._make_path = path, session._jvm.org.apache.hadoop.fs.Path
        self._files = self._make_path(path).getFileSystem(session._jsparkSession.sessionState().newHadoopConf())
        self._root = self._files.makeQualified(self._make_path(path))

    def __str__(self) -> str:
        return self._name

    def _path(self, name: str) -> Any:
        return self._make_path(self._root, name) if name else self._root

    def names(self, subfolder: str = "") -> list[str]:
        path = self._path(subfolder)
        return [status.getPath().getName() for status in self._files.listStatus(path)] if self._files.exists(path) else []

    def read(self, name: str) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            local = Path(scratch, "content")
            self._files.copyToLocalFile(False, self._path(name), self._make_path(f"file:{local}"), True)
            return local.read_bytes()

    def write(self, name: str, content: bytes) -> None:
        path = self._path(name)
        hidden = self._make_path(path.getParent(), f"_{path.getName()}")
        with tempfile.TemporaryDirectory() as scratch:
            local = Path(scratch, "content")
            local.write_bytes(content)
            self._files.copyFromLocalFile(self._make_path(f"file:{local}"), hidden)
        if not self._files.rename(hidden, path):
            raise OSError(f"Could not write {path.toString()}.")

    def remove(self, name: str) -> None:
        self._files.delete(self._path(name), True)
