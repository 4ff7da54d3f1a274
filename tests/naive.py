"""Slow, obvious twins of the kernels."""

import numpy as np


def impurity(labels, weights, criterion):
    shares = np.bincount(labels, weights) / weights.sum()
    shares = shares[shares > 0]
    return 1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares)


def gain(right, labels, weights, criterion):
    sides = sum(weights[side].sum() * impurity(labels[side], weights[side], criterion) for side in (right, ~right))
    return impurity(labels, weights, criterion) - sides / weights.sum()


def legal_splits(values, min_rows=1):
    """The rows that go right, for every threshold on one axis."""
    splits = (values > cut for cut in np.unique(values))
    return [right for right in splits if min_rows <= right.sum() <= len(values) - min_rows]


def best_gain(rotated, labels, weights, criterion, min_rows=1):
    gains = [gain(right, labels, weights, criterion) for axis in rotated.T for right in legal_splits(axis, min_rows)]
    return max(gains, default=None)


def rotate(forest, features, number):
    """Encoded rows on one tree's axes, in float64."""
    first, end = forest.packed.starts[number : number + 2, 2]
    columns, loadings = (array[first:end] for array in forest.packed.axes)
    return (features.astype(float)[:, columns] * loadings).sum(axis=2)


def nodes(tree, rotated):
    """Each node's link, depth and rows."""
    pending = [(0 if len(tree.splits) else -1, 0, np.arange(len(rotated)))]
    while pending:
        link, depth, rows = pending.pop()
        yield link, depth, rows
        if link >= 0:
            axis, threshold, (left, right) = tree.splits[link].tolist()
            goes_right = rotated[rows, axis] > threshold
            pending += [(left, depth + 1, rows[~goes_right]), (right, depth + 1, rows[goes_right])]


def leaf_vector(tree, link, n_classes):
    vector, entries = np.zeros(n_classes), slice(*tree.leaf_starts[~link : ~link + 2])
    vector[tree.leaf_outputs[entries]] = tree.leaf_values[entries]
    return vector


def predict(forest, features):
    votes = np.zeros((len(features), forest.target.n_outputs))
    for number in range(forest.n_trees):
        for link, _, rows in nodes(forest.tree(number), rotate(forest, features, number)):
            if link < 0:
                votes[rows] += leaf_vector(forest.tree(number), link, votes.shape[1])
    return votes / forest.n_trees
