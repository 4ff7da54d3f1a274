"""Path contributions (Saabas's method): each step down a tree is credited to the columns of that split's axis.

They add up exactly, but they are not Shapley values: a column that splits late takes the credit for an interaction.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spark_rotforest.analysis.inspection.impurity import credit, node_values
from spark_rotforest.analysis.inspection.inputs import inputs_of
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.kernels.paths import add_steps
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.targets.base import Thresholds
from spark_rotforest.core.targets.classes import best_classes
from spark_rotforest.core.threads import run_all

# Every block values all the nodes anew, so blocks are large.
_BLOCK_CELLS = 1 << 22
_BLOCK_ROWS = 1 << 14


class Contributions(NamedTuple):
    """`base + values.sum(axis=1)` is each row's probabilities or predictions."""

    base: np.ndarray  # (outputs,)
    values: np.ndarray  # (rows, columns, outputs)
    names: list[str]  # of the columns


def check_additive(forest: Forest) -> None:
    if forest.spec.stores_rows:
        raise InputError(
            "A local linear prediction is no sum over the trees' paths, so it has no path contributions. "
            "Use its permutation importance and partial dependence, or the plain regressor."
        )


def rows_at_once(forest: Forest, n_slots: int = 0) -> int:
    """`n_slots` is the width to which the outputs will be spread, if any."""
    cells = max(len(inputs_of(forest).names) * max(forest.n_votes, n_slots), forest.encoder.width)
    return min(max(_BLOCK_CELLS // cells, 1), _BLOCK_ROWS)


def path_contributions(forest: Forest, table: Table, n_threads: int = 1) -> Contributions:
    check_additive(forest)
    inputs, outputs, packed = inputs_of(forest), range(forest.n_votes), forest.packed
    step = min(rows_at_once(forest), max(-(-len(table) // n_threads), 1))
    steps, owners = np.zeros((len(table), len(inputs.names), len(outputs))), inputs.of_terms(packed.axes)[0]
    shares = credit(forest)[1]

    def explain(start: int) -> np.ndarray:
        features, roots = forest.encode(table.take(slice(start, start + step))), np.zeros(len(outputs))
        for number, (first, weight) in enumerate(zip(packed.starts[:-1, 2], packed.weights, strict=True)):
            tree, axes = forest.tree(number), Axes(*(array[first:] for array in packed.axes))
            values = node_values(tree, outputs)[0] * weight
            add_steps(features, tree, axes, values, owners[first:], shares[first:], steps[start : start + step])
            roots += values[0]
        return roots

    roots = run_all(explain, range(0, max(len(table), 1), step), n_threads)[0]
    values = forest.decode_steps(roots, steps)
    return Contributions(forest.decode(roots[None], forest.total_weight)[0], values, inputs.names)


def top_reasons(
    count: int, thresholds: Thresholds, forest: Forest, table: Table, n_threads: int
) -> dict[str, np.ndarray]:
    """Flat columns: the inputs that did most for the predicted class, or that moved each output most."""
    base, values, names = path_contributions(forest, table, n_threads)
    columns, rows = {}, np.arange(len(table))
    for suffix, effects, strengths in _effects(forest, base, values, thresholds):
        for rank, leading in enumerate(np.argsort(-strengths, axis=1, kind="stable")[:, :count].T, 1):
            columns[f"reason_{rank}{suffix}"] = np.array(names)[leading]
            columns[f"effect_{rank}{suffix}"] = effects[rows, leading]
    return columns


def _effects(
    forest: Forest, base: np.ndarray, values: np.ndarray, thresholds: Thresholds
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if forest.target.is_exclusive:
        # Sums differ from the probabilities by rounding, which could break a tie the other way.
        effects = values[np.arange(len(values)), :, best_classes((base + values.sum(axis=1)).round(9), thresholds)]
        yield "", effects, effects
    else:
        for name, effects in zip(forest.target.names, values.transpose(2, 0, 1), strict=True):
            yield f"_{name}" if len(base) > 1 else "", effects, np.abs(effects)
