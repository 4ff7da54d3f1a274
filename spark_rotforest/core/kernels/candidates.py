"""Choosing a node's axis. Nothing is sorted or binned: thresholds are the values of a few of its own rows."""

import numpy as np

from spark_rotforest.core.kernels.gain import ILLEGAL, score_sample, split_information
from spark_rotforest.core.kernels.hashing import uniform
from spark_rotforest.core.kernels.jit import helper, signed
from spark_rotforest.core.kernels.node import Node
from spark_rotforest.core.kernels.simd import (
    LANES,
    OCTET,
    OCTETS,
    Tile,
    every_other,
    find_lane,
    largest,
    load,
    load_octets,
    splat,
    store,
    where_above,
)
from spark_rotforest.core.kernels.workspace import GAIN_RATIO, N_CANDIDATES, Search, SplitRules

_FEW_ROWS = 16  # in a node that is likely to split cleanly


@helper
def pick_candidates(node: Node, search: Search, n_sampled: int) -> int:
    """Spread the candidates over the sample, so that a small node has every row. Return how many to try."""
    n_candidates = OCTETS if n_sampled <= OCTETS else N_CANDIDATES
    step, phase = n_sampled / n_candidates, uniform(node.seed, 0)
    for i in range(n_candidates):
        search.candidates[i] = search.sample.offsets[signed((i + phase) * step)]
    return n_candidates if len(node.members) <= N_CANDIDATES else OCTETS


@helper
def _values_of(search: Search, first: int, first_axis: int) -> Tile:
    """Four candidates' values on eight axes."""
    a = search.candidates[first]
    b = search.candidates[first + 1]
    c = search.candidates[first + 2]
    d = search.candidates[first + 3]
    return load_octets(search.sample.values, a + first_axis, b + first_axis, c + first_axis, d + first_axis)


@helper
def _open_axes(node: Node, n_open: int, closed: np.ndarray) -> None:
    """Leave `n_open` random axes open, by Floyd's sampling."""
    for axis in range(len(closed)):
        closed[axis] = 1.0
    for last in range(len(closed) - n_open, len(closed)):
        axis = int(uniform(node.seed, 1 + last) * (last + 1))
        closed[axis if closed[axis] else last] = 0.0


@helper
def _score_candidates(node: Node, rules: SplitRules, search: Search, n_axes: int, n_candidates: int) -> int:
    """Keep, in each lane of each octet's tile, the best of the candidates that the lane saw.

    Return how many lanes were filled. A small node stops at a split that no other could beat.
    """
    may_stop = len(node.members) <= _FEW_ROWS and node.n_classes == 2 and rules.criterion != GAIN_RATIO
    for first_axis in range(0, n_axes, OCTET):
        best = best_cuts = best_right = splat(ILLEGAL)
        closed, is_open = load_octets(search.closed, first_axis, first_axis, first_axis, first_axis), True
        if rules.n_tried < n_axes:
            is_open = find_lane(closed, np.float32(0.0)) < LANES
        for c in range(0, n_candidates * is_open, OCTETS):
            cuts = _values_of(search, c, first_axis)
            if len(node.members) > N_CANDIDATES:  # four values that are spread out do nearly as well as eight
                cuts = every_other(cuts, _values_of(search, OCTETS, first_axis), node.seed & np.uint64(1) > 0)
                store(search.tried_cuts, first_axis * OCTETS, cuts)
            gains, right = score_sample(search.sample, node, rules, first_axis, cuts)
            best_cuts = where_above(gains, best, cuts, best_cuts)
            best_right, best = where_above(gains, best, right, best_right), where_above(gains, best, gains, best)
        best = where_above(closed, splat(0.0), splat(ILLEGAL), best)
        store(search.best_gains, first_axis * OCTETS, best)
        store(search.best_cuts, first_axis * OCTETS, best_cuts)
        if rules.criterion == GAIN_RATIO:
            store(search.best_ratios, first_axis * OCTETS, best / split_information(best_right))
        if may_stop and largest(best) >= node.impurity * np.float32(0.9999):
            return first_axis * OCTETS + LANES
    return len(search.best_gains)


@helper
def _highest_gain(gains: np.ndarray) -> int:
    """The first index of the highest legal gain, or -1."""
    best, best_tile = ILLEGAL, -1
    for at in range(0, len(gains), LANES):
        gain = largest(load(gains, at))
        best_tile = at if gain > best else best_tile
        best = gain if gain > best else best
    return best_tile + find_lane(load(gains, best_tile), best) if best_tile >= 0 else -1


@helper
def _best_index(gains: np.ndarray, axis: int) -> int:
    index = first = axis // OCTET * LANES + axis % OCTET
    for other in range(first + OCTET, first + LANES, OCTET):
        index = other if gains[other] > gains[index] else index
    return index


@helper
def _highest_ratio(gains: np.ndarray, ratios: np.ndarray, n_axes: int) -> int:
    """C4.5's choice: the best gain ratio among the axes of at least average gain."""
    total, n_legal = 0.0, 0
    for axis in range(n_axes):
        gain = gains[_best_index(gains, axis)]
        total += gain if gain > ILLEGAL else 0.0
        n_legal += gain > ILLEGAL
    best = -1
    for axis in range(n_axes if n_legal else 0):
        index = _best_index(gains, axis)
        if gains[index] >= total / n_legal - 1e-6 and (best < 0 or ratios[index] > ratios[best]):
            best = index
    return best


@helper
def choose_axis(node: Node, rules: SplitRules, search: Search, n_axes: int, n_candidates: int) -> int:
    """The index of the best candidate, or -1. A node that samples its axes takes more until one can split it."""
    n_open = rules.n_tried
    while True:
        if rules.n_tried < n_axes:
            _open_axes(node, n_open, search.closed[:n_axes])
        n_lanes = _score_candidates(node, rules, search, n_axes, n_candidates)
        if rules.criterion == GAIN_RATIO:
            index = _highest_ratio(search.best_gains, search.best_ratios, n_axes)
        else:
            index = _highest_gain(search.best_gains[:n_lanes])
        if index >= 0 or n_open == n_axes:
            return index
        n_open = min(2 * n_open, n_axes)
