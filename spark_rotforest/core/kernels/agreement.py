"""How often pairs of voters say the same."""

import numpy as np

from spark_rotforest.core.kernels.jit import exact_sum_helper, kernel


@exact_sum_helper
def _weight_of_matches(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.float32:
    total = np.float32(0.0)
    for row in range(len(weights)):
        total += weights[row] if first[row] == second[row] else np.float32(0.0)
    return total


@kernel
def add_agreements(verdicts: np.ndarray, weights: np.ndarray, agreements: np.ndarray) -> None:
    """Fill the lower triangle. `verdicts` is (voters, rows), for a block whose float32 sums lose next to nothing."""
    for first in range(len(verdicts)):
        for second in range(first):
            agreements[first, second] += _weight_of_matches(verdicts[first], verdicts[second], weights)
