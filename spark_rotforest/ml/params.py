"""Spark Params, made from the core's declaration of the options."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, ClassVar, Self

from pyspark.ml.param import Param, TypeConverters
from pyspark.ml.param.shared import HasLabelCol, HasWeightCol

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.model.specs import EstimatorSpec
from spark_rotforest.core.options.declaration import Option, Options, refuse_unknown
from spark_rotforest.ml.platform import compat

SPARK_NAME = attrgetter("spark_name")

# Params of MLlib's random forest that have no meaning here, and why.
_MLLIB_ONLY = {
    "maxBins": "thresholds are not binned",
    "maxMemoryInMB": "trees grow locally, without histograms",
    "cacheNodeIds": "trees grow locally",
    "checkpointInterval": "training has no long lineage",
}


def add_param(cls: type, name: str, about: str, convert: Callable[[Any], Any], settable: bool = True) -> None:
    """Give a class a Param with its getter and setter, unless it has its own."""

    def getter(self: ForestParams) -> Any:
        return self.getOrNone(name)

    def setter(self: ForestParams, value: Any) -> ForestParams:
        self.set(self.getParam(name), value)
        return self

    getter.__doc__ = setter.__doc__ = about
    setattr(cls, name, compat.class_param(name, about, convert))
    for verb, method in {"get": getter, **({"set": setter} if settable else {})}.items():
        if not hasattr(cls, accessor := f"{verb}{name[0].upper()}{name[1:]}"):
            setattr(cls, accessor, method)


def add_option_params(cls: type, spec: EstimatorSpec, settable: bool) -> None:
    for option in spec.options:
        add_param(cls, option.spark_name, f"{option.about} Takes {option.domain.text}.", _converter(option), settable)


def _converter(option: Option) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        # MLlib takes 5.0 for 5, and "Gini" for "gini".
        if option.domain.kind is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        return option.check(value.lower() if isinstance(value, str) and "=" not in value else value, option.spark_name)

    return convert


class ForestParams(HasLabelCol, HasWeightCol):
    """What an estimator and its model share. Setting a Param to None unsets it."""

    spec: ClassVar[EstimatorSpec]

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**{o.spark_name: o.default for o in self.spec.options if o.default is not None})
        self._setDefault(leafCol="")

    def set(self, param: Param, value: Any) -> None:
        self._set(**{compat.own_param_name(self, param): value})

    def _set(self, **values: Any) -> Self:
        for name in values.keys() & _MLLIB_ONLY.keys():
            raise InputError(f"{name} has no meaning in a Rotation Forest, where {_MLLIB_ONLY[name]}. Remove it.")
        self.spec.refuse_lacking(values, SPARK_NAME)
        refuse_unknown(values, (param.name for param in self.params), "Param")
        for name in (name for name, value in values.items() if value is None):
            self.clear(self.getParam(name))  # a saved None would not load
        return super()._set(**{name: value for name, value in values.items() if value is not None})

    def getOrNone(self, name: str) -> Any:
        return self.getOrDefault(name) if self.hasParam(name) and self.isDefined(name) else None

    def _options(self) -> Options:
        values = {option.spark_name: self.getOrNone(option.spark_name) for option in self.spec.options}
        return self.spec.make_options(values, SPARK_NAME)

    def _columns(self, one: str) -> list[str]:
        """The names in the Param `one` or, if it is set, in its plural."""
        names = self.getOrNone(f"{one}s")
        if names is None:
            return [self.getOrNone(one)]
        if self.isSet(one) and self.getOrNone(one) != one.removesuffix("Col"):
            raise InputError(f"{one} and {one}s are alternatives. Set only one.")
        if not names or len(set(names)) < len(names):
            raise InputError(f"{one}s must name at least one column, each once.")
        return names


class HasContributionsCol(ForestParams):
    """For stages whose prediction is a sum over the trees' paths."""


class HasLabelCols(ForestParams):
    """For stages that predict several columns."""


add_param(
    ForestParams, "featuresCols", "Raw columns to learn from, in place of featuresCol.", TypeConverters.toListString
)
add_param(
    ForestParams, "leafCol", "Optional output: the leaf that the row reaches in each tree.", TypeConverters.toString
)
add_param(
    HasContributionsCol,
    "contributionsCol",
    "Optional output: a base value and each column's path contribution, which add up to the probability or prediction.",
    TypeConverters.toString,
)
add_param(HasLabelCols, "labelCols", "Several columns to predict, in place of labelCol.", TypeConverters.toListString)
