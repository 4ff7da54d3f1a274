import os
import sys

import pytest
from support import QUICK_JVM

from spark_rotforest.cli.main import main

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


def pytest_addoption(parser):
    parser.addoption("--connect", action="store_true", help="run the Spark tests through a local Spark Connect server")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"spark", "demo"} & set(item.fixturenames):
            item.add_marker("jvm")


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


@pytest.fixture
def rotforest(spark, capsys, tmp_path, monkeypatch):
    """Run a command in the shared session, in the test's own folder. Returns what it printed."""
    monkeypatch.chdir(tmp_path)
    hadoop = spark._jvm.org.apache.hadoop.fs  # the JVM has a working directory of its own
    files = hadoop.FileSystem.getLocal(spark._jsc.hadoopConfiguration())
    files.setWorkingDirectory(hadoop.Path(str(tmp_path)))
    before = {name: spark.conf.get(name) for name in ("spark.sql.caseSensitive", "spark.sql.session.timeZone")}

    def run(line, *more, status=0):
        capsys.readouterr()
        found = main([*line.split(), *more])
        out, err = capsys.readouterr()
        assert found == status, err
        if status:
            assert "Traceback" not in err
            assert err.splitlines()[-1].startswith("rotforest: error: ")
        return err.splitlines()[-1] if status else out

    yield run
    for name, value in before.items():
        spark.conf.set(name, value)
