"""Every operation, estimator and interface, over tables of many shapes. Peers have as many trees as we do."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from aeon.classification.sklearn import RotationForestClassifier as AeonForest
from common import UNTUNED, accuracy, cached_vectors, show, start_spark, timed, with_peak
from on_spark import SparkXGBClassifier
from pyspark.ml.classification import RandomForestClassifier as MllibForest
from raw_columns import mixed
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import spark_rotforest
from spark_rotforest.sklearn import RotationForestClassifier
from spark_rotforest.sklearn.estimators import ESTIMATORS

_MOST_EXPLAINED = 10_000
_MOST_FOR_AEON = 1_500_000  # cells


def teacher(n_rows: int, n_columns: int, n_outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian rows, and the noisy outputs of a small random network that reads up to 20 of their columns."""
    random, n_read = np.random.default_rng([n_rows, n_columns, n_outputs]), min(n_columns, 20)
    X = random.standard_normal((n_rows, n_columns), np.float32)
    hidden = np.tanh(X[:, :n_read] @ random.standard_normal((n_read, 12), np.float32) * n_read**-0.5)
    return X, hidden @ random.standard_normal((12, n_outputs), np.float32) + 0.3 * random.standard_normal(
        (n_rows, n_outputs), np.float32
    )


def shapes() -> Iterator[tuple[str, int, Any, np.ndarray]]:
    """A name, a number of trees, and a table."""
    for n_rows, n_columns, n_classes in (
        (200, 10, 2),
        (100_000, 3, 2),
        (30_000, 30, 100),
        (2000, 5000, 2),
        (5_000_000, 10, 2),
    ):
        X, outputs = teacher(n_rows, n_columns, n_classes)
        classes, y = np.unique(outputs.argmax(axis=1), return_inverse=True)  # some outputs never win
        yield f"{n_rows:,} x {n_columns:,}, {len(classes)} classes", 2 if n_rows > 10**6 else 10, X, y
    X = sparse.random_array((20_000, 2000), density=0.01, format="csr", rng=0)
    yield "20,000 x 2,000, 1% filled", 10, X, (X[:, :200].sum(axis=1) > X[:, 200:400].sum(axis=1)).astype(int)
    yield "100,000 x 13 raw columns", 10, *mixed(100_000)


def _seconds(work: Callable[[], Any]) -> float:
    return timed(work, patience=2)[0]


def _local_row(model: Any, X: Any, y: Any, peer: Any, peer_X: Any, folder: Path) -> dict[str, Any]:
    few, path = slice(_MOST_EXPLAINED), folder / "model"
    model.fit(X[:200], y[:200]).evaluate(X[:200], y[:200])  # compiles
    fit, peak = _seconds(partial(model.fit, X, y)), with_peak(partial(model.fit, X, y))[0]
    score, peer_fit = _seconds(partial(model.predict, X)), _seconds(partial(peer.fit, peer_X, y))
    row = {"Fit, s": fit, "vs forest": peer_fit / fit, "Peak, MB": peak / 1e6, "Score, s": score}
    row["vs forest "] = _seconds(partial(peer.predict, peer_X)) / score
    row["Explain, s"] = (
        _seconds(partial(model.path_contributions, X[few])) if hasattr(model, "path_contributions") else ""
    )
    row["Evaluate, s"] = _seconds(partial(model.evaluate, X, y))
    row["Save, s"] = _seconds(partial(model.save, path, overwrite=True))
    row["Load, s"] = _seconds(partial(spark_rotforest.load, path))
    (folder / "peer").write_bytes(pickle.dumps(peer))
    return row | {
        "Size vs forest": sum(file.stat().st_size for file in path.rglob("part-*")) / (folder / "peer").stat().st_size
    }


def local_shapes(data: Path, folder: Path) -> None:
    rows = []
    for name, n_trees, X, y in shapes():
        model, plain = RotationForestClassifier(n_trees, random_state=0, **UNTUNED), X
        if isinstance(X, pd.DataFrame):  # the peers get it encoded, for nothing
            plain = model.fit(X, y).forest_.encode(model._read(X))
        row = _local_row(model, X, y, RandomForestClassifier(n_trees), plain, folder)
        is_small = not sparse.issparse(X) and plain.size <= _MOST_FOR_AEON
        aeon = _seconds(partial(AeonForest(n_estimators=n_trees).fit, plain, y)) / row["Fit, s"] if is_small else ""
        rows.append({"Table": name, "Trees": n_trees} | row | {"Fit vs aeon": aeon})
    show(rows)


def _spark_frame(spark: Any, X: Any, y: np.ndarray, file: Path) -> tuple[Any, dict[str, Any]]:
    if isinstance(X, np.ndarray):
        return cached_vectors(spark, X, y, file), {}
    if sparse.issparse(X):
        dump_svmlight_file(X, y, str(file), zero_based=False)
        return spark.read.load(str(file), "libsvm", numFeatures=X.shape[1]).repartition(2).cache(), {}
    pq.write_table(pa.Table.from_pandas(X.assign(label=y)), file, coerce_timestamps="us")
    return spark.read.parquet(str(file)).repartition(2).cache(), {"featuresCols": list(X)}


def spark_shapes(data: Path, folder: Path) -> None:
    spark, rows = start_spark(), []
    for index, (name, n_trees, X, y) in enumerate(shapes()):
        frame, columns = _spark_frame(spark, X, y, folder / f"table{index}")
        ours = spark_rotforest.RotationForestClassifier(numTrees=n_trees, tune=False, levelStatistics=0, **columns)
        peers = {
            "MLlib": MllibForest(numTrees=n_trees, maxDepth=10),
            "xgboost": SparkXGBClassifier(n_estimators=n_trees, verbose=False),
        }
        times = {}
        for who, estimator in {"ours": ours, **({} if columns else peers)}.items():  # the peers take no raw columns
            frame.count()
            fit, model = timed(partial(estimator.fit, frame), 4, patience=20 if index == 0 else 4)
            times[who] = fit, _seconds(partial(accuracy, model, frame))
        row = {"Table": name, "Trees": n_trees}
        for at, title in enumerate(("Fit, s", "Score, s")):
            ratios = {
                f"vs {who}{' ' * at}": times[who][at] / times["ours"][at] if who in times else "" for who in peers
            }
            row |= {title: times["ours"][at], **ratios}
        rows.append(row)
        frame.unpersist()
    spark.stop()
    show(rows)


_ESTIMATORS = {name: each for name, each in ESTIMATORS.items() if not each._spec.is_blend}


def _problem(spec: str, n_rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    X, outputs = teacher(n_rows, 20, 4)
    labels = {"multilabel": outputs > 0, "classifier": outputs[:, :1] > 0, "booster": outputs[:, :1] > 0}
    return pd.DataFrame(X).add_prefix("x"), pd.DataFrame(labels.get(spec, outputs[:, :1]) * 1).add_prefix("y")


def estimators(data: Path, folder: Path) -> None:
    """With 10 trees, or one committee of 10 rounds."""
    spark, local_rows, spark_rows = start_spark(), [], []
    for spec, Local in _ESTIMATORS.items():
        for n_rows in (200, 100_000):
            (X, y), head = _problem(spec, n_rows), {"Estimator": Local.__name__, "Rows": f"{n_rows:,}"}
            model = Local(1, n_rounds=10) if spec == "booster" else Local(10)
            model.set_params(**(untuned := {"tune": False} if "tune" in model.get_params() else {}))
            peer = (
                RandomForestRegressor(10, max_features=1 / 3)
                if "Regressor" in Local.__name__
                else RandomForestClassifier(10)
            )
            local_rows.append(head | _local_row(model, X, y.squeeze(), peer, X, folder))
            frame = _spark_frame(spark, X.join(y), np.zeros(n_rows), folder / f"{spec}{n_rows}")[0]
            labels = {"labelCols": list(y)} if y.shape[1] > 1 else {"labelCol": "y0"}
            size = {"numTrees": 1, "numRounds": 10} if spec == "booster" else {"numTrees": 10}
            stage = getattr(spark_rotforest, Local.__name__)(featuresCols=list(X), **labels, **size, **untuned)
            spark_rows.append(head | _spark_row(stage, frame, str(folder / "stage")))
    spark.stop()
    show(local_rows)
    show(spark_rows)


def _spark_row(stage: Any, frame: Any, path: str) -> dict[str, Any]:
    def run(model: Any, rows: Any) -> float:
        return _seconds(model.transform(rows).write.format("noop").mode("overwrite").save)

    fit, model = timed(partial(stage.fit, frame), 2)
    row = {"Fit, s": fit, "Score, s": run(model, frame), "Explain, s": ""}
    if model.hasParam("contributionsCol"):
        row["Explain, s"] = run(model.copy().setContributionsCol("why"), frame.limit(_MOST_EXPLAINED))
    row["Evaluate, s"] = _seconds(partial(model.evaluate, frame))
    row["Save, s"] = _seconds(lambda: model.write().overwrite().save(path))
    return row | {"Load, s": _seconds(partial(type(model).load, path))}


def commands(data: Path, folder: Path) -> None:
    """Each in a new process, with default options, on CSV."""

    def seconds(line: str) -> float:
        start = time.perf_counter()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK")}
        command = [sys.executable, "-m", "spark_rotforest", *line.split()]
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        return time.perf_counter() - start

    rows, special = [], {"booster": "--boosting rotboost", "local_linear": "--local-linear"}
    for spec, n_rows in [
        ("classifier", 200),
        *((spec, 20_000) for spec in _ESTIMATORS),
        ("classifier", 200_000),
    ]:
        X, y = _problem(spec, n_rows)
        X.join(y).to_csv(folder / "in.csv", index=False)
        common, row = (
            "--input in.csv --model model --overwrite",
            {"Estimator": ESTIMATORS[spec].__name__, "Rows": f"{n_rows:,}"},
        )
        row["train, s"] = seconds(f"train {common} --label {' '.join(y)} {special.get(spec, '')}")
        row["predict, s"] = seconds(f"predict {common} --output out.csv")
        if spec == "classifier":
            row["--explain, s"] = seconds(f"predict {common} --output out.csv --explain")
            row["evaluate, s"] = seconds(f"evaluate {common} --report report.html")
            row["describe, s"] = seconds("describe --model model")
        rows.append(row)
    show(rows)
