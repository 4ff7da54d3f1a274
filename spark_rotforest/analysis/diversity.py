"""The forest's voters one by one: how they agree in pairs, and how quality grows with their number."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from spark_rotforest.analysis.metrics import true_classes
from spark_rotforest.analysis.tallies import Additive, ratio
from spark_rotforest.core.forest import Forest
from spark_rotforest.core.grove import part_of, walk
from spark_rotforest.core.kernels.agreement import add_agreements
from spark_rotforest.core.kernels.score import add_votes
from spark_rotforest.core.target import ClassTarget, NumberTarget, Thresholds, best_classes, carried_labels

MOST_PAIRED = 300
_CURVE_POINTS = 24


@dataclass(frozen=True)
class Pairs(Additive):
    agreements: np.ndarray  # the weight of the rows on which two voters agree, in the lower triangle
    verdicts: np.ndarray  # (voters, classes): the weight that each gives each class
    errors: np.ndarray

    @staticmethod
    def of(verdicts: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> "Pairs":
        """`verdicts` is (voters, rows)."""
        unit, agreements = weights.max(), np.zeros((len(verdicts), len(verdicts)))
        add_agreements(verdicts, (weights / unit).astype(np.float32), agreements)
        said = np.array([np.bincount(each, weights, truth.shape[1]) for each in verdicts])
        return Pairs(agreements * unit, said, (verdicts != true_classes(truth)) @ weights)

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's kappa and mean error. Two voters that only ever name the same class have a kappa of 1."""
        total, pairs = self.verdicts[0].sum(), np.tril_indices(len(self.errors), -1)
        chance = ((self.verdicts / total) @ (self.verdicts / total).T)[pairs]
        kappa = ratio(self.agreements[pairs] / total - chance, (1 - chance) * (chance < 1 - 1e-6), 1.0)
        return kappa, (self.errors[pairs[0]] + self.errors[pairs[1]]) / (2 * total)


@dataclass(frozen=True)
class Voting(Additive):
    pairs: Pairs | None
    stages: np.ndarray  # for each point of the curve, the numerator and denominator of its quality


class Voters:
    """A forest's rotations; or, where one committee is the whole forest, its trees."""

    def __init__(self, forest: Forest, thresholds: Thresholds) -> None:
        self._forest, self._thresholds, target = forest, thresholds, forest.target
        self._by_tree = forest.n_members == 1 and type(target) is ClassTarget
        firsts = np.arange(forest.n_trees + 1) if self._by_tree else np.unique(forest.grove.starts[:, 2], True)[1]
        self._groves = [part_of(forest.grove_for(MOST_PAIRED), *bounds) for bounds in pairwise(firsts)]
        self._counts = np.unique(np.geomspace(1, len(self._groves), _CURVE_POINTS).round().astype(int)).tolist()
        self._n_paired = min(len(self._groves), MOST_PAIRED) if isinstance(target, ClassTarget) else 0

    def poll(self, features: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, Voting]:
        """The forest's scores for a block of rows, and what its voters did on the way."""
        total, votes = np.zeros((2, *truth.shape))
        verdicts, stages = np.empty((self._n_paired, len(truth)), np.int32), []
        for count, grove in enumerate(self._groves, 1):
            votes[:] = 0
            walk(add_votes, features, grove, votes)
            total += votes
            if count <= self._n_paired:
                verdicts[count - 1] = best_classes(votes, None)
            if count in self._counts:
                scores = self._forest.target.decode(total.copy(), count)
                stages.append(self._quality(scores, truth, weights))
        return scores, Voting(Pairs.of(verdicts, truth, weights) if self._n_paired > 1 else None, np.array(stages))

    def _quality(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
        target = self._forest.target
        if isinstance(target, ClassTarget):
            return weights @ truth[np.arange(len(truth)), best_classes(scores, self._thresholds)], weights.sum()
        if isinstance(target, NumberTarget):
            units = target.spreads if target.n_outputs > 1 else 1
            return (weights @ ((scores - truth) / units) ** 2).mean(), weights.sum()
        said = carried_labels(scores, self._thresholds)
        return 2 * (weights @ (said * truth)).sum(), (weights @ (said + truth)).sum()

    def to_dict(self, voting: Voting) -> dict[str, Any]:
        target, quality = self._forest.target, ratio(*voting.stages.T)
        metric = "accuracy" if isinstance(target, ClassTarget) else "micro-F1"
        if isinstance(target, NumberTarget):
            metric, quality = "RMSE" + " of standardised targets" * (target.n_outputs > 1), np.sqrt(quality)
        voters = "trees" if self._by_tree else self._forest.options.members
        result = {"growth": {"voters": voters, "count": self._counts, "metric": metric, "quality": quality}}
        if voting.pairs:
            kappa, error = voting.pairs.points()
            means = {"mean_kappa": kappa.mean(), "mean_error": error.mean()}
            result["diversity"] = {
                "voters": voters,
                "n_paired": self._n_paired,
                **means,
                "kappa": kappa,
                "error": error,
            }
        return result
