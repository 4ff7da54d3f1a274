"""Finding the files that --input names, and their format."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_rotforest.core.errors import InputError
from spark_rotforest.ml.platform.hadoop import HadoopPath, escape_glob
from spark_rotforest.tables.formats import INPUT_FORMATS, format_of

_PACKED = (".zip", ".xz", ".zst", ".7z", ".tar", ".tgz", ".xls", ".xlsx", ".ods")


@dataclass(frozen=True)
class Source:
    spark: SparkSession
    name: str  # as the user gave it
    format: str
    roots: list[HadoopPath]
    options: dict[str, Any]

    def load(self, spark_format: str, **options: Any) -> DataFrame:
        literal = [escape_glob(root.uri) for root in self.roots]
        return self.spark.read.load(literal, spark_format, **self.options, **options)


def locate(spark: SparkSession, name: str, given_format: str | None) -> Source:
    path = HadoopPath(spark, name)
    roots = [path] if path.exists() else [match for match in path.glob() if not match.name.startswith(("_", "."))]
    if not roots:
        raise InputError(f"There is no file or folder {name}. Check --input; for a catalog table, add --format table.")
    if path.name.startswith(("_", ".")) and not path.is_folder() and path.exists():
        raise InputError(f"Spark does not read files whose names start with _ or a dot. Rename {name}.")
    is_partitioned = any("=" in entry for root in roots if root.is_folder() for entry in root.names())
    options = {"recursiveFileLookup": not is_partitioned}
    files = Source(spark, name, "", roots, options).load("binaryFile").inputFiles()
    if not files:
        raise InputError(f"{name} is empty. Check the export that wrote it.")
    if packed := [file for file in files if file.lower().endswith(_PACKED)]:
        raise InputError(
            f"Spark cannot read {packed[0].rpartition('/')[2]}. Unpack it, or save it as CSV; .gz and .bz2 work."
        )
    formats = {format_of(file) for file in files}
    chosen = given_format or (formats.pop() if len(formats) == 1 else None)
    if chosen is None:
        cause = (
            "holds several kinds of file. Pick some with a glob"
            if formats
            else "has no extension that gives its format. Add one"
        )
        raise InputError(f"{name} {cause}, or add --format {'|'.join(INPUT_FORMATS)}.")
    return Source(spark, name, chosen, roots, options)
