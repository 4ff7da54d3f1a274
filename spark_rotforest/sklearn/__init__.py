"""The scikit-learn face. It needs no JVM."""

from spark_rotforest.sklearn.classifier import RotationForestClassifier, load

__all__ = ["RotationForestClassifier", "load"]
