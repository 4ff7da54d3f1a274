"""The scikit-learn estimator."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from spark_rotforest.core.description import Description, describe
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.limits import check_width
from spark_rotforest.core.options import make_options
from spark_rotforest.core.saving.files import check_destination, load_forest, save_forest
from spark_rotforest.core.saving.folders import LocalFolder
from spark_rotforest.core.table import Table
from spark_rotforest.core.target import best_classes
from spark_rotforest.core.training import fit_forest
from spark_rotforest.sklearn.labels import label_name, read_batch
from spark_rotforest.sklearn.tables import read_features, read_training_features


class RotationForestClassifier(ClassifierMixin, BaseEstimator):
    """Rotation Forest (Rodríguez, Kuncheva and Alonso, 2006).

    Every tree grows on all rows, after its own PCA of small random subsets of the columns. The options are listed
    in docs/options.md; `n_jobs` is the number of threads, and never changes the result.

    Fitted attributes: `classes_`, `n_features_in_`, `feature_names_in_` (if X has names), `forest_`, and
    `thresholds_`, which is None unless the model came from Spark with thresholds.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        n_features_per_subset: int = 3,
        n_feature_subsets: int | None = None,
        sample_fraction: float = 0.75,
        criterion: str = "entropy",
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_info_gain: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_rows_per_tree: int | None = None,
        pruning_confidence: float | None = None,
        leaf_smoothing: float = 6.0,
        max_categories: int = 100,
        class_weight: str | Mapping[Any, float] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest. X may be a raw table; null, NaN and infinite cells count as missing."""
        values = self.get_params()
        del values["n_jobs"]
        if not isinstance(values["random_state"], Integral):
            values["random_state"] = check_random_state(values["random_state"]).randint(2**31 - 1)
        by_class = values.pop("class_weight") if isinstance(values["class_weight"], Mapping) else None
        options, n_threads = make_options(values), self._n_threads()
        table, schema = read_training_features(X, label_name(y), self)
        check_width(schema.n_cells)
        batch, classes = read_batch(table, y, sample_weight, by_class)
        return self._adopt(fit_forest(batch, schema, options, n_threads), classes, {})

    def predict_proba(self, X: Any) -> np.ndarray:
        """The mean of the trees' class probabilities, in the order of `classes_`."""
        return self._fitted().predict(self._read(X), self._n_threads())

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        best = best_classes(self.predict_proba(X), self.thresholds_)
        return self.classes_[best]

    def apply(self, X: Any) -> np.ndarray:
        """The number of the leaf that each row reaches in each tree."""
        return self._fitted().leaves(self._read(X), self._n_threads())

    def describe(self) -> Description:
        """The columns, classes, options and tree sizes. Print it, or call `to_dict()`."""
        return describe(self._fitted())

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a folder that `spark_rotforest.load` and the Spark model's `load` both read."""
        (forest, stage), folder = self._saved_form(), LocalFolder(path)
        check_destination(folder, overwrite, "pass overwrite=True")
        save_forest(forest, folder, stage)

    def _saved_form(self) -> tuple[Forest, dict[str, Any]]:
        return self._fitted(), self._stage

    def _adopt(self, forest: Forest, classes: np.ndarray, stage: dict[str, Any]) -> Self:
        """`stage` is what a Spark model saved beside its forest."""
        self._stage, self.thresholds_ = stage, stage.get("classThresholds")
        self.forest_, self.classes_, schema = forest, classes, forest.schema
        self.n_features_in_ = len(schema.columns) if schema.named else schema.n_cells
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, object)
        return self

    def _fitted(self) -> Forest:
        if not hasattr(self, "forest_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.forest_

    def _read(self, X: Any) -> Table:
        return read_features(X, self._fitted().schema, self)

    def _n_threads(self) -> int:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(f"n_jobs must be None, a number of threads, or -1 for all cores, not {self.n_jobs!r}.")
        return effective_n_jobs(self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def load(path: str | os.PathLike[str]) -> RotationForestClassifier:
    """Open a model that Spark or scikit-learn saved, as a fitted scikit-learn estimator. No JVM is needed."""
    forest, stage = load_forest(LocalFolder(path))
    return RotationForestClassifier(**asdict(forest.options))._adopt(forest, np.array(forest.target.classes), stage)
