"""Refusing the set-ups in which Spark cannot run this package, with the remedy."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import pyspark
from pyspark.sql import SparkSession

from spark_rotforest.core.errors import InputError
from spark_rotforest.ml.platform import compat, sessions

_WORKER_REMEDY = (
    "Set the environment variable PYSPARK_PYTHON, before the session starts, to a Python that has this package "
    f"and its dependencies. The driver's is {sys.executable}."
)


@lru_cache(maxsize=1)
def check_session(spark: SparkSession) -> None:
    is_spark_3 = spark.version.startswith("3.") or pyspark.__version__.startswith("3.")
    if sessions.is_connect(spark):
        if is_spark_3:
            raise InputError(
                "Through Spark Connect, pyspark.ml needs version 4 of both the client and the server. "
                "Upgrade them, or use a classic session."
            )
        return
    if is_spark_3 and (java := compat.java_version(spark)) >= 21:
        raise InputError(
            f"The Arrow library of Spark {spark.version} cannot run on Java {java}. "
            "Point JAVA_HOME at Java 17, or use Spark 4."
        )
    # A scoring job would fail later, in the user's own action, where its error cannot be explained.
    python = shutil.which(spark.sparkContext.pythonExec)
    if not re.fullmatch(r"local(\[.*)?", spark.sparkContext.master or "") or not python or python == sys.executable:
        return
    if subprocess.run([python, "-c", "import numba, pandas, pyarrow"], capture_output=True).returncode:
        raise InputError(f"Spark's workers run {python}, which lacks numba, pandas or pyarrow. {_WORKER_REMEDY}")


@contextmanager
def explaining_failures(spark: SparkSession) -> Iterator[None]:
    """Spark passes on a worker's error, or a server's, only as text."""
    check_session(spark)
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if found := re.search(
            r"No module named '(numba|pandas|pyarrow|spark_rotforest)\S*|PYTHON_VERSION_MISMATCH", str(error)
        ):
            raise InputError(f"Spark's workers have another Python ({found[0]}). {_WORKER_REMEDY}") from error
        if re.search("NOT_SUPPORTED_WITH_SERVERLESS|CONFIG_NOT_AVAILABLE", str(error)):
            raise InputError(
                "Fitting and evaluating need DataFrame.persist and Spark's settings, which serverless compute lacks. "
                "Use a classic cluster, or the estimators in spark_rotforest.sklearn."
            ) from error
        raise
