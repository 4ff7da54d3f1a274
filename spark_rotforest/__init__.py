"""Rotation Forest for Apache Spark. The scikit-learn estimator is in `spark_rotforest.sklearn`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spark_rotforest.core.errors import InputError, ModelError
    from spark_rotforest.ml.classification import RotationForestClassificationModel, RotationForestClassifier
    from spark_rotforest.sklearn import load

__all__ = ["InputError", "ModelError", "RotationForestClassificationModel", "RotationForestClassifier", "load"]

# Names load on first use: a worker needs neither pyspark.ml nor scikit-learn, and `load` needs no Spark.
_HOMES = {
    "InputError": "core.errors",
    "ModelError": "core.errors",
    "RotationForestClassificationModel": "ml.classification",
    "RotationForestClassifier": "ml.classification",
    "load": "sklearn",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
