"""Run by spark-submit with the package in --py-files: trains, then reports what the executors used."""

import sys

from pyspark.sql import SparkSession

from spark_rotforest.cli.main import main
from spark_rotforest.ml.platform.sessions import task_slots


def report(_):
    from spark_rotforest.ml.executor import tasks

    return ".zip" in tasks.__file__, tasks.task_threads()


status = main(["train", *sys.argv[1:]])
print("zipped, threads:", set(SparkSession.active().sparkContext.range(4, numSlices=4).map(report).collect()))
print(
    "slots:", task_slots(SparkSession.active()), "log level:", SparkSession.active().conf.get("spark.log.level", None)
)
sys.exit(status)
