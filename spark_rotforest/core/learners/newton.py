"""The loop of every kind of gradient boosting: derivatives, a squared-error tree on them, and a Newton step a leaf."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels.newton import find_newton_steps
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.kernels.workspace import LIGHTEST, SMALLEST_SAMPLE
from spark_rotforest.core.learners.tree import MeanLearner
from spark_rotforest.core.model.packed_trees import leaves_in
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.targets.losses import Loss


class StepRules(NamedTuple):
    rate: float
    outputs_a_tree: int
    is_penalised: bool = False
    smoothing: float = 0.0
    n_drawn: int = 0  # rows that choose a tree's splits; 0 for all. Every row counts in its leaves.
    smallest_sample: int = SMALLEST_SAMPLE  # of those, the rows that choose a node's axis


class NewtonLoop:
    """It owns scratch memory, so each thread needs its own."""

    def __init__(self, rows: EncodedRows, like: Axes, loss: Loss, options: Options, rules: StepRules) -> None:
        self._features, self._loss, self._rules, self._max_response = rows.features, loss, rules, options.max_response
        weights = rows.metadata.weights_or_ones
        self.truth, self.weights = loss.truth(rows.metadata), weights / np.float32(weights.mean(dtype=float))
        values = np.zeros((len(weights), rules.outputs_a_tree), np.float32)
        metadata = rows.metadata._replace(
            labels=np.zeros(len(weights), np.uint16), weights=None if rules.n_drawn else weights, values=values
        )
        self._learner = MeanLearner(rows._replace(metadata=metadata), like, options, rules.smallest_sample)
        self._is_weighted, self.axis_gains = rows.metadata.weights is not None, np.zeros(len(like.columns))

    def start(self, scores: np.ndarray, seed: np.uint64) -> None:
        """From one score for each output."""
        self._random = np.random.default_rng(seed)
        self.scores, self.n_capped = np.repeat(scores.astype(np.float32)[:, None], len(self.weights), axis=1), 0
        self._penalty = self._loss.penalty(*self._derivatives()) if self._rules.is_penalised else 0.0

    def take_round(self, axes: Axes, seed: np.uint64) -> Iterator[Tree]:
        """Move every output's scores once."""
        (descents, curvatures), width = self._derivatives(), self._rules.outputs_a_tree
        for first in range(0, len(descents), width):
            own = slice(first, first + width)
            splits = self._grow(axes, seed ^ np.uint64(first), descents[own], curvatures[own])
            leaves, n_nodes = leaves_in(splits, axes, self._features), 2 * len(splits) + 1
            sums, steps, rules = np.empty((n_nodes, 2)), np.empty((width, n_nodes)), self._rules
            find_newton_steps(
                splits,
                leaves,
                descents[own],
                curvatures[own],
                self._penalty,
                rules.smoothing,
                sums,
                steps,
                self.axis_gains,
            )
            values = (steps[:, len(splits) :] * rules.rate).astype(np.float32)
            self.scores[own] += values.take(leaves, axis=1)
            yield self._tree(splits, values, first + self._loss.first_output, leaves)

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        descents, curvatures = self._loss.derivatives(self._loss.means(self.scores), self.truth)
        if not self._loss.is_quadratic:
            # A response is clipped by raising its weight. Cutting it would drive a rare class's chance to 0.
            np.maximum(curvatures, np.abs(descents) / self._max_response, out=curvatures)
        return (descents * self.weights, curvatures * self.weights) if self._is_weighted else (descents, curvatures)

    def _grow(self, axes: Axes, seed: np.uint64, descents: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
        """A draw favours rows with large derivatives. Their count then stands for the curvature."""
        weights, drawn = (curvatures[0] if len(curvatures) == 1 else curvatures.mean(axis=0)) + LIGHTEST, None
        if half := self._rules.n_drawn / 2:
            sizes = (np.abs(descents[0]) if len(descents) == 1 else np.abs(descents).sum(axis=0)) + LIGHTEST
            chances = (weights / weights.sum() + sizes / sizes.sum()) * half
            drawn = np.flatnonzero(self._random.random(len(chances), np.float32) < chances)
            drawn = drawn if len(drawn) else np.zeros(1, int)
            self._learner.retarget((descents.take(drawn, axis=1) / np.minimum(chances[drawn], 1)).T, drawn)
        else:
            self._learner.retarget((descents / weights).T, slice(len(weights)))
            self._learner.reweigh(weights)
        tree, is_capped = self._learner.fit(axes, seed, drawn)
        self.n_capped += is_capped
        return tree.splits

    def _tree(self, splits: np.ndarray, values: np.ndarray, first_output: int, leaves: np.ndarray) -> Tree:
        width, n_leaves = values.shape
        weights = np.bincount(leaves, self.weights if self._is_weighted else None, n_leaves)
        return Tree(
            splits,
            np.arange(0, values.size + 1, width, dtype=np.uint32),
            (np.arange(values.size) % width + first_output).astype(np.uint16),
            values.T.ravel(),
            np.maximum(weights / weights.sum(), LIGHTEST).astype(np.float32),
        )
