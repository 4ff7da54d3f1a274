"""Member trainers that boost a committee of trees inside one rotation."""

import math

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.learners.newton import NewtonLoop, StepRules
from spark_rotforest.core.learners.tree import ClassLearner, largest_tree_bytes
from spark_rotforest.core.model.packed_trees import Member, dense_leaves, leaves_in
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.seeds import children, uniforms
from spark_rotforest.core.targets.base import Target
from spark_rotforest.core.targets.losses import loss_of

_LEAST_ERROR = 1e-10  # as in Webb's MultiBoost, which keeps a flawless tree's vote finite


def _weighted(rows: EncodedRows) -> tuple[EncodedRows, np.ndarray]:
    weights = rows.metadata.weights_or_ones
    return rows._replace(metadata=rows.metadata._replace(weights=weights)), weights.astype(float)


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
            is_wrong = verdicts[leaves_in(tree.splits, axes, self._rows.features)] != self._rows.metadata.labels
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
        # With two classes one fit is the other's negative, so a single tree takes both steps.
        factor = 1 if target.n_outputs <= 2 else 1 - 1 / target.n_outputs
        rules, self._n_rounds = StepRules(factor * options.learning_rate, outputs_a_tree=1), options.n_rounds
        self._loop = NewtonLoop(rows, like, loss_of(target, options), options, rules)

    def train(self, axes: Axes, seed: np.uint64) -> Member:
        self._loop.start(np.zeros(len(self._loop.truth)), seed)
        rounds = (self._loop.take_round(axes, each) for each in children(seed, np.arange(self._n_rounds)))
        return Member(axes, [(1.0, tree) for trees in rounds for tree in trees], self._loop.n_capped)
