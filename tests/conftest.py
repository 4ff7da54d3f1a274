import os
import sys

import pytest
from support import QUICK_JVM

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


def pytest_addoption(parser):
    parser.addoption("--connect", action="store_true", help="run the Spark tests through a local Spark Connect server")


@pytest.fixture(scope="session")
def spark(request):
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    properties = {
        "spark.sql.shuffle.partitions": 2,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.driver.extraJavaOptions": QUICK_JVM,
    }
    builder = SparkSession.builder.config(map=properties)
    builder = builder.remote("local[2]") if request.config.getoption("--connect") else builder.master("local[2,2]")
    session = builder.getOrCreate()
    yield session
    session.stop()
