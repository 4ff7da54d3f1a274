"""Logging a model to MLflow as a pyfunc that needs no JVM. MLflow itself is an optional dependency."""

import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from spark_rotforest.core.model.saving.files import save_forest
from spark_rotforest.core.model.saving.folders import LocalFolder
from spark_rotforest.sklearn import load

# This package is not listed: under its name an index might serve someone else's.
_REQUIREMENTS = ("numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")


def log_model(model: Any, name: str = "model", **options: Any) -> Any:
    """Log a Spark or scikit-learn model. `options` go to `mlflow.pyfunc.log_model`, whose result is returned."""
    import mlflow.pyfunc

    extra = options.pop("extra_pip_requirements", [])
    options.setdefault("pip_requirements", [*(f"{package}=={version(package)}" for package in _REQUIREMENTS), *extra])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "forest")
        forest, stage = model.saved_form()
        save_forest(forest, LocalFolder(folder), stage)
        return mlflow.pyfunc.log_model(name=name, loader_module=__name__, data_path=str(folder), **options)


class _Pyfunc:
    def __init__(self, path: str) -> None:
        self._model = load(path)

    def get_raw_model(self) -> Any:
        return self._model

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        return self._model.predict_frame(model_input)


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow's entry point."""
    return _Pyfunc(path)
