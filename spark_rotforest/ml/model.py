"""What every Spark ML model does."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np
from pyspark.ml.base import PredictionModel
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import DenseVector
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_rotforest.analysis.evaluation.report import Evaluation
from spark_rotforest.analysis.inspection.contributions import rows_at_once
from spark_rotforest.analysis.inspection.impurity import impurity_importances
from spark_rotforest.analysis.inspection.inputs import inputs_of
from spark_rotforest.core.data.arrow import read_table
from spark_rotforest.core.data.objects import to_arrow
from spark_rotforest.core.data.schema import Schema, match_names, quote_all, require_columns
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.errors import InputError, NoRowsError
from spark_rotforest.core.model.description import Description, describe
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.validation import Validation
from spark_rotforest.core.preprocessing.audit import report_levels
from spark_rotforest.core.training.online import join, next_request
from spark_rotforest.ml.driver.columns import fields_of, resolve
from spark_rotforest.ml.driver.evaluation import evaluate
from spark_rotforest.ml.driver.scoring import score
from spark_rotforest.ml.driver.training import train
from spark_rotforest.ml.executor import output_columns
from spark_rotforest.ml.executor.output_columns import OutputColumns
from spark_rotforest.ml.params import SPARK_NAME, ForestParams, add_option_params
from spark_rotforest.ml.persistence import ModelReader, ModelWriter
from spark_rotforest.ml.platform import compat

# The Param that names an output column, its content and its metadata.
Output = tuple[str, Column, dict[str, Any]]


class ForestModel(ForestParams, PredictionModel, MLWritable, MLReadable):
    def __init_subclass__(cls) -> None:
        if "spec" in vars(cls):
            add_option_params(cls, cls.spec, settable=False)

    def __init__(self, forest: Forest, label_attribute: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.forest, schema = forest, forest.schema
        self._label_attribute = label_attribute or {}
        self._set(**(values := self.spec.values(forest.options, SPARK_NAME)))
        for name in (name for name, value in values.items() if value is None):  # no limit, whatever the default
            compat.drop_default(self, name)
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
        return self.forest.packed.weights.tolist()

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

    @property
    def validation(self) -> Validation:
        """The fit's own metrics on held-out rows, as a dict. If there are none it is empty, and prints the reason."""
        return self.forest.shared.validation

    def evaluate(self, dataset: DataFrame, *, explain: bool = True) -> Evaluation:
        """Metrics on these rows; with `explain`, also importances, partial dependence and diversity.

        Rows are weighted if `weightCol` is set and they have that column.
        """
        weight = self.getOrNone("weightCol")
        weight = weight if weight and resolve(dataset, [weight])[0] in dataset.columns else None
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
        schema, names = self.forest.schema, self.getOrNone("featuresCols")
        labels = tuple(self.getOrNone("labelCols") or [self.getLabelCol()])
        if len(labels) != len(schema.labels):
            raise InputError(f"The model predicts {len(schema.labels)} column(s), not {len(labels)}. Check labelCols.")
        if order := match_names(schema.labels, labels, "labelCols"):
            labels = tuple(labels[at] for at in order)
        if labels != schema.labels:
            schema = replace(schema, labels=labels)
        if names is None or (self.isSet("featuresCol") and not self.isSet("featuresCols")):
            return schema.as_vector(self.getFeaturesCol())
        return schema.renamed(names)

    def class_thresholds(self) -> list[float] | None:
        """`thresholds`, checked, with one for each of the forest's outputs."""
        return None

    def spark_thresholds(self, class_thresholds: list[float]) -> list[float]:
        """The value of `thresholds` that gives these."""
        return class_thresholds

    def saved_form(self) -> tuple[Forest, dict[str, Any]]:
        """The forest, and what is saved beside it."""
        return self.forest, {
            "uid": self.uid,
            "paramMap": self._column_params(),
            "labelAttribute": self._label_attribute,
            "classThresholds": self.class_thresholds(),
        }

    def _column_params(self) -> dict[str, Any]:
        """The Params that are set, besides those that the forest holds."""
        in_forest = set(map(SPARK_NAME, self.spec.options))
        return {p.name: self.getOrDefault(p) for p in self.params if self.isSet(p) and p.name not in in_forest}

    @abstractmethod
    def _output_columns(self) -> list[OutputColumns]:
        """What the scoring UDF computes. The first gives the prediction."""

    @abstractmethod
    def _outputs(self, scores: dict[str, Column]) -> Iterator[Output]: ...

    def _arrange(self) -> Callable[[np.ndarray], np.ndarray]:
        """Lays out scores (rows, outputs) as the output columns do."""
        return np.asarray

    def _transform(self, dataset: DataFrame) -> DataFrame:
        wanted, is_explained, step = self._output_columns(), self.getOrNone("contributionsCol"), None
        if self.getOrNone("leafCol"):
            wanted.append(output_columns.leaves)
        if is_explained:
            wanted.append(partial(output_columns.contributions, self._arrange()))
            step = rows_at_once(self.forest, getattr(self, "numClasses", 0))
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
            if name := self.getOrNone(param):
                if name.lower() in taken:
                    raise InputError(f"Column {name!r} already exists. Drop it, or set {param} to another name.")
                added.append(column.alias(name, metadata=metadata))
                taken.append(name.lower())
        return scored.select("*", *added).drop(scored.columns[-1])

    def _score_row(self, value: Any) -> dict[str, Any]:
        scores = self._output_columns()[0](self.forest, self._read_row(value), 1)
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
        report_levels(table := read_table([to_arrow([cell]) for cell in cells], schema), schema)
        return table


class FixedModel(ForestModel):
    def update(self, dataset: DataFrame, **params: Any) -> NoReturn:
        """This kind of model cannot be updated."""
        raise InputError(self.spec.update_refusal)


class OnlineModel(ForestModel):
    def update(self, dataset: DataFrame, **params: Any) -> Self:
        """A new model, with `treesPerUpdate` trees that learn these rows alone, less the oldest past `maxTrees`.

        `params` changes the new model's Params. If there are no rows, as in an idle stream, the result is this model.
        """
        changed: Self = compat.configure(self.copy(), self.uid, **params)
        options, schema = changed._options(), changed.input_schema()
        if self.forest.schema.named and not schema.named:
            raise InputError(
                f"The model learnt the columns {quote_all(self.forest.schema.names)}, so an update needs them too, and "
                "not one vector. Unset featuresCol."
            )
        request = next_request(self.forest, options)
        try:
            added = train(dataset, schema, changed.getOrNone("weightCol"), request)
        except NoRowsError:
            return self
        attribute = fields_of(dataset, schema.labels)[0].metadata.get("ml_attr") or self._label_attribute
        known = self._label_attribute.get("vals", [])
        if attribute.get("vals", known)[: len(known)] != known:
            raise InputError("The label was indexed differently from the model's. Reuse the fitted StringIndexer.")
        model = type(self)(join(self.forest, added, request, options.window), attribute)
        compat.configure(model, self.uid, **changed._column_params()).class_thresholds()
        return model
