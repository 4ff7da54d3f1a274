"""Shrinking weak splits: a child's value is its parent's, plus the split's trust times the difference of their means.

Both children get the same trust, so a tree's mean over its training rows stays what it was. Trust never rises on the
way down, so every value is a weighted mean of its ancestors' own.
"""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel
from spark_rotforest.core.kernels.project import Axes, project
from spark_rotforest.core.kernels.workspace import LEAF, Nodes, Tallies

_NEGLIGIBLE = 1 / 32  # trust this near to 0 or 1 is rounded, which keeps trees small and leaves sparse


class Ladder(NamedTuple):
    """Settings under which one deep tree is scored at once. Each array has an entry for each rung."""

    strengths: np.ndarray
    min_leaf: np.ndarray
    min_split: np.ndarray


@kernel
def gather_evidence(nodes: Nodes, tallies: Tallies, class_shares: np.ndarray, evidence: np.ndarray) -> None:
    """For each split, the greatest gain times rows at or below it, so that a step toward an XOR is trusted too.

    A gain counts as a share of its node's variance; or, for classes, more where one with a small share is at stake.
    """
    for node in range(len(evidence) - 1, -1, -1):
        left, evidence[node] = nodes.left[node], 0.0
        if left != LEAF:
            unit = np.float64(nodes.spread[node]) ** 2 if nodes.spread[node] else 1.0
            for entry in range(nodes.tally_span[node, 0], nodes.tally_span[node, 1] if len(class_shares) else 0):
                unit = min(unit, class_shares[tallies.labels[entry]])
            own = nodes.gain[node] * nodes.n_rows[node] / (unit * nodes.weight[node])
            evidence[node] = max(min(own, 1e12), evidence[left], evidence[left + 1])


@helper
def _trust(evidence: float, strength: float) -> float:
    trust = evidence * evidence / (evidence * evidence + strength * strength) if strength else 1.0
    return 0.0 if trust < _NEGLIGIBLE else 1.0 if trust > 1 - _NEGLIGIBLE else trust


@kernel
def trust_splits(nodes: Nodes, strength: float, evidence: np.ndarray) -> None:
    """Turn evidence into trust, in place, and remove the splits that have none."""
    for node in range(len(evidence)):
        evidence[node] = _trust(evidence[node], strength)
        nodes.left[node] = nodes.left[node] if evidence[node] else LEAF


@kernel
def shrink_means(nodes: Nodes, trust: np.ndarray, shifts: np.ndarray) -> None:
    """`shifts` is scratch, like `nodes.means`."""
    for output in range(shifts.shape[1]):
        shifts[0, output] = 0.0
        for node in range(1, len(trust)):
            parent = nodes.parent[node]
            step = nodes.means[node, output] - nodes.means[parent, output]
            shifts[node, output] = shifts[parent, output] + (trust[parent] - 1) * step
        for node in range(len(trust)):
            nodes.means[node, output] += shifts[node, output]


@helper
def _add_node(nodes: Nodes, tallies: Tallies, node: int, shares: np.ndarray, vote: np.ndarray) -> None:
    for output in range(nodes.means.shape[1]):
        for rung in range(len(shares)):
            vote[output, rung] += shares[rung] * nodes.means[node, output]
    for entry in range(nodes.tally_span[node, 0], 0 if nodes.means.shape[1] else nodes.tally_span[node, 1]):
        label, chance = tallies.labels[entry], np.float32(tallies.weights[entry] / nodes.weight[node])
        for rung in range(len(shares)):
            vote[label, rung] += shares[rung] * chance


@kernel
def vote_on_ladder(
    features: np.ndarray,
    axes: Axes,
    nodes: Nodes,
    tallies: Tallies,
    evidence: np.ndarray,
    ladder: Ladder,
    trust: np.ndarray,
    shares: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add each row's value (rows, outputs, rungs). `trust` (nodes, rungs) and `shares` (rungs) are scratch.

    A split that leaves too few rows on a side is passed without effect, which is near to its never having been made.
    """
    for node in range(len(evidence)):
        left = nodes.left[node]
        smaller = 0 if left == LEAF else min(nodes.n_rows[left], nodes.n_rows[left + 1])
        for rung in range(len(shares)):
            is_made = smaller >= ladder.min_leaf[rung] and nodes.n_rows[node] >= ladder.min_split[rung]
            trust[node, rung] = _trust(evidence[node], ladder.strengths[rung]) if is_made else 0.0
    for row in range(len(features)):
        node, parent = 0, -1
        while True:
            is_felt = False
            for rung in range(len(shares)):
                shares[rung] = (trust[parent, rung] if node else np.float32(1.0)) - trust[node, rung]
                is_felt |= shares[rung] != 0
            if is_felt:
                _add_node(nodes, tallies, node, shares, votes[row])
            if nodes.left[node] == LEAF:
                break
            parent, node = (
                node,
                nodes.left[node] + (project(features, row, axes, nodes.axis[node]) > nodes.threshold[node]),
            )
