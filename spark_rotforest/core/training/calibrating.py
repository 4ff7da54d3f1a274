"""What members say of the rows that they did not see, and the calibration and validation that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spark_rotforest.core.data.rows import RowMetadata, join_metadata
from spark_rotforest.core.metrics.sums import METRIC_SUMS
from spark_rotforest.core.model.validation import Validation
from spark_rotforest.core.targets.calibration import Calibration
from spark_rotforest.core.training.plan import Plan

_UNIT = 2.0**30  # of a vote. Whole numbers add up the same, however members are shared among tasks.
_LARGEST_VOTE = 2.0**20
_LUCKY_GAIN = 3.0  # in log likelihood; two needless parameters gain this much one time in twenty


@dataclass(frozen=True)
class HeldOutVotes:
    """Of one set of rows. Two groups of members are kept apart, which shows what more members would change."""

    metadata: RowMetadata
    votes: np.ndarray  # int64 (2, rows, outputs)
    n_members: np.ndarray  # in each group

    @staticmethod
    def of(votes: np.ndarray, n_members: int, group: int, metadata: RowMetadata) -> "HeldOutVotes":
        both = np.zeros((2, *votes.shape), np.int64)
        both[group] = np.rint(votes.clip(-_LARGEST_VOTE, _LARGEST_VOTE) * _UNIT)
        return HeldOutVotes(metadata._replace(levels=None), both, np.eye(2, dtype=int)[group] * n_members)

    def __add__(self, other: "HeldOutVotes") -> "HeldOutVotes":
        return HeldOutVotes(self.metadata, self.votes + other.votes, self.n_members + other.n_members)


class HeldOutScores(NamedTuple):
    scores: np.ndarray  # (rows, outputs), as is the truth
    truth: np.ndarray
    weights: np.ndarray
    labels: np.ndarray


def calibrate(plan: Plan, reports: Sequence[HeldOutVotes], n_members: int) -> tuple[Calibration | None, HeldOutScores]:
    """`n_members` is the size of the forest, which may be greater than that of the groups that reported."""
    target, sizes, metadata = plan.target, reports[0].n_members, join_metadata([each.metadata for each in reports])
    votes = np.hstack([each.votes for each in reports]) / _UNIT
    truth, weights = target.true_scores_of(metadata), _in_rows(metadata.weights_or_ones)
    held = HeldOutScores(target.decode(votes.sum(axis=0), sizes.sum()), truth, weights, metadata.labels)
    trees_each = plan.options.n_rounds if plan.spec.has_committees else 1
    fitted, held = correct(plan, held, int(sizes.sum()) * trees_each)
    # The correction changes about linearly in the inverse of the number of members.
    if fitted and sizes.all() and (reach := 1 - sizes.sum() / n_members) > 0:
        halves = np.vstack([target.decode(each, size) for each, size in zip(votes, sizes, strict=True)])
        both = np.vstack([truth, truth]), np.tile(weights / 2, 2)
        smaller = target.calibration.fit(halves, *both, sizes.mean() * trees_each)
        farther = fitted.beyond(smaller, reach, n_members * trees_each)  # type: ignore[arg-type]
        fitted = fitted if target.is_swayed(held.scores, farther.apply(held.scores)) else farther
    return fitted, held


def correct(plan: Plan, held: HeldOutScores, n_voters: int) -> tuple[Calibration | None, HeldOutScores]:
    """The calibration of these scores, if they need one; and the scores after it."""
    target, (scores, truth, weights, _) = plan.target, held
    if not plan.options.tune or (target.is_exclusive and target.n_outputs == 1):
        return None, held
    fitted: Any = target.calibration.fit(scores, truth, weights, n_voters)
    fitted = fitted.beyond(fitted, 0, n_voters).within(plan.label_range)
    corrected = fitted.apply(scores)
    if target.is_swayed(scores, corrected) or (
        target.is_exclusive and _gains_only_by_luck(scores, corrected, truth, weights)
    ):
        return None, held
    return fitted, held._replace(scores=corrected)


def validate(plan: Plan, held: HeldOutScores, voters: str) -> Validation:
    """`voters` says what scored a row of a fold."""
    if plan.options.holdout == 0:
        return Validation()
    # Class weights say what the model should favour, and not how often each class occurs.
    weights = _in_rows(held.weights / plan.class_factors[held.labels])
    with np.errstate(over="ignore", invalid="ignore"):  # the squares of vast targets have no figure
        metrics = (
            METRIC_SUMS[plan.schema.task].of(held.scores, held.truth, weights, None).to_dict(plan.target)["metrics"]
        )
    figures = {name: float(f"{value:.7g}") if np.isfinite(value) else None for name, value in metrics.items()}
    is_spared = plan.holdout and plan.holdout.spared_share
    note = "which the model did not learn from" if is_spared else f"each scored by {voters} that did not see it"
    return Validation(figures | {"n_rows": len(weights)}, note, round(weights.sum(), 3))


def _gains_only_by_luck(chances: np.ndarray, corrected: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> bool:
    """Probabilities that are true already would only take on the held-out rows' noise. One of zero is never true."""
    if chances.min() <= 0:
        return False
    before, after = (-weights @ np.log(np.einsum("ij,ij->i", each, truth)) for each in (chances, corrected))
    return bool(before - after < min(_LUCKY_GAIN, 0.01 * before))


def _in_rows(weights: np.ndarray) -> np.ndarray:
    """Scaled to sum to the number of equally heavy rows that would tell as much."""
    weights = weights / float(weights.max())
    return weights.astype(float) * (weights.sum(dtype=float) / np.square(weights, dtype=float).sum())
