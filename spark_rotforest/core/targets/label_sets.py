"""Any number of labels a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from spark_rotforest.core.data.labels import Labels, check_outputs, read_set_column, read_value_columns
from spark_rotforest.core.data.schema import Kind, Schema
from spark_rotforest.core.errors import InputError, require
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.summary import Summary
from spark_rotforest.core.targets.base import NamedTarget, Ratio, Target, Thresholds
from spark_rotforest.core.targets.calibration import LabelCalibration


@dataclass(frozen=True)
class LabelSetTarget(NamedTarget):
    """Each PCA keeps the rows that carry one of a random subset of the labels."""

    from_columns: bool  # whether `classes` names label columns, rather than the members of one column's lists

    takes_lists = has_sparse_leaves = True
    calibration = LabelCalibration
    metric = "micro-F1"
    goal = "assign the {count:,} labels in {labels}"

    @property
    def label_kind(self) -> Kind:
        return Kind.BOOLEAN if self.from_columns else Kind.VECTOR

    @staticmethod
    def read_labels(arrays: Sequence[pa.Array], schema: Schema) -> Labels:
        if schema.has_label_sets:
            return read_set_column(arrays[0], schema.label_text)
        return read_value_columns(
            arrays, schema.labels, lambda x: (x == 0) | (x == 1), "a label column takes only 0 and 1"
        )

    @classmethod
    def fit(cls, summary: Summary, schema: Schema, options: Options, earlier: Target | None) -> Target:
        if not schema.has_label_sets:
            return cls(schema.labels, from_columns=True)
        check_outputs(len(summary.outputs))
        if summary.outputs:
            return cls(tuple(sorted(summary.outputs)), from_columns=False)
        if not earlier:
            raise InputError(f"{schema.label_text} is an empty list in every row. Give some rows a label.")
        return earlier  # rows without any label teach a forest too, about the labels that it knows

    def validate(self, schema: Schema) -> None:
        if schema.has_label_sets:
            super().validate(schema)
        else:
            require(self.from_columns and self.classes == schema.labels, "the label columns")

    def true_scores(self, labels: Labels) -> np.ndarray:
        if self.from_columns:
            return super().true_scores(labels)
        truth = np.zeros((len(labels.indices), self.n_outputs + 1))
        truth[:, self._known_indices(labels.outputs)] = labels.values
        return truth[:, :-1]

    def encode(self, labels: Labels) -> tuple[np.ndarray, np.ndarray | None]:
        values = np.zeros((len(labels.indices), self.n_outputs), np.float32)
        values[:, labels.outputs if self.from_columns else self.indices(labels.outputs)] = labels.values
        return labels.indices, values

    def decode(self, votes: np.ndarray, total_weight: float) -> np.ndarray:
        return np.divide(votes, total_weight, out=votes).clip(0, 1, out=votes)

    def carried(self, values: Any) -> np.ndarray:
        return np.ascontiguousarray(values.T > 0)

    def joined(self, newer: Self) -> Self:
        check_outputs((target := newer if self.from_columns else super().joined(newer)).n_outputs)
        return target

    def translate(self, tree: Tree, source: Self) -> Tree:
        return tree if self.from_columns else super().translate(tree, source)

    def quality_terms(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, cuts: Thresholds) -> Ratio:
        said = carried_labels(scores, cuts)
        return 2 * (weights @ (said * truth)).sum(), (weights @ (said + truth)).sum()

    def columns(self, scores: np.ndarray, thresholds: Thresholds) -> dict[str, np.ndarray]:
        guesses = zip(self.names, carried_labels(scores, thresholds).T.astype(np.int32), strict=True)
        return {f"prediction_{name}": column for name, column in guesses} | self._probability_columns(scores)


def carried_labels(probabilities: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """Whether each label's probability reaches its threshold."""
    return probabilities >= (0.5 if thresholds is None else np.array(thresholds))
