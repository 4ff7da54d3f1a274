"""The layout of Spark's probability vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spark_rotforest.core.errors import InputError
from spark_rotforest.core.targets.base import check_thresholds_fit

CLASSES = "rotforest_classes"  # the key under which the probability column's metadata lists each slot's label

_MOST_INDEXED = 1000


@dataclass(frozen=True)
class Slots:
    """Spark's log loss and OneVsRest index the vector by label, so for small whole labels slot i is label i."""

    labels: tuple[Any, ...]
    indices: tuple[int, ...]  # the slot of each of the forest's classes

    def spread(self, probabilities: np.ndarray) -> np.ndarray:
        if len(self.indices) == len(self.labels):
            return probabilities
        spread = np.zeros((len(probabilities), len(self.labels)))
        spread[:, self.indices] = probabilities
        return spread

    def check_thresholds(self, thresholds: Sequence[float] | None) -> None:
        if thresholds is None:
            return
        check_thresholds_fit(thresholds, len(self.labels))
        if not all(threshold >= 0 for threshold in thresholds) or list(thresholds).count(0) > 1:
            raise InputError(f"thresholds must be above zero, except that one may be zero, not {list(thresholds)}.")


def as_predictions(classes: Sequence[Any]) -> tuple[Any, ...]:
    """Numbers become doubles, which Spark's evaluators need."""
    if isinstance(classes[0], bool | str):
        return tuple(classes)
    if any(float(label) != label for label in classes):
        raise InputError("The label has numbers too long for a prediction of type double. Cast it to a string.")
    return tuple(map(float, classes))


def make_slots(classes: Sequence[Any], n_declared: int) -> Slots:
    """`n_declared` is the number of classes in the label's metadata, or 0."""
    if isinstance(classes[0], bool):
        return Slots((False, True), tuple(map(int, classes)))
    if not isinstance(classes[0], str) and classes[0] >= 0 and classes[-1] < max(_MOST_INDEXED, n_declared):
        return Slots(tuple(map(float, range(max(int(classes[-1]) + 1, n_declared, 2)))), tuple(map(int, classes)))
    return Slots(as_predictions(classes), tuple(range(len(classes))))
