"""The few file operations that saving needs, so that one procedure serves every file system."""

import os
import re
import shutil
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlparse

from spark_rotforest.core.errors import InputError


class Folder(Protocol):
    """Names are relative to the folder, and str() gives its path."""

    def names(self, subfolder: str = "") -> list[str]:
        """The entries, or none if there is no such folder. A plain file lists itself."""

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, content: bytes) -> None:
        """Create a file that appears whole or not at all."""

    def remove(self, name: str) -> None:
        """Delete a file or a subfolder, if it is still there."""


def local_path(path: str | os.PathLike[str]) -> Path:
    """A path or a file: URI. Any other URI is refused, since as a path it would name a local folder."""
    text = os.fspath(path)
    if not re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/", text):
        return Path(text).expanduser()
    uri = urlparse(text)
    if uri.scheme != "file" or uri.netloc not in ("", "localhost"):
        raise InputError(f"{text} is not on this machine, and only Spark can reach it. Use a local copy, or Spark.")
    return Path(unquote(uri.path))


class LocalFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = local_path(path)

    def __str__(self) -> str:
        return str(self._path)

    def names(self, subfolder: str = "") -> list[str]:
        path = self._path / subfolder
        if path.is_dir():
            return os.listdir(path)
        return [path.name] if path.exists() else []

    def read(self, name: str) -> bytes:
        return (self._path / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        path = self._path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        hidden = path.with_name(f"_{path.name}")
        with hidden.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        hidden.replace(path)

    def remove(self, name: str) -> None:
        path = self._path / name
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)  # another save may be removing it too
        else:
            path.unlink(missing_ok=True)
