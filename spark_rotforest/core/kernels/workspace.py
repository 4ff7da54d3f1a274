"""The arrays that the tree learner works in. A thread allocates them once and reuses them for every tree."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.kernels.project import Axes, Terms
from spark_rotforest.core.kernels.simd import LANES, OCTET, OCTETS

ENTROPY, GINI, GAIN_RATIO = range(3)
LEAF = -1
LIGHTEST = 1e-30  # row weight, where the heaviest is 1

# A node chooses its axis from all its rows up to SMALLEST_SAMPLE, then from one row in SAMPLING_STEP.
SMALLEST_SAMPLE = 512
LARGEST_SAMPLE = 2048
SAMPLING_STEP = 32
SMALLEST_CLASS_SAMPLE = 16
N_CANDIDATES = 8

_CACHE_BYTES = 1 << 20


class SplitRules(NamedTuple):
    criterion: int
    max_depth: int
    min_rows: int  # in a leaf
    min_split_rows: int
    min_weight: float  # in a leaf
    min_gain: float
    n_tried: int  # random axes that a node chooses from


class Rows(NamedTuple):
    """Training rows, sorted by class. Rows that have values to learn are all of one class.

    The rotated table is never built. Once a node fits the cache, its rows are projected into `rotated` and become
    resident: the row in slot s takes the number len(features) + s, with what it teaches copied to that index.
    """

    features: np.ndarray  # float32 (rows, columns)
    labels: np.ndarray  # uint16
    weights: np.ndarray  # float32
    weighted: bool
    targets: np.ndarray | None  # float32 (rows, outputs); None compiles the learner for classes alone
    order: np.ndarray  # uint32 row numbers; each node owns a range, which stays sorted by class
    spill: np.ndarray  # uint32, for partitioning
    rotated: np.ndarray  # float32, `stride` numbers a slot
    stride: int
    resident_limit: int  # the largest node that is projected whole
    smallest_sample: int
    terms: Terms


class SplitBuffer(NamedTuple):
    """Values on which splits are scored, grouped by class."""

    values: np.ndarray  # float32
    offsets: np.ndarray  # uint32: where each sampled row starts in `values`
    weights: np.ndarray  # float32; empty if every row weighs 1
    bounds: np.ndarray  # uint32: class g spans bounds[g] to bounds[g + 1]
    shares: np.ndarray  # float32, for each class: the share of the node's weight that one unit of `weights` stands for
    multiples: np.ndarray  # float32, for each class: the rows that one entry stands for
    residuals: np.ndarray | None  # float32 (outputs, entries), as `write_residuals` leaves them


class Search(NamedTuple):
    sample: SplitBuffer  # some of the node's rows, on every axis
    column: SplitBuffer  # all the node's rows, on one axis
    sampled_rows: np.ndarray  # uint32
    candidates: np.ndarray  # uint32 offsets of the rows whose values serve as thresholds
    cuts: np.ndarray  # float32 thresholds under trial on one axis
    tried_cuts: np.ndarray  # float32, a tile for each octet of axes
    best_gains: np.ndarray  # float32, a tile for each octet of axes
    best_cuts: np.ndarray
    best_ratios: np.ndarray
    closed: np.ndarray  # float32, for each axis: 1 if the node may not choose it
    pending: np.ndarray  # uint32 stack of (node, start in `order`, depth)


class Nodes(NamedTuple):
    """A tree as it grew. A child has a higher number than its parent, and the right child follows the left."""

    left: np.ndarray  # int32, or LEAF
    parent: np.ndarray  # int32
    axis: np.ndarray  # uint32
    threshold: np.ndarray  # float32
    gain: np.ndarray  # float64: the fall in impurity, times the node's weight
    n_rows: np.ndarray  # uint32
    weight: np.ndarray  # float64
    tally_span: np.ndarray  # uint32 (nodes, 2): the node's range in the tallies
    means: np.ndarray  # float32 (nodes, outputs)
    spread: np.ndarray  # float32: the root of the targets' summed variances


class Tallies(NamedTuple):
    """The classes present in each node, with their weights."""

    labels: np.ndarray  # uint16
    weights: np.ndarray  # float32


def allocate_rows(
    features: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    targets: np.ndarray | None,
    like: Axes,
    smallest_sample: int,
) -> Rows:
    n_rows, n_octets = len(features), -(-len(like.columns) // OCTET)
    stride, n_terms = n_octets * OCTET, like.columns.size
    resident_limit = max(SMALLEST_SAMPLE, _CACHE_BYTES // (4 * stride))
    largest_sample = max(LARGEST_SAMPLE, smallest_sample)
    n_slots = min(n_rows, max(resident_limit, largest_sample + SMALLEST_CLASS_SAMPLE * (int(labels[-1]) + 1))) + OCTETS
    return Rows(
        features=features,
        labels=np.concatenate([labels, np.zeros(n_slots, np.uint16)]),
        weights=np.empty(0, np.float32) if weights is None else np.concatenate([weights, np.ones(n_slots, np.float32)]),
        weighted=weights is not None,
        targets=None if targets is None else np.concatenate([targets, np.empty((n_slots, targets.shape[1]), "f4")]),
        order=np.empty(n_rows, np.uint32),
        spill=np.empty(n_rows, np.uint32),
        rotated=_aligned_zeros(n_slots * stride),
        stride=stride,
        resident_limit=resident_limit,
        smallest_sample=smallest_sample,
        terms=Terms(np.zeros(n_octets + 1, np.uint32), np.empty(n_terms, np.uint32), _aligned_zeros(n_terms * OCTET)),
    )


def allocate_search(rows: Rows) -> Search:
    n_rows, n_slots, n_classes = len(rows.order), len(rows.rotated) // rows.stride, int(rows.labels.max()) + 1

    def buffer(values: np.ndarray, size: int) -> SplitBuffer:
        weights = np.empty(size if rows.weighted else 0, np.float32)
        shares, multiples = np.ones((2, n_classes), np.float32)
        residuals = None if rows.targets is None else np.empty((rows.targets.shape[1], size), np.float32)
        bounds = np.zeros(n_classes + 1, np.uint32)
        return SplitBuffer(values, np.empty(n_slots, np.uint32), weights, bounds, shares, multiples, residuals)

    tiles = rows.stride // OCTET * LANES
    return Search(
        sample=buffer(rows.rotated, n_slots),
        column=buffer(np.empty(n_rows, np.float32), n_rows),
        sampled_rows=np.empty(n_slots, np.uint32),
        candidates=np.empty(N_CANDIDATES, np.uint32),
        cuts=np.empty(n_slots + LANES, np.float32),
        tried_cuts=_aligned_zeros(tiles),
        best_gains=_aligned_zeros(tiles),
        best_cuts=_aligned_zeros(tiles),
        best_ratios=_aligned_zeros(tiles),
        closed=_aligned_zeros(rows.stride),
        pending=np.empty((n_rows + 1, 3), np.uint32),
    )


def allocate_nodes(n_rows: int, n_outputs: int) -> Nodes:
    """Room for the largest possible tree. Pages that are never written cost no memory."""
    size = 2 * n_rows
    return Nodes(
        left=np.empty(size, np.int32),
        parent=np.empty(size, np.int32),
        axis=np.empty(size, np.uint32),
        threshold=np.empty(size, np.float32),
        gain=np.empty(size),
        n_rows=np.empty(size, np.uint32),
        weight=np.empty(size),
        tally_span=np.empty((size, 2), np.uint32),
        means=np.empty((size, n_outputs), np.float32),
        spread=np.empty(size, np.float32),
    )


def allocate_tallies(size: int) -> Tallies:
    return Tallies(np.empty(size, np.uint16), np.empty(size, np.float32))


def aligned_empty(size: int, allocate: Callable[..., np.ndarray] = np.empty) -> np.ndarray:
    """float32 that start on a cache line, so that no vector load straddles two."""
    padded = allocate(size + 16, np.float32)
    return padded[-padded.ctypes.data % 64 // 4 :][:size]


def _aligned_zeros(size: int) -> np.ndarray:
    return aligned_empty(size, np.zeros)
