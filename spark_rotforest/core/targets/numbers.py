"""One number a row, or several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from spark_rotforest.core.data.labels import Labels, read_value_columns
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.errors import InputError, require
from spark_rotforest.core.kernels.columns import FARTHEST
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.scaling import centres_and_spreads
from spark_rotforest.core.preprocessing.summary import Summary
from spark_rotforest.core.targets.base import Ratio, Target, Thresholds
from spark_rotforest.core.targets.calibration import NumberCalibration

_QUARTILES = (-0.67, 0.0, 0.67)  # of a standardised target, were it normal


@dataclass(frozen=True)
class NumberTarget(Target):
    """Leaves hold standardised means."""

    names: tuple[str, ...]
    centres: tuple[float, ...]
    spreads: tuple[float, ...]
    has_bands: bool = False  # whether each PCA takes the rows in some bands of the first target, as it would classes

    classes = ()
    is_continuous = True
    calibration = NumberCalibration
    goal = "predict {labels}"

    @staticmethod
    def read_labels(arrays: Sequence[pa.Array], schema: Schema) -> Labels:
        labels = read_value_columns(arrays, schema.labels, np.isfinite, "regression needs finite numbers")
        return labels._replace(is_continuous=True)

    @classmethod
    def fit(cls, summary: Summary, schema: Schema, options: Options, earlier: Target | None) -> Target:
        assert summary.numbers
        lowest, highest, sample = summary.numbers.lowest, summary.numbers.highest, summary.numbers.sample
        if max(-lowest.min(), highest.max()) > 1e300:
            raise InputError(f"{schema.label_text} holds a number past 1e300. Mend it, or scale the column down.")
        varies, centres, spreads = lowest < highest, lowest.copy(), np.ones(len(lowest))
        centres[varies], spreads[varies] = centres_and_spreads(sample[:, varies], lowest[varies], highest[varies])
        return cls(schema.labels, tuple(centres.tolist()), tuple(spreads.tolist()), options.tune)

    def validate(self, schema: Schema) -> None:
        scaling = np.array([self.centres, self.spreads], float)
        require(self.names == schema.labels and scaling.shape == (2, self.n_outputs), "the number of targets")
        require(np.isfinite(scaling).all() and scaling[1].min() > 0, "the targets' scaling")

    def is_swayed(self, scores: np.ndarray, changed: np.ndarray) -> bool:
        """It is if it moves the typical row by over half the targets' spread, which ignores outliers."""
        return bool((2 * np.median(np.abs(changed - scores), axis=0) > self.spreads).any())

    def carried(self, values: Any) -> np.ndarray:
        if not self.has_bands:
            return super().carried(values)
        return np.digitize(values[:, 0], _QUARTILES) == np.arange(len(_QUARTILES) + 1)[:, None]

    def error_weights(self, variances: np.ndarray) -> np.ndarray:
        return 1 / (np.where(variances > 0, variances, np.square(self.spreads)) * len(variances))

    def encode(self, labels: Labels) -> tuple[np.ndarray, np.ndarray | None]:
        return labels.indices, self._standardise(labels.values, slice(None))

    def decode(self, votes: np.ndarray, total_weight: float) -> np.ndarray:
        return np.add(votes / total_weight * self.spreads, self.centres, out=votes)

    def decode_steps(self, start: np.ndarray, steps: np.ndarray, total_weight: float) -> np.ndarray:
        return np.multiply(steps, np.divide(self.spreads, total_weight), out=steps)

    def joined(self, newer: Self) -> Self:
        return newer

    def translate(self, tree: Tree, source: Self) -> Tree:
        if source == self:
            return tree
        outputs = tree.leaf_outputs
        plain = tree.leaf_values * np.take(source.spreads, outputs) + np.take(source.centres, outputs)
        return tree._replace(leaf_values=self._standardise(plain, outputs))

    def quality_terms(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, cuts: Thresholds) -> Ratio:
        units = self.spreads if self.n_outputs > 1 else 1
        return (weights @ ((scores - truth) / units) ** 2).mean(), weights.sum()

    def quality(self, ratios: np.ndarray) -> tuple[str, np.ndarray]:
        return "RMSE of standardised targets" if self.n_outputs > 1 else "RMSE", np.sqrt(ratios)

    def columns(self, scores: np.ndarray, thresholds: Thresholds, title: str = "prediction") -> dict[str, np.ndarray]:
        names = [f"{title}_{name}" for name in self.names] if self.names[1:] else [title]
        return dict(zip(names, scores.T, strict=True))

    @staticmethod
    def squeezed(scores: np.ndarray) -> np.ndarray:
        """A vector, if there is one target."""
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _standardise(self, values: Any, outputs: np.ndarray | slice) -> np.ndarray:
        with np.errstate(over="ignore"):
            standard = (values - np.array(self.centres)[outputs]) / np.array(self.spreads)[outputs]
        return standard.clip(-FARTHEST, FARTHEST).astype(np.float32)
