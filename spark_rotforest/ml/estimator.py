"""What every Spark ML estimator does."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, ClassVar, Self, TypeVar

from pyspark.ml.base import Predictor
from pyspark.ml.param import TypeConverters
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from spark_rotforest.core.training.online import next_request
from spark_rotforest.ml.driver.columns import fields_of, infer_schema
from spark_rotforest.ml.driver.training import train
from spark_rotforest.ml.model import ForestModel
from spark_rotforest.ml.params import ForestParams, add_option_params, add_param
from spark_rotforest.ml.persistence import EstimatorWriter
from spark_rotforest.ml.platform import compat

Stage = TypeVar("Stage", bound="type[ForestEstimator]")


class ForestEstimator(ForestParams, Predictor, DefaultParamsWritable, DefaultParamsReadable):
    _model: ClassVar[type[ForestModel]]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._set(**params)

    def setParams(self, **params: Any) -> Self:
        return self._set(**params)

    def setWeightCol(self, value: str) -> Self:
        return self._set(weightCol=value)

    def write(self) -> EstimatorWriter:
        return EstimatorWriter(self)

    def _fit(self, dataset: DataFrame) -> Any:
        options, names, labels = self._options(), self._columns("featuresCol"), self._columns("labelCol")
        request = next_request(None, options, options.n_estimators)
        is_named, categorical = self.isDefined("featuresCols"), self.getOrNone("categoricalCols") or ()
        schema, undecided = infer_schema(dataset, names, is_named, labels, self.spec.task, categorical)
        forest = train(dataset, schema, self.getOrNone("weightCol"), request, undecided)
        model = self._model(forest, fields_of(dataset, labels)[0].metadata.get("ml_attr"))
        model = compat.inherit_params(model, self)
        model.class_thresholds()
        return model


add_param(
    ForestEstimator,
    "categoricalCols",
    "Those of featuresCols to read as categories, whatever they look like.",
    TypeConverters.toListString,
)


def fits(model: type[ForestModel]) -> Callable[[Stage], Stage]:
    """Give an estimator its model's Params, with setters, and a signature that lists them."""

    def declare(cls: Stage) -> Stage:
        cls._model, cls.spec = model, model.spec
        add_option_params(cls, cls.spec, settable=True)
        plain = cls()
        parameters = [Parameter(p.name, Parameter.KEYWORD_ONLY, default=plain.getOrNone(p.name)) for p in plain.params]
        cls.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return cls

    return declare
