"""Step 4: from encoded rows and one rotation to a finished tree."""

from statistics import NormalDist

import numpy as np

from spark_rotforest.core.kernels import workspace
from spark_rotforest.core.kernels.grow import TALLIES_FULL, grow
from spark_rotforest.core.kernels.leaves import SMALLEST_INHERITED, fill_leaves
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.prune import prune_by_error, rank_splits
from spark_rotforest.core.kernels.score import SPLIT, Tree
from spark_rotforest.core.kernels.workspace import LEAF, Nodes
from spark_rotforest.core.options import CRITERIA, Options
from spark_rotforest.core.rows import EncodedRows

# The default leaf cap: 100 trees then take at most 300 MB, whatever the rows and classes.
_TREE_BYTES = 3_000_000
_LEAF_BYTES = SPLIT.itemsize + 4
_ENTRY_BYTES = 6


def largest_tree_bytes(n_rows: int, n_classes: int, options: Options) -> int:
    n_leaves = min(n_rows, options.max_leaf_nodes or n_rows)
    size = n_leaves * _LEAF_BYTES + _most_entries(n_leaves, n_rows, n_classes) * _ENTRY_BYTES
    return size if options.max_leaf_nodes else min(size, _TREE_BYTES)


def _most_entries(n_leaves: int, n_rows: int, n_classes: int) -> int:
    return min(n_leaves * n_classes, n_rows + int(n_leaves / SMALLEST_INHERITED))


class TreeLearner:
    """Grows trees on one set of rows. It owns scratch memory, so each thread needs its own."""

    def __init__(self, rows: EncodedRows, like: Axes, options: Options) -> None:
        labels, _, weights = rows.keys
        n_rows, class_weights = len(labels), np.bincount(labels, weights)
        self._options = options
        self._rules = workspace.Rules(
            criterion=CRITERIA.index(options.criterion),
            max_depth=n_rows if options.max_depth is None else options.max_depth,
            min_rows=options.min_samples_leaf,
            # The slack lets a leaf of exactly the least weight through, despite rounding.
            min_weight=options.min_weight_fraction_leaf * float(class_weights.sum()) * (1 - 1e-6),
            min_gain=options.min_info_gain,
        )
        bits = options.leaf_smoothing / (2 if options.criterion == "gini" else 1)  # gini is about half of entropy
        # Smoothing would drown a rare class's small leaves, so it fades for classes under half the largest.
        self._strengths = bits * np.minimum(2 * class_weights / class_weights.max(), 1)
        self._rows = workspace.allocate_rows(rows.features, labels, weights, like)
        self._search = workspace.allocate_search(self._rows)
        self._nodes = workspace.allocate_nodes(n_rows)
        self._tallies = workspace.allocate_tallies(8 * n_rows + len(class_weights))

    def fit(self, axes: Axes, seed: np.uint64) -> tuple[Tree, bool]:
        """The tree, and whether the leaf cap cut it back."""
        nodes = self._grow(axes, seed)
        confidence = self._options.pruning_confidence
        if confidence is not None:
            prune_by_error(
                nodes, self._tallies, confidence, -NormalDist().inv_cdf(confidence), np.empty(len(nodes.left))
            )
        given, n_grown = self._options.max_leaf_nodes, np.count_nonzero(nodes.left != LEAF) + 1
        cap = given or _TREE_BYTES // (_LEAF_BYTES + 2 * _ENTRY_BYTES)
        while True:
            _cap_leaves(nodes, cap)
            splits, leaves = _pack_splits(nodes)
            tree = Tree(splits, *self._leaf_vectors(nodes, leaves))
            size = sum(array.nbytes for array in tree)
            if given or size <= _TREE_BYTES:
                return tree, bool(len(leaves) < n_grown)
            cap = max(int(0.97 * len(leaves) * _TREE_BYTES / size), 1)

    def _grow(self, axes: Axes, seed: np.uint64) -> Nodes:
        while True:
            n_nodes = grow(self._rows, axes, self._rules, seed, self._search, self._nodes, self._tallies)
            if n_nodes != TALLIES_FULL:
                return Nodes(*(array[:n_nodes] for array in self._nodes))
            self._tallies = workspace.allocate_tallies(4 * len(self._tallies.labels))

    def _leaf_vectors(self, nodes: Nodes, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        n_classes = len(self._strengths)
        room = _most_entries(len(leaves), len(self._rows.order), n_classes)
        starts, outputs, values = (
            np.zeros(len(leaves) + 1, np.uint32),
            np.empty(room, np.uint16),
            np.empty(room, np.float32),
        )
        blend, seen = np.zeros(n_classes), np.empty(n_classes + 1, np.uint16)
        used = fill_leaves(nodes, self._tallies, leaves, self._strengths, blend, seen, starts[1:], outputs, values)
        return starts.cumsum(dtype=np.uint32), outputs[:used].copy(), values[:used].copy()


def _cap_leaves(nodes: Nodes, max_leaves: int) -> None:
    if np.count_nonzero(nodes.left != LEAF) < max_leaves:
        return
    worth = np.empty(len(nodes.left))
    rank_splits(nodes, worth, np.empty(len(worth), np.int64))
    nodes.left[np.argsort(-worth, kind="stable")[max_leaves - 1 :]] = LEAF  # among equals, parents come first


def _pack_splits(nodes: Nodes) -> tuple[np.ndarray, np.ndarray]:
    """The surviving splits, linked for scoring, and the node numbers of their leaves."""
    inner = np.flatnonzero(nodes.left != LEAF)
    left = nodes.left[inner]
    is_leaf = np.zeros(len(nodes.left), bool)
    is_leaf[0] = is_leaf[left] = is_leaf[left + 1] = True
    is_leaf[inner] = False
    leaves = np.flatnonzero(is_leaf)
    links = np.empty(len(nodes.left), np.int32)
    links[inner], links[leaves] = np.arange(len(inner)), ~np.arange(len(leaves))
    splits = np.empty(len(inner), SPLIT)
    splits["axis"], splits["threshold"] = nodes.axis[inner], nodes.threshold[inner]
    splits["left"], splits["right"] = links[left], links[left + 1]
    return splits, leaves
