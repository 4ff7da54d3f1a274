"""Real executor JVMs on loopback, through spark-submit."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyspark
import pytest
from support import QUICK_JVM, fit, raw_table

import spark_rotforest

HERE, SPARK_HOME = Path(__file__).parent, Path(pyspark.__file__).parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK")} | {
    "SPARK_HOME": str(SPARK_HOME),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
    "JAVA_TOOL_OPTIONS": QUICK_JVM,
}


def submit(master, properties, *arguments, folder, **environment):
    settings = [f"--conf=spark.{name}={value}" for name, value in {"ui.enabled": "false", **properties}.items()]
    command = [SPARK_HOME / "bin/spark-submit", "--master", master, *settings, *arguments]
    done = subprocess.run(
        command, cwd=folder, env=ENVIRONMENT | environment, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.jvm
def test_killing_workers_and_executors_changes_nothing(tmp_path):
    properties = {"rpc.message.maxSize": 1, "task.maxFailures": 8, "shuffle.io.maxRetries": 0, "log.level": "ERROR"}
    assert "the same model and rows" in submit(
        "local-cluster[2,1,1024]", properties, HERE / "faults_job.py", tmp_path, folder=tmp_path
    )
    assert {path.name for path in tmp_path.glob("* *")} == {
        "fit worker",
        "fit executor",
        "scoring worker",
        "scoring executor",
    }


@pytest.fixture
def standalone(tmp_path):
    """A master with two workers, whose home cannot be written."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, common = f"spark://127.0.0.1:{port}", ["--host", "127.0.0.1", "--webui-port", "0"]
    daemons = [["master.Master", "--port", str(port), *common]]
    daemons += [
        ["worker.Worker", *common, "--cores", "2", "--memory", "1g", "--work-dir", tmp_path / f"w{n}", url]
        for n in "12"
    ]
    environment = ENVIRONMENT | {"HOME": os.devnull, "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
    with ExitStack() as stack:
        for name, *arguments in daemons:
            command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{name}", *arguments]
            daemon = stack.enter_context(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL))
            stack.callback(daemon.terminate)
        yield url


@pytest.mark.jvm
def test_a_zipped_package_on_a_standalone_cluster_with_dynamic_allocation(standalone, tmp_path):
    package = Path(spark_rotforest.__file__).parent
    shutil.copytree(package, tmp_path / "zip" / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    archive = shutil.make_archive(tmp_path / "package", "zip", tmp_path / "zip")
    X, y = raw_table()
    X.assign(churn=y).to_csv(tmp_path / "in.csv", index=False)
    properties = {
        "task.cpus": 2,
        "executor.cores": 2,
        "dynamicAllocation.enabled": "true",
        "dynamicAllocation.minExecutors": 2,
        "default.parallelism": 40,
    }
    arguments = ["--input", "in.csv", "--label", "churn", "--model", "model", "--num-trees", "5", "--holdout", "0"]
    said = submit(
        standalone,
        properties,
        "--py-files",
        archive,
        HERE / "zipped_job.py",
        *arguments,
        folder=tmp_path,
        HOME=os.devnull,
    )
    assert ("slots: 2" in said or "slots: 1" in said, "log level: None" in said) == (True, True)
    assert "zipped, threads: {(True, 2)}" in said
    np.testing.assert_array_equal(spark_rotforest.load(tmp_path / "model").predict_proba(X), fit(X, y).predict_proba(X))


def test_an_installed_package_with_nowhere_to_cache(tmp_path):
    package = Path(spark_rotforest.__file__).parent
    copy = shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "core/kernels/__pycache__").touch()  # a file in the folder's place stops even root
    script = (
        "import pyarrow, spark_rotforest.core.data.categories as c\n"
        "print(c.__file__, len(c.codes_of(pyarrow.array(['a']))))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env={"HOME": os.devnull}, capture_output=True, text=True
    )
    assert done.stdout == f"{copy}/core/data/categories.py 1\n", done.stderr


def test_a_full_disk_under_the_cache(tmp_path):
    script = (
        "import resource, signal, pyarrow\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n"
        "from spark_rotforest.core.data.categories import codes_of; print(len(codes_of(pyarrow.array(['a']))))"
    )
    done = subprocess.run(
        [sys.executable, "-Bc", script],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "1\n", done.stderr
