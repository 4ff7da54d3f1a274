"""An evaluator for tuning on labels of any type. Saved searches record this module's path, so it must stay here."""

import json
from typing import Any, Self

from pyspark.ml.evaluation import BinaryClassificationEvaluator, Evaluator, MulticlassClassificationEvaluator
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.ml.param import TypeConverters
from pyspark.ml.param.shared import HasLabelCol, HasPredictionCol, HasProbabilityCol, HasWeightCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.options.declaration import refuse_unknown
from spark_rotforest.core.text.shapes import fold
from spark_rotforest.ml.driver.columns import fields_of, named
from spark_rotforest.ml.executor.slots import CLASSES
from spark_rotforest.ml.platform import compat

_BINARY_METRICS = ("areaUnderROC", "areaUnderPR")
_METRICS = ("f1", "accuracy", "logLoss", "weightedPrecision", "weightedRecall", "hammingLoss", *_BINARY_METRICS)


class RotationForestEvaluator(
    Evaluator,
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasWeightCol,
    DefaultParamsReadable,
    DefaultParamsWritable,
):
    """MLlib's classification metrics, for string and boolean labels as well as numbers.

    It reads the classes from the probability column that one of this package's classifiers wrote.
    """

    metricName = compat.class_param("metricName", f"One of {', '.join(_METRICS)}.", TypeConverters.toString)

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(metricName="f1")
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        refuse_unknown(params, (param.name for param in self.params), "Param")
        refuse_unknown([params.get("metricName", "f1")], _METRICS, "metric")
        return self._set(**params)

    def getMetricName(self) -> str:
        return self.getOrDefault(self.metricName)

    def isLargerBetter(self) -> bool:
        return not self.getMetricName().endswith("Loss")

    def _evaluate(self, dataset: DataFrame) -> float:
        label, guess, chances = fields_of(
            dataset, [self.getLabelCol(), self.getPredictionCol(), self.getProbabilityCol()]
        )
        if CLASSES not in chances.metadata:
            raise InputError(f"Column {chances.name!r} does not list its classes. Evaluate what transform returned.")
        classes, metric = json.loads(chances.metadata[CLASSES]), self.getMetricName()
        listed = F.from_json(F.lit(chances.metadata[CLASSES]), f"array<{guess.dataType.simpleString()}>")

        def slot(name: str) -> Column:
            """A label that training never saw takes one more slot, whose probability is zero."""
            value = named(name).cast(guess.dataType)
            position = F.array_position(listed, value)
            if isinstance(classes[0], str) and len(set(map(fold, classes))) == len(classes):
                position = F.array_position(
                    F.transform(listed, lambda each: F.lower(F.trim(each))), F.lower(F.trim(value))
                )
            position = F.coalesce(
                position, F.raise_error(f"Column {name!r} is null in some rows. Fill in or drop those.")
            )
            return F.when(position == 0, len(classes)).otherwise(position - 1).cast("double")

        padded = array_to_vector(F.concat(vector_to_array(named(chances.name)), F.array(F.lit(0.0))))
        weight = named(self.getWeightCol()) if self.isSet("weightCol") else F.lit(1.0)
        indexed = dataset.select(slot(label.name), slot(guess.name), padded, weight).toDF(
            "label", "prediction", "probability", "weight"
        )
        if metric not in _BINARY_METRICS:
            return MulticlassClassificationEvaluator(metricName=metric, weightCol="weight").evaluate(indexed)  # type: ignore[arg-type]
        if len(classes) != 2:
            raise InputError(f"{metric} is for two classes, and there are {len(classes):,}. Use logLoss or f1.")
        ranked = indexed.withColumns(
            {"label": (F.col("label") == 1).cast("double"), "rawPrediction": vector_to_array(F.col("probability"))[1]}
        )
        return BinaryClassificationEvaluator(metricName=metric, weightCol="weight").evaluate(ranked)  # type: ignore[arg-type]
