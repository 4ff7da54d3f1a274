"""Opening the input table, in any format."""

import codecs
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any
from urllib.parse import unquote

import arff
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from spark_rotforest.core.data.schema import Kind, quote_all, require_columns
from spark_rotforest.core.errors import InputError, log
from spark_rotforest.core.text.shapes import fold
from spark_rotforest.ml.driver.columns import kind_of, named
from spark_rotforest.ml.platform import sessions
from spark_rotforest.ml.platform.hadoop import HadoopPath
from spark_rotforest.ml.transport.chunks import Mapper, after_input
from spark_rotforest.tables.delimited import LINE, Decoder, Parser
from spark_rotforest.tables.layout import HEAD_LINES, column_names, find_header
from spark_rotforest.tables.options import ReadOptions
from spark_rotforest.tables.origin import BLOCK, FILE, ORIGIN, ROW, file_name
from spark_rotforest.tables.source import Source, locate

_PIECE_SETTINGS = ("spark.sql.files.maxPartitionBytes", "spark.sql.files.openCostInBytes")
_NANOS_AS_LONG = "spark.sql.legacy.parquet.nanosAsLong"
_TYPED_FOLDERS = "spark.sql.sources.partitionColumnTypeInference.enabled"
# Spark consults these when a job runs, so the caller puts them back once it has finished with the table.
READING_SETTINGS = (*_PIECE_SETTINGS, _NANOS_AS_LONG)

_WORTH_SPLITTING = 32 << 20
_LARGEST_ARFF = 256 << 20
_CORRUPT = "rotforest corrupt"


@dataclass
class InputTable:
    """A table as it came. Its rows also carry the ORIGIN columns."""

    name: str
    format: str
    frame: DataFrame  # the rows; with a parser, their lines
    fields: dict[str, T.StructField]
    paths: Sequence[HadoopPath]
    parser: Parser | None = None
    unnamed: list[str] = field(default_factory=list)
    nominal: list[str] = field(default_factory=list)  # the columns that the file declares to be categories
    notes: list[str] = field(default_factory=list)  # what the user should know of how it was read

    @property
    def doubts_points(self) -> bool:
        """Whether 1.234 may mean 1234. Where the decimal mark is a comma, cells are separated by something else."""
        return bool(self.parser and self.parser.header.delimiter != ",")

    def is_string(self, name: str) -> bool:
        return kind_of(self.fields[name].dataType) == Kind.CATEGORY

    def find(self, names: Sequence[str]) -> list[str]:
        """The columns of these names, or else of names that differ only in case or spaces."""
        alike: dict[str, list[str]] = {}
        for name in self.fields:
            alike.setdefault(fold(name), []).append(name)
        matches = (alike.get(fold(name), []) for name in names)
        found = [each[0] if len(each) == 1 else name for name, each in zip(names, matches, strict=True)]
        require_columns(found, self.fields, self.name)
        return found

    def map(self, names: Sequence[str], function: Mapper, schema: T.StructType | str) -> DataFrame:
        """Run a function over batches that hold at least these columns, in the same task as any parsing."""
        parser = self.parser
        if parser:
            return self.frame.mapInArrow(after_input(lambda lines: function(parser(lines))), schema)
        names = [*dict.fromkeys(names), *ORIGIN]
        plain = self.frame.select(*map(named, names)).toDF(*(f"c{place}" for place in range(len(names))))
        return plain.mapInArrow(
            after_input(lambda batches: function(batch.rename_columns(names) for batch in batches)), schema
        )


def read_input(spark: SparkSession, name: str, options: ReadOptions, wanted: Sequence[str]) -> InputTable:
    """`wanted` names columns that must be there, which is how a header is told from a title."""
    log.info(f"reading {name}")
    try:
        codecs.lookup(options.encoding)
    except LookupError:
        raise InputError(f"There is no encoding {options.encoding!r}. Try utf-8, cp1252, latin-1 or utf-16.") from None
    if options.format == "table":
        return _read_catalog(spark, name)
    source = locate(spark, name, options.format)
    if source.format in ("csv", "tsv"):
        table = _read_delimited(source, options, list(wanted))
    elif source.format == "arff":
        table = _read_arff(source, options.encoding)
    else:
        table = {"jsonl": _read_json, "parquet": _read_parquet, "delta": _read_delta}.get(source.format, _read_typed)(
            source
        )
    if source.skipped:
        table.notes.append(f"Skipped {quote_all(source.skipped)}: Spark reads no name that starts with _ or a dot.")
    return table


def _read_typed(source: Source) -> InputTable:
    return _as_table(source, source.load(source.format, mergeSchema=True), _file_origin())


def _read_parquet(source: Source) -> InputTable:
    """Spark has no timestamps in nanoseconds, which pandas 2 writes, but it can read them as whole numbers."""
    file = HadoopPath(source.spark, unquote(source.files[0]))
    footer = file.tail(int.from_bytes(file.tail(8)[:4], "little") + 8)
    try:
        metadata = pq.ParquetFile(pa.BufferReader(b"PAR1" + footer))
    except (pa.ArrowException, OSError):  # Spark's own reader says what is wrong with the file
        return _read_typed(source)
    types = {column.path: json.loads(column.logical_type.to_json()) for column in metadata.schema}
    nanos = {
        name: each for name, each in types.items() if each["Type"] == "Timestamp" and each["timeUnit"] == "nanoseconds"
    }
    if nanos:
        source.spark.conf.set(_NANOS_AS_LONG, True)
    table = _read_typed(source)
    if times := {
        name: _from_nanos(name, each["isAdjustedToUTC"]) for name, each in nanos.items() if name in table.fields
    }:
        table.frame = table.frame.withColumns(times)
        table.fields = {each.name: each for each in table.frame.schema if each.name in table.fields}
    return replace(table, nominal=[each.name for each in metadata.schema_arrow if pa.types.is_dictionary(each.type)])


def _from_nanos(name: str, is_instant: bool) -> Column:
    instant = F.timestamp_micros(F.floor(named(name).cast("decimal(22, 0)") / 1000).cast("long"))
    # The cast gives the time on the session's clock, from which the conversion returns to UTC.
    return instant if is_instant else F.convert_timezone(None, F.lit("UTC"), instant.cast("timestamp_ntz"))


def _read_delta(source: Source) -> InputTable:
    try:
        frame = source.spark.read.load(source.roots[0].uri, "delta")
    except Exception as error:
        raise InputError(
            f"{source.name} is a Delta table, whose files include deleted rows, and this Spark could not open it as "
            "one. Add Delta Lake's package and settings with --conf, or export the table to Parquet."
        ) from error
    return _as_table(source, frame, _one_origin(source.name))


def _file_origin() -> list[Column]:
    return [F.col("_metadata.file_path").alias(FILE), F.col("_metadata.file_block_start").alias(BLOCK)]


def _as_table(source: Source, frame: DataFrame, origin: list[Column]) -> InputTable:
    rows = frame.select("*", *origin, F.monotonically_increasing_id().alias(ROW))
    return InputTable(source.name, source.format, rows, {each.name: each for each in frame.schema}, source.roots)


def _one_origin(name: str) -> list[Column]:
    return [F.lit(name).alias(FILE), F.lit(0).cast("long").alias(BLOCK)]


def _read_catalog(spark: SparkSession, name: str) -> InputTable:
    try:
        frame = spark.table(name)
        folders = {file_name(file).rpartition("/")[0] for file in frame.inputFiles()}
    except AnalysisException as error:
        raise InputError(
            f"Spark's catalog has no table {name}. Check --input, and name the catalog with --conf."
        ) from error
    return _as_table(
        Source(spark, name, "table", [HadoopPath(spark, folder) for folder in folders], {}), frame, _one_origin(name)
    )


def _lines(source: Source, may_split: bool = True) -> DataFrame:
    """The files' lines as bytes, with FILE, BLOCK and the columns of a partitioned folder."""
    for name in () if may_split else _PIECE_SETTINGS:
        source.spark.conf.set(name, 2**40)
    with sessions.keeping_settings(source.spark, [_TYPED_FOLDERS]):
        source.spark.conf.set(_TYPED_FOLDERS, False)
        lines = source.load("text", lineSep="\n", schema=T.StructType([T.StructField(LINE, T.StringType())]))
    return lines.select("*", *_file_origin()).withColumn(LINE, F.col(LINE).cast("binary"))


def _can_split(source: Source, encoding: str) -> bool:
    """Whether the files are worth parsing in pieces, and no quoted cell spans lines."""
    if sum(root.size() for root in source.roots) < _WORTH_SPLITTING or "\n".encode(encoding) != b"\n":
        return False
    line = F.col(LINE).cast("string")
    n_quotes = F.octet_length(line) - F.octet_length(F.replace(line, F.lit('"')))
    return _lines(source).where(n_quotes % 2 == 1).isEmpty()


def _read_delimited(source: Source, options: ReadOptions, wanted: list[str]) -> InputTable:
    delimiter = "\t" if options.delimiter in ("tab", r"\t") else options.delimiter
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n'):
        raise InputError(f"--delimiter must be one plain character, or tab, not {delimiter!r}.")
    head = _lines(source).where(F.col(BLOCK) == 0).take(HEAD_LINES)
    file = file_name(head[0][FILE]) if head else source.name
    text = Decoder(file, options.encoding).decode([bytes(row[LINE]) for row in head if row[FILE] == head[0][FILE]])
    header = find_header(text, wanted, delimiter, options.quotes != "text")
    if header is None:
        raise InputError(f"{file} is empty. Check the export that wrote it.")
    if header.n_skipped:
        log.info(f"skipping {header.n_skipped} row(s) above the header")
    width = max(place for place, name in enumerate(header.names, 1) if name)
    names = column_names(header, file, options.number_duplicates)[:width]
    lines = _lines(source, _can_split(source, options.encoding))
    constants = [name for name in lines.columns if name not in (LINE, FILE, BLOCK, *names)]
    skipped = source.spark.sparkContext.accumulator(0) if options.skip_ragged else None
    parser = Parser(header, names, constants, wanted, options.encoding, skipped, options.quotes)
    fields = {name: T.StructField(name, T.StringType()) for name in names + constants}
    unnamed = [name for name, given in zip(names, header.names, strict=False) if not given]
    return InputTable(source.name, source.format, lines, fields, source.roots, parser, unnamed)


def _read_json(source: Source) -> InputTable:
    frame = source.load("json", columnNameOfCorruptRecord=_CORRUPT)
    lines = _lines(source, may_split=_CORRUPT not in frame.columns)
    if _CORRUPT in frame.columns:
        for file, rows in groupby(lines.toLocalIterator(), lambda row: row[FILE]):
            for number, row in enumerate(rows, 1):
                _json_keys(row[LINE], f"{file_name(file)}, line {number:,}")
        raise InputError(f"{source.name} is not JSON Lines. Write one JSON object a line.")
    if not frame.columns:
        raise InputError(f"{source.name} is empty. Check the export that wrote it.")
    table = _as_table(source, frame, _file_origin())
    # Spark sorts the keys; the file's own order makes it the same table as its CSV twin.
    keys = [
        key
        for row in lines.take(HEAD_LINES)
        for line in row[LINE].splitlines()[:1]
        for key in _json_keys(line, source.name)
    ]
    table.fields = {name: table.fields[name] for name in [*keys, *table.fields] if name in table.fields}
    return table


def _json_keys(line: bytes, place: str) -> list[str]:
    try:
        record: Any = json.loads(line.decode()) if line.strip() else {}
        return list(record.keys())
    except UnicodeDecodeError:
        raise InputError(f"{place}: the text is not UTF-8, which JSON must be. Save the file as UTF-8.") from None
    except (ValueError, AttributeError):
        shown = line[:80].decode(errors="replace")
        raise InputError(f"{place}: {shown!r} is not a JSON object. JSON Lines has one whole object a line.") from None


def _read_arff(source: Source, encoding: str) -> InputTable:
    if sum(root.size() for root in source.roots) > _LARGEST_ARFF:
        raise InputError(
            f"{source.name} is over {_LARGEST_ARFF >> 20} MB, the limit for ARFF. Convert it to CSV or Parquet."
        )
    rows = sorted(_lines(source).collect(), key=lambda row: (row[FILE], row[BLOCK]))
    tables = [
        _parse_arff([bytes(row[LINE]) for row in lines], file_name(file), encoding)
        for file, lines in groupby(rows, lambda row: row[FILE])
    ]
    if any(table.schema != tables[0].schema for table in tables):
        raise InputError(f"The files of {source.name} have different attributes. Give them all the same.")
    whole = pa.concat_tables(tables)
    cells = zip(*(column.to_pylist() for column in whole.columns), strict=True)
    frame = source.spark.createDataFrame(list(cells), from_arrow_schema(whole.schema))
    return replace(_as_table(source, frame, _one_origin(source.name)), nominal=frame.columns)


def _parse_arff(lines: list[bytes], file: str, encoding: str) -> pa.Table:
    text = Decoder(file, encoding).decode([b"" if line.startswith(b"%") else line for line in lines])
    try:
        parsed: dict[str, Any] = arff.loads(text)
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"{file} is not ARFF that can be read: {error} Mend it, or convert it to CSV.") from error
    types = {
        name: pa.float64() if kind in ("NUMERIC", "REAL", "INTEGER") else pa.string()
        for name, kind in parsed["attributes"]
    }
    return pa.table(
        {name: pa.array([row[place] for row in parsed["data"]], types[name]) for place, name in enumerate(types)}
    )
