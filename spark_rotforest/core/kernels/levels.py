"""Looking up levels, and summing the labels of their rows. The sums are whole numbers, so any order gives the same."""

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel, signed

N_FOLDS = 10
UNIT = 2.0**24  # of a weight or a signal in the sums


@kernel
def find_keys(keys: np.ndarray, wanted: np.ndarray, indices: np.ndarray) -> None:
    """Each wanted key's index among the ascending `keys`, or their number if it is not there."""
    for row in range(len(wanted)):
        first, span = 0, len(keys)
        while span > 1:
            half = span >> 1
            first += half * (keys[first + half] <= wanted[row])
            span -= half
        indices[row] = first if len(keys) and keys[first] == wanted[row] else len(keys)


@helper
def _add_row(sums: np.ndarray, weight: float, signals: np.ndarray, sign: int) -> None:
    sums[0] += sign
    sums[1] += sign * np.int64(np.rint(weight * UNIT))
    for signal in range(len(signals)):
        sums[2 + signal] += sign * np.int64(np.rint(weight * UNIT * signals[signal]))


@kernel
def add_level_sums(indices: np.ndarray, weights: np.ndarray, signals: np.ndarray, sign: int, sums: np.ndarray) -> None:
    """`sums` has a row for each level: its rows, their weight, and their weighted signals."""
    for row in range(len(indices)):
        _add_row(sums[indices[row]], weights[row], signals[row], sign)


@kernel
def fill_out_of_fold(
    indices: np.ndarray,
    folds: np.ndarray,
    weights: np.ndarray,
    signals: np.ndarray,
    sums: np.ndarray,
    shrinkage: np.ndarray,
    first: int,
    features: np.ndarray,
) -> None:
    """Give each row its level's shrunk means over the other folds. The last row of `sums` is for unknown levels.

    `shrinkage` has each signal's overall mean, the weight that is added to a level's, and the scale of the result.
    """
    centres, priors, scales = shrinkage[0], shrinkage[1], shrinkage[2]
    for fold in range(N_FOLDS):
        for row in range(len(indices)):
            if folds[row] == fold:
                _add_row(sums[indices[row]], weights[row], signals[row], -1)
        for row in range(len(indices)):
            own = sums[indices[row]]
            for signal in range(len(centres) if folds[row] == fold and signed(indices[row]) < len(sums) - 1 else 0):
                excess = own[2 + signal] - centres[signal] * own[1]
                features[row, first + signal] = excess / (own[1] + priors[signal]) * scales[signal]
        for row in range(len(indices)):
            if folds[row] == fold:
                _add_row(sums[indices[row]], weights[row], signals[row], 1)
