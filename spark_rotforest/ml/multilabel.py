"""The multi-label Spark ML stages. Saved pipelines record this module's path, so the classes must stay here."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import DenseVector
from pyspark.ml.param.shared import HasProbabilityCol, HasThresholds
from pyspark.sql import Column

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.model import specs
from spark_rotforest.core.targets.base import check_thresholds_fit
from spark_rotforest.ml.estimator import ForestEstimator, fits
from spark_rotforest.ml.executor import output_columns
from spark_rotforest.ml.executor.output_columns import OutputColumns
from spark_rotforest.ml.executor.slots import as_predictions
from spark_rotforest.ml.model import OnlineModel, Output
from spark_rotforest.ml.params import HasContributionsCol, HasLabelCols


class _MultiLabelParams(HasContributionsCol, HasLabelCols, HasProbabilityCol, HasThresholds):
    def setProbabilityCol(self, value: str) -> Self:
        return self._set(probabilityCol=value)

    def setThresholds(self, value: list[float] | None) -> Self:
        """For each label, the probability from which it is predicted; 0.5 if unset."""
        return self._set(thresholds=value)


class RotationForestMultiLabelModel(_MultiLabelParams, OnlineModel):
    """A fitted multi-label forest. `prediction` is an array of the labels that a row carries."""

    spec = specs.MULTILABEL

    @property
    def classes(self) -> list[Any]:
        """The label of each slot of `probability`."""
        return list(as_predictions(self.forest.target.classes))

    def predictProbability(self, value: Any) -> DenseVector:
        return DenseVector(self._score_row(value)["probability"])

    def class_thresholds(self) -> list[float] | None:
        check_thresholds_fit(thresholds := self.getOrNone("thresholds"), self.forest.target.n_outputs)
        if not all(0 <= threshold <= 1 for threshold in thresholds or ()):
            raise InputError(f"thresholds must be probabilities from 0 to 1, not {thresholds}.")
        return thresholds

    def _output_columns(self) -> list[OutputColumns]:
        return [partial(output_columns.label_sets, self.classes, self.class_thresholds())]

    def _outputs(self, scores: dict[str, Column]) -> Iterator[Output]:
        yield "probabilityCol", array_to_vector(scores["probability"]), {"ml_attr": {"num_attrs": len(self.classes)}}
        yield "predictionCol", scores["prediction"], {}


@fits(RotationForestMultiLabelModel)
class RotationForestMultiLabelClassifier(_MultiLabelParams, ForestEstimator):
    """Rotation Forest for rows with any number of labels: an array `labelCol`, or `labelCols` of 0 and 1."""
