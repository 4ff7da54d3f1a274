"""The few file operations that saving needs, so that one procedure serves every file system."""

import os
import shutil
from pathlib import Path
from typing import Protocol


class Folder(Protocol):
    """Names are relative to the folder, and str() gives its path."""

    def names(self, subfolder: str = "") -> list[str]:
        """The entries, or none if there is no such folder. A plain file lists itself."""

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, content: bytes) -> None:
        """Create a file that appears whole or not at all."""

    def remove(self, name: str) -> None:
        """Delete a file or a subfolder."""


class LocalFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser()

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
            shutil.rmtree(path)
        else:
            path.unlink()
