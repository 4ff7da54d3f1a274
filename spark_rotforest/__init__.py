"""Rotation Forest for Apache Spark. The scikit-learn estimators are in `spark_rotforest.sklearn`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spark_rotforest.core.errors import *  # noqa: F403
    from spark_rotforest.ml.classification import *  # noqa: F403
    from spark_rotforest.ml.driver.comparison import compare as compare
    from spark_rotforest.ml.evaluation import RotationForestEvaluator as RotationForestEvaluator
    from spark_rotforest.ml.multilabel import *  # noqa: F403
    from spark_rotforest.ml.regression import *  # noqa: F403
    from spark_rotforest.sklearn import load as load

# Names load on first use: a worker needs neither pyspark.ml nor scikit-learn, and `load` needs no Spark.
_HOMES = {
    "DataWarning": "core.errors",
    "InputError": "core.errors",
    "ModelError": "core.errors",
    "RotationForestClassifier": "ml.classification",
    "RotationForestClassificationModel": "ml.classification",
    "RotationBoostClassifier": "ml.classification",
    "RotationBoostClassificationModel": "ml.classification",
    "RotationForestMultiLabelClassifier": "ml.multilabel",
    "RotationForestMultiLabelModel": "ml.multilabel",
    "RotationForestRegressor": "ml.regression",
    "RotationForestRegressionModel": "ml.regression",
    "LocalLinearForestRegressor": "ml.regression",
    "LocalLinearForestRegressionModel": "ml.regression",
    "RotationBlendClassifier": "ml.classification",
    "RotationBlendClassificationModel": "ml.classification",
    "RotationBlendRegressor": "ml.regression",
    "RotationBlendRegressionModel": "ml.regression",
    "RotationForestEvaluator": "ml.evaluation",
    "compare": "ml.driver.comparison",
    "load": "sklearn",
}

if not TYPE_CHECKING:  # editors would take a computed list for an empty one
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
