"""rotforest predict."""

from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, Observation
from pyspark.sql import functions as F

from spark_rotforest.cli.progress import log, showing_progress
from spark_rotforest.cli.reading import read_input
from spark_rotforest.cli.session import start_spark
from spark_rotforest.cli.settings import Settings
from spark_rotforest.cli.writing import Destination
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.schema import quote_all
from spark_rotforest.ml.classification import RotationForestClassificationModel
from spark_rotforest.ml.columns import named
from spark_rotforest.ml.hadoop import HadoopPath


def run(settings: Settings) -> None:
    spark = start_spark(settings)
    with showing_progress(spark):
        log.info("loading the model")
        model = RotationForestClassificationModel.load(settings.model)
        log.info(f"reading {settings.input}")
        frame, paths = read_input(spark, settings)
        destination = Destination(spark, settings, [*paths, HadoopPath(spark, settings.model)])
        guess, chances, order = (f"{name}_{model.uid}" for name in ("guess", "chances", "order"))
        model.setPredictionCol(guess).setProbabilityCol(chances).setRawPredictionCol("").setLeafCol("")
        added = _new_columns(model, settings.prefix)
        if taken := [name for name in added if name in frame.columns]:
            raise InputError(f"The input already has {quote_all(taken)}. Add --prefix to name the new columns apart.")
        log.info("scoring")
        scored, tally = model.transform(frame.withColumn(order, F.monotonically_increasing_id())), Observation()
        scored = scored.select(
            *map(named, frame.columns), *(column.alias(name) for name, column in added.items()), order
        )
        destination.write(scored.observe(tally, F.count(F.lit(1)).alias("rows")), order)
    print(f"Wrote {tally.get['rows']:,} scored rows to {settings.output}")


def _new_columns(model: RotationForestClassificationModel, prefix: str) -> dict[str, Column]:
    classes, guess = model.forest.target.classes, F.col(model.getPredictionCol())
    chances = vector_to_array(F.col(model.getProbabilityCol()))
    columns = {f"{prefix}prediction": guess.cast("long") if type(classes[0]) is int else guess}
    slots = {label: slot for slot, label in enumerate(model.classes)}
    for label in classes:
        name = str(label).lower() if isinstance(label, bool) else int(label) if isinstance(label, float) else label
        columns[f"{prefix}probability_{name}"] = chances[slots[label]]
    return columns
