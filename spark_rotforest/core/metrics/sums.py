"""Each task's metrics. A batch gives sums; the sums of all batches give the figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spark_rotforest.core.data.schema import Task
from spark_rotforest.core.metrics.ranking import CalibrationBins, roc_curves, tally_ranks
from spark_rotforest.core.metrics.tallies import Additive, SparseSums, ratio
from spark_rotforest.core.targets.base import Thresholds
from spark_rotforest.core.targets.classes import best_classes
from spark_rotforest.core.targets.label_sets import carried_labels

UNSEEN = "(not in training)"

_EPSILON = np.finfo(float).eps


def true_classes(truth: np.ndarray) -> np.ndarray:
    """Each row's class number; one past the last for an unseen class."""
    return (truth.shape[1] - truth @ np.arange(truth.shape[1], 0, -1)).astype(np.int64)


def _per_output(names: list[str], hits: np.ndarray, said: np.ndarray, true: np.ndarray, aucs: Any) -> list[dict]:
    columns = ratio(hits, said), ratio(hits, true), ratio(2 * hits, said + true), aucs, true
    keys = "name", "precision", "recall", "f1", "auc", "weight"
    return [dict(zip(keys, row, strict=True)) for row in zip(names, *columns, strict=True)]


def _mean_of_known(values: Any) -> float:
    known = np.array(values)[~np.isnan(values)]
    return ratio(known.sum(), len(known))


@dataclass(frozen=True)
class ClassSums(Additive):
    pairs: SparseSums  # true class * classes + predicted class
    log_loss: float
    ranks: SparseSums
    calibration: CalibrationBins

    @staticmethod
    def of(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, thresholds: Thresholds) -> "ClassSums":
        n_classes, rows = scores.shape[1], np.arange(len(scores))
        judged = np.ones(len(rows), int) if n_classes == 2 else scores.argmax(axis=1)
        return ClassSums(
            SparseSums.of(true_classes(truth) * n_classes + best_classes(scores, thresholds), weights),
            weights @ -np.log(np.einsum("ij,ij->i", scores, truth).clip(_EPSILON, 1 - _EPSILON)),
            tally_ranks(scores, truth > 0, weights),
            CalibrationBins.of(scores[rows, judged], truth[rows, judged], weights),
        )

    def to_dict(self, target: Any) -> dict[str, Any]:
        n_classes, weights, total = target.n_outputs, self.pairs.weights, self.pairs.weights.sum()
        true, said = np.divmod(self.pairs.keys, n_classes)
        names = [*target.names, UNSEEN] if true[-1] == n_classes else target.names
        hits, n_said, n_true = (
            np.bincount(by, terms, len(names))
            for by, terms in ((true, weights * (true == said)), (said, weights), (true, weights))
        )
        aucs, curves = zip(*roc_curves(self.ranks, len(names)), strict=True)
        judged = f"the probability of {names[1]}" if n_classes == 2 else "the likeliest class's probability"
        return {
            "metrics": {
                "accuracy": hits.sum() / total,
                "balanced_accuracy": _mean_of_known(ratio(hits, n_true)),
                "log_loss": self.log_loss / total,
                "auc": aucs[1] if n_classes == 2 else _mean_of_known(aucs),
            },
            "classes": _per_output(names, hits, n_said, n_true, aucs),
            "confusion": {"true": true, "predicted": said, "weight": weights},
            "calibration": self.calibration.to_dict(judged),
            "roc": curves,
        }


@dataclass(frozen=True)
class LabelSums(Additive):
    by_label: np.ndarray  # hits, predicted, true
    by_row: np.ndarray  # weight, and times: all labels right, ranking loss, log loss
    ranks: SparseSums
    calibration: CalibrationBins

    @staticmethod
    def of(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, thresholds: Thresholds) -> "LabelSums":
        said, true = carried_labels(scores, thresholds), truth > 0
        surprise = -np.log(np.where(true, scores, 1 - scores).clip(_EPSILON, 1)).mean(axis=1)
        # With true labels first among equals, each true one is misordered against every false one after it.
        ordered = np.take_along_axis(true, np.lexsort((~true, scores)), axis=1)
        n_true, n_misordered = true.sum(axis=1), (ordered.cumsum(axis=1) * ~ordered).sum(axis=1)
        ranking_loss = ratio(n_misordered, n_true * (true.shape[1] - n_true), 0)
        return LabelSums(
            weights @ np.array([said & true, said, true]),
            np.array([np.ones(len(true)), (said == true).all(axis=1), ranking_loss, surprise]) @ weights,
            tally_ranks(scores, true, weights),
            CalibrationBins.of(scores.ravel(), truth.ravel(), np.repeat(weights, true.shape[1])),
        )

    def to_dict(self, target: Any) -> dict[str, Any]:
        (hits, said, true), (_, all_right, ranking_loss, log_loss) = self.by_label, self.by_row / self.by_row[0]
        aucs, curves = zip(*roc_curves(self.ranks, target.n_outputs), strict=True)
        return {
            "metrics": {
                "micro_f1": ratio(2 * hits.sum(), (said + true).sum()),
                "macro_f1": _mean_of_known(ratio(2 * hits, said + true)),
                "subset_accuracy": all_right,
                "hamming_loss": (said + true - 2 * hits).mean() / self.by_row[0],
                "ranking_loss": ranking_loss,
                "log_loss": log_loss,
                "auc": _mean_of_known(aucs),
            },
            "classes": _per_output(target.names, hits, said, true, aucs),
            "calibration": self.calibration.to_dict("every label's probability"),
            "roc": curves,
        }


@dataclass(frozen=True)
class NumberSums:
    weight: float
    mean: np.ndarray  # of each target
    squares: np.ndarray  # about that mean
    errors: np.ndarray  # plain, absolute and squared

    @staticmethod
    def of(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, thresholds: Thresholds) -> "NumberSums":
        errors, mean = scores - truth, truth[0] + weights @ (truth - truth[0]) / weights.sum()
        squares = weights @ (truth - mean) ** 2
        return NumberSums(weights.sum(), mean, squares, weights @ np.array([errors, np.abs(errors), errors**2]))

    def __add__(self, other: "NumberSums") -> "NumberSums":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.weight * (other.weight / weight)
        return NumberSums(weight, self.mean + gap * other.weight / weight, squares, self.errors + other.errors)

    def to_dict(self, target: Any) -> dict[str, Any]:
        bias, absolute, squared = self.errors / self.weight
        columns = {
            "r2": 1 - ratio(self.errors[2], self.squares),
            "rmse": np.sqrt(squared),
            "mae": absolute,
            "bias": bias,
        }
        rows = [
            {"name": name} | {key: each[at] for key, each in columns.items()} for at, name in enumerate(target.names)
        ]
        # Errors in different units have no mean.
        overall = {"r2": _mean_of_known(columns["r2"])} if rows[1:] else {key: rows[0][key] for key in columns}
        return {"metrics": overall, "targets": rows}


METRIC_SUMS: dict[Task, Any] = {Task.CLASSIFICATION: ClassSums, Task.MULTILABEL: LabelSums, Task.REGRESSION: NumberSums}
