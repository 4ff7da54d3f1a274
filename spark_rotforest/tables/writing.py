"""Writing results without ever losing a file."""

import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_rotforest.core.errors import InputError
from spark_rotforest.ml.driver.columns import named
from spark_rotforest.ml.platform.hadoop import HadoopPath
from spark_rotforest.tables.formats import OUTPUT_FORMATS, compression_of, format_of
from spark_rotforest.tables.origin import ORIGIN

# What a spreadsheet would compute. Numbers, phone numbers without an operator, @handles and a lone sign do not match.
_PLAIN = r"[-+][$€£]?[\d.,' ()]*(?:[eE][-+]?\d+)?%?|[-+](?i:inf|infinity)|@(?![A-Za-z]{1,3}\d+\s*$)\w*|="
_FORMULA = rf"(?s)^(?!\s*(?:{_PLAIN})\s*$)\s*[-+=@].*"

_TIMES = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",  # Spark's default drops microseconds
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
_CSV = {
    "format": "csv",
    "header": True,
    "escape": '"',
    "emptyValue": "",
    "ignoreLeadingWhiteSpace": False,
    "ignoreTrailingWhiteSpace": False,
    **_TIMES,
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "csv": _CSV,
    "tsv": {**_CSV, "sep": "\t"},
    "jsonl": {"format": "json", "ignoreNullFields": False, **_TIMES},
    "parquet": {"format": "parquet"},
}


class Destination:
    """An output path that has been checked before any work is done."""

    def __init__(
        self,
        spark: SparkSession,
        output: str,
        in_use: Sequence[HadoopPath],
        *,
        format: str | None,
        overwrite: bool,
        keep_formulas: bool,
    ) -> None:
        self.path, self._keep_formulas = HadoopPath(spark, output), keep_formulas
        self._is_file = bool(PurePosixPath(self.path.name).suffix) and not output.endswith("/")
        self._format = format or format_of(self.path.name) or ("" if self._is_file else "parquet")
        if self._format not in OUTPUT_FORMATS:
            raise InputError(
                f"Cannot write {self.path.name}: name it .{' or .'.join(OUTPUT_FORMATS)}, or add --output-format."
            )
        refuse_overlap(self.path, in_use, "--output")
        names = self.path.names()
        if self.path.is_folder() and not all(
            name.startswith(("part-", ".part-", "_SUCCESS", "._SUCCESS")) for name in names
        ):
            raise InputError(f"{self.path} is a folder with other files in it. Choose another --output.")
        if names and not overwrite:
            raise InputError(f"{self.path} already exists. Choose another --output, or add --overwrite.")

    def write(self, frame: DataFrame) -> None:
        """Write beside the destination, then swap. The ORIGIN columns sort a single file and are left out."""
        if self._is_file:
            frame = frame.repartition(1).sortWithinPartitions(*ORIGIN)  # unlike coalesce, leaves scoring parallel
        frame, options = frame.drop(*ORIGIN), _OPTIONS[self._format]
        if options["format"] == "csv":
            frame = frame.select([self._as_cell(field) for field in frame.schema])
        if compression := compression_of(self.path.name):
            options = options | {"compression": compression}
        with _staging(self.path) as staged:
            frame.write.save(staged.uri, maxRecordsPerFile=0, **options)
            part = next(name for name in staged.names() if name.startswith("part-")) if self._is_file else ""
            _swap_in(staged / part, self.path)

    def _as_cell(self, field: T.StructField) -> Column:
        column, name = named(field.name), field.name
        if field.dataType == VectorUDT():
            column = F.to_json(F.unwrap_udt(column))
        elif isinstance(field.dataType, T.ArrayType | T.MapType | T.StructType):
            column = F.to_json(column)
        elif isinstance(field.dataType, T.BinaryType):
            column = F.hex(column)
        elif isinstance(field.dataType, T.StringType) and not self._keep_formulas:
            column = F.regexp_replace(column, _FORMULA, "'$0")
        return column.alias(name if self._keep_formulas else re.sub(_FORMULA, r"'\g<0>", name))


def replace_file(path: HadoopPath, content: bytes) -> None:
    with _staging(path) as staged:
        staged.write_bytes(content)
        _swap_in(staged, path)


@contextmanager
def _staging(path: HadoopPath) -> Iterator[HadoopPath]:
    staged = path.sibling(f"_rotforest-{uuid.uuid4().hex[:12]}")
    try:
        yield staged
    finally:
        staged.delete()


def _swap_in(new: HadoopPath, path: HadoopPath) -> None:
    old = path.sibling(f"{path.name}.old-{uuid.uuid4().hex[:12]}")
    try:
        if path.exists():
            path.rename(old)
        new.rename(path)
        old.delete()
        path.sibling(f".{path.name}.crc").delete()
    finally:
        if old.exists() and not path.exists():
            old.rename(path)


def refuse_overlap(path: HadoopPath, in_use: Sequence[HadoopPath], flag: str) -> None:
    for other in in_use:
        if overlaps(path, other):
            raise InputError(f"Writing {path} would change {other}, which is being read. Choose another {flag}.")


def overlaps(first: HadoopPath, second: HadoopPath) -> bool:
    """Whether two paths are the same, or one lies in the other."""
    a, b = (os.path.realpath(str(path)).rstrip("/") + "/" if path.is_local else f"{path}/" for path in (first, second))
    return a.startswith(b) or b.startswith(a)
