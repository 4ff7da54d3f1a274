"""The class probabilities in a tree's leaves."""

import numpy as np

from spark_rotforest.core.kernels.hashing import uniform
from spark_rotforest.core.kernels.jit import helper, kernel, signed
from spark_rotforest.core.kernels.workspace import Nodes, Tallies

# With many classes, a smaller probability that a leaf only inherits is rounded at random, to this or to zero.
# That keeps leaves sparse without biasing any class.
SMALLEST_INHERITED = 1 / 64
MOST_INHERITED = 96  # in one leaf, which rounding all but never reaches
_MOST_DENSE_CLASSES = 4


@helper
def _add_shares(
    nodes: Nodes, tallies: Tallies, node: int, vote: float, blend: np.ndarray, seen: np.ndarray, n_seen: int
) -> int:
    """Share `vote` among a node's classes, listing those new to `blend` in `seen`."""
    per_unit = vote / nodes.weight[node]
    for entry in range(nodes.tally_span[node, 0], nodes.tally_span[node, 1]):
        label = tallies.labels[entry]
        seen[n_seen] = label
        n_seen += blend[label] == 0
        blend[label] += tallies.weights[entry] * per_unit
    return n_seen


@kernel
def fill_leaves(
    nodes: Nodes,
    tallies: Tallies,
    leaves: np.ndarray,
    trust: np.ndarray,
    seed: np.uint64,
    blend: np.ndarray,
    seen: np.ndarray,
    sizes: np.ndarray,
    outputs: np.ndarray,
    values: np.ndarray,
) -> int:
    """Write each leaf's classes and probabilities, and return how many there are in all.

    `trust` is each split's, as in `smoothing`. `blend` (zeros) and `seen` are scratch.
    """
    n_entries = 0
    for index in range(len(leaves)):
        node = leaves[index]
        n_own = signed(nodes.tally_span[node, 1]) - signed(nodes.tally_span[node, 0])
        given, n_seen = 0.0, 0
        while given < 1:
            parent = nodes.parent[node]
            share = (trust[parent] if node else 1.0) - given
            if share > 0:
                n_seen = _add_shares(nodes, tallies, node, share, blend, seen, n_seen)
            given, node = trust[parent] if node else 1.0, parent
        first, total = n_entries, 0.0
        for i in range(n_seen):
            chance = blend[seen[i]]
            if i >= n_own and chance < SMALLEST_INHERITED and len(blend) > _MOST_DENSE_CLASSES:
                draw = uniform(seed, index * len(blend) + signed(seen[i]))
                chance = SMALLEST_INHERITED if draw * SMALLEST_INHERITED < chance else 0.0
            if chance and (i < n_own or n_entries - first < n_own + MOST_INHERITED):
                outputs[n_entries], values[n_entries] = seen[i], chance
                n_entries, total = n_entries + 1, total + chance
            blend[seen[i]] = 0.0
        for entry in range(first, n_entries):
            values[entry] /= total
        sizes[index] = n_entries - first
    return n_entries
