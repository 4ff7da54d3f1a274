"""How often pairs of members say the same."""

import numpy as np

from spark_rotforest.core.kernels.jit import exact_sum_helper, kernel


@exact_sum_helper
def _weight_of_matches(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.float32:
    total = np.float32(0.0)
    for row in range(len(weights)):
        total += weights[row] if first[row] == second[row] else np.float32(0.0)
    return total


@kernel
def add_agreements(predictions: np.ndarray, weights: np.ndarray, agreements: np.ndarray) -> None:
    """Fill the lower triangle. `predictions` is (members, rows), for a block so short that float32 sums suffice."""
    for first in range(len(predictions)):
        for second in range(first):
            agreements[first, second] += _weight_of_matches(predictions[first], predictions[second], weights)
