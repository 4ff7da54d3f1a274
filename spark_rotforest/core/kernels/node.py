"""What the learner does to a node's rows: group, project, sample and partition them."""

from typing import NamedTuple

import numpy as np

from spark_rotforest.core.kernels.hashing import uniform
from spark_rotforest.core.kernels.jit import helper, signed, unsigned
from spark_rotforest.core.kernels.project import Axes, fetch_terms, project, project_all
from spark_rotforest.core.kernels.residuals import copy_targets, write_residuals
from spark_rotforest.core.kernels.workspace import (
    LARGEST_SAMPLE,
    SAMPLING_STEP,
    SMALLEST_CLASS_SAMPLE,
    Rows,
    Search,
    SplitBuffer,
    Tallies,
)

_ROWS_AHEAD = 24


class Node(NamedTuple):
    members: np.ndarray  # its range of `Rows.order`
    n_classes: int  # present in it
    weight: float
    impurity: np.float32
    seed: np.uint64
    means: np.ndarray
    spread: np.float32


@helper
def is_resident(rows: Rows, members: np.ndarray) -> bool:
    return members[0] >= len(rows.features)


@helper
def _class_end(labels: np.ndarray, members: np.ndarray, start: int) -> int:
    """Where the class at `start` ends, by a binary search without branches."""
    label, last, span = labels[members[start]], start, len(members) - start
    if labels[members[len(members) - 1]] == label:
        return len(members)
    while span > 1:
        half = span >> 1
        last += half * (labels[members[unsigned(last + half)]] == label)
        span -= half
    return last + 1


@helper
def tally_classes(rows: Rows, members: np.ndarray, column: SplitBuffer, tallies: Tallies, at: int) -> tuple[int, float]:
    """Group `column` by class and write the classes' weights from `at`. Return their number and total weight."""
    n_classes, start, total = 0, 0, 0.0
    while start < len(members):
        end = _class_end(rows.labels, members, start)
        weight = float(end - start)
        if rows.weighted:
            weight = 0.0
            for i in range(unsigned(start), unsigned(end)):
                column.weights[i] = rows.weights[members[i]]
                weight += column.weights[i]
        tallies.labels[at + n_classes], tallies.weights[at + n_classes] = rows.labels[members[start]], weight
        n_classes, start, total = n_classes + 1, end, total + weight
        column.bounds[n_classes] = end
    return n_classes, total


@helper
def make_resident(rows: Rows, members: np.ndarray) -> None:
    project_all(rows.features, members, rows.terms, rows.rotated)
    for slot in range(len(members)):
        number = len(rows.features) + slot
        rows.labels[number] = rows.labels[members[slot]]
        if rows.weighted:
            rows.weights[number] = rows.weights[members[slot]]
        copy_targets(rows.targets, members[slot], number)
        members[slot] = number


@helper
def read_column(rows: Rows, members: np.ndarray, axes: Axes, axis: int, column: np.ndarray) -> None:
    """Every member's value on one axis."""
    if is_resident(rows, members):
        origin = axis - len(rows.features) * rows.stride
        for i in range(len(members)):
            column[i] = rows.rotated[unsigned(origin + members[i] * rows.stride)]
    else:
        for i in range(len(members)):
            fetch_terms(rows.features, members[unsigned(min(i + _ROWS_AHEAD, len(members) - 1))], axes, axis)
            column[i] = project(rows.features, members[i], axes, axis)


@helper
def _sample_class(rows: Rows, node: Node, search: Search, group: int, n_taken: int) -> float:
    """Take evenly spaced rows of one class, and return the weight that each unit of the sample stands for.

    Rows lie in the order of their hashes, so even spacing is a random draw. Weighted rows are spaced by weight.
    """
    column, sample = search.column, search.sample
    start, end, out = signed(column.bounds[group]), signed(column.bounds[group + 1]), signed(sample.bounds[group])
    if n_taken == end - start:
        for i in range(n_taken):
            search.sampled_rows[unsigned(out + i)] = node.members[unsigned(start + i)]
        for i in range(n_taken if rows.weighted else 0):
            sample.weights[unsigned(out + i)] = column.weights[unsigned(start + i)]
        return 1.0
    phase = uniform(node.seed, -2 - group)
    if not rows.weighted:
        step = (end - start) / n_taken
        for i in range(n_taken):
            search.sampled_rows[unsigned(out + i)] = node.members[min(start + int((i + phase) * step), end - 1)]
        return step
    step = 0.0
    for at in range(start, end):
        step += column.weights[at] / n_taken
    at, passed = start, float(column.weights[start])
    for i in range(n_taken):
        while passed <= (i + phase) * step and at + 1 < end:
            at += 1
            passed += column.weights[at]
        search.sampled_rows[out + i], sample.weights[out + i] = node.members[at], 1.0
    return step


@helper
def draw_sample(rows: Rows, node: Node, search: Search) -> int:
    """Fill `search.sample` with a class-stratified sample that keeps rare classes whole, and return its size."""
    column, sample, n_rows = search.column, search.sample, len(node.members)
    rate = max(rows.smallest_sample, min(n_rows // SAMPLING_STEP, LARGEST_SAMPLE)) / n_rows
    for group in range(node.n_classes):
        count = signed(column.bounds[group + 1]) - signed(column.bounds[group])
        n_taken = min(count, max(SMALLEST_CLASS_SAMPLE, int(count * rate)))
        sample.bounds[group + 1] = sample.bounds[group] + n_taken
        sample.shares[group] = _sample_class(rows, node, search, group, n_taken) / node.weight
        sample.multiples[group] = count / n_taken
        column.shares[group] = 1.0 / node.weight
    sampled = search.sampled_rows[: sample.bounds[node.n_classes]]
    write_residuals(rows.targets, sampled, node.means, node.spread, n_rows, sample)
    if is_resident(rows, node.members):
        for i in range(len(sampled)):
            sample.offsets[i] = (sampled[i] - len(rows.features)) * rows.stride
    else:
        project_all(rows.features, sampled, rows.terms, rows.rotated)
        for i in range(len(sampled)):
            sample.offsets[i] = i * rows.stride
    return len(sampled)


@helper
def partition(members: np.ndarray, column: np.ndarray, cut: np.float32, spill: np.ndarray) -> tuple[int, np.float32]:
    """Move the members at or below `cut` to the front, in order. Return their number and a threshold in the gap."""
    n_left, n_right = unsigned(0), unsigned(0)
    for i in range(len(members)):
        member, goes_right = members[i], column[i] > cut
        members[n_left], spill[n_right] = member, member
        n_left += unsigned(not goes_right)
        n_right += unsigned(goes_right)
    for j in range(n_right):
        members[n_left + j] = spill[j]
    next_value = np.float32(np.inf)
    for i in range(len(members)):
        value = column[i] if column[i] > cut else np.float32(np.inf)
        next_value = value if value < next_value else next_value
    halfway = np.float32(0.5) * (cut + next_value)
    return signed(n_left), halfway if halfway < next_value else cut
