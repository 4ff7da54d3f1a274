"""The scikit-learn estimators. Their options are listed in docs/options.md."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score

from spark_rotforest.core.model import specs
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.saving.files import load_forest
from spark_rotforest.core.model.saving.folders import LocalFolder
from spark_rotforest.core.preprocessing.weights import check_class_weight
from spark_rotforest.core.targets.base import check_thresholds_fit
from spark_rotforest.core.targets.classes import best_classes
from spark_rotforest.core.targets.label_sets import carried_labels
from spark_rotforest.core.targets.numbers import NumberTarget
from spark_rotforest.core.training.online import declare_classes
from spark_rotforest.sklearn.base import Bagged, BaseForest, BlendedForest, OnlineForest, Tuned
from spark_rotforest.sklearn.labels import plain_classes, read_classes, read_outcomes


class _Probabilistic(ClassifierMixin, BaseForest):
    def predict_proba(self, X: Any) -> np.ndarray:
        """A probability for each of `classes_`."""
        return self._scores(X)

    def _adopt(self, forest: Forest, stage: dict[str, Any]) -> Self:
        classes = forest.target.classes
        check_thresholds_fit(stage.get("classThresholds"), len(classes))
        self.classes_, self.thresholds_ = np.array(classes), stage.get("classThresholds")
        return super()._adopt(forest, stage)


@dataclass(kw_only=True, repr=False, eq=False)
class _Classifier(_Probabilistic):
    criterion: str = "entropy"
    pruning_confidence: float | None = None
    class_weight: str | Mapping[Any, float] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest; with `warm_start`, only the trees that it lacks. X may be a raw table."""
        if isinstance(self.class_weight, Mapping):
            check_class_weight(self.class_weight, read_classes(y, "y").classes)
        return super().fit(X, y, sample_weight)._type_classes(y)

    def predict(self, X: Any) -> np.ndarray:
        forest, table, thresholds = self._fitted(), self._read(X), self._thresholds()
        best = np.empty(len(table), np.intp)  # filled by blocks, since all the probabilities may not fit in memory
        forest.visit(
            table, lambda x, rows: np.copyto(best[rows], best_classes(forest.score(x), thresholds)), self._n_threads()
        )
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Labels are matched to the classes as `evaluate` matches them."""
        guesses, labels = self.predict(X), self.forest_.target.respelt(read_classes(y, "y"))
        return accuracy_score(np.array(labels.classes)[labels.indices], guesses, sample_weight=sample_weight)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _type_classes(self, y: Any) -> Self:
        """Give `classes_` the type of y, where that holds them all."""
        with suppress(ValueError):
            typed = self.classes_.astype(np.asarray(y).dtype)
            self.classes_ = typed if (typed == self.classes_).all() else self.classes_
        return self


@dataclass(kw_only=True, repr=False, eq=False)
class _OnlineClassifier(_Classifier, OnlineForest):
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Add trees that learn these rows alone. `classes` is optional: a class may also appear late."""
        forest = self._updated(X, y, sample_weight)
        if classes is not None:
            forest = declare_classes(forest, plain_classes(np.unique(classes), "classes"))
        return self._adopt(forest, self._kept_stage())._type_classes(y)


@dataclass(kw_only=True, repr=False, eq=False)
class RotationForestClassifier(Tuned, Bagged, _OnlineClassifier):
    """Rotation Forest (Rodríguez, Kuncheva and Alonso, 2006).

    Every tree grows on all rows, after its own PCA of small random subsets of the columns. The options are listed
    in docs/options.md; `n_jobs` is the number of threads, and never changes the result.

    Fitted attributes: `classes_`, `n_features_in_`, `feature_names_in_` (if X has names), `forest_`, and
    `thresholds_`, which is None until you or Spark set it.
    """

    _spec = specs.CLASSIFIER

    leaf_smoothing: float | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class RotationBoostClassifier(_OnlineClassifier):
    """RotBoost, MultiBoost or LogitBoost: `n_estimators` rotations, each with a committee of `n_rounds` rounds."""

    _spec = specs.BOOSTER

    n_estimators: int = field(default=10, kw_only=False)
    tune: bool = True
    max_depth: int | None = 5
    boosting: str = "rotboost"
    n_rounds: int = 50
    learning_rate: float = 1.0
    max_response: float = 4.0


@dataclass(kw_only=True, repr=False, eq=False)
class RotationForestMultiLabelClassifier(Tuned, Bagged, _Probabilistic, OnlineForest):
    """Rotation Forest for rows with any number of labels. y is a matrix of 0 and 1, or a list of each row's labels.

    `predict` and `predict_proba` have a column for each of `classes_`.
    """

    _spec = specs.MULTILABEL

    def predict_label_proba(self, X: Any) -> np.ndarray:
        """A probability for each of `classes_`."""
        return self._scores(X)

    # scikit-learn's scorers take two labels for two classes, and drop a column, if the method has this name itself.
    predict_proba = predict_label_proba

    def predict(self, X: Any) -> np.ndarray:
        return carried_labels(self.predict_proba(X), self._thresholds()).astype(int)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose labels are all right."""
        labels, weights, schema = read_outcomes(self._read(X), self._fitted().schema, y, sample_weight, True)
        assert labels.values is not None
        truth = pd.DataFrame(labels.values, columns=labels.outputs if schema.has_label_sets else self.classes_)
        errors = pd.DataFrame(self.predict(X), columns=self.classes_).sub(truth, fill_value=0)
        return float(np.average(~errors.any(axis=1), weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label, tags.classifier_tags.multi_class = True, False
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags


class _Regressor(RegressorMixin, BaseForest):
    def predict(self, X: Any) -> Any:
        """A number a row, or a column for each of several targets."""
        return NumberTarget.squeezed(self._scores(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(kw_only=True, repr=False, eq=False)
class RotationForestRegressor(Tuned, Bagged, _Regressor, OnlineForest):
    """Rotation Forest of squared-error trees, for one target or several."""

    _spec = specs.REGRESSOR

    leaf_smoothing: float | None = None

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean of the trees; with `return_std`, also their standard deviation."""
        means = super().predict(X)
        if not return_std:
            return means
        return means, NumberTarget.squeezed(self.forest_.spread(self._read(X), self._n_threads()))


@dataclass(kw_only=True, repr=False, eq=False)
class LocalLinearForestRegressor(Bagged, _Regressor):
    """A ridge fit to the training rows that share a query's leaves. The model holds up to `max_stored_rows` of them."""

    _spec = specs.LOCAL_LINEAR

    min_samples_leaf: int | None = 5
    ridge_penalty: float = 0.01
    max_stored_rows: int = 100_000


@dataclass(kw_only=True, repr=False, eq=False)
class RotationBlendClassifier(BlendedForest, _Classifier):
    """A tuned Rotation Forest and gradient boosting on rotated axes, weighed on held-out rows."""

    _spec = specs.BLEND_CLASSIFIER


@dataclass(kw_only=True, repr=False, eq=False)
class RotationBlendRegressor(BlendedForest, _Regressor):
    """A tuned Rotation Forest and gradient boosting on rotated axes, under squared error, Poisson or Tweedie loss."""

    _spec = specs.BLEND_REGRESSOR

    loss: str = "squared_error"
    tweedie_power: float = 1.5


ESTIMATORS: dict[str, type[BaseForest]] = {
    estimator._spec.name: estimator
    for estimator in (
        RotationForestClassifier,
        RotationForestRegressor,
        RotationForestMultiLabelClassifier,
        RotationBoostClassifier,
        LocalLinearForestRegressor,
        RotationBlendClassifier,
        RotationBlendRegressor,
    )
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that Spark or scikit-learn saved, as a fitted scikit-learn estimator. No JVM is needed."""
    forest, stage = load_forest(LocalFolder(path))
    return ESTIMATORS[forest.spec.name](**forest.spec.values(forest.options))._adopt(forest, stage)
