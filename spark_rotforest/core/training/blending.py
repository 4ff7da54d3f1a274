"""Weighing a blend's forest against its boosters on held-out rows, and making one model of both."""

from collections.abc import Mapping, Sequence

import numpy as np

from spark_rotforest.core.learners.gradient_boosting import Booster
from spark_rotforest.core.model.blend import Blend
from spark_rotforest.core.model.packed_trees import Member
from spark_rotforest.core.targets.losses import loss_of
from spark_rotforest.core.training.calibrating import HeldOutScores, correct
from spark_rotforest.core.training.plan import Plan

# A part whose share would be under a tenth is not worth scoring.
_SHARES = np.array([0, *range(2, 19), 20]) / 20
_PRIOR = 20.0  # on the squared distance from equal shares, in log likelihood
_COUNTLESS = 10**6  # voters, for a calibration that needs no floor


def fit_blend(
    plan: Plan, held: HeldOutScores, folds: Sequence[int], boosters: Mapping[int, Booster]
) -> tuple[Blend, HeldOutScores]:
    """`held` has the forest's scores for the rows of these folds, in turn."""
    assert plan.holdout
    loss, numbers, fold_of = loss_of(plan.target, plan.options), sorted(boosters), plan.holdout.fold_of_booster
    by_fold = ([boosters[number].held_votes for number in numbers if fold_of(number) == fold] for fold in folds)
    votes = np.vstack([np.mean(each, axis=0) for each in by_fold])
    mixes = [loss.mix(held.scores, votes, share) for share in _SHARES]
    merits = loss.log_likelihoods(mixes, held.truth, held.weights) - _PRIOR * (_SHARES - 0.5) ** 2
    best = np.argmax(np.where([plan.target.is_swayed(held.scores, each) for each in mixes], -np.inf, merits))
    share, calibration = float(_SHARES[best]), None
    if share:
        held = held._replace(scores=mixes[best])
    if share and plan.options.loss == "squared_error":  # a stretch would undo what the other losses get right
        calibration, held = correct(plan, held, _COUNTLESS)
    return Blend(share, tuple(boosters[number].n_rounds for number in numbers), calibration), held


def blended_members(
    blend: Blend, trees: list[Member], boosters: Mapping[int, Booster], n_outputs: int
) -> tuple[list[Member], np.ndarray]:
    """The members of the parts that have weight, and their say in the forest.

    They are interleaved, so that the first few are a smaller blend.
    """
    parts = [(1.0, trees)] if blend.share < 1 else []
    for number in sorted(boosters) if blend.share else ():
        parts.append((0.0, [_as_booster(each, 1 / len(boosters), n_outputs) for each in boosters[number].members]))
    placed = [(at / len(part), say, member) for say, part in parts for at, member in enumerate(part)]
    _, says, members = zip(*sorted(placed, key=lambda entry: entry[0]), strict=True)
    return list(members), np.array(says)


def _as_booster(member: Member, weight: float, n_outputs: int) -> Member:
    trees = [(weight, tree._replace(leaf_outputs=tree.leaf_outputs + n_outputs)) for _, tree in member.trees]
    return member._replace(trees=trees)
