"""rotforest predict."""

from typing import Any

import numpy as np
from pyspark.accumulators import AddingAccumulatorParam
from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_rotforest.cli.progress import log, showing_progress
from spark_rotforest.cli.session import start_spark
from spark_rotforest.cli.settings import Settings
from spark_rotforest.cli.tables.origin import ORIGIN
from spark_rotforest.cli.tables.preparation import prepare_for_scoring
from spark_rotforest.cli.tables.reading import read_input
from spark_rotforest.cli.tables.writing import Destination
from spark_rotforest.core.audit import Audit
from spark_rotforest.core.description import printable
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.schema import quote_all
from spark_rotforest.ml.classification import RotationForestClassificationModel
from spark_rotforest.ml.hadoop import HadoopPath


def run(settings: Settings) -> None:
    spark = start_spark(settings)
    with showing_progress(spark):
        log.info("loading the model")
        model = RotationForestClassificationModel.load(settings.model)
        schema = model._input_schema()
        table = read_input(spark, settings, schema.names)
        destination = Destination(spark, settings, [*table.paths, HadoopPath(spark, settings.model)])
        model.setPredictionCol("rotforest guess").setProbabilityCol("rotforest chances")
        model.setRawPredictionCol("").setLeafCol("")
        added = _new_columns(model, settings.prefix)
        if taken := [name for name in added if name in table.fields]:
            raise InputError(f"The input already has {quote_all(taken)}. Add --prefix to name the new columns apart.")
        frame, stand_ins = prepare_for_scoring(table, settings, schema, model._spelling)
        log.info("scoring")
        audit = spark.sparkContext.accumulator(Audit(), AddingAccumulatorParam[Any](Audit()))
        scored = model._transform(frame, audit).select(*stand_ins.values(), *added.values(), *ORIGIN)
        destination.write(scored.toDF(*stand_ins, *added, *ORIGIN))
    met, zeros = audit.value, np.zeros(len(schema.columns), int)
    has_rare = any(
        column.has_other_levels and n for column, n in zip(schema.columns, zeros + met.n_unseen, strict=True)
    )
    print(f"Missing cells: {_by_column(zeros + met.n_missing, schema.names)}")
    print(f"Unseen{' or rare' * has_rare} categories: {_by_column(zeros + met.n_unseen, schema.names)}")
    print(f"Wrote {met.n_rows:,} scored rows to {settings.output}")


def _by_column(counts: np.ndarray, names: list[str], most: int = 10) -> str:
    leading = [
        f"{printable(names[place])} {counts[place]:,}" for place in np.argsort(-counts, kind="stable") if counts[place]
    ]
    details = ", ".join(leading[:most]) + (", ..." if len(leading) > most else "")
    return f"{counts.sum():,} ({details})" if leading else "0"


def _new_columns(model: RotationForestClassificationModel, prefix: str) -> dict[str, Column]:
    classes, guess = model.forest.target.classes, F.col(model.getPredictionCol())
    chances = vector_to_array(F.col(model.getProbabilityCol()))
    columns = {f"{prefix}prediction": guess.cast("long") if type(classes[0]) is int else guess}
    for name, slot in zip(model.forest.target.probability_names(), model._slots.places, strict=True):
        columns[prefix + name] = chances[slot]
    return columns
