"""Set-ups that cannot work are refused with the remedy."""

import subprocess
import sys
from unittest.mock import MagicMock

import pytest

from spark_rotforest import InputError
from spark_rotforest.ml.platform import compat, sessions
from spark_rotforest.ml.platform.support import check_session, explaining_failures


def session(version="4.1.0", python=sys.executable):
    return MagicMock(version=version, sparkContext=MagicMock(pythonExec=python, master="local[2]"))


def test_connect_on_spark_3(monkeypatch):
    monkeypatch.setattr(sessions, "is_connect", lambda _: True)
    with pytest.raises(InputError, match="version 4 of both"):
        check_session(session("3.5.6"))


def test_spark_3_on_java_21(monkeypatch):
    monkeypatch.setattr(compat, "java_version", lambda _: 21)
    with pytest.raises(InputError, match="JAVA_HOME at Java 17"):
        check_session(session("3.5.6"))


def test_workers_that_start_a_bare_python(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with pytest.raises(InputError, match="PYSPARK_PYTHON"):
        check_session(session(python=str(tmp_path / "bin/python")))


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("ModuleNotFoundError: No module named 'pyarrow'", "PYSPARK_PYTHON"),
        ("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported", "classic cluster"),
    ],
)
def test_errors_from_afar(text, remedy):
    with pytest.raises(InputError, match=remedy), explaining_failures(session()):
        raise RuntimeError(text)


def test_a_connect_client_alone_imports_the_stages():
    script = "import pyspark; del pyspark.SparkFiles; from spark_rotforest import *"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
