"""Finding the files that --input names, and their format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_rotforest.core.errors import InputError
from spark_rotforest.ml.platform.hadoop import HadoopPath, escape_glob
from spark_rotforest.tables.formats import INPUT_FORMATS, format_of

_PACKED = (".zip", ".xz", ".zst", ".7z", ".tar", ".tgz", ".xls", ".xlsx", ".ods")
_HOUSEKEEPING = ("._", "_temporary", "_spark_metadata", ".spark-staging", ".git", ".ipynb_checkpoints")
_DEEPEST_SEARCH = 4  # folders
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_PART_OF_TABLE = (
    "{name} has files of the {kind} table in {folder}, which may hold deleted rows. "
    "Give a Delta table's own folder, or read the table from a catalog with --format table."
)


@dataclass(frozen=True)
class Source:
    spark: SparkSession
    name: str  # as the user gave it
    format: str
    roots: list[HadoopPath]
    options: dict[str, Any]
    files: Sequence[str] = ()
    skipped: Sequence[str] = ()  # files and folders that may hold rows, but that Spark ignores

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
    if _is_delta(roots[0], name):
        return Source(spark, name, "delta", roots, {})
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
    return Source(spark, name, chosen, roots, options, files, _hidden(spark, path, roots))


def _is_delta(root: HadoopPath, name: str) -> bool:
    """A table's files must not be read without its log, which says which of them are current."""
    folder = root if root.is_folder() else root.parent
    while folder:
        for log_name, kind in _TABLE_LOGS.items():
            if (folder / log_name).exists():
                if kind == "Delta" and folder is root:
                    return True
                raise InputError(_PART_OF_TABLE.format(name=name, kind=kind, folder=folder))
        folder = folder.parent if "=" in folder.name else None
    return False


def _hidden(spark: SparkSession, path: HadoopPath, roots: Sequence[HadoopPath]) -> list[str]:
    found = [] if path.exists() else [match for match in path.glob() if match.name.startswith(("_", "."))]
    for root in (root for root in roots if root.is_folder()):
        for depth in range(_DEEPEST_SEARCH):
            found += HadoopPath(spark, f"{escape_glob(root.uri)}/{'[^_.]*/' * depth}[_.]*").glob()
    for log in (each for each in found if each.name in _TABLE_LOGS):
        raise InputError(_PART_OF_TABLE.format(name=path, kind=_TABLE_LOGS[log.name], folder=log.parent))
    own = (each for each in found if not each.name.startswith(_HOUSEKEEPING) and not each.name.endswith(".crc"))
    return [str(each) for each in own if "=" not in each.name and (format_of(each.name) or each.is_folder())]
