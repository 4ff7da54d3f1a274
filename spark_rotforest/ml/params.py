"""Spark Params, made from the core's declaration of the options."""

from collections.abc import Callable
from typing import Any, Self

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasWeightCol

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.options import OPTIONS, Option, Options, make_options, refuse_unknown

# Params of MLlib's random forest that have no meaning here, and why.
_MLLIB_ONLY = {
    "maxBins": "thresholds are not binned",
    "maxMemoryInMB": "trees grow locally, without histograms",
    "cacheNodeIds": "trees grow locally",
    "checkpointInterval": "training has no long lineage",
    "featureSubsetStrategy": "every node considers every rotated axis",
    "subsamplingRate": "every tree grows on all rows",
    "bootstrap": "every tree grows on all rows",
}


class ForestParams(HasWeightCol):
    """What the estimator and its model share. Setting a Param to None unsets it."""

    featuresCols: Param[list[str]] = Param(
        Params._dummy(),
        "featuresCols",
        "Raw columns to learn from, in place of featuresCol.",
        TypeConverters.toListString,
    )
    leafCol: Param[str] = Param(
        Params._dummy(),
        "leafCol",
        "Optional output: the leaf that the row reaches in each tree.",
        TypeConverters.toString,
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(leafCol="", **{o.spark_name: o.default for o in OPTIONS if o.default is not None})

    def getFeaturesCols(self) -> list[str] | None:
        return self._value("featuresCols")

    def setFeaturesCols(self, value: list[str] | None) -> Self:
        return self._set(featuresCols=value)

    def getLeafCol(self) -> str:
        return self._value("leafCol")

    def setLeafCol(self, value: str) -> Self:
        return self._set(leafCol=value)

    def set(self, param: Param, value: Any) -> None:
        self._set(**{self._resolveParam(param).name: value})

    def _set(self, **values: Any) -> Self:
        for name in values.keys() & _MLLIB_ONLY.keys():
            raise InputError(f"{name} has no meaning in a Rotation Forest, where {_MLLIB_ONLY[name]}. Remove it.")
        refuse_unknown(values, (param.name for param in self.params), "Param")
        for name in (name for name, value in values.items() if value is None):
            self.clear(self.getParam(name))  # a saved None would not load
        return super()._set(**{name: value for name, value in values.items() if value is not None})

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None

    def _options(self) -> Options:
        return make_options({o.spark_name: self._value(o.spark_name) for o in OPTIONS}, lambda o: o.spark_name)


class ForestSetters(ForestParams):
    """Setters for what only the estimator may change."""

    def setWeightCol(self, value: str) -> Self:
        return self._set(weightCol=value)


def _converter(option: Option) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        # MLlib takes 5.0 for 5, and "Gini" for "gini".
        if option.domain.kind is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        return option.check(value.lower() if isinstance(value, str) else value, option.spark_name)

    return convert


def _declare(option: Option) -> None:
    name = option.spark_name

    def getter(self: ForestParams) -> Any:
        return self._value(name)

    def setter(self: ForestParams, value: Any) -> ForestParams:
        return self._set(**{name: value})

    getter.__doc__ = setter.__doc__ = doc = f"{option.about} Takes {option.domain.text}."
    setattr(ForestParams, name, Param(Params._dummy(), name, doc, _converter(option)))
    setattr(ForestParams, f"get{name[0].upper()}{name[1:]}", getter)
    setattr(ForestSetters, f"set{name[0].upper()}{name[1:]}", setter)


for _option in OPTIONS:
    _declare(_option)
