"""What happens along the paths of a tree: the value of every node, and the steps between them."""

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel, signed
from spark_rotforest.core.kernels.project import Axes, project
from spark_rotforest.core.kernels.score import Tree


@helper
def node_index(link: int, n_splits: int) -> int:
    """Splits come first, then leaves."""
    return link if link >= 0 else n_splits + ~link


@kernel
def fill_nodes(tree: Tree, first_output: int, values: np.ndarray, weights: np.ndarray, gains: np.ndarray) -> None:
    """Give each node the weighted mean of its leaves on some outputs, and add each split's variance to `gains`."""
    n_splits, n_outputs = len(tree.splits), values.shape[1]
    for leaf in range(n_splits + 1):
        weights[n_splits + leaf] = tree.leaf_weights[leaf]
        for output in range(n_outputs):
            values[n_splits + leaf, output] = 0.0
        for entry in range(tree.leaf_starts[leaf], tree.leaf_starts[leaf + 1]):
            output = signed(tree.leaf_outputs[entry]) - first_output
            if 0 <= output < n_outputs:
                values[n_splits + leaf, output] += tree.leaf_values[entry]
    for node in range(n_splits - 1, -1, -1):
        left = node_index(tree.splits[node].children[0], n_splits)
        right = node_index(tree.splits[node].children[1], n_splits)
        weights[node] = weights[left] + weights[right]
        share = weights[right] / weights[node]
        for output in range(n_outputs):
            gap = values[right, output] - values[left, output]
            values[node, output] = values[left, output] + share * gap
            gains[node] += weights[left] * share * gap * gap


@kernel
def add_steps(
    features: np.ndarray,
    tree: Tree,
    axes: Axes,
    values: np.ndarray,
    owners: np.ndarray,
    shares: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Share each step of each row's path among the owners of the split's terms. `steps` is (rows, owners, outputs)."""
    n_splits = len(tree.splits)
    for row in range(len(features) if n_splits else 0):
        node = 0
        while node < n_splits:
            split = tree.splits[node]
            goes_right = project(features, row, axes, split.axis) > split.threshold
            child = node_index(split.children[signed(goes_right)], n_splits)
            before, after = values[node], values[child]
            for term in range(owners.shape[1]):
                sums, share = steps[row, owners[split.axis, term]], shares[split.axis, term]
                for output in range(len(sums)):
                    sums[output] += (after[output] - before[output]) * share
            node = child


@kernel
def discount_gains(tree: Tree, weights: np.ndarray, chance: float, below: np.ndarray, gains: np.ndarray) -> None:
    """Shrink the gains that luck could explain. `weights` is from `fill_nodes`, and `below` (zeros) is scratch.

    A split's evidence is its share of its subtree's gain, times its weight; it keeps half its gain at `chance`.
    """
    n_splits = len(gains)
    for node in range(n_splits - 1, -1, -1):
        split = tree.splits[node]
        below[node] = (
            gains[node]
            + below[node_index(split.children[0], n_splits)]
            + below[node_index(split.children[1], n_splits)]
        )
        if gains[node]:
            gains[node] /= 1 + (chance * below[node] / (gains[node] * weights[node])) ** 4
