import pytest

from spark_rotforest.cli.main import main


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
