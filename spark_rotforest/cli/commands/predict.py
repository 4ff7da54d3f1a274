"""rotforest predict."""

from functools import partial
from typing import Any

import numpy as np
from pyspark.accumulators import AddingAccumulatorParam

from spark_rotforest.analysis.inspection.contributions import rows_at_once, top_reasons
from spark_rotforest.cli.session import running_spark
from spark_rotforest.cli.settings import Settings, read_options
from spark_rotforest.core.data.schema import quote_all
from spark_rotforest.core.errors import InputError, log
from spark_rotforest.core.model.description import printable
from spark_rotforest.core.preprocessing.audit import Audit
from spark_rotforest.ml.driver.batch_sizes import bounded_batches
from spark_rotforest.ml.driver.scoring import score
from spark_rotforest.ml.executor import output_columns
from spark_rotforest.ml.executor.output_columns import OutputColumns
from spark_rotforest.ml.model import ForestModel
from spark_rotforest.ml.platform.hadoop import HadoopPath
from spark_rotforest.tables.for_scoring import prepare_for_scoring, with_markers
from spark_rotforest.tables.origin import ORIGIN
from spark_rotforest.tables.reading import read_input
from spark_rotforest.tables.writing import Destination


def run(settings: Settings) -> None:
    with running_spark(settings) as spark:
        log.info("loading the model")
        model = ForestModel.load(settings.model)
        schema, wanted = with_markers(model.input_schema(), settings.missing), _output_columns(model, settings)
        table = read_input(spark, settings.input, read_options(settings), schema.names)
        in_use = [*table.paths, HadoopPath(spark, settings.model)]
        destination = Destination(
            spark,
            settings.output,
            in_use,
            format=settings.output_format,
            overwrite=settings.overwrite,
            keep_formulas=settings.keep_formulas,
        )
        frame, stand_ins = prepare_for_scoring(table, read_options(settings), schema)
        audit = spark.sparkContext.accumulator(Audit(), AddingAccumulatorParam[Any](Audit()))
        with bounded_batches(frame, schema):
            scored, columns = score(
                frame, model.forest, schema, wanted, audit, rows_at_once(model.forest) if settings.explain else None
            )
            added = [settings.prefix + name for name in columns]
            if taken := [name for name in added if name in table.fields]:
                raise InputError(
                    f"The input already has {quote_all(taken)}. Add --prefix to name the new columns apart."
                )
            log.info("scoring")
            scored = scored.select(*stand_ins.values(), *columns.values(), *ORIGIN)
            destination.write(scored.toDF(*stand_ins, *added, *ORIGIN))
    met, zeros = audit.value, np.zeros(len(schema.columns), int)
    has_rare = any(
        column.has_other_levels and n for column, n in zip(schema.columns, zeros + met.n_unseen, strict=True)
    )
    for note in table.notes:
        print(note)
    print(f"Missing cells: {_by_column(zeros + met.n_missing, schema.names)}")
    print(f"Unseen{' or rare' if has_rare else ''} categories: {_by_column(zeros + met.n_unseen, schema.names)}")
    if np.any(met.n_respelt):
        print(f"Categories matched to a level of another spelling: {_by_column(met.n_respelt, schema.names)}")
    print(f"Wrote {met.n_rows:,} scored rows to {settings.output}")


def _by_column(counts: np.ndarray, names: list[str], most: int = 10) -> str:
    leading = [
        f"{printable(names[index])} {counts[index]:,}" for index in np.argsort(-counts, kind="stable") if counts[index]
    ]
    details = ", ".join(leading[:most]) + (", ..." if len(leading) > most else "")
    return f"{counts.sum():,} ({details})" if leading else "0"


def _output_columns(model: ForestModel, settings: Settings) -> list[OutputColumns]:
    if settings.spread and not model.hasParam("spreadCol"):
        raise InputError(f"--spread is for a plain regressor, and this is a {model.spec.title}. Remove it.")
    if settings.explain < 0:
        raise InputError(f"--explain takes a number of reasons, not {settings.explain}.")
    wanted: list[OutputColumns] = [partial(output_columns.flat_scores, model.class_thresholds())]
    if settings.spread:
        wanted.append(output_columns.flat_spread)
    if settings.explain:
        wanted.append(partial(top_reasons, settings.explain, model.class_thresholds()))
    return wanted
