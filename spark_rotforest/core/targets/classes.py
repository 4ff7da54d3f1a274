"""One class a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from spark_rotforest.core.data.labels import Labels, check_classes, read_class_column
from spark_rotforest.core.data.rows import RowMetadata
from spark_rotforest.core.data.schema import Kind, Schema
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.summary import Summary
from spark_rotforest.core.seeds import uniforms
from spark_rotforest.core.targets.base import MOST_SIGNALS, NamedTarget, Ratio, Target, Thresholds
from spark_rotforest.core.targets.calibration import ClassCalibration, softmax_steps
from spark_rotforest.core.text.levels import LevelMatcher


@dataclass(frozen=True)
class ClassTarget(NamedTarget):
    """Leaves hold a probability a class, and each PCA keeps a random subset of the classes."""

    is_exclusive = True
    leaves_sum_to_one: ClassVar[bool] = True
    calibration = ClassCalibration
    metric = "accuracy"
    goal = "tell the {count:,} classes of {labels}"

    @property
    def label_kind(self) -> Kind:
        return {str: Kind.CATEGORY, bool: Kind.BOOLEAN}.get(type(self.classes[0]), Kind.NUMBER)

    @staticmethod
    def read_labels(arrays: Sequence[pa.Array], schema: Schema) -> Labels:
        return read_class_column(arrays[0], schema.label_text)

    @classmethod
    def fit(cls, summary: Summary, schema: Schema, options: Options, earlier: Target | None) -> Target:
        check_classes(classes := tuple(sorted(summary.classes)), schema.label_text)
        return cls.restore(options, classes=classes)

    @classmethod
    def restore(cls, options: Options, **saved_fields: Any) -> Target:
        return (LogitTarget if options.boosting == "logitboost" else ClassTarget)(**saved_fields)

    def true_scores(self, labels: Labels) -> np.ndarray:
        truth = np.zeros((len(labels.indices), self.n_outputs + 1))
        truth[np.arange(len(truth)), self._known_indices(labels.classes)[labels.indices]] = 1
        return truth[:, :-1]

    def respelt(self, labels: Labels) -> Labels:
        if {type(label) for label in (*self.classes[:1], *labels.classes)} != {str}:
            return labels
        matched = LevelMatcher(self.classes).match(pa.array(labels.classes, pa.large_string())).to_pylist()
        classes, indices = np.unique(np.array(matched, object), return_inverse=True)
        return Labels(classes.tolist(), indices[labels.indices])

    @property
    def n_level_signals(self) -> int:
        return 1 if self.n_outputs <= 2 else super().n_level_signals

    def level_signals(self, metadata: RowMetadata) -> np.ndarray:
        """An indicator for each class; or, past that many, the bits of a random code for it."""
        if self.n_outputs <= MOST_SIGNALS:
            codes = np.eye(self.n_outputs)[:, -self.n_level_signals :]
        else:
            codes = uniforms(np.arange(self.n_outputs, dtype=np.uint64), MOST_SIGNALS).round()
        return codes.astype(np.float32)[metadata.labels]

    def encoded_truth(self, metadata: RowMetadata) -> np.ndarray:
        return (metadata.labels[:, None] == np.arange(self.n_outputs)).astype(float)

    def encode(self, labels: Labels) -> tuple[np.ndarray, np.ndarray | None]:
        return self.indices(labels.classes)[labels.indices], None

    def decode(self, votes: np.ndarray, total_weight: float) -> np.ndarray:
        return np.divide(votes, votes @ np.ones((self.n_outputs, 1)), out=votes)

    def quality_terms(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, cuts: Thresholds) -> Ratio:
        return weights @ truth[np.arange(len(truth)), best_classes(scores, cuts)], weights.sum()

    def columns(self, scores: np.ndarray, thresholds: Thresholds) -> dict[str, np.ndarray]:
        guess = np.array(self.classes)[best_classes(scores, thresholds)]
        return {"prediction": guess, **self._probability_columns(scores)}


@dataclass(frozen=True)
class LogitTarget(ClassTarget):
    """Classes whose leaves hold steps in log odds."""

    leaves_sum_to_one = False

    def decode(self, votes: np.ndarray, total_weight: float) -> np.ndarray:
        return super().decode(
            np.exp((votes - votes.max(axis=1, keepdims=True)) / total_weight, out=votes), total_weight
        )

    def decode_steps(self, start: np.ndarray, steps: np.ndarray, total_weight: float) -> np.ndarray:
        steps /= total_weight
        return softmax_steps(start / total_weight, steps)

    def joined(self, newer: Self) -> Self:
        if newer.classes != self.classes:
            raise InputError(
                "LogitBoost can average only committees that learnt the same classes, and these rows have others. "
                "Give it rows of all the model's classes and no new one, or use another kind of boosting."
            )
        return self


def best_classes(probabilities: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """The index of each row's greatest probability over threshold."""
    if thresholds is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            probabilities = np.where(probabilities > 0, probabilities / np.array(thresholds), 0)
    if probabilities.shape[1] == 2:  # argmax is slow on short rows
        return (probabilities[:, 1] > probabilities[:, 0]).astype(np.intp)
    return probabilities.argmax(axis=1)
