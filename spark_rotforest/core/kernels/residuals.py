"""What squared-error trees add to a node: its targets' means, and their residuals.

Where `targets` is None, Numba compiles none of this into the learner.
"""

import numpy as np

from spark_rotforest.core.kernels.jit import helper
from spark_rotforest.core.kernels.simd import COUNT_BITS
from spark_rotforest.core.kernels.workspace import SplitBuffer

PACKED_BLOCK = 1 << (COUNT_BITS - 1)

_LEAST_SPREAD = 1e-30


@helper
def copy_targets(targets: np.ndarray | None, row: int, index: int) -> None:
    if targets is not None:
        for output in range(targets.shape[1]):
            targets[index, output] = targets[row, output]


@helper
def measure_targets(
    targets: np.ndarray | None, members: np.ndarray, weights: np.ndarray, total: float, means: np.ndarray
) -> np.float32:
    """Write the members' means, and return the root of their summed variances."""
    if targets is None:
        return np.float32(0.0)
    variance = rounding = 0.0
    for output in range(len(means)):
        origin, first, second = np.float64(targets[members[0], output]), 0.0, 0.0  # so that equal values give 0
        for i in range(1, len(members)):
            step = targets[members[i], output] - origin
            weighted = step * weights[i] if len(weights) else step
            first, second = first + weighted, second + weighted * step
        means[output] = origin + first / total
        variance += max(second - first * first / total, second * 1e-15) / total
        rounding += (origin + first / total - means[output]) ** 2  # residuals are from the float32 mean
    return np.float32(max(np.sqrt(variance + rounding), _LEAST_SPREAD) if variance else 0.0)


@helper
def packing_scale(n_rows: int) -> np.float32:
    """The steps in one spread. A node's squared residuals sum to its rows, which keeps a block's sum in range."""
    return np.float32((2.0 ** (31 - COUNT_BITS) - 8 * PACKED_BLOCK) / np.sqrt(min(n_rows, PACKED_BLOCK) * n_rows))


@helper
def write_residuals(
    targets: np.ndarray | None,
    rows: np.ndarray,
    means: np.ndarray,
    spread: np.float32,
    n_rows: int,
    buffer: SplitBuffer,
) -> None:
    """Write some residuals of a node of `n_rows`, in units of its spread.

    Without weights each is rounded and packed above a 1, so that one integer add both sums and counts it.
    """
    if targets is not None and buffer.residuals is not None:
        scale = (np.float32(1.0) if len(buffer.weights) else packing_scale(n_rows)) / spread
        for output in range(len(means)):
            mean, residuals = means[output], buffer.residuals[output]
            for i in range(len(rows)):
                residual = (targets[rows[i], output] - mean) * scale
                if len(buffer.weights):
                    residuals[i] = residual * buffer.weights[i]
                else:
                    residuals[i] = np.int32((np.int32(np.rint(residual)) << COUNT_BITS) + 1).view(np.float32)
