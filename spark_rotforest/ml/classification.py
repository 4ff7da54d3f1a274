"""The Spark ML classifiers. Saved pipelines record this module's path, so the classes must stay here."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from pyspark.ml.classification import ProbabilisticClassificationModel, ProbabilisticClassifier
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import DenseVector
from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_rotforest.core.model import specs
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.ml.estimator import ForestEstimator, fits
from spark_rotforest.ml.executor import output_columns
from spark_rotforest.ml.executor.output_columns import OutputColumns
from spark_rotforest.ml.executor.slots import CLASSES, make_slots
from spark_rotforest.ml.model import FixedModel, ForestModel, OnlineModel, Output
from spark_rotforest.ml.params import HasContributionsCol


class _ClassificationModel(HasContributionsCol, ForestModel, ProbabilisticClassificationModel):
    def __init__(self, forest: Forest, label_attribute: dict[str, Any] | None = None) -> None:
        super().__init__(forest, label_attribute)
        n_declared = len(self._label_attribute.get("vals", ())) or self._label_attribute.get("num_vals", 0)
        self._slots = make_slots(forest.target.classes, n_declared)

    def __repr__(self) -> str:
        return f"{super().__repr__()}, numClasses={self.numClasses}"

    @property
    def classes(self) -> list[Any]:
        """The label of each slot of `probability`."""
        return list(self._slots.labels)

    @property
    def numClasses(self) -> int:
        return len(self._slots.labels)

    def predictProbability(self, value: Any) -> DenseVector:
        return DenseVector(self._score_row(value)["probability"])

    def predictRaw(self, value: Any) -> DenseVector:
        return DenseVector(self.predictProbability(value).toArray() * self.forest.n_members)

    def class_thresholds(self) -> list[float] | None:
        self._slots.check_thresholds(thresholds := self.getOrNone("thresholds"))
        return thresholds and [thresholds[slot] for slot in self._slots.indices]

    def spark_thresholds(self, class_thresholds: list[float]) -> list[float]:
        by_slot = dict(zip(self._slots.indices, class_thresholds, strict=True))
        return [by_slot.get(slot, 1.0) for slot in range(self.numClasses)]

    def _arrange(self) -> Callable[[np.ndarray], np.ndarray]:
        return self._slots.spread

    def _output_columns(self) -> list[OutputColumns]:
        return [partial(output_columns.classes, self._slots, self.class_thresholds())]

    def _outputs(self, scores: dict[str, Column]) -> Iterator[Output]:
        total, sized = self.forest.n_members, {"ml_attr": {"num_attrs": self.numClasses}}
        nominal = {"ml_attr": {**self._label_attribute, "name": self.getPredictionCol()}}
        yield "rawPredictionCol", array_to_vector(F.transform(scores["probability"], lambda p: p * total)), sized
        yield "probabilityCol", array_to_vector(scores["probability"]), sized | {CLASSES: json.dumps(self.classes)}
        yield "predictionCol", scores["prediction"], nominal if self._label_attribute else {}


class RotationForestClassificationModel(_ClassificationModel, OnlineModel):
    """A fitted Rotation Forest. `rawPrediction` is `probability` times the number of trees."""

    spec = specs.CLASSIFIER


@fits(RotationForestClassificationModel)
class RotationForestClassifier(HasContributionsCol, ForestEstimator, ProbabilisticClassifier):
    """Rotation Forest (Rodríguez, Kuncheva and Alonso, 2006), as a Spark ML estimator.

    Every tree grows on all rows, after its own PCA of small random subsets of the columns.
    `explainParams()` lists the options.
    """


class RotationBoostClassificationModel(_ClassificationModel, OnlineModel):
    """Fitted committees of boosted trees. `rawPrediction` is `probability` times their number."""

    spec = specs.BOOSTER


@fits(RotationBoostClassificationModel)
class RotationBoostClassifier(HasContributionsCol, ForestEstimator, ProbabilisticClassifier):
    """RotBoost, MultiBoost or LogitBoost: `numTrees` rotations, each with a committee of `numRounds` rounds."""


class RotationBlendClassificationModel(_ClassificationModel, FixedModel):
    """A fitted blend. `rawPrediction` is `probability` times the number of its rotations."""

    spec = specs.BLEND_CLASSIFIER


@fits(RotationBlendClassificationModel)
class RotationBlendClassifier(HasContributionsCol, ForestEstimator, ProbabilisticClassifier):
    """A tuned Rotation Forest and gradient boosting on rotated axes, weighed on held-out rows."""
