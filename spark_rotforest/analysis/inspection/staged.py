"""Staged predictions: a forest's members one by one, their agreement in pairs, and how quality grows with them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from spark_rotforest.core.kernels.agreement import add_agreements
from spark_rotforest.core.kernels.score import add_votes
from spark_rotforest.core.metrics.sums import true_classes
from spark_rotforest.core.metrics.tallies import Additive, ratio
from spark_rotforest.core.model.forest import Forest
from spark_rotforest.core.model.packed_trees import part_of, walk
from spark_rotforest.core.targets.base import Thresholds
from spark_rotforest.core.targets.classes import best_classes

MOST_PAIRED = 300
_CURVE_POINTS = 24


@dataclass(frozen=True)
class Pairs(Additive):
    agreements: np.ndarray  # the weight of the rows on which two members agree, in the lower triangle
    predictions: np.ndarray  # (members, classes): the weight that each gives each class
    errors: np.ndarray

    @staticmethod
    def of(predictions: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> "Pairs":
        """`predictions` is (members, rows)."""
        unit, agreements = weights.max(), np.zeros((len(predictions), len(predictions)))
        add_agreements(predictions, (weights / unit).astype(np.float32), agreements)
        said = np.array([np.bincount(each, weights, truth.shape[1]) for each in predictions])
        return Pairs(agreements * unit, said, (predictions != true_classes(truth)) @ weights)

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's kappa and mean error. Two members that only ever name the same class have a kappa of 1."""
        total, pairs = self.predictions[0].sum(), np.tril_indices(len(self.errors), -1)
        chance = ((self.predictions / total) @ (self.predictions / total).T)[pairs]
        kappa = ratio(self.agreements[pairs] / total - chance, (1 - chance) * (chance < 1 - 1e-6), 1.0)
        return kappa, (self.errors[pairs[0]] + self.errors[pairs[1]]) / (2 * total)


@dataclass(frozen=True)
class StagedSums(Additive):
    pairs: Pairs | None
    stages: np.ndarray  # for each point of the curve, the numerator and denominator of its quality


class StagedPredictions:
    """A forest's rotations; or, where one committee is the whole forest, its trees."""

    def __init__(self, forest: Forest, thresholds: Thresholds) -> None:
        self._forest, self._thresholds, target = forest, thresholds, forest.target
        self._by_tree = forest.n_members == 1 and target.leaves_sum_to_one and not forest.blend
        firsts = np.arange(forest.n_trees + 1) if self._by_tree else np.unique(forest.packed.starts[:, 2], True)[1]
        self._parts = [part_of(forest.packed_for(MOST_PAIRED), *bounds) for bounds in pairwise(firsts)]
        weights = np.ones(forest.n_trees) if self._by_tree else forest.shared.member_weights
        self._weights_so_far = weights.cumsum()
        self._counts = np.unique(np.geomspace(1, len(self._parts), _CURVE_POINTS).round().astype(int)).tolist()
        # A booster's rotations only correct each other, so they make no predictions to compare.
        self._paired = np.flatnonzero(weights)[: MOST_PAIRED if target.is_exclusive else 0].tolist()
        self._n_paired = len(self._paired)

    def predict(self, features: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, StagedSums]:
        """The forest's scores for a block of rows, and what its members did on the way."""
        total, votes = np.zeros((2, len(truth), self._forest.n_votes))
        predictions, stages = np.empty((self._n_paired, len(truth)), np.int32), []
        for count, packed in enumerate(self._parts, 1):
            votes[:] = 0
            walk(add_votes, features, packed, votes)
            total += votes
            if count - 1 in self._paired:
                predictions[self._paired.index(count - 1)] = best_classes(votes[:, : truth.shape[1]], None)
            if count in self._counts:
                scores = self._forest.decode(total.copy(), self._weights_so_far[count - 1])
                stages.append(self._forest.target.quality_terms(scores, truth, weights, self._thresholds))
        return scores, StagedSums(
            Pairs.of(predictions, truth, weights) if self._n_paired > 1 else None, np.array(stages)
        )

    def to_dict(self, staged: StagedSums) -> dict[str, Any]:
        metric, quality = self._forest.target.quality(ratio(*staged.stages.T))
        noun = "trees" if self._by_tree else self._forest.spec.member_noun
        result = {"growth": {"voters": noun, "count": self._counts, "metric": metric, "quality": quality}}
        if staged.pairs:
            kappa, error = staged.pairs.points()
            means = {"mean_kappa": kappa.mean(), "mean_error": error.mean()}
            result["diversity"] = {"voters": noun, "n_paired": self._n_paired, **means, "kappa": kappa, "error": error}
        return result
