"""Member trainers that boost a committee of trees inside one rotation."""

import math

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.learners.tree import ClassLearner, MeanLearner, largest_tree_bytes
from spark_rotforest.core.model.packed_trees import Member, dense_leaves, leaves_reached, pack
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.seeds import children, uniforms
from spark_rotforest.core.targets.base import Target

_LEAST_ERROR = 1e-10  # as in Webb's MultiBoost, which keeps a flawless tree's vote finite
_LEAST_VARIANCE = 1e-10


def _weighted(rows: EncodedRows) -> tuple[EncodedRows, np.ndarray]:
    weights = rows.metadata.weights_or_ones
    return rows._replace(metadata=rows.metadata._replace(weights=weights)), weights.astype(float)


def _reached(features: np.ndarray, axes: Axes, tree: Tree) -> np.ndarray:
    return leaves_reached(features, pack([Member(axes, [(1.0, tree)])]))[:, 0]


def _one_entry_a_leaf(tree: Tree, outputs: np.ndarray, values: np.ndarray) -> Tree:
    return tree._replace(
        leaf_starts=np.arange(len(values) + 1, dtype=np.uint32),
        leaf_outputs=outputs.astype(np.uint16),
        leaf_values=values.astype(np.float32),
    )


class RotBoost:
    """AdaBoost with SAMME's weights (Zhu, Zou, Rosset and Hastie 2009). It ends at zero or chance error."""

    redraws = False

    @staticmethod
    def largest_bytes(n_rows: int, n_outputs: int, options: Options) -> int:
        return options.n_rounds * largest_tree_bytes(n_rows, 1, options)

    def __init__(self, rows: EncodedRows, like: Axes, target: Target, options: Options) -> None:
        (self._rows, self._weights), self._options = _weighted(rows), options
        self._learner, self._n_outputs = ClassLearner(self._rows, like, options), target.n_outputs
        self._n_classes = max(len(np.unique(rows.metadata.labels)), 2)

    def train(self, axes: Axes, seed: np.uint64) -> Member:
        n_rounds, weights, votes, n_capped, run = self._options.n_rounds, self._weights, [], 0, 0
        for growth_seed, redraw_seed in children(children(seed, np.arange(n_rounds)), [0, 1]):
            self._learner.reweigh(weights)
            tree, is_capped = self._learner.fit(axes, growth_seed)
            verdicts = dense_leaves(tree, self._n_outputs).argmax(axis=1)
            is_wrong = verdicts[_reached(self._rows.features, axes, tree)] != self._rows.metadata.labels
            error = weights[is_wrong].sum() / weights.sum()
            odds = (1 - error) / max(error, _LEAST_ERROR) * (self._n_classes - 1)
            if beats_chance := odds > 1 + 1e-9:
                vote = self._options.learning_rate * math.log(odds)
                votes.append((vote, _one_entry_a_leaf(tree, verdicts, np.ones(len(verdicts)))))
                weights = np.where(is_wrong, weights, weights / math.exp(vote))
                weights, n_capped, run = weights / weights.max(), n_capped + is_capped, run + 1
            is_stuck = not beats_chance or not error
            if self.redraws and (is_stuck or run * run >= n_rounds):
                weights, run = self._weights * -np.log(uniforms(redraw_seed, len(weights))), 0
            elif is_stuck:
                break
        total = sum(vote for vote, _ in votes)
        # Where nothing beats chance, the last tree's own class shares are the honest answer.
        return Member(axes, [(vote / total, each) for vote, each in votes] or [(1.0, tree)], n_capped)


class MultiBoost(RotBoost):
    """AdaBoost that draws new row weights after sqrt(rounds) trees, and at zero or chance error (Webb 2000)."""

    redraws = True


class LogitBoost:
    """Newton steps on the multinomial likelihood (Friedman, Hastie and Tibshirani 2000).

    Softmax ignores a shift that all classes share, so the mean fit is not subtracted, and each tree moves one score.
    """

    @staticmethod
    def largest_bytes(n_rows: int, n_outputs: int, options: Options) -> int:
        return options.n_rounds * n_outputs * largest_tree_bytes(n_rows, 1, options)

    def __init__(self, rows: EncodedRows, like: Axes, target: Target, options: Options) -> None:
        (self._rows, self._weights), self._options, self._n_classes = _weighted(rows), options, target.n_outputs
        labels = self._rows.metadata.labels
        metadata = self._rows.metadata._replace(
            labels=np.zeros_like(labels), values=np.zeros((len(labels), 1), np.float32)
        )
        self._learner = MeanLearner(EncodedRows(rows.features, metadata), like, options)

    def train(self, axes: Axes, seed: np.uint64) -> Member:
        options, n_classes, (features, metadata) = self._options, self._n_classes, self._rows
        # With two classes one fit is the other's negative, so a single tree takes both steps.
        fitted, factor = ([1], 1.0) if n_classes == 2 else (list(range(n_classes)), (n_classes - 1) / n_classes)
        scores, trees, n_capped = np.zeros((n_classes, len(features))), [], 0
        for seeds in children(children(seed, np.arange(options.n_rounds)), fitted):
            odds = np.exp(scores - scores.max(axis=0))
            totals = odds.sum(axis=0)
            for label, growth_seed in zip(fitted, seeds, strict=True):
                chance = odds[label] / totals
                errors = (metadata.labels == label) - chance
                # Responses are clipped by raising their weight. Cutting them would drive rare classes' chances to 0.
                variance = np.maximum(chance * (1 - chance) + _LEAST_VARIANCE, np.abs(errors) / options.max_response)
                self._learner.retarget((errors / variance)[:, None])
                self._learner.reweigh(self._weights * variance)
                tree, is_capped = self._learner.fit(axes, growth_seed)
                steps = dense_leaves(tree, 1)[:, 0] * factor * options.learning_rate
                scores[label] += steps[_reached(features, axes, tree)]
                trees.append((1.0, _one_entry_a_leaf(tree, np.full(len(steps), label), steps)))
                n_capped += is_capped
        return Member(axes, trees, n_capped)
