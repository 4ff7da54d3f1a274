"""The target seam: how labels are encoded, which rows feed a PCA, and how the trees' votes are decoded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spark_rotforest.core.errors import InputError

MAX_CLASSES = 10_000


@dataclass(frozen=True)
class ClassTarget:
    """One class a row. Leaves hold a probability a class, and each PCA keeps a random subset of the classes."""

    classes: tuple[Any, ...]  # ascending: booleans, whole numbers or strings

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def probability_names(self) -> list[str]:
        names = (str(c).lower() if isinstance(c, bool) else int(c) if isinstance(c, float) else c for c in self.classes)
        return [f"probability_{name}" for name in names]

    def encode(self, classes: Sequence[Any], labels: np.ndarray) -> np.ndarray:
        """Turn places in a batch's own `classes` into places in the whole table's."""
        place = {label: index for index, label in enumerate(self.classes)}
        return np.array([place[label] for label in classes], np.uint16)[labels]

    def decode(self, votes: np.ndarray) -> np.ndarray:
        """Summed leaves to probabilities."""
        return np.divide(votes, votes @ np.ones((self.n_outputs, 1)), out=votes)


def best_classes(probabilities: np.ndarray, thresholds: Sequence[float] | None) -> np.ndarray:
    """The place of each row's greatest probability over threshold."""
    if thresholds is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            probabilities = np.where(probabilities > 0, probabilities / np.array(thresholds), 0)
    return probabilities.argmax(axis=1)


def check_classes(classes: Sequence[Any], column: str) -> None:
    """Refuse labels that cannot be classes."""
    for label in classes:
        if isinstance(label, float) and not label.is_integer():
            raise InputError(
                f"Unknown label type: {column} is continuous (it holds {label!r}), but a classifier needs whole "
                "numbers, booleans or strings. Bin it into classes, or use a regressor (RotationForestRegressor)."
            )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{column} has more than {MAX_CLASSES:,} distinct values, which is the limit on classes. "
            "Check that it is the label, or merge its rare classes."
        )


def refuse_bad_rows(n_missing_labels: int, label: str, n_bad_weights: int, weight: str) -> None:
    if n_missing_labels:
        raise InputError(f"{label} is null or NaN in {n_missing_labels:,} row(s). Fill in or drop those rows.")
    if n_bad_weights:
        raise InputError(
            f"{weight} is negative, null, NaN or infinite in {n_bad_weights:,} row(s). "
            "Give every row a finite weight of zero or more."
        )
