"""The gain of 32 splits at once. Weights enter as shares of the node's, so their scale never matters."""

from collections.abc import Callable

import numpy as np

from spark_rotforest.core.kernels.jit import helper, signed, unsigned
from spark_rotforest.core.kernels.node import Node
from spark_rotforest.core.kernels.residuals import PACKED_BLOCK, packing_scale
from spark_rotforest.core.kernels.simd import (
    COUNT_BITS,
    Tile,
    add_packed_above,
    count_above,
    counted,
    fma,
    largest,
    load_octets,
    log2,
    splat,
    unpacked,
    where_above,
)
from spark_rotforest.core.kernels.workspace import GINI, SplitBuffer, SplitRules

ILLEGAL = np.float32(-1.0)  # below the gain of any real split

# Weights are summed in blocks, since a long float32 sum stops taking in small terms.
_BLOCK = 1 << 12

Reader = Callable[[SplitBuffer, int, int], Tile]
Scorer = Callable[[SplitBuffer, Node, SplitRules, int, Tile], tuple[Tile, Tile]]


@helper
def _read_eight_axes(buffer: SplitBuffer, i: int, first_axis: int) -> Tile:
    at = buffer.offsets[i] + first_axis
    return load_octets(buffer.values, at, at, at, at)


@helper
def _read_one_axis(buffer: SplitBuffer, i: int, _: int) -> Tile:
    return splat(buffer.values[i])


@helper
def _add_term(terms: Tile, share: Tile, criterion: int) -> Tile:
    return fma(share, share if criterion == GINI else log2(share), terms)


@helper
def _purity(terms: Tile, share: Tile, criterion: int) -> Tile:
    """Minus one side's impurity times its share, from the sum of its classes' terms."""
    return terms / share - share if criterion == GINI else terms - share * log2(share)


@helper
def impurity(weights: np.ndarray, total: float, criterion: int) -> np.float32:
    terms = splat(0.0)
    for group in range(len(weights)):
        terms = _add_term(terms, splat(weights[group] / total), criterion)
    return -largest(_purity(terms, splat(1.0), criterion))


@helper
def split_information(right: Tile) -> Tile:
    """The entropy of the split itself: gain ratio's denominator."""
    left = where_above(splat(1.0), right, splat(1.0) - right, splat(0.0))
    return splat(0.0) - fma(left, log2(left), right * log2(right))


@helper
def _unless_too_small(left: Tile, right: Tile, limit: float, gain: Tile) -> Tile:
    return where_above(where_above(left, right, right, left), splat(limit), gain, splat(ILLEGAL))


def _scorer(read: Reader) -> Scorer:
    """The scoring function for one way of putting a row into a tile."""

    @helper
    def count(buffer: SplitBuffer, group: int, first_axis: int, cuts: Tile) -> Tile:
        counter = splat(0.0)
        for i in range(buffer.bounds[group], buffer.bounds[group + 1]):
            counter = count_above(counter, read(buffer, i, first_axis), cuts)
        return counted(counter)

    @helper
    def add_up(
        buffer: SplitBuffer, terms: np.ndarray, group: int, first_axis: int, cuts: Tile
    ) -> tuple[Tile, np.float32]:
        """The sum of one class's terms above each cut, and of them all."""
        end, above, total = signed(buffer.bounds[group + 1]), splat(0.0), np.float32(0.0)
        for start in range(signed(buffer.bounds[group]), end, _BLOCK):
            part, part_total = splat(0.0), np.float32(0.0)
            for i in range(unsigned(start), unsigned(min(start + _BLOCK, end))):
                part = part + where_above(read(buffer, i, first_axis), cuts, splat(terms[i]), splat(0.0))
                part_total += terms[i]
            above, total = above + part, total + part_total
        return above, total

    @helper
    def weigh(buffer: SplitBuffer, group: int, first_axis: int, cuts: Tile) -> tuple[Tile, Tile]:
        """The shares of the node's weight that one class has left and right of each cut."""
        if len(buffer.weights):
            above, total = add_up(buffer, buffer.weights, group, first_axis, cuts)
        else:
            above = count(buffer, group, first_axis, cuts)
            total = np.float32(signed(buffer.bounds[group + 1]) - signed(buffer.bounds[group]))
        share = splat(buffer.shares[group])
        return (splat(total) - above) * share, above * share

    @helper
    def class_gain(
        buffer: SplitBuffer, node: Node, criterion: int, first_axis: int, cuts: Tile
    ) -> tuple[Tile, Tile, Tile]:
        left = right = left_terms = right_terms = splat(0.0)
        for group in range(node.n_classes):
            class_left, class_right = weigh(buffer, group, first_axis, cuts)
            left, left_terms = left + class_left, _add_term(left_terms, class_left, criterion)
            right, right_terms = right + class_right, _add_term(right_terms, class_right, criterion)
        gain = splat(node.impurity) + _purity(left_terms, left, criterion)
        return gain + _purity(right_terms, right, criterion), left, right

    @helper
    def add_packed(
        buffer: SplitBuffer, terms: np.ndarray, first_axis: int, cuts: Tile
    ) -> tuple[Tile, Tile, np.float32]:
        """The sum and the number of the packed residuals above each cut, and the sum of them all."""
        end, above, n_above, total = signed(buffer.bounds[1]), splat(0.0), splat(0.0), 0
        for start in range(0, end, PACKED_BLOCK):
            packed, packed_total = splat(0.0), 0
            for i in range(unsigned(start), unsigned(min(start + PACKED_BLOCK, end))):
                packed = add_packed_above(packed, read(buffer, i, first_axis), cuts, splat(terms[i]))
                packed_total += signed(np.float32(terms[i]).view(np.int32))
            part, n_part = unpacked(packed)
            above, n_above, total = above + part, n_above + n_part, total + (packed_total >> COUNT_BITS)
        return above, n_above, np.float32(total)

    @helper
    def variance_gain(
        buffer: SplitBuffer, residuals: np.ndarray, node: Node, first_axis: int, cuts: Tile
    ) -> tuple[Tile, Tile, Tile]:
        """The gain is the share of the node's variance that lies between the two sides."""
        left = right = squares = splat(0.0)
        unit = share = splat(buffer.shares[0])
        if len(buffer.weights):
            left, right = weigh(buffer, 0, first_axis, cuts)
        else:
            unit = splat(buffer.shares[0] / packing_scale(len(node.members)))
        for output in range(len(residuals)):
            if len(buffer.weights):
                above, total = add_up(buffer, residuals[output], 0, first_axis, cuts)
            else:
                above, n_above, total = add_packed(buffer, residuals[output], first_axis, cuts)
                left, right = (splat(buffer.bounds[1]) - n_above) * share, n_above * share
            excess = (above - right * splat(total)) * unit
            squares = fma(excess, excess, squares)
        return squares / (left * right), left, right

    @helper
    def any_gain(
        residuals: np.ndarray | None, buffer: SplitBuffer, node: Node, criterion: int, first_axis: int, cuts: Tile
    ) -> tuple[Tile, Tile, Tile]:
        if residuals is None:
            return class_gain(buffer, node, criterion, first_axis, cuts)
        return variance_gain(buffer, residuals, node, first_axis, cuts)

    @helper
    def score(buffer: SplitBuffer, node: Node, rules: SplitRules, first_axis: int, cuts: Tile) -> tuple[Tile, Tile]:
        """Each split's gain, or ILLEGAL, and the share of the weight that it sends right."""
        gain, left, right = any_gain(buffer.residuals, buffer, node, rules.criterion, first_axis, cuts)
        gain = _unless_too_small(left, right, rules.min_weight / node.weight, gain)
        if rules.min_rows > 1:
            n_right = splat(0.0)
            for group in range(node.n_classes):
                n_right = fma(count(buffer, group, first_axis, cuts), splat(buffer.multiples[group]), n_right)
            gain = _unless_too_small(splat(len(node.members)) - n_right, n_right, rules.min_rows - 0.5, gain)
        return gain, right

    return score


score_sample = _scorer(_read_eight_axes)
score_column = _scorer(_read_one_axis)
