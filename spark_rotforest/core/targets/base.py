"""What every target offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from spark_rotforest.core.data.labels import Labels, check_classes, class_name
from spark_rotforest.core.data.rows import RowMetadata
from spark_rotforest.core.data.schema import Kind, Schema
from spark_rotforest.core.errors import InputError, require
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.summary import Summary
from spark_rotforest.core.targets.calibration import Calibration
from spark_rotforest.core.text.levels import LevelMatcher

Thresholds = Sequence[float] | None
Ratio = tuple[float, float]

MOST_SIGNALS = 8
_SIGNAL_REACH = 16  # standard deviations, which keeps sums of whole numbers in range


class Target(ABC):
    """What a forest predicts. Other code asks its target whatever depends on the task."""

    is_exclusive: ClassVar[bool] = False  # whether each row has exactly one class
    is_continuous: ClassVar[bool] = False  # whether outputs are quantities, rather than probabilities
    takes_lists: ClassVar[bool] = False  # whether one column may list each row's labels
    has_sparse_leaves: ClassVar[bool] = False  # whether squared-error leaves omit their zeros
    leaves_sum_to_one: ClassVar[bool] = False
    calibration: ClassVar[type[Calibration]]
    metric: ClassVar[str]
    goal: ClassVar[str]  # completes "trained to ..."

    if TYPE_CHECKING:  # each subclass has these as fields, constants or properties

        @property
        def classes(self) -> tuple[Any, ...]: ...
        @property
        def names(self) -> Sequence[str]: ...

    @property
    def n_outputs(self) -> int:
        return len(self.classes or self.names)

    @property
    def n_values(self) -> int:
        """The width of `RowMetadata.values`."""
        return 0 if self.is_exclusive else self.n_outputs

    @property
    def label_kind(self) -> Kind:
        """What a label column holds."""
        return Kind.NUMBER

    @staticmethod
    @abstractmethod
    def read_labels(arrays: Sequence[pa.Array], schema: Schema) -> Labels:
        """`arrays` holds the schema's label columns, without missing cells."""

    @classmethod
    @abstractmethod
    def fit(cls, summary: Summary, schema: Schema, options: Options, earlier: "Target | None") -> "Target":
        """`earlier` is the target of the forest that an update will join."""

    @classmethod
    def restore(cls, options: Options, **saved_fields: Any) -> "Target":
        return cls(**saved_fields)

    @abstractmethod
    def validate(self, schema: Schema) -> None:
        """Raise ValueError unless a loaded target is sound."""

    @abstractmethod
    def encode(self, labels: Labels) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's class number, and the values that squared-error trees learn, if any."""

    @abstractmethod
    def decode(self, votes: np.ndarray, total_weight: float) -> np.ndarray:
        """Summed leaves to scores, in place."""

    def decode_steps(self, start: np.ndarray, steps: np.ndarray, total_weight: float) -> np.ndarray:
        """Parts (rows, parts, outputs) of a change in votes, as parts of the change in scores; in place."""
        return np.divide(steps, total_weight, out=steps)

    def true_scores(self, labels: Labels) -> np.ndarray:
        """What a perfect model would score (rows, outputs). A class or label that training never saw has no column."""
        assert labels.values is not None
        return labels.values

    def respelt(self, labels: Labels) -> Labels:
        """The labels, in which a class that is only spelt otherwise has this target's spelling."""
        return labels

    @property
    def n_level_signals(self) -> int:
        return min(self.n_outputs, MOST_SIGNALS)

    def level_signals(self, metadata: RowMetadata) -> np.ndarray:
        """(rows, signals): what level statistics average. Many outputs are added together in turn."""
        assert metadata.values is not None
        signals = np.zeros((len(metadata.values), self.n_level_signals), np.float32)
        for output, values in enumerate(metadata.values.T):
            signals[:, output % MOST_SIGNALS] += values
        return signals.clip(-_SIGNAL_REACH, _SIGNAL_REACH)

    def encoded_truth(self, metadata: RowMetadata) -> np.ndarray:
        """What a perfect tree would vote (rows, outputs)."""
        assert metadata.values is not None
        return metadata.values.astype(float)

    def true_scores_of(self, metadata: RowMetadata) -> np.ndarray:
        """Like `true_scores`, from encoded rows."""
        return self.decode(self.encoded_truth(metadata), 1) if self.is_continuous else self.encoded_truth(metadata)

    def is_swayed(self, scores: np.ndarray, changed: np.ndarray) -> bool:
        """Whether a change to these scores, however well it fits, can only be the work of a few wild labels."""
        return False

    def carried(self, values: Any) -> np.ndarray:
        """(labels, rows): where a PCA chooses its rows by the labels that they carry; otherwise no labels."""
        return np.empty((0, 0), bool)

    def error_weights(self, variances: np.ndarray) -> np.ndarray:
        """What each output's squared error counts for. Labels that never vary leave it in plain units."""
        return np.full(len(variances), 1 / (variances.sum() or 1))

    @abstractmethod
    def quality_terms(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, cuts: Thresholds) -> Ratio:
        """The numerator and denominator of the headline metric. Both add up across batches."""

    def quality(self, ratios: np.ndarray) -> tuple[str, np.ndarray]:
        """The headline metric's name, and its values."""
        return self.metric, ratios

    @abstractmethod
    def columns(self, scores: np.ndarray, thresholds: Thresholds) -> dict[str, np.ndarray]:
        """Scores as a flat table."""

    @abstractmethod
    def joined(self, newer: Self) -> Self:
        """The target that covers both."""

    @abstractmethod
    def translate(self, tree: Tree, source: Self) -> Tree:
        """A tree that grew for `source`, in this target's terms."""


@dataclass(frozen=True)
class NamedTarget(Target):
    """A target whose outputs are probabilities of named things."""

    classes: tuple[Any, ...]  # booleans, whole numbers or strings

    @property
    def names(self) -> list[str]:
        return list(map(class_name, self.classes))

    def indices(self, classes: Sequence[Any]) -> np.ndarray:
        index_of = {label: index for index, label in enumerate(self.classes)}
        return np.array([index_of[label] for label in classes], np.uint16)

    def validate(self, schema: Schema) -> None:
        require({type(label) for label in self.classes} in ({bool}, {int}, {float}, {str}), "the classes' types")
        require(list(self.classes) == sorted(set(self.classes)), "the classes' order")
        check_classes(self.classes, "The label")

    def _known_indices(self, met: Sequence[Any]) -> np.ndarray:
        """Like `indices`, with -1 for what training never saw."""
        known = self.classes
        if len(met) and isinstance(met[0], str) != isinstance(known[0], str):
            raise InputError(f"The model's labels are like {known[0]!r}, but these are like {met[0]!r}. Convert them.")
        if len(met) and isinstance(met[0], str):
            met = LevelMatcher(known).match(pa.array(met, pa.large_string())).to_pylist()
        index_of = {label: index for index, label in enumerate(known)}
        return np.array([index_of.get(label, -1) for label in met], int)

    def joined(self, newer: Self) -> Self:
        if set(newer.classes) <= set(self.classes):
            return self
        old, new = self.classes[0], newer.classes[0]
        if type(old) is not type(new) and {type(old), type(new)} != {int, float}:
            raise InputError(f"The model's labels are like {old!r}, but the new ones are like {new!r}. Convert them.")
        classes = tuple(sorted({*self.classes, *map(type(old), newer.classes)}))
        check_classes(classes, "The label")
        return replace(self, classes=classes)

    def translate(self, tree: Tree, source: Self) -> Tree:
        return tree._replace(leaf_outputs=self.indices(source.classes)[tree.leaf_outputs])

    def _probability_columns(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        return {f"probability_{name}": column for name, column in zip(self.names, scores.T, strict=True)}


def check_thresholds_fit(thresholds: Thresholds, n_classes: int) -> None:
    if thresholds is not None and len(thresholds) != n_classes:
        raise InputError(
            f"thresholds has {len(thresholds)} values, but there are {n_classes} classes. Give one each, or unset it."
        )
    if not all(0 <= threshold < np.inf for threshold in thresholds or ()):
        raise InputError(f"thresholds must be finite numbers of zero or more, not {thresholds}.")
