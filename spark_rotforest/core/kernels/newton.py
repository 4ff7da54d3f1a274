"""A Newton step for each leaf of a boosted tree."""

import numpy as np

from spark_rotforest.core.kernels.jit import kernel, unsigned
from spark_rotforest.core.kernels.paths import node_index


@kernel
def find_newton_steps(
    splits: np.ndarray,
    leaves: np.ndarray,
    descents: np.ndarray,
    curvatures: np.ndarray,
    penalty: float,
    smoothing: float,
    sums: np.ndarray,
    steps: np.ndarray,
    axis_gains: np.ndarray,
) -> None:
    """Fill `steps` (outputs, nodes), splits first, and add the gains that luck does not explain to `axis_gains`.

    A split whose gain is `smoothing` times what noise would give has half its effect. `sums` (nodes, 2) is scratch.
    """
    n_splits = len(splits)
    for output in range(len(steps)):
        descent, curvature, step, squares = descents[output], curvatures[output], steps[output], 0.0
        for node in range(len(sums)):
            sums[node, 0] = sums[node, 1] = 0.0
        for row in range(len(leaves)):
            leaf = unsigned(n_splits + leaves[row])
            sums[leaf, 0] += descent[row]
            sums[leaf, 1] += curvature[row]
            squares += np.float64(descent[row]) ** 2
        for node in range(n_splits - 1, -1, -1):
            left, right = node_index(splits[node].children[0], n_splits), node_index(splits[node].children[1], n_splits)
            sums[node, 0], sums[node, 1] = sums[left, 0] + sums[right, 0], sums[left, 1] + sums[right, 1]
        noise = squares / (sums[0, 1] + 1e-300) + 1e-300
        for node in range(len(sums)):
            sums[node, 1] = sums[node, 0] / (sums[node, 1] + penalty + 1e-300)  # from here on, its own step
        step[0] = sums[0, 1]
        for node in range(n_splits):
            left, right = node_index(splits[node].children[0], n_splits), node_index(splits[node].children[1], n_splits)
            gain = sums[left, 0] * sums[left, 1] + sums[right, 0] * sums[right, 1] - sums[node, 0] * sums[node, 1]
            trust = max(gain, 0.0) / (max(gain, 0.0) + smoothing * noise) if smoothing else 1.0
            step[left] = step[node] + trust * (sums[left, 1] - sums[node, 1])
            step[right] = step[node] + trust * (sums[right, 1] - sums[node, 1])
            axis_gains[splits[node].axis] += max(gain - 4 * noise, 0.0)
