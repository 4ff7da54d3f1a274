"""rotforest compare."""

import json
from collections.abc import Iterator
from pathlib import PurePosixPath

from pyspark.sql import SparkSession

from spark_rotforest.analysis.protocol import Problem, Protocol
from spark_rotforest.cli.progress import log, showing_progress
from spark_rotforest.cli.session import start_spark
from spark_rotforest.cli.settings import Settings
from spark_rotforest.cli.tables.layout import fold
from spark_rotforest.cli.tables.preparation import prepare_for_training
from spark_rotforest.cli.tables.reading import read_input
from spark_rotforest.cli.tables.writing import refuse_overlap, replace_file
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.schema import Task, quote_all
from spark_rotforest.ml.columns import named
from spark_rotforest.ml.comparison import compare_problems, gather
from spark_rotforest.ml.hadoop import HadoopPath


def run(settings: Settings) -> None:
    protocol = Protocol(
        settings.num_trees, settings.features_per_subset, settings.repeats, settings.folds, settings.seed
    )
    spark = start_spark(settings)
    folder = HadoopPath(spark, settings.output)
    if (names := [name for name in folder.names() if not name.startswith(".")]) and "folds" not in names:
        raise InputError(f"{folder} holds files that are not from a comparison. Choose another --output.")
    with showing_progress(spark):
        # Reading every table first shows a mistake at once, not after hours of folds.
        problems = list(_read_all(spark, settings, folder))
        comparison = compare_problems(spark, iter(problems), protocol, settings.output)
        log.info("writing the report")
        replace_file(folder / "results.json", json.dumps(comparison.to_dict()).encode())
        replace_file(folder / "report.html", comparison.to_html().encode())
    print(f"{comparison}\n\nWrote report.html and results.json in {settings.output}")


def _read_all(spark: SparkSession, settings: Settings, output: HadoopPath) -> Iterator[tuple[str, Problem]]:
    paths, unmatched = list(dict.fromkeys(settings.input)), {*settings.exclude, *settings.categorical}
    stems = [PurePosixPath(path).stem for path in paths]
    for path, stem in zip(paths, stems, strict=True):
        own = Settings(
            **{**vars(settings), "input": path, "label": [settings.label] * bool(settings.label), "weight": None}
        )
        table = read_input(spark, own, own.label)
        refuse_overlap(output, table.paths, "--output")
        present = set(map(fold, table.fields))
        own.exclude, own.categorical = (
            [n for n in names if fold(n) in present] for names in (own.exclude, own.categorical)
        )
        unmatched -= {*own.exclude, *own.categorical}
        prepared, name = prepare_for_training(table, own, Task.CLASSIFICATION), stem if stems.count(stem) == 1 else path
        for column, reason in prepared.left_out.items():
            log.info(f"leaving out {column!r}, which is {reason}")
        yield (
            name,
            gather(name, prepared.frame.select(*map(named, prepared.features + prepared.labels)), *prepared.labels),
        )
    if unmatched:
        raise InputError(f"No table has a column {quote_all(sorted(unmatched))}. Check --exclude and --categorical.")
