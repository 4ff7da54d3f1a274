"""What every Spark ML model does."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, Self

import numpy as np
from pyspark.ml.base import PredictionModel
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import DenseVector
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_rotforest.analysis.contributions import rows_at_once
from spark_rotforest.analysis.evaluation_report import Evaluation
from spark_rotforest.analysis.impurity import impurity_importances
from spark_rotforest.analysis.inputs import inputs_of
from spark_rotforest.core.cells import read_table
from spark_rotforest.core.description import Description, describe
from spark_rotforest.core.errors import InputError, NoRowsError
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.online import join, next_order
from spark_rotforest.core.schema import Schema, require_columns
from spark_rotforest.core.table import Table
from spark_rotforest.core.vectors import to_arrow_vectors
from spark_rotforest.ml import producers
from spark_rotforest.ml.columns import fields_of
from spark_rotforest.ml.evaluation import evaluate
from spark_rotforest.ml.params import SPARK_NAME, ForestParams, add_option_params
from spark_rotforest.ml.persistence import ModelReader, ModelWriter
from spark_rotforest.ml.producers import Producer
from spark_rotforest.ml.scoring import score
from spark_rotforest.ml.training import train

# The Param that names an output column, its content and its metadata.
Output = tuple[str, Column, dict[str, Any]]


class ForestModel(ForestParams, PredictionModel, MLWritable, MLReadable):
    def __init_subclass__(cls) -> None:
        if "relative" in vars(cls):
            add_option_params(cls, cls.relative, settable=False)

    def __init__(self, forest: Forest, label_attribute: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.forest, schema = forest, forest.schema
        self.spelling: dict[str, Any] = {}  # how a command's training file was written
        self._label_attribute = label_attribute or {}
        self._set(**(values := self.relative.values(forest.options, SPARK_NAME)))
        for name in (name for name, value in values.items() if value is None):  # no limit, whatever the default
            self._defaultParamMap.pop(self.getParam(name), None)
        self._setDefault(**{"labelCols": list(schema.labels)} if schema.labels[1:] else {"labelCol": schema.labels[0]})
        self._setDefault(**{"featuresCols": schema.names} if schema.named else {"featuresCol": schema.names[0]})

    def __repr__(self) -> str:
        return f"{type(self).__name__}: uid={self.uid}, numTrees={self.getNumTrees}, numFeatures={self.numFeatures}"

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

    @property
    def featureImportances(self) -> DenseVector:
        """Impurity importance for each of `featureNames`, carried back through the rotations. It sums to 1."""
        return DenseVector(impurity_importances(self.forest))

    @property
    def featureNames(self) -> list[str]:
        """The columns in training, or the slots of its one vector."""
        return inputs_of(self.forest).names

    def evaluate(self, dataset: DataFrame, *, explain: bool = True) -> Evaluation:
        """Metrics on these rows; with `explain`, also importances, partial dependence and diversity.

        Rows are weighted if `weightCol` is set and they have that column.
        """
        weight = self._value("weightCol") if self._value("weightCol") in dataset.columns else None
        return evaluate(dataset, self.forest, self.input_schema(), weight, self.class_thresholds(), explain)

    def predict(self, value: Any) -> Any:
        """One row's prediction, without Spark. A row is a vector or a list; for `featuresCols`, a Row or a dict."""
        return self._score_row(value)["prediction"]

    def predictLeaf(self, value: Any) -> DenseVector:
        return DenseVector(self.forest.leaves(self._read_row(value))[0].astype(float))

    def describe(self) -> Description:
        """The columns, labels, options and tree sizes. Print it, or call `to_dict()`."""
        return describe(self.forest)

    def write(self) -> ModelWriter:
        return ModelWriter(self)

    @classmethod
    def read(cls) -> ModelReader:
        return ModelReader(cls)

    def input_schema(self) -> Schema:
        """The model's columns, under the names that the Params now give."""
        schema, names = self.forest.schema, self._value("featuresCols")
        labels = tuple(self._value("labelCols") or [self.getLabelCol()])
        if len(labels) != len(schema.labels):
            raise InputError(f"The model predicts {len(schema.labels)} column(s), not {len(labels)}. Check labelCols.")
        if sorted(labels) != sorted(schema.labels):
            schema = replace(schema, labels=labels)
        if names is None or (self.isSet("featuresCol") and not self.isSet("featuresCols")):
            return schema.as_vector(self.getFeaturesCol())
        return schema.renamed(names)

    def class_thresholds(self) -> list[float] | None:
        """`thresholds`, checked, with one for each of the forest's outputs."""
        return None

    def _saved_form(self) -> tuple[Forest, dict[str, Any]]:
        return self.forest, {
            "uid": self.uid,
            "paramMap": self._column_params(),
            "spelling": self.spelling,
            "labelAttribute": self._label_attribute,
            "classThresholds": self.class_thresholds(),
        }

    def _column_params(self) -> dict[str, Any]:
        """The Params that are set, besides those that the forest holds."""
        in_forest = set(map(SPARK_NAME, self.relative.options))
        return {p.name: self.getOrDefault(p) for p in self.params if self.isSet(p) and p.name not in in_forest}

    @abstractmethod
    def _producers(self) -> list[Producer]:
        """What the scoring UDF computes. The first gives the prediction."""

    @abstractmethod
    def _outputs(self, scores: dict[str, Column]) -> Iterator[Output]: ...

    def _arrange(self) -> Callable[[np.ndarray], np.ndarray]:
        """Lays out scores (rows, outputs) as the output columns do."""
        return np.asarray

    def _transform(self, dataset: DataFrame) -> DataFrame:
        wanted = self._producers() + [producers.leaves] * bool(self._value("leafCol"))
        is_explained = bool(self._value("contributionsCol"))
        wanted += [partial(producers.contributions, self._arrange())] * is_explained
        step = rows_at_once(self.forest, getattr(self, "numClasses", 0)) if is_explained else None
        scored, scores = score(dataset, self.forest, self.input_schema(), wanted, most_rows=step)
        outputs, taken = list(self._outputs(scores)), [name.lower() for name in dataset.columns]
        outputs += [("leafCol", array_to_vector(scores["leaves"]), {})] if "leaves" in scores else []
        if is_explained:
            parts = F.map_from_arrays(
                F.from_json(F.lit(json.dumps(self.featureNames)), "array<string>"), scores["parts"]
            )
            outputs.append(("contributionsCol", F.struct(scores["base"].alias("base"), parts.alias("columns")), {}))
        added = []
        for param, column, metadata in outputs:
            if name := self._value(param):
                if name.lower() in taken:
                    raise InputError(f"Column {name!r} already exists. Drop it, or set {param} to another name.")
                added.append(column.alias(name, metadata=metadata))
                taken.append(name.lower())
        return scored.select("*", *added).drop(scored.columns[-1])

    def _score_row(self, value: Any) -> dict[str, Any]:
        scores = self._producers()[0](self.forest, self._read_row(value), 1)
        return {name: values.tolist()[0] for name, values in scores.items()}

    def _read_row(self, value: Any) -> Table:
        if isinstance(value, Row | dict):
            schema, row = self.input_schema(), value.asDict() if isinstance(value, Row) else value
            require_columns(schema.names, row)
            cells = [row[name] for name in schema.names]
        else:
            schema, cells = self.forest.schema.as_vector(self.getFeaturesCol()), [value]
        if isinstance(value, Row):  # collect() gives instants in this machine's zone, without saying so
            cells = [cell.astimezone() if isinstance(cell, datetime) else cell for cell in cells]
        return read_table([to_arrow_vectors([cell]) for cell in cells], schema)


class OnlineModel(ForestModel):
    def update(self, dataset: DataFrame, **params: Any) -> Self:
        """A new model, with `treesPerUpdate` trees that learn these rows alone, less the oldest past `maxTrees`.

        `params` changes the new model's Params. If there are no rows, as in an idle stream, the result is this model.
        """
        changed = self.copy()._set(**params)
        options, schema = changed._options(), changed.input_schema()
        order = next_order(self.forest, options, options.update_size)
        try:
            added = train(dataset, schema, changed._value("weightCol"), order)
        except NoRowsError:
            return self
        attribute = fields_of(dataset, schema.labels)[0].metadata.get("ml_attr") or self._label_attribute
        known = self._label_attribute.get("vals", [])
        if attribute.get("vals", known)[: len(known)] != known:
            raise InputError("The label was indexed differently from the model's. Reuse the fitted StringIndexer.")
        model = type(self)(join(self.forest, added, options.window), attribute)
        model._resetUid(self.uid)._set(**changed._column_params()).class_thresholds()
        model.spelling = self.spelling
        return model
