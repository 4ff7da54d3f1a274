"""Cutting a grown tree back: C4.5's error-based pruning, the ranking behind the leaf cap, and what survives."""

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel
from spark_rotforest.core.kernels.workspace import LEAF, Nodes, Tallies

# As in C4.5, a subtree must beat a leaf by this many estimated errors to stay.
_MARGIN = 0.1


@helper
def error_bound(n_rows: float, n_errors: float, confidence: float, z: float) -> float:
    """C4.5's upper confidence limit on a leaf's errors; `z` is the normal deviate of `confidence`."""
    observed = max(n_errors, 1.0)
    bound = n_rows
    if observed + 0.5 < n_rows:
        rate = (observed + 0.5) / n_rows
        reach = z * np.sqrt(rate * (1 - rate) / n_rows + z * z / (4 * n_rows * n_rows))
        bound = n_rows * (rate + z * z / (2 * n_rows) + reach) / (1 + z * z / n_rows)
    if n_errors >= 1:
        return bound
    flawless = n_rows * (1 - confidence ** (1 / n_rows))  # exact, where the normal approximation is poor
    return flawless + n_errors * (bound - flawless)


@kernel
def prune_by_error(nodes: Nodes, tallies: Tallies, confidence: float, z: float, errors: np.ndarray) -> None:
    """Replace each subtree by a leaf where that is expected to err no more. `errors` is scratch."""
    rows_a_unit = nodes.n_rows[0] / nodes.weight[0]  # as in C4.5, a row of twice the mean weight counts as two
    for node in range(len(errors) - 1, -1, -1):
        total, majority = 0.0, 0.0
        for entry in range(nodes.tally_span[node, 0], nodes.tally_span[node, 1]):
            total, majority = total + tallies.weights[entry], max(majority, tallies.weights[entry])
        n_rows, left = max(total * rows_a_unit, 1e-9), nodes.left[node]
        errors[node] = error_bound(n_rows, n_rows * (1 - majority / total), confidence, z)
        if left != LEAF:
            below = errors[left] + errors[left + 1]
            if errors[node] <= below + _MARGIN:
                nodes.left[node] = LEAF
            else:
                errors[node] = below
    for node in range(1, len(errors)):
        if nodes.left[nodes.parent[node]] == LEAF:
            nodes.left[node] = LEAF


@kernel
def rank_splits(nodes: Nodes, worth: np.ndarray, n_bundled: np.ndarray) -> None:
    """Give each split a worth no higher than its parent's, so that the best k splits always form a tree.

    As in weakest-link pruning, a split is worth the mean gain of itself and the better splits that it leads to.
    """
    for node in range(len(worth) - 1, -1, -1):
        left = nodes.left[node]
        worth[node], n_bundled[node] = -1.0, 1
        if left != LEAF:
            worth[node] = nodes.gain[node]
            better = left + (worth[left + 1] > worth[left])
            for child in (better, 2 * left + 1 - better):
                if worth[child] > worth[node]:
                    n_bundled[node] += n_bundled[child]
                    worth[node] += (worth[child] - worth[node]) * n_bundled[child] / n_bundled[node]
    for node in range(1, len(worth)):
        worth[node] = min(worth[node], worth[nodes.parent[node]])


@kernel
def link_splits(nodes: Nodes, links: np.ndarray, splits: np.ndarray, leaves: np.ndarray) -> int:
    """Write out the surviving splits and leaves, and count the splits. `leaves` needs a spare entry."""
    n_splits = n_leaves = 0
    for node in range(len(links)):
        survives, is_split = node == 0 or nodes.left[nodes.parent[node]] != LEAF, nodes.left[node] != LEAF
        links[node], leaves[n_leaves] = n_splits if is_split else ~n_leaves, node
        n_splits, n_leaves = n_splits + is_split, n_leaves + (survives & (not is_split))
    for node in range(len(links)):
        left = nodes.left[node]
        if left != LEAF:
            split = splits[links[node]]
            split.axis, split.threshold = nodes.axis[node], nodes.threshold[node]
            split.children[0], split.children[1] = links[left], links[left + 1]
    return n_splits
