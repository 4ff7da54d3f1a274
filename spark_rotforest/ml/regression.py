"""The Spark ML regressors. Saved pipelines record this module's path, so the classes must stay here."""

from collections.abc import Callable, Iterator

import numpy as np
from pyspark.ml.param import TypeConverters
from pyspark.ml.regression import RegressionModel, Regressor
from pyspark.sql import Column

from spark_rotforest.core.model import specs
from spark_rotforest.core.targets.numbers import NumberTarget
from spark_rotforest.ml.estimator import ForestEstimator, fits
from spark_rotforest.ml.executor import output_columns
from spark_rotforest.ml.executor.output_columns import OutputColumns
from spark_rotforest.ml.model import FixedModel, ForestModel, OnlineModel, Output
from spark_rotforest.ml.params import HasContributionsCol, HasLabelCols, add_param


class _HasSpreadCol(HasContributionsCol, HasLabelCols):
    """For stages whose trees each give a whole prediction."""


add_param(_HasSpreadCol, "spreadCol", "Optional output: the trees' standard deviation.", TypeConverters.toString)


class _RegressionModel(ForestModel, RegressionModel):
    def _arrange(self) -> Callable[[np.ndarray], np.ndarray]:
        return NumberTarget.squeezed

    def _output_columns(self) -> list[OutputColumns]:
        return (
            [output_columns.numbers, output_columns.spread] if self.getOrNone("spreadCol") else [output_columns.numbers]
        )

    def _outputs(self, scores: dict[str, Column]) -> Iterator[Output]:
        return ((f"{name}Col", scores[name], {}) for name in ("prediction", "spread") if name in scores)


class RotationForestRegressionModel(_HasSpreadCol, _RegressionModel, OnlineModel):
    """A fitted regressor. `prediction` is a double, or an array in the order of `labelCols`."""

    spec = specs.REGRESSOR


@fits(RotationForestRegressionModel)
class RotationForestRegressor(_HasSpreadCol, ForestEstimator, Regressor):
    """Rotation Forest of squared-error trees, for the target `labelCol` or the targets `labelCols`."""


class LocalLinearForestRegressionModel(HasLabelCols, _RegressionModel):
    """A fitted local linear forest. It holds training rows, so guard it as you guard the data."""

    spec = specs.LOCAL_LINEAR


@fits(LocalLinearForestRegressionModel)
class LocalLinearForestRegressor(HasLabelCols, ForestEstimator, Regressor):
    """A ridge fit to the training rows that share a query's leaves. The model holds up to `maxStoredRows` of them."""


class RotationBlendRegressionModel(HasContributionsCol, HasLabelCols, _RegressionModel, FixedModel):
    """A fitted blend. `prediction` is a double, or an array in the order of `labelCols`."""

    spec = specs.BLEND_REGRESSOR


@fits(RotationBlendRegressionModel)
class RotationBlendRegressor(HasContributionsCol, HasLabelCols, ForestEstimator, Regressor):
    """A tuned Rotation Forest and gradient boosting on rotated axes, under squared error, Poisson or Tweedie loss."""
