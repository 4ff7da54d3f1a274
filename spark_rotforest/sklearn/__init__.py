"""The scikit-learn estimators. They need no JVM."""

from spark_rotforest.sklearn.comparison import compare
from spark_rotforest.sklearn.estimators import (
    LocalLinearForestRegressor,
    RotationBlendClassifier,
    RotationBlendRegressor,
    RotationBoostClassifier,
    RotationForestClassifier,
    RotationForestMultiLabelClassifier,
    RotationForestRegressor,
    load,
)

__all__ = [
    "LocalLinearForestRegressor",
    "RotationBlendClassifier",
    "RotationBlendRegressor",
    "RotationBoostClassifier",
    "RotationForestClassifier",
    "RotationForestMultiLabelClassifier",
    "RotationForestRegressor",
    "compare",
    "load",
]
