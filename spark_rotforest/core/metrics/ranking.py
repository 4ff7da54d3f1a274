"""AUC and calibration, from counts of probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spark_rotforest.core.metrics.tallies import Additive, SparseSums, ratio

N_BINS = 10

_CURVE_POINTS = 200
_HALF = int(np.float32(0.5).view(np.int32))


def tally_ranks(chances: np.ndarray, is_true: np.ndarray, weights: np.ndarray) -> SparseSums:
    """Weights by output, rounded probability and truth. Rounding is relative to the distance from 0 or 1."""
    n_outputs = chances.shape[1]
    n_dropped = min(max(6 + n_outputs.bit_length(), 8), 17)  # of 23 bits; many outputs share the memory
    bits = np.minimum(chances, 1 - chances).clip(0).astype(np.float32).view(np.int32).astype(np.int64)
    ranks = np.where(chances > 0.5, 2 * _HALF - bits, bits) >> n_dropped
    keys = np.arange(n_outputs) << 32 | ranks << 1 | is_true
    return SparseSums.of(keys.ravel(), np.repeat(weights, n_outputs))


def roc_curves(ranks: SparseSums, n_outputs: int) -> list[tuple[float, list[list[float]]]]:
    """For each output, the AUC and some points of the curve; NaN and none, unless it was both true and false."""
    bounds = np.searchsorted(ranks.keys, np.arange(n_outputs + 1) << 32)
    curves: list[tuple[float, list[list[float]]]] = []
    for rows in map(slice, bounds[:-1], bounds[1:]):
        keys, weights = ranks.keys[rows][::-1], ranks.weights[rows][::-1]
        is_last = np.diff(keys >> 1, append=-1) != 0
        false, true = (np.append(0, (weights * (keys & 1 == truth)).cumsum()[is_last]) for truth in (0, 1))
        if not false[-1] or not true[-1]:
            curves.append((np.nan, []))
            continue
        false, true = false / false[-1], true / true[-1]
        shown = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _CURVE_POINTS)).clip(max=len(true) - 1))
        curves.append((np.diff(false) @ (true[1:] + true[:-1]) / 2, [false[shown].tolist(), true[shown].tolist()]))
    return curves


@dataclass(frozen=True)
class CalibrationBins(Additive):
    sums: np.ndarray  # for each bin: weight, times probability, and times truth

    @staticmethod
    def of(chances: np.ndarray, is_true: np.ndarray, weights: np.ndarray) -> "CalibrationBins":
        bins = np.searchsorted(np.linspace(0, 1, N_BINS + 1)[1:-1], chances)
        return CalibrationBins(
            np.array([np.bincount(bins, weights * terms, N_BINS) for terms in (1, chances, is_true)])
        )

    def to_dict(self, of_what: str) -> dict[str, Any]:
        weights, said, happened = self.sums[:, self.sums[0] > 0]
        return {
            "of": of_what,
            "error": ratio(np.abs(said - happened).sum(), weights.sum()),
            "predicted": said / weights,
            "observed": happened / weights,
            "weight": weights,
        }
