"""What every scikit-learn estimator does. The fields of these dataclasses are the constructors' arguments."""

import os
import warnings
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from spark_rotforest.analysis.evaluation.evaluator import NO_ROWS, Evaluator, inspect_sample, results
from spark_rotforest.analysis.evaluation.report import Evaluation
from spark_rotforest.analysis.inspection.contributions import Contributions, path_contributions
from spark_rotforest.analysis.inspection.impurity import impurity_importances
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.errors import InputError, NoRowsError
from spark_rotforest.core.model.description import Description, describe
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.saving.files import check_destination, save_forest
from spark_rotforest.core.model.saving.folders import LocalFolder
from spark_rotforest.core.model.specs import EstimatorSpec
from spark_rotforest.core.model.validation import Validation
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.audit import report_levels
from spark_rotforest.core.targets.base import check_thresholds_fit
from spark_rotforest.core.training.fitting import fit_forest
from spark_rotforest.core.training.limits import check_width
from spark_rotforest.core.training.online import join, next_request
from spark_rotforest.core.training.request import FitRequest
from spark_rotforest.sklearn.labels import read_outcomes
from spark_rotforest.sklearn.tables import read_features, read_training_features


@dataclass(kw_only=True, repr=False, eq=False)
class BaseForest(BaseEstimator):
    _spec: ClassVar[EstimatorSpec]

    n_estimators: int = field(default=100, kw_only=False)
    holdout: float | None = None
    rotation: str | list[str] = "pca"
    original_axes: bool | None = None
    n_features_per_subset: int | None = None
    n_feature_subsets: int | None = None
    sample_fraction: float = 0.75
    subspace_fraction: float = 1.0
    max_features: str | int | float | None = None
    max_depth: int | None = None
    min_samples_leaf: int | None = None
    min_samples_split: int | None = None
    min_weight_fraction_leaf: float = 0.0
    min_info_gain: float = 0.0
    max_leaf_nodes: int | None = None
    max_categories: int = 100
    match_levels: bool = True
    time_limit: float | None = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest. X may be a raw table; null, NaN and infinite cells count as missing."""
        options = self._options(None)
        return self._adopt(self._grow(X, y, sample_weight, None, next_request(None, options, options.n_estimators)), {})

    def apply(self, X: Any) -> np.ndarray:
        """The number of the leaf that each row reaches in each tree."""
        return self._fitted().leaves(self._read(X), self._n_threads())

    @property
    def feature_importances_(self) -> np.ndarray:
        """Impurity importance for each column of X, carried back through the rotations. It sums to 1."""
        return impurity_importances(self._fitted())

    @property
    def validation_(self) -> Validation:
        """The fit's own metrics on held-out rows, as a dict. If there are none it is empty, and prints the reason."""
        return self._fitted().shared.validation

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None, *, explain: bool = True) -> Evaluation:
        """Metrics on these rows; with `explain`, also importances, partial dependence and diversity."""
        forest, table, n_threads = self._fitted(), self._read(X), self._n_threads()
        evaluator = Evaluator(forest, self._thresholds(), explain, n_threads)
        evaluator.add(table, *read_outcomes(table, forest.schema, y, sample_weight, True)[:2])
        if not evaluator.tally:
            raise NoRowsError(NO_ROWS)
        inspected = inspect_sample(forest, evaluator.sample, n_threads) if evaluator.sample else None
        return Evaluation(results(forest, evaluator.tally, inspected))

    def predict_frame(self, X: Any) -> pd.DataFrame:
        """The columns that `rotforest predict` adds."""
        columns = self._fitted().target.columns(self._scores(X), self._thresholds())
        return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame) else None)

    def describe(self) -> Description:
        """The columns, labels, options and tree sizes. Print it, or call `to_dict()`."""
        return describe(self._fitted())

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a folder that `spark_rotforest.load` and the Spark model's `load` both read."""
        (forest, stage), folder = self.saved_form(), LocalFolder(path)
        check_destination(folder, overwrite, "pass overwrite=True")
        save_forest(forest, folder, stage)

    def _options(self, previous: Forest | None) -> Options:
        values = {option.name: getattr(self, option.name) for option in self._spec.options}
        if not isinstance(self.random_state, Integral):
            drawn = check_random_state(self.random_state).randint(2**31 - 1)
            values["random_state"] = previous.options.random_state if previous else drawn
        return self._spec.make_options(values)

    def _grow(self, X: Any, y: Any, weights: Any, previous: Forest | None, request: FitRequest) -> Forest:
        """A forest of the members that follow those of `previous`."""
        n_threads = self._n_threads()
        if previous:
            table, schema = read_features(X, previous.schema, self), previous.schema
        else:
            table, schema = read_training_features(X, self)
            check_width(schema.n_features)
            schema = replace(schema, task=self._spec.task)
        labels, weights, schema = read_outcomes(table, schema, y, weights, bool(previous))
        return fit_forest(request.make_batch(table, labels, weights), schema, request, n_threads)

    def _scores(self, X: Any) -> np.ndarray:
        return self._fitted().predict(self._read(X), self._n_threads())

    def saved_form(self) -> tuple[Forest, dict[str, Any]]:
        """The forest, and what is saved beside it."""
        return self._fitted(), self._kept_stage()

    def _kept_stage(self) -> dict[str, Any]:
        return getattr(self, "_stage", {}) | {"classThresholds": self._thresholds()}

    def _thresholds(self) -> list[float] | None:
        if (thresholds := getattr(self, "thresholds_", None)) is None:
            return None
        check_thresholds_fit(thresholds := np.ravel(thresholds).astype(float).tolist(), self.forest_.target.n_outputs)
        return thresholds

    def _adopt(self, forest: Forest, stage: dict[str, Any]) -> Self:
        """`stage` is what a Spark model saved beside its forest."""
        self.forest_, self._stage, schema = forest, stage, forest.schema
        self.n_features_in_ = len(schema.columns) if schema.named else schema.n_features
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, object)
        return self

    def _fitted(self) -> Forest:
        if not hasattr(self, "forest_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.forest_

    def _read(self, X: Any) -> Table:
        forest = self._fitted()
        report_levels(table := read_features(X, forest.schema, self), forest.schema)
        return table

    def _n_threads(self) -> int:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(f"n_jobs must be None, a number of threads, or -1 for all cores, not {self.n_jobs!r}.")
        return effective_n_jobs(self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


@dataclass(kw_only=True, repr=False, eq=False)
class Tuned:
    tune: bool = True
    level_statistics: int = 16


@dataclass(kw_only=True, repr=False, eq=False)
class Bagged:
    bootstrap: bool = False
    max_samples: float | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class AdditiveForest(BaseForest):
    max_rows_per_tree: int | None = None

    def path_contributions(self, X: Any) -> Contributions:
        """Each column's part in each row's probabilities or predictions, by Saabas's method (not SHAP)."""
        return path_contributions(self._fitted(), self._read(X), self._n_threads())


class _NoUpdatesError(InputError, AttributeError):
    """An AttributeError too, so that scikit-learn sees that there is no such method."""


@dataclass(kw_only=True, repr=False, eq=False)
class BlendedForest(AdditiveForest):
    n_estimators: int = field(default=50, kw_only=False)
    level_statistics: int = 16
    leaf_smoothing: float | None = None
    n_rounds: int = 1000
    learning_rate: float = 0.15
    n_boosters: int | None = None

    @property
    def partial_fit(self) -> NoReturn:
        raise _NoUpdatesError(self._spec.update_refusal)


@dataclass(kw_only=True, repr=False, eq=False)
class OnlineForest(AdditiveForest):
    trees_per_update: int | None = None
    max_trees: int | None = None
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest; with `warm_start`, only the trees that it lacks. X may be a raw table."""
        if not (self.warm_start and hasattr(self, "forest_")):
            return super().fit(X, y, sample_weight)
        options, n_held = self._options(self.forest_), self.forest_.n_members
        if options.n_estimators == n_held:
            warnings.warn("warm_start adds no trees unless n_estimators is raised.", stacklevel=2)
            return self
        if options.n_estimators < n_held:
            raise InputError(f"warm_start adds trees, and there are {n_held:,} already. Raise n_estimators past that.")
        request = next_request(self.forest_, options, options.n_estimators - n_held)
        added = self._grow(X, y, sample_weight, self.forest_, request)
        return self._adopt(join(self.forest_, added, request, options.n_estimators), self._kept_stage())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add `trees_per_update` trees that learn these rows alone, and retire the oldest past `max_trees`."""
        return self._adopt(self._updated(X, y, sample_weight), self._kept_stage())

    def _updated(self, X: Any, y: Any, sample_weight: Any) -> Forest:
        previous = getattr(self, "forest_", None)
        options = self._options(previous)
        added = self._grow(X, y, sample_weight, previous, request := next_request(previous, options))
        return join(previous, added, request, options.window) if previous else added
