"""Step 4: from encoded rows and one rotation to a finished tree."""

import math
from abc import ABC, abstractmethod
from statistics import NormalDist

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels import smoothing, workspace
from spark_rotforest.core.kernels.grow import TALLIES_FULL, grow
from spark_rotforest.core.kernels.leaves import MOST_INHERITED, fill_leaves
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.prune import link_splits, prune_by_error, rank_splits
from spark_rotforest.core.kernels.score import SPLIT, Tree
from spark_rotforest.core.kernels.smoothing import Ladder
from spark_rotforest.core.kernels.workspace import LEAF, SMALLEST_SAMPLE, Nodes
from spark_rotforest.core.options.declaration import CRITERIA, Options
from spark_rotforest.core.seeds import uniforms

# The default leaf cap: 100 trees then take at most 300 MB, whatever the rows and classes.
_TREE_BYTES = 3_000_000
_LEAF_BYTES = SPLIT.itemsize + 8
_ENTRY_BYTES = 6

LeafVectors = tuple[np.ndarray, np.ndarray, np.ndarray]


def largest_tree_bytes(n_rows: int, n_outputs: int, options: Options) -> int:
    n_leaves = min(n_rows, options.max_leaf_nodes or n_rows, 2 ** min(options.max_depth or 31, 31))
    size = n_leaves * (_LEAF_BYTES + n_outputs * _ENTRY_BYTES)
    return size if options.max_leaf_nodes else min(size, _TREE_BYTES)


class TreeLearner(ABC):
    """Grows trees on one set of rows. It owns scratch memory, so each thread needs its own."""

    def __init__(self, rows: EncodedRows, like: Axes, options: Options, smallest_sample: int = SMALLEST_SAMPLE) -> None:
        labels, _, weights, values, _ = rows.metadata
        self._options, self._n_rows = options, len(labels)
        self._class_weights = np.bincount(labels, weights)
        # Smoothing would drown a rare class's small leaves, so it fades for classes under half the largest.
        shares = np.minimum(2 * self._class_weights / self._class_weights.max(), 1) if values is None else np.empty(0)
        self._class_shares = shares / 2 if options.criterion == "gini" else shares  # gini is about half of entropy
        self._rules = workspace.SplitRules(
            criterion=CRITERIA.index(options.criterion),
            max_depth=self._n_rows if options.max_depth is None else options.max_depth,
            min_rows=options.min_samples_leaf or 1,
            min_split_rows=max(options.min_samples_split or 2, 2 * (options.min_samples_leaf or 1)),
            min_weight=0.0,
            min_gain=options.min_info_gain,
            n_tried=count_tried_axes(options.max_features, len(like.columns)),
        )
        self._rows = workspace.allocate_rows(rows.features, labels, weights, values, like, smallest_sample)
        self._search = workspace.allocate_search(self._rows)
        self._nodes = workspace.allocate_nodes(self._n_rows, 0 if values is None else values.shape[1])
        self._tallies = workspace.allocate_tallies(8 * self._n_rows + len(self._class_weights))

    def reweigh(self, weights: np.ndarray) -> None:
        """Give the next trees other row weights. The learner must have been made with some."""
        self._rows.weights[: self._n_rows] = np.maximum(weights / weights.max(), workspace.LIGHTEST)

    def fit(self, axes: Axes, seed: np.uint64, drawn: np.ndarray | None = None) -> tuple[Tree, bool]:
        """The tree, and whether the leaf cap cut it back. It grows on the rows `drawn`, if they are given."""
        nodes = self._grow(axes, seed, drawn)
        self._prune(nodes)
        trust = self._smooth(nodes)
        given, n_grown = self._options.max_leaf_nodes, int(np.count_nonzero(nodes.left != LEAF)) + 1
        cap = given or _TREE_BYTES // (_LEAF_BYTES + _ENTRY_BYTES)
        while True:
            if cap < n_grown:
                _cap_leaves(nodes, cap)
            splits, leaves = _pack_splits(nodes, min(n_grown, cap))
            shares = np.maximum(nodes.weight[leaves] / nodes.weight[0], workspace.LIGHTEST).astype(np.float32)
            tree = Tree(splits, *self._leaf_vectors(nodes, leaves, trust, seed), shares)
            size = sum(array.nbytes for array in tree)
            if given or size <= _TREE_BYTES:
                return tree, bool(len(leaves) < n_grown)
            cap = max(int(0.97 * len(leaves) * _TREE_BYTES / size), 1)

    def vote_on_ladder(
        self, axes: Axes, seed: np.uint64, ladder: Ladder, features: np.ndarray, n_outputs: int
    ) -> np.ndarray:
        """What the tree would give these rows under each of the ladder's settings (rows, outputs, rungs)."""
        nodes, n_rungs = self._grow(axes, seed), len(ladder.strengths)
        self._prune(nodes)
        if self._options.max_leaf_nodes:
            _cap_leaves(nodes, self._options.max_leaf_nodes)
        votes = np.zeros((len(features), n_outputs, n_rungs), np.float32)
        scratch = np.empty((len(nodes.left), n_rungs), np.float32), np.empty(n_rungs, np.float32)
        smoothing.vote_on_ladder(features, axes, nodes, self._tallies, self._evidence(nodes), ladder, *scratch, votes)
        return votes

    def _evidence(self, nodes: Nodes) -> np.ndarray:
        smoothing.gather_evidence(nodes, self._tallies, self._class_shares, evidence := np.empty(len(nodes.left)))
        return evidence

    def _smooth(self, nodes: Nodes) -> np.ndarray:
        """Each split's trust. Those without any are removed."""
        if not self._options.leaf_smoothing:
            return np.ones(len(nodes.left))
        smoothing.trust_splits(nodes, self._options.leaf_smoothing, trust := self._evidence(nodes))
        if nodes.means.size:
            smoothing.shrink_means(nodes, trust, np.empty_like(nodes.means))
        return trust

    def _prune(self, nodes: Nodes) -> None:
        if (confidence := self._options.pruning_confidence) is not None:
            errors = np.empty(len(nodes.left))
            prune_by_error(nodes, self._tallies, confidence, -NormalDist().inv_cdf(confidence), errors)

    def _grow(self, axes: Axes, seed: np.uint64, drawn: np.ndarray | None = None) -> Nodes:
        rows, rules = self._rows, self._rules
        drawn = _draw_rows(self._n_rows, self._options, seed) if drawn is None else drawn
        if share := self._options.min_weight_fraction_leaf:
            total = float(rows.weights[drawn].sum(dtype=float) if rows.weighted else len(drawn))
            rules = rules._replace(min_weight=share * total * (1 - 1e-6))  # lets exactly the least weight through
        while True:
            rows.order[: len(drawn)] = drawn
            n_nodes = grow(rows, len(drawn), axes, rules, seed, self._search, self._nodes, self._tallies)
            if n_nodes != TALLIES_FULL:
                return Nodes(*(array[:n_nodes] for array in self._nodes))
            self._tallies = workspace.allocate_tallies(4 * len(self._tallies.labels))

    @abstractmethod
    def _leaf_vectors(self, nodes: Nodes, leaves: np.ndarray, trust: np.ndarray, seed: np.uint64) -> LeafVectors: ...


class ClassLearner(TreeLearner):
    """Trees whose leaves hold class probabilities."""

    def _leaf_vectors(self, nodes: Nodes, leaves: np.ndarray, trust: np.ndarray, seed: np.uint64) -> LeafVectors:
        n_classes = len(self._class_weights)
        room = min(len(leaves) * n_classes, self._n_rows + len(leaves) * MOST_INHERITED)
        starts, outputs, values = np.zeros(len(leaves) + 1, "u4"), np.empty(room, "u2"), np.empty(room, "f4")
        blend, seen = np.zeros(n_classes), np.empty(n_classes + 1, np.uint16)
        used = fill_leaves(nodes, self._tallies, leaves, trust, seed, blend, seen, starts[1:], outputs, values)
        return starts.cumsum(dtype=np.uint32), outputs[:used].copy(), values[:used].copy()


class MeanLearner(TreeLearner):
    """Squared-error trees, whose leaves hold means."""

    has_sparse_leaves = False

    def retarget(self, values: np.ndarray, rows: np.ndarray | slice) -> None:
        assert self._rows.targets is not None
        self._rows.targets[rows] = values

    def _leaf_vectors(self, nodes: Nodes, leaves: np.ndarray, trust: np.ndarray, seed: np.uint64) -> LeafVectors:
        means = nodes.means[leaves]
        n_outputs = means.shape[1]
        starts = np.arange(0, means.size + 1, n_outputs, dtype=np.uint32)
        outputs = np.full(means.shape, np.arange(n_outputs), np.uint16).ravel()
        if not self.has_sparse_leaves:
            return starts, outputs, means.ravel()
        entries = np.flatnonzero(means)  # most labels are absent from a leaf
        return np.searchsorted(entries, starts).astype(np.uint32), outputs[entries], means.ravel()[entries]


class SparseMeanLearner(MeanLearner):
    has_sparse_leaves = True


def count_tried_axes(rule: str | int | float | None, n_axes: int) -> int:
    if isinstance(rule, int):
        return min(rule, n_axes)
    if isinstance(rule, float):
        return max(int(rule * n_axes), 1)
    counts = {"all": n_axes, "sqrt": math.isqrt(n_axes), "log2": n_axes.bit_length(), "onethird": -(-n_axes // 3)}
    return counts[rule or "all"]


def _draw_rows(n_rows: int, options: Options, seed: np.uint64) -> np.ndarray:
    """The rows that a tree grows on, ascending. A bootstrap lists a row as often as it was drawn."""
    n_drawn = max(round(n_rows * (options.max_samples or 1)), 1)
    if options.bootstrap:
        return np.sort((uniforms(~seed, n_drawn) * n_rows).astype(np.uint32))
    if n_drawn < n_rows:
        return np.sort(np.argpartition(uniforms(~seed, n_rows), n_drawn)[:n_drawn])
    return np.arange(n_rows, dtype=np.uint32)


def _cap_leaves(nodes: Nodes, max_leaves: int) -> None:
    worth = np.empty(len(nodes.left))
    rank_splits(nodes, worth, np.empty(len(worth), np.int64))
    nodes.left[np.argsort(-worth, kind="stable")[max_leaves - 1 :]] = LEAF  # among equals, parents come first


def _pack_splits(nodes: Nodes, n_leaves: int) -> tuple[np.ndarray, np.ndarray]:
    """The surviving splits, linked for scoring, and the node numbers of their leaves."""
    splits, leaves = np.empty(n_leaves - 1, SPLIT), np.empty(n_leaves + 1, np.int32)
    n_splits = link_splits(nodes, np.empty(len(nodes.left), np.int32), splits, leaves)
    return splits[:n_splits], leaves[: n_splits + 1]
