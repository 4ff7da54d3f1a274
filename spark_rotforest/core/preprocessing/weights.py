"""Row weights as the trees see them: float32 shares of the heaviest row."""

from dataclasses import dataclass

import numpy as np

from spark_rotforest.core.kernels.workspace import LIGHTEST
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
