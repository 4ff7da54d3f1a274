"""Impurity importance, carried back through the rotations.

Loadings alone would credit a noise column whenever it shares a subset with a useful one. But subsets change
from tree to tree, so the columns' own rates of gain can be told apart: an axis is expected to gain the sum of its
absolute loadings times those rates. EM steps fit the rates, and each axis's gain is then shared in that proportion.
"""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from spark_rotforest.analysis.inspection.inputs import inputs_of
from spark_rotforest.core.kernels.paths import discount_gains, fill_nodes
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.kernels.workspace import N_CANDIDATES
from spark_rotforest.core.model.forest import Forest

_EM_STEPS = 5  # many more would let the strongest column swallow the others
_OUTPUTS_AT_ONCE = 32

_credit: "WeakKeyDictionary[Forest, tuple[np.ndarray, np.ndarray]]" = WeakKeyDictionary()


def node_values(tree: Tree, outputs: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's value on some outputs and its weight, splits first; and the variance that each split explains."""
    n_nodes, gains = 2 * len(tree.splits) + 1, np.zeros(len(tree.splits))
    fill_nodes(tree, outputs.start, values := np.empty((n_nodes, len(outputs))), weights := np.empty(n_nodes), gains)
    return values, weights, gains


def impurity_importances(forest: Forest) -> np.ndarray:
    """For each input, its share of the fall in impurity. Where no split gains anything, the shares are equal."""
    inputs, (gains, shares) = inputs_of(forest), credit(forest)
    totals = np.bincount(
        inputs.of_terms(forest.packed.axes)[0].ravel(), (gains[:, None] * shares).ravel(), len(inputs.names)
    )
    return totals / totals.sum() if totals.any() else np.full(len(totals), 1 / len(totals))


def credit(forest: Forest) -> tuple[np.ndarray, np.ndarray]:
    """Each axis's gain, and the share of it that goes to each of its terms."""
    if forest not in _credit:
        gains = _axis_gains(forest)
        _credit[forest] = gains, _share_out(gains, forest)
    return _credit[forest]


def _output_blocks(forest: Forest) -> Iterator[range]:
    outputs = range(forest.n_votes)
    return (outputs[start : start + _OUTPUTS_AT_ONCE] for start in outputs[::_OUTPUTS_AT_ONCE])


def _axis_gains(forest: Forest) -> np.ndarray:
    gains, packed = np.zeros(len(forest.packed.axes.columns)), forest.packed
    # The best of m useless splits of n rows explains about 2 ln(m) / n of their variance.
    chances = 2 * np.log(N_CANDIDATES * len(gains) / forest.n_members) / forest.shared.member_rows
    members = np.unique(packed.starts[:-1, 2], return_inverse=True)[1]
    for number in range(forest.n_trees):
        tree = forest.tree(number)
        by_split = np.zeros(len(tree.splits))
        for outputs in _output_blocks(forest):
            _, weights, explained = node_values(tree, outputs)
            by_split += explained
        discount_gains(tree, weights, chances[members[number]], np.zeros(len(weights)), by_split)
        by_axis = np.bincount(tree.splits["axis"], by_split)
        gains[packed.starts[number, 2] :][: len(by_axis)] += packed.weights[number] * by_axis
    if forest.blend:  # the two parts' gains are in different units
        owners = np.searchsorted(np.unique(packed.starts[:-1, 2]), np.arange(len(gains)), "right") - 1
        is_boosted = forest.shared.member_weights[owners] == 0
        for part, share in ((is_boosted, forest.blend.share), (~is_boosted, 1 - forest.blend.share)):
            gains[part] *= share / (gains[part].sum() or 1)
    return gains


def _share_out(gains: np.ndarray, forest: Forest) -> np.ndarray:
    inputs = inputs_of(forest)  # a rate for each indicator would be fitted to too few axes
    (columns, sizes), width = inputs.of_terms(forest.packed.axes), len(inputs.names)
    sizes += 1e-300
    exposure = np.bincount(columns.ravel(), sizes.ravel(), width) + 1e-300
    rates, gaining = np.ones(width), np.flatnonzero(gains)

    def shares(axes: np.ndarray | slice) -> np.ndarray:
        expected = sizes[axes] * rates[columns[axes]]
        return expected / (expected @ np.ones((columns.shape[1], 1)))

    for _ in range(_EM_STEPS if len(gaining) else 0):
        rates = (
            np.bincount(columns[gaining].ravel(), (gains[gaining, None] * shares(gaining)).ravel(), width) / exposure
        )
        rates = rates / rates.max() + 1e-12  # no axis may be left without an owner
    return shares(slice(None))
