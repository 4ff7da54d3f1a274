"""Growing one tree, depth first."""

import numpy as np

from spark_rotforest.core.kernels.gain import impurity
from spark_rotforest.core.kernels.hashing import derive
from spark_rotforest.core.kernels.jit import helper, kernel, signed
from spark_rotforest.core.kernels.node import Node, is_resident, make_resident, partition, tally_classes
from spark_rotforest.core.kernels.project import Axes, list_terms
from spark_rotforest.core.kernels.residuals import measure_targets
from spark_rotforest.core.kernels.search import NO_AXIS, find_split
from spark_rotforest.core.kernels.workspace import LEAF, Nodes, Rows, Search, SplitRules, Tallies

TALLIES_FULL = -1


@helper
def _open(nodes: Nodes, number: int, parent: int, n_rows: int, pending: np.ndarray, start: int, depth: int) -> None:
    nodes.left[number], nodes.parent[number], nodes.n_rows[number] = LEAF, parent, n_rows
    pending[0], pending[1], pending[2] = number, start, depth


@kernel
def grow(
    rows: Rows,
    n_drawn: int,
    axes: Axes,
    rules: SplitRules,
    seed: np.uint64,
    search: Search,
    nodes: Nodes,
    tallies: Tallies,
) -> int:
    """Grow on the first `n_drawn` of `rows.order`. Return the number of nodes, or TALLIES_FULL.

    Depth-first order finishes a resident subtree before another node needs its slots.
    """
    list_terms(axes, rows.terms)
    pending = search.pending
    _open(nodes, 0, -1, n_drawn, pending[0], 0, 0)
    n_pending, n_nodes, n_tallies = 1, 1, 0
    while n_pending:
        n_pending -= 1
        number, start, depth = signed(pending[n_pending, 0]), signed(pending[n_pending, 1]), pending[n_pending, 2]
        members = rows.order[start : start + nodes.n_rows[number]]
        if n_tallies + len(search.column.shares) > len(tallies.labels):
            return TALLIES_FULL
        n_classes, weight = tally_classes(rows, members, search.column, tallies, n_tallies)
        class_weights = tallies.weights[n_tallies : n_tallies + n_classes]
        nodes.tally_span[number, 0], nodes.tally_span[number, 1] = n_tallies, n_tallies + n_classes
        nodes.weight[number], n_tallies = weight, n_tallies + n_classes
        means = nodes.means[number]
        nodes.spread[number] = spread = measure_targets(rows.targets, members, search.column.weights, weight, means)
        if (n_classes == 1 and not spread) or depth >= rules.max_depth or len(members) < rules.min_split_rows:
            continue
        if len(members) <= rows.resident_limit and not is_resident(rows, members):
            make_resident(rows, members)
        # A node's seed follows from its rows' position, so a limit on one branch leaves the others as they were.
        node_seed = derive(derive(seed, np.uint64(start)), np.uint64(depth))
        mixing = impurity(class_weights, weight, rules.criterion)
        node = Node(members, n_classes, weight, mixing, node_seed, means, spread)
        axis, cut, found = find_split(rows, node, axes, rules, search)
        unit = np.float64(spread) ** 2 if spread else 1.0
        gain = max(float(found * unit), 0.0)  # a split without gain is kept: it may open up an XOR
        if axis == NO_AXIS or gain < rules.min_gain:
            continue
        n_left, threshold = partition(members, search.column.values, cut, rows.spill)
        nodes.left[number], nodes.axis[number], nodes.threshold[number] = n_nodes, axis, threshold
        nodes.gain[number] = gain * weight
        _open(nodes, n_nodes + 1, number, len(members) - n_left, pending[n_pending], start + n_left, depth + 1)
        _open(nodes, n_nodes, number, n_left, pending[n_pending + 1], start, depth + 1)
        n_pending, n_nodes = n_pending + 2, n_nodes + 2
    return n_nodes
