"""Row weights as the trees see them: float32 shares of the heaviest row."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spark_rotforest.core.data.labels import Labels, class_name
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.kernels.workspace import LIGHTEST
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.summary import ClassSummary


@dataclass(frozen=True)
class Weighting:
    units: np.ndarray  # for each class, the row weight that becomes 1
    heaviest: np.ndarray  # for each class, its heaviest row after that
    is_uniform: bool

    def apply(self, labels: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        if self.is_uniform:
            return None
        return np.maximum((1 if weights is None else weights) / self.units[labels], LIGHTEST).astype(np.float32)


def choose_weighting(classes: list[ClassSummary], balanced: bool) -> Weighting:
    lightest, heaviest = np.array([(entry.lightest, entry.heaviest) for entry in classes]).T
    most = max(entry.weight for entry in classes)
    units = np.array([float(entry.weight / most) if balanced and entry.n_rows else 1.0 for entry in classes])
    units *= (heaviest / units).max()
    return Weighting(units, heaviest / units, bool((lightest / units).min() == (heaviest / units).max()))


def by_class(class_weight: Mapping[Any, float], classes: Sequence[Any]) -> dict[Any, float]:
    """The same weights, keyed by the classes that they name. A flag or a saved model names a class by its text."""
    known = {label: label for label in classes} | {class_name(label): label for label in classes}
    if classes and not isinstance(classes[0], str):  # JSON writes 1.0 and True in its own way
        known |= {json.dumps(kind(label)): label for label in classes for kind in (int, float)}
    return {known.get(key, key): weight for key, weight in class_weight.items()}


def class_factors(options: Options, classes: Sequence[Any]) -> np.ndarray:
    given = by_class(options.class_weight, classes) if isinstance(options.class_weight, dict) else {}
    return np.array([given.get(label, 1.0) for label in classes])


def weigh_classes(labels: Labels, weights: np.ndarray | None, options: Options) -> np.ndarray | None:
    """The rows' weights times those given for their classes."""
    if not isinstance(options.class_weight, dict):
        return weights
    return class_factors(options, labels.classes)[labels.indices] * (1 if weights is None else weights)


def check_class_weight(class_weight: Any, classes: Sequence[Any]) -> None:
    """One fold may lack a class, but names that match nothing beside classes without a name are a slip."""
    if isinstance(class_weight, Mapping):
        given = by_class(class_weight, classes)
        if {key for key, weight in given.items() if weight} - set(classes) and set(classes) - set(given):
            raise InputError(f"The class weights name {list(class_weight)}, but the classes are {list(classes)}.")
