"""Starting Spark quietly, or joining the session that spark-submit started."""

import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from spark_rotforest.cli.progress import showing_progress
from spark_rotforest.cli.settings import Settings
from spark_rotforest.core.errors import InputError
from spark_rotforest.ml.platform import sessions
from spark_rotforest.tables.reading import READING_SETTINGS

_OLDEST_JAVA = 17
_JAVA_REMEDY = "Install Java 17 or later (such as `apt install openjdk-17-jre-headless`), or point JAVA_HOME at it."

_SESSION = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.caseSensitive": "true",  # classes and columns may differ only in case
}
_EMBEDDED = {
    "spark.driver.memory": "4g",  # in local mode the driver is the executor too
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}


@contextmanager
def running_spark(settings: Settings) -> Iterator[SparkSession]:
    """A session that shows its progress. Afterwards it has the settings that it had, or that the user gave."""
    spark = _start_spark(settings)
    with sessions.keeping_settings(spark, [*_SESSION, *READING_SETTINGS]), showing_progress(spark):
        for name in _SESSION.keys() - settings.spark.keys():
            spark.conf.set(name, _SESSION[name])
        yield spark


def _start_spark(settings: Settings) -> SparkSession:
    properties = {} if settings.verbose else {"spark.ui.showConsoleProgress": "false"}
    if not settings.verbose:
        for name in ("py4j", "DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            logging.getLogger(name).disabled = True
    master = settings.master or settings.spark.get("spark.master")
    if "PYSPARK_GATEWAY_PORT" not in os.environ and SparkSession.getActiveSession() is None:  # not yet running
        _require_java()
        master = master or "local[*]"
        properties |= {"spark.app.name": "rotforest"} | ({} if settings.verbose else {"spark.log.level": "OFF"})
        if master.startswith("local"):
            os.environ["PYSPARK_PYTHON"] = sys.executable  # otherwise workers miss a venv that is not activated
            properties |= _EMBEDDED
    properties |= settings.spark | ({"spark.master": master} if master else {})
    with tempfile.TemporaryFile() as log:
        try:
            with nullcontext() if settings.verbose else _stderr_to(log):
                return SparkSession.builder.config(map=dict(properties)).getOrCreate()
        except PySparkRuntimeError as error:
            log.seek(0)
            said = [line for line in log.read().decode(errors="replace").splitlines() if not line.startswith("\t")]
            raise InputError(f"Spark did not start: {' '.join(said[-3:]) or error}") from error


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=os.path.join(home, "bin") if home else None)
    if not java:
        raise InputError(
            f"Spark needs Java, and there is none {f'in JAVA_HOME ({home})' if home else 'on the PATH'}. {_JAVA_REMEDY}"
        )
    version = re.search(
        r'version "(?:1\.)?(\d+)', subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    )
    if not version or int(version[1]) < _OLDEST_JAVA:
        raise InputError(
            f"Spark cannot run on {java}{f', which is Java {version[1]}' if version else ''}. {_JAVA_REMEDY}"
        )


@contextmanager
def _stderr_to(file: IO[bytes]) -> Iterator[None]:
    """The JVM keeps the stream that it inherits, so its noise and its workers' stays out for good."""
    original = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
