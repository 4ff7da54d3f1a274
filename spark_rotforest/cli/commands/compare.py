"""rotforest compare."""

import json
from collections.abc import Iterator
from pathlib import PurePosixPath

from pyspark.sql import SparkSession

from spark_rotforest.analysis.comparison.protocol import Problem, Protocol
from spark_rotforest.cli.session import running_spark
from spark_rotforest.cli.settings import Settings, read_options
from spark_rotforest.core.data.schema import Task, quote_all
from spark_rotforest.core.errors import InputError, log
from spark_rotforest.core.text.shapes import fold
from spark_rotforest.ml.driver.columns import named
from spark_rotforest.ml.driver.comparison import compare_problems, gather
from spark_rotforest.ml.platform.hadoop import HadoopPath
from spark_rotforest.tables.for_training import Roles, prepare_for_training
from spark_rotforest.tables.reading import read_input
from spark_rotforest.tables.writing import refuse_overlap, replace_file


def run(settings: Settings) -> None:
    protocol = Protocol(
        settings.num_trees, settings.features_per_subset, settings.repeats, settings.folds, settings.seed
    )
    with running_spark(settings) as spark:
        folder = HadoopPath(spark, settings.output)
        if (names := [name for name in folder.names() if not name.startswith(".")]) and "folds" not in names:
            raise InputError(f"{folder} holds files that are not from a comparison. Choose another --output.")
        # Reading every table first shows a mistake at once, not after hours of folds.
        problems = list(_read_all(spark, settings, folder))
        comparison = compare_problems(spark, iter(problems), protocol, settings.output)
        log.info("writing the report")
        replace_file(folder / "results.json", json.dumps(comparison.to_dict()).encode())
        replace_file(folder / "report.html", comparison.to_html().encode())
    print(f"{comparison}\n\nWrote report.html and results.json in {settings.output}")


def _read_all(spark: SparkSession, settings: Settings, output: HadoopPath) -> Iterator[tuple[str, Problem]]:
    paths, unmatched = (
        list(dict.fromkeys(settings.input)),
        {*settings.exclude, *settings.categorical, *settings.include},
    )
    stems = [PurePosixPath(path).stem for path in paths]
    for path, stem in zip(paths, stems, strict=True):
        labels = [settings.label] if settings.label else []
        table = read_input(spark, path, read_options(settings), labels)
        refuse_overlap(output, table.paths, "--output")
        present = set(map(fold, table.fields))
        excluded, categorical, included = (
            [n for n in names if fold(n) in present]
            for names in (settings.exclude, settings.categorical, settings.include)
        )
        unmatched -= {*excluded, *categorical, *included}
        roles = Roles(labels, None, excluded, categorical, included)
        prepared = prepare_for_training(table, read_options(settings), roles, Task.CLASSIFICATION)
        name = stem if stems.count(stem) == 1 else path
        for note in table.notes:
            log.info(note)
        for column, reason in prepared.left_out.items():
            log.info(f"leaving out {column!r}, which is {reason}")
        yield (
            name,
            gather(
                name,
                prepared.frame.select(*map(named, prepared.features + prepared.labels)),
                prepared.labels[0],
                prepared.categorical,
            ),
        )
    if unmatched:
        raise InputError(
            f"No table has a column {quote_all(sorted(unmatched))}. Check --exclude, --categorical and --include."
        )
