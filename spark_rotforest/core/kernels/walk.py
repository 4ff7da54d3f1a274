"""Walking a block of rows down one tree, some levels at a time and without branches."""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.kernels.jit import helper, kernel, unsigned
from spark_rotforest.core.kernels.project import Axes, project
from spark_rotforest.core.kernels.simd import LANES, fma, load, splat, store
from spark_rotforest.core.kernels.workspace import aligned_empty

STRIP = 128  # rows whose coordinates on every axis stay in the first-level cache
STEP = np.dtype([("threshold", "<f4"), ("route", "<u4")])  # the left child's index, above the axis

_LEVELS = 4  # between sweeps that drop the rows that have arrived
_AXIS_BITS = 10
_MOST_TERMS = 1 << _AXIS_BITS
_MOST_SPLITS = 1 << (31 - _AXIS_BITS)
_TERMS_A_LEVEL = 64  # rotating a row on this many terms costs what it saves at one level


class Walker(NamedTuple):
    links: np.ndarray  # int32: where each row is
    walking: np.ndarray  # uint32: the rows that have not arrived
    strips: np.ndarray  # float32 (strips, columns, STRIP); empty where that would not pay
    rotated: np.ndarray  # float32 (axes, STRIP)


def allocate_walker(features: np.ndarray, has_steps: bool) -> Walker:
    n_rows, n_columns = features.shape
    n_strips = -(-n_rows // STRIP) if has_steps and n_columns <= _MOST_TERMS else 0
    scratch = aligned_empty((n_strips * n_columns + _MOST_TERMS) * STRIP) if n_strips else np.empty(0, np.float32)
    strips, rotated = scratch[_MOST_TERMS * STRIP :], scratch[: _MOST_TERMS * STRIP]
    return Walker(np.empty(n_rows, np.int32), np.empty(n_rows + 3, np.uint32), strips, rotated)


@helper
def lay_strips(features: np.ndarray, strips: np.ndarray) -> None:
    """Transpose the rows a strip at a time. The last row fills the last strip."""
    n_rows, n_columns = features.shape
    for first in range(0, n_rows if len(strips) else 0, STRIP):
        strip = strips[first * n_columns :]
        for i in range(STRIP):
            row = features[min(first + i, n_rows - 1)]
            for column in range(n_columns):
                strip[column * STRIP + i] = row[column]


@helper
def rotate_strip(strip: np.ndarray, axes: Axes, rotated: np.ndarray) -> None:
    columns, loadings = axes
    for axis in range(len(columns)):
        for first in range(0, STRIP, LANES):
            values = load(strip, columns[axis, 0] * STRIP + first) * splat(loadings[axis, 0])
            n_unrolled = 3 if columns.shape[1] >= 3 else 1  # the compiler unrolls a loop of fixed length
            for term in range(1, n_unrolled):
                values = fma(load(strip, columns[axis, term] * STRIP + first), splat(loadings[axis, term]), values)
            for term in range(n_unrolled, columns.shape[1]):
                values = fma(load(strip, columns[axis, term] * STRIP + first), splat(loadings[axis, term]), values)
            store(rotated, axis * STRIP + first, values)


@helper
def lay_steps(splits: np.ndarray, steps: np.ndarray) -> None:
    """Lay a tree out for walking: the root, then the two children of each split.

    A leaf leads to itself. Its threshold holds the bits of its link, which as a float are NaN, so no row goes right.
    """
    for index in range(len(steps)):
        link = splits[(index - 1) >> 1].children[(index - 1) & 1] if index else 0
        split, step = splits[max(link, 0)], steps[index]
        step.threshold = split.threshold if link >= 0 else np.int32(link).view(np.float32)
        step.route = (2 * link + 1) << _AXIS_BITS | split.axis if link >= 0 else index << _AXIS_BITS


@helper
def _step(rotated: np.ndarray, row: int, steps: np.ndarray, at: int) -> int:
    step = steps[at]
    route = unsigned(step.route)
    value = rotated[(route & unsigned(_MOST_TERMS - 1)) * unsigned(STRIP) + row]
    return (route >> unsigned(_AXIS_BITS)) + unsigned(value > step.threshold)


@helper
def _keep_walking(links: np.ndarray, walking: np.ndarray, n_walking: int) -> int:
    """In a loop of its own: a store whose address waited on a row's steps would hold up the next row's loads."""
    n_kept = unsigned(0)
    for i in range(n_walking):
        row = walking[i]
        walking[n_kept] = row
        n_kept += unsigned(links[row] >= 0)
    return n_kept


@helper
def _descend_rotated(rotated: np.ndarray, steps: np.ndarray, links: np.ndarray, walking: np.ndarray) -> None:
    """Four rows abreast, so that their steps overlap in the processor. Until they arrive, `links` holds indices."""
    n_walking, one = unsigned(len(links)), unsigned(1)
    while n_walking:
        for spare in range(n_walking, n_walking + unsigned(3)):
            walking[spare] = walking[n_walking - one]
        for i in range(unsigned(0), n_walking, unsigned(4)):
            a, b, c, d = walking[i], walking[i + one], walking[i + one + one], walking[i + one + one + one]
            at_a, at_b, at_c, at_d = unsigned(links[a]), unsigned(links[b]), unsigned(links[c]), unsigned(links[d])
            for _ in range(_LEVELS):
                at_a, at_b = _step(rotated, a, steps, at_a), _step(rotated, b, steps, at_b)
                at_c, at_d = _step(rotated, c, steps, at_c), _step(rotated, d, steps, at_d)
            links[a], links[b] = _link_or_index(steps, at_a), _link_or_index(steps, at_b)
            links[c], links[d] = _link_or_index(steps, at_c), _link_or_index(steps, at_d)
        n_walking = _keep_walking(links, walking, n_walking)


@helper
def _link_or_index(steps: np.ndarray, at: int) -> np.int32:
    threshold = np.float32(steps[at].threshold)
    return threshold.view(np.int32) if np.isnan(threshold) else np.int32(at)


@helper
def _descend_projecting(
    features: np.ndarray, axes: Axes, splits: np.ndarray, links: np.ndarray, walking: np.ndarray
) -> None:
    n_walking = unsigned(len(links))
    while n_walking:
        for i in range(n_walking):
            row = walking[i]
            split = splits[np.uint32(links[row])]
            links[row] = split.children[unsigned(project(features, row, axes, split.axis) > split.threshold)]
        n_walking = _keep_walking(links, walking, n_walking)


@kernel
def find_leaves_of_tree(
    features: np.ndarray, axes: Axes, splits: np.ndarray, walking: np.ndarray, leaves: np.ndarray
) -> None:
    """`walking` is scratch for a block of rows."""
    for first in range(0, len(leaves), len(walking)):
        links = leaves[first : first + len(walking)]
        _start(splits, links, walking)
        if len(splits):
            _descend_projecting(features[first:], axes, splits, links, walking)
        for row in range(len(links)):
            links[row] = ~links[row]


@helper
def can_rotate(axes: Axes, n_splits: int, n_trees: int) -> bool:
    """Whether trees that share some axes are deep enough, and the axes few enough, to repay rotating the rows first."""
    worth = _TERMS_A_LEVEL * n_trees * np.log2(n_splits / n_trees + 1)
    return n_splits < _MOST_SPLITS and axes.columns.size <= min(worth, _MOST_TERMS)


@helper
def _start(splits: np.ndarray, links: np.ndarray, walking: np.ndarray) -> None:
    for row in range(len(links)):
        links[row], walking[row] = 0 if len(splits) else -1, row


@helper
def walk_tree(
    features: np.ndarray, axes: Axes, splits: np.ndarray, steps: np.ndarray, walker: Walker, is_rotated: bool
) -> None:
    """Leave in `walker.links` the link to each row's leaf. If `is_rotated`, the rows are the strip in the walker."""
    links = walker.links[: len(features)]
    _start(splits, links, walker.walking)
    if len(splits) and is_rotated:
        _descend_rotated(walker.rotated, steps, links, walker.walking)
    elif len(splits):
        _descend_projecting(features, axes, splits, links, walker.walking)
