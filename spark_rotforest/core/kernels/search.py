"""The split search: an axis from a sample of the node, then its best nearby cut on all the rows."""

import numpy as np

from spark_rotforest.core.kernels.candidates import choose_axis, pick_candidates
from spark_rotforest.core.kernels.gain import ILLEGAL, score_column
from spark_rotforest.core.kernels.jit import helper, signed, unsigned
from spark_rotforest.core.kernels.node import Node, draw_sample, read_column
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.residuals import write_residuals
from spark_rotforest.core.kernels.simd import LANES, OCTET, OCTETS, find_lane, largest, load, splat, store
from spark_rotforest.core.kernels.workspace import Rows, Search, SplitBuffer, SplitRules

NO_AXIS = -1

_MOST_PROPOSERS = 160  # rows enough to fill a tile with nearby thresholds


@helper
def _propose_cuts(search: Search, axis: int, cut: np.float32, n_sampled: int) -> None:
    """Gather a tile of thresholds between the candidates on either side of `cut`; in a small node, all there are."""
    sample, cuts = search.sample, search.cuts
    below, above = np.float32(-np.inf), np.float32(np.inf)
    for c in range(OCTETS if n_sampled >= LANES else 0):
        value = search.tried_cuts[axis // OCTET * LANES + c * OCTET + axis % OCTET]
        below = value if (below < value) & (value < cut) else below
        above = value if (cut < value) & (value < above) else above
    store(cuts, 0, splat(cut))
    n_found = unsigned(0)
    for i in range(0, n_sampled, 1 + n_sampled // _MOST_PROPOSERS):
        value = sample.values[unsigned(sample.offsets[unsigned(i)] + axis)]
        cuts[n_found] = value
        n_found += unsigned((below < value) & (value < above) & (value != cut))
    cuts[n_found] = cut
    if n_found >= LANES:
        for lane in range(LANES - 1):
            cuts[lane] = cuts[lane * signed(n_found) // (LANES - 1)]
        cuts[LANES - 1] = cut


@helper
def _find_legal_cut(column: SplitBuffer, node: Node, rules: SplitRules) -> np.float32:
    """Any cut that leaves enough on both sides, by bisection on the rows' values; NaN if there is none."""
    n_rows = len(node.members)
    low, high = np.float32(-np.inf), np.float32(np.inf)
    for i in range(n_rows):
        cut = column.values[i]
        if low < cut < high:
            n_right, right = 0, 0.0
            for j in range(n_rows):
                n_right += column.values[j] > cut
                right += (column.values[j] > cut) * (column.weights[j] if len(column.weights) else 1.0)
            if n_right < rules.min_rows or right <= rules.min_weight:
                high = cut
            elif n_rows - n_right < rules.min_rows or node.weight - right <= rules.min_weight:
                low = cut
            else:
                return cut
    return np.float32(np.nan)


@helper
def _best_cut(node: Node, rules: SplitRules, search: Search) -> tuple[np.float32, np.float32]:
    """The best of the tile `search.cuts` on all the node's rows, and its gain."""
    gains = score_column(search.column, node, rules, 0, load(search.cuts, 0))[0]
    gain = largest(gains)
    return search.cuts[find_lane(gains, gain)], gain


@helper
def find_split(
    rows: Rows, node: Node, axes: Axes, rules: SplitRules, search: Search
) -> tuple[int, np.float32, np.float32]:
    """Choose an axis on a sample, then its cut on all rows. Return axis, cut and gain; leave the axis in `column`."""
    n_axes, n_sampled = len(axes.columns), draw_sample(rows, node, search)
    n_candidates = pick_candidates(node, search, n_sampled)
    index = choose_axis(node, rules, search, n_axes, n_candidates)
    write_residuals(rows.targets, node.members, node.means, node.spread, len(node.members), search.column)
    if index >= 0:
        axis, cut = index // LANES * OCTET + index % OCTET, search.best_cuts[index]
        read_column(rows, node.members, axes, axis, search.column.values)
        if len(node.members) <= n_candidates:  # every threshold was tried on every row
            return axis, cut, search.best_gains[index]
        _propose_cuts(search, axis, cut, n_sampled)
        cut, gain = _best_cut(node, rules, search)
        if gain > ILLEGAL:
            return axis, cut, gain
    for axis in range(n_axes):  # the candidates missed, but a split may still exist
        read_column(rows, node.members, axes, axis, search.column.values)
        cut = _find_legal_cut(search.column, node, rules)
        if not np.isnan(cut):
            store(search.cuts, 0, splat(cut))
            return axis, cut, _best_cut(node, rules, search)[1]
    return NO_AXIS, ILLEGAL, ILLEGAL
