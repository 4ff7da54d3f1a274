"""Table formats, and the extensions that name them."""

from pathlib import PurePosixPath

INPUT_FORMATS = ("csv", "parquet")
OUTPUT_FORMATS = ("csv", "parquet")

_EXTENSIONS = {".csv": "csv", ".parquet": "parquet", ".pq": "parquet"}


def format_of(name: str) -> str | None:
    return _EXTENSIONS.get(PurePosixPath(name.lower()).suffix)
