"""Table formats, and the extensions that name them."""

from pathlib import PurePosixPath

INPUT_FORMATS = ("csv", "tsv", "parquet", "orc", "jsonl", "libsvm", "arff", "table")
OUTPUT_FORMATS = ("csv", "tsv", "parquet", "jsonl")
TEXT_FORMATS = ("csv", "tsv", "jsonl")  # whose strings may spell numbers, dates and gaps

_SYNONYMS = {"pq": "parquet", "json": "jsonl", "ndjson": "jsonl", "svm": "libsvm", "tab": "tsv", "txt": "csv"}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bzip2", ".deflate": "deflate", ".lz4": "lz4", ".snappy": "snappy"}


def compression_of(name: str) -> str | None:
    return _COMPRESSIONS.get(PurePosixPath(name.lower()).suffix)


def format_of(name: str) -> str | None:
    path = PurePosixPath(name.lower())
    extension = (path.with_suffix("") if compression_of(name) else path).suffix[1:]
    extension = _SYNONYMS.get(extension, extension)
    return extension if extension in INPUT_FORMATS and extension != "table" else None
