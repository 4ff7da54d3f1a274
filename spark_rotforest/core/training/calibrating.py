"""What members say of the rows that they did not see, and the calibration and validation that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass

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


def calibrate_and_validate(
    plan: Plan, reports: Sequence[HeldOutVotes], n_members: int
) -> tuple[Calibration | None, Validation]:
    """`n_members` is the size of the forest, which may be greater than that of the groups that reported."""
    if not sum(len(report.metadata.labels) for report in reports):
        return None, Validation()
    target, options, sizes = plan.target, plan.options, reports[0].n_members
    metadata, votes = (
        join_metadata([each.metadata for each in reports]),
        np.hstack([each.votes for each in reports]) / _UNIT,
    )
    truth, weights = target.true_scores_of(metadata), _in_rows(metadata.weights_or_ones)
    scores, calibration = target.decode(votes.sum(axis=0), sizes.sum()), None
    if options.tune and (target.n_outputs > 1 or not target.is_exclusive):
        smaller = fitted = target.calibration.fit(scores, truth, weights, sizes.sum())
        corrected = fitted.apply(scores)
        if not (target.is_exclusive and _gains_only_by_luck(scores, corrected, truth, weights)):
            # The correction changes about linearly in the inverse of the number of members.
            if reach := max(1 - sizes.sum() / n_members, 0) if sizes.all() else 0:
                halves = np.vstack([target.decode(each, size) for each, size in zip(votes, sizes, strict=True)])
                smaller = target.calibration.fit(
                    halves, np.vstack([truth, truth]), np.tile(weights / 2, 2), sizes.mean()
                )
            scores, calibration = corrected, fitted.beyond(smaller, reach, n_members).within(plan.label_range)  # type: ignore[arg-type]
    if options.holdout == 0:
        return calibration, Validation()
    # Class weights say what the model should favour, and not how often each class occurs.
    weights = _in_rows(weights / plan.class_factors[metadata.labels])
    metrics = METRIC_SUMS[plan.schema.task].of(scores, truth, weights, None).to_dict(target)["metrics"]
    figures = {name: float(f"{value:.7g}") if np.isfinite(value) else None for name, value in metrics.items()}
    by_folds = f"each scored by {sizes.sum():,} extra {plan.spec.member_noun} that did not see it"
    note = "which the model did not learn from" if plan.holdout and plan.holdout.spared_share else by_folds
    return calibration, Validation(figures | {"n_rows": len(truth)}, note, round(weights.sum(), 3))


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
