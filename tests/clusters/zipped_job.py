"""Run by spark-submit with the package in --py-files: trains, then reports what the executors used."""

import sys

from pyspark.sql import SparkSession

from spark_rotforest.cli.main import main


def report(_):
    from spark_rotforest.ml.executor import tasks

    return ".zip" in tasks.__file__, tasks.task_threads()


status = main(["train", *sys.argv[1:]])
print("zipped, threads:", set(SparkSession.active().sparkContext.range(4, numSlices=4).map(report).collect()))
sys.exit(status)
