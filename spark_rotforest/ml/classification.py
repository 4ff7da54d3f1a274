"""The Spark ML stages. Saved pipelines record this module's path, so the classes must stay here."""

import uuid
from datetime import datetime
from typing import Any, Self

from pyspark import keyword_only
from pyspark.ml.classification import ProbabilisticClassificationModel, ProbabilisticClassifier
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import DenseVector
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable, MLReadable, MLWritable
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_rotforest.core.cells import read_table
from spark_rotforest.core.description import Description, describe
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.options import OPTIONS
from spark_rotforest.core.schema import Schema, require_columns
from spark_rotforest.core.table import Table
from spark_rotforest.core.vectors import to_arrow_vectors
from spark_rotforest.ml.columns import fields_of, infer_schema, select_features
from spark_rotforest.ml.compat import as_rows
from spark_rotforest.ml.params import ForestParams, ForestSetters
from spark_rotforest.ml.persistence import EstimatorWriter, ModelReader, ModelWriter
from spark_rotforest.ml.scoring import Scorer
from spark_rotforest.ml.shipping import ship
from spark_rotforest.ml.slots import make_slots
from spark_rotforest.ml.training import train


class RotationForestClassifier(ForestSetters, ProbabilisticClassifier, DefaultParamsWritable, DefaultParamsReadable):
    """Rotation Forest (Rodríguez, Kuncheva and Alonso, 2006), as a Spark ML estimator.

    Every tree grows on all rows, after its own PCA of small random subsets of the columns.
    `explainParams()` lists the options.
    """

    _input_kwargs: dict[str, Any]

    @keyword_only
    def __init__(
        self,
        *,
        featuresCol: str = "features",
        featuresCols: list[str] | None = None,
        labelCol: str = "label",
        weightCol: str | None = None,
        predictionCol: str = "prediction",
        probabilityCol: str = "probability",
        rawPredictionCol: str = "rawPrediction",
        leafCol: str = "",
        thresholds: list[float] | None = None,
        numTrees: int = 100,
        featuresPerSubset: int = 3,
        numFeatureSubsets: int | None = None,
        sampleFraction: float = 0.75,
        impurity: str = "entropy",
        maxDepth: int | None = None,
        minInstancesPerNode: int = 1,
        minWeightFractionPerNode: float = 0.0,
        minInfoGain: float = 0.0,
        maxLeaves: int | None = None,
        maxRowsPerTree: int | None = None,
        pruningConfidence: float | None = None,
        leafSmoothing: float = 6.0,
        maxCategories: int = 100,
        classWeight: str | None = None,
        seed: int = 0,
        **refused: Any,
    ) -> None:
        super().__init__()
        self._set(**self._input_kwargs)

    def setParams(self, **params: Any) -> Self:
        return self._set(**params)

    def write(self) -> EstimatorWriter:
        return EstimatorWriter(self)

    def _fit(self, dataset: DataFrame) -> "RotationForestClassificationModel":
        options, label, names = self._options(), self.getLabelCol(), self.getFeaturesCols()
        if names is not None and self.isSet(self.featuresCol) and self.getFeaturesCol() != "features":
            raise InputError("featuresCol and featuresCols are alternatives. Set only one.")
        if names is not None and (not names or label in names or len(set(names)) < len(names)):
            raise InputError(f"featuresCols must name at least one column, each once, and not the label {label!r}.")
        attribute = fields_of(dataset, [label])[0].metadata.get("ml_attr")
        schema = infer_schema(dataset, names or [self.getFeaturesCol()], names is not None, label)
        model = RotationForestClassificationModel(train(dataset, schema, self._value("weightCol"), options), attribute)
        model = self._copyValues(model._resetUid(self.uid))
        model._thresholds()
        return model


class RotationForestClassificationModel(ForestParams, ProbabilisticClassificationModel, MLWritable, MLReadable):
    """A fitted Rotation Forest. `rawPrediction` sums the trees' probabilities, and `probability` averages them."""

    def __init__(self, forest: Forest, label_attribute: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.forest, schema = forest, forest.schema
        self._spelling: dict[str, Any] = {}  # how a command's training file was written
        self._label_attribute = attribute = label_attribute or {}
        self._slots = make_slots(forest.target.classes, len(attribute.get("vals", ())) or attribute.get("num_vals", 0))
        self._set(**{option.spark_name: getattr(forest.options, option.name) for option in OPTIONS})
        self._setDefault(labelCol=schema.label)
        self._setDefault(**{"featuresCols": schema.names} if schema.named else {"featuresCol": schema.names[0]})

    def __repr__(self) -> str:
        sizes = f"numTrees={self.getNumTrees}, numClasses={self.numClasses}, numFeatures={self.numFeatures}"
        return f"{type(self).__name__}: uid={self.uid}, {sizes}"

    @property
    def classes(self) -> list[Any]:
        """The label of each slot of `probability`."""
        return list(self._slots.labels)

    @property
    def numClasses(self) -> int:
        return len(self._slots.labels)

    @property
    def numFeatures(self) -> int:
        return sum(column.length for column in self.forest.schema.columns)

    @property
    def getNumTrees(self) -> int:
        """A property, as on MLlib's models."""
        return self.forest.n_trees

    @property
    def treeWeights(self) -> list[float]:
        return self.forest.grove.weights.tolist()

    @property
    def totalNumNodes(self) -> int:
        return int((2 * self.forest.leaf_counts - 1).sum())

    def predict(self, value: Any) -> Any:
        """One row's label, without Spark. A row is a vector or a list; for `featuresCols`, a Row or a dict."""
        return self._slots.choose(self.predictProbability(value).toArray()[None], self._thresholds())[0].item()

    def predictProbability(self, value: Any) -> DenseVector:
        return DenseVector(self._slots.spread(self.forest.predict(self._read_row(value)))[0])

    def predictRaw(self, value: Any) -> DenseVector:
        return DenseVector(self.predictProbability(value).toArray() * sum(self.treeWeights))

    def predictLeaf(self, value: Any) -> DenseVector:
        return DenseVector(self.forest.leaves(self._read_row(value))[0].astype(float))

    def describe(self) -> Description:
        """The columns, classes, options and tree sizes. Print it, or call `to_dict()`."""
        return describe(self.forest)

    def write(self) -> ModelWriter:
        return ModelWriter(self)

    @classmethod
    def read(cls) -> ModelReader:
        return ModelReader(cls)

    def _saved_form(self) -> tuple[Forest, dict[str, Any]]:
        in_forest, thresholds = {option.spark_name for option in OPTIONS}, self._thresholds()
        return self.forest, {
            "uid": self.uid,
            "paramMap": {
                p.name: self.getOrDefault(p) for p in self.params if self.isSet(p) and p.name not in in_forest
            },
            "spelling": self._spelling,
            "labelAttribute": self._label_attribute,
            "classThresholds": thresholds and [thresholds[slot] for slot in self._slots.places],
        }

    def _transform(self, dataset: DataFrame, audit: Any = None) -> DataFrame:
        schema, scores = self._input_schema(), f"scores_{uuid.uuid4().hex}"
        features, outputs = select_features(dataset, schema), self._outputs(F.col(scores), dataset.columns)
        parcel = ship(self.forest, dataset.sparkSession)
        scorer = Scorer(parcel, schema, self._slots, self._thresholds(), bool(self.getLeafCol()), audit)
        return as_rows(dataset).select("*", scorer.apply(features).alias(scores)).select("*", *outputs).drop(scores)

    def _outputs(self, scores: Column, taken: list[str]) -> list[Column]:
        total, sized = sum(self.treeWeights), {"ml_attr": {"num_attrs": self.numClasses}}
        nominal = (
            {"ml_attr": {**self._label_attribute, "name": self.getPredictionCol()}} if self._label_attribute else {}
        )
        outputs, taken = [], [name.lower() for name in taken]
        for param, column, metadata in (
            ("rawPredictionCol", array_to_vector(F.transform(scores["probability"], lambda p: p * total)), sized),
            ("probabilityCol", array_to_vector(scores["probability"]), sized),
            ("predictionCol", scores["prediction"], nominal),
            ("leafCol", array_to_vector(scores["leaves"]), {}),
        ):
            if name := self._value(param):
                if name.lower() in taken:
                    raise InputError(f"Column {name!r} already exists. Drop it, or set {param} to another name.")
                outputs.append(column.alias(name, metadata=metadata))
                taken.append(name.lower())
        return outputs

    def _thresholds(self) -> list[float] | None:
        self._slots.check_thresholds(self._value("thresholds"))
        return self._value("thresholds")

    def _input_schema(self) -> Schema:
        """The model's columns, under the names that the Params now give."""
        schema, names = self.forest.schema, self.getFeaturesCols()
        if names is None or (self.isSet(self.featuresCol) and not self.isSet(self.featuresCols)):
            return schema.as_vector(self.getFeaturesCol())
        return schema.renamed(names)

    def _read_row(self, value: Any) -> Table:
        if isinstance(value, Row | dict):
            schema, row = self._input_schema(), value.asDict() if isinstance(value, Row) else value
            require_columns(schema.names, row)
            cells = [row[name] for name in schema.names]
        else:
            schema, cells = self.forest.schema.as_vector(self.getFeaturesCol()), [value]
        if isinstance(value, Row):  # collect() gives instants in this machine's zone, without saying so
            cells = [cell.astimezone() if isinstance(cell, datetime) else cell for cell in cells]
        return read_table([to_arrow_vectors([cell]) for cell in cells], schema)
