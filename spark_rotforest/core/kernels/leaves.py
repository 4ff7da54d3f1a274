"""A leaf's own class shares or means, shrunk toward its ancestors' where the splits' evidence is thin."""

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel, signed
from spark_rotforest.core.kernels.workspace import Nodes, Tallies

# A class that a leaf only inherits is dropped below this probability, which keeps leaves sparse.
SMALLEST_INHERITED = 1 / 64
_LEAST_HANDED_UP = 1 / 32
_SURE_ROWS = 32  # a node of many more rows speaks for itself, so that its probabilities stay true


@helper
def _evidence(nodes: Nodes, node: int, unit: float) -> float:
    """The parent's gain, in `unit`s, times its rows, plus a term for the node's own size.

    With evidence e and a strength s, a node hands s / (e + s) of its vote up to its parent.
    """
    parent = nodes.parent[node]
    own = nodes.n_rows[node] / _SURE_ROWS
    return nodes.gain[parent] * nodes.n_rows[parent] / (unit * nodes.weight[parent]) + own * own


@kernel
def shrink_means(nodes: Nodes, strength: float) -> None:
    """Move each node's means toward its parent's. A gain counts as a share of its node's variance."""
    for node in range(1, len(nodes.left)):
        parent = nodes.parent[node]
        doubt = strength / (_evidence(nodes, node, np.float64(nodes.spread[parent]) ** 2) + strength)
        for output in range(nodes.means.shape[1]):
            nodes.means[node, output] += doubt * (nodes.means[parent, output] - nodes.means[node, output])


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


@helper
def _strongest(nodes: Nodes, tallies: Tallies, leaf: int, strengths: np.ndarray) -> float:
    most = 0.0
    for entry in range(nodes.tally_span[leaf, 0], nodes.tally_span[leaf, 1]):
        most = max(most, strengths[tallies.labels[entry]])
    return most


@kernel
def fill_leaves(
    nodes: Nodes,
    tallies: Tallies,
    leaves: np.ndarray,
    strengths: np.ndarray,
    blend: np.ndarray,
    seen: np.ndarray,
    sizes: np.ndarray,
    outputs: np.ndarray,
    values: np.ndarray,
) -> int:
    """Write each leaf's classes and probabilities, and return how many there are in all.

    A leaf is shrunk with the greatest of the `strengths` of its classes. `blend` (zeros) and `seen` are scratch.
    """
    n_entries = 0
    for index in range(len(leaves)):
        node = leaves[index]
        strength = _strongest(nodes, tallies, node, strengths)
        n_own = signed(nodes.tally_span[node, 1]) - signed(nodes.tally_span[node, 0])
        vote, n_seen = 1.0, 0
        while vote:
            parent, handed_up = nodes.parent[node], 0.0
            if node and strength:
                handed_up = vote * (strength / (_evidence(nodes, node, 1.0) + strength))
                handed_up = handed_up if handed_up >= _LEAST_HANDED_UP else 0.0
            n_seen = _add_shares(nodes, tallies, node, vote - handed_up, blend, seen, n_seen)
            node, vote = parent, handed_up
        first, total = n_entries, 0.0
        for i in range(n_seen):
            if i < n_own or blend[seen[i]] >= SMALLEST_INHERITED:
                outputs[n_entries], values[n_entries] = seen[i], blend[seen[i]]
                n_entries, total = n_entries + 1, total + blend[seen[i]]
            blend[seen[i]] = 0.0
        for entry in range(first, n_entries):
            values[entry] /= total
        sizes[index] = n_entries - first
    return n_entries
