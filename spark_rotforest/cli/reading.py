"""Reading the input table."""

from pyspark.sql import DataFrame, SparkSession

from spark_rotforest.cli.formats import INPUT_FORMATS, format_of
from spark_rotforest.cli.settings import Settings
from spark_rotforest.core.errors import InputError
from spark_rotforest.ml.hadoop import HadoopPath


def read_input(spark: SparkSession, settings: Settings) -> tuple[DataFrame, list[HadoopPath]]:
    paths = HadoopPath(spark, settings.input).glob()
    if not paths:
        raise InputError(f"There is no file or folder {settings.input}. Check --input.")
    kind = settings.format or format_of(settings.input)
    if kind is None:
        raise InputError(f"The name {settings.input} does not give its format. Add --format {'|'.join(INPUT_FORMATS)}.")
    return spark.read.load(settings.input, kind, header=True, inferSchema=True, escape='"', mode="FAILFAST"), paths
