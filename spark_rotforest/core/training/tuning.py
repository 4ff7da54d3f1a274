"""The pilot: choosing the leaf size, the smoothing and the axes, from deep trees that are scored at many sizes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.smoothing import Ladder
from spark_rotforest.core.learners.members import make_learner
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.rotation.subsets import with_original_axes
from spark_rotforest.core.seeds import Purpose, member_seeds
from spark_rotforest.core.threads import run_all
from spark_rotforest.core.training.holdout import PILOT_ROWS
from spark_rotforest.core.training.plan import Plan
from spark_rotforest.core.training.task_rows import Fold, TaskRows

# The standard errors by which a rung must beat the untuned one, and the original axes must beat their absence.
_RUNG_MARGIN = 0.5
_AXES_MARGIN = 1.0
_MOST_AVERAGED = 30  # trees; squared error minds their scatter less than log loss does

_WILD = 200  # standard deviations
_PILOT_CELLS = 1 << 21
_FEWEST_PILOT_ROWS = 2000
_FIXED_UP_TO = 6  # rows; larger nodes grow with the table


class Rung(NamedTuple):
    leaf_smoothing: float
    min_samples_leaf: int
    min_samples_split: int


_RUNGS = [
    Rung(*each)
    for each in ((0.5, 1, 2), (4, 1, 6), (6, 3, 20), (8, 10, 60), (12, 30, 200), (16, 100, 600), (24, 300, 2000))
]


def _rungs(options: Options, untuned: Options) -> list[Rung]:
    """The untuned settings come first. What the user set is the same in all."""
    plain = Rung(untuned.leaf_smoothing or 0, untuned.min_samples_leaf or 1, untuned.min_samples_split or 2)
    given = ["leaf_smoothing"] if options.leaf_smoothing is not None else []
    if options.min_samples_leaf or options.min_samples_split:
        given += ["min_samples_leaf", "min_samples_split"]
    return list(
        dict.fromkeys([plain, *(rung._replace(**{name: getattr(plain, name) for name in given}) for rung in _RUNGS)])
    )


def choose_settings(
    plan: Plan, rows: TaskRows, rotate: Callable[[EncodedRows, int], Axes], n_threads: int
) -> dict[str, Any]:
    """Values for the options that the user left unset."""
    options, holdout = plan.options, plan.holdout
    assert holdout
    rungs = _rungs(options, options.with_unset(plan.spec.untuned))
    is_open = options.original_axes is None and set(options.bases) != {"none"}
    kinds = [False, True] if is_open else [bool(options.original_axes)]
    if len(rungs) * len(kinds) == 1:
        return {}
    most_rows = min(
        max(_PILOT_CELLS // max(plan.encoder.width, 4 * plan.target.n_outputs), _FEWEST_PILOT_ROWS), PILOT_ROWS
    )
    fold_of, n_trees = rows.folds(most_rows), min(max(holdout.n_members * 3 // 8, 2), holdout.n_members)

    def try_fold(number: int) -> tuple[np.ndarray, np.ndarray, int]:
        fold, first = Fold(*map(_without_wild_targets, fold_of(number))), number * holdout.n_members
        rotations = {tree: rotate(fold.training, tree) for tree in range(first, first + n_trees)}
        losses = [_losses(plan, fold, rotations, rungs, has_originals) for has_originals in kinds]
        return np.array(losses), fold.held.metadata.weights_or_ones, len(fold.training.features)

    losses, weights, sizes = zip(*run_all(try_fold, range(holdout.n_folds), n_threads), strict=True)
    by_kind, shares = np.hstack(losses), np.concatenate(weights).astype(float)
    best = [_clear_winner(each, shares, _RUNG_MARGIN) for each in by_kind]
    kind = _clear_winner(by_kind[range(len(kinds)), :, best].T, shares, _AXES_MARGIN)
    rung = best[kind]
    growth = 1 if options.min_samples_leaf or options.min_samples_split else plan.rows_per_tree / sizes[0]
    chosen = _scaled(rungs[rung], growth)._asdict() | {"original_axes": kinds[kind]}
    return {name: value for name, value in chosen.items() if getattr(options, name) is None}


def _without_wild_targets(rows: EncodedRows) -> EncodedRows:
    """Squared error would answer one mistyped target with leaves so large that every prediction took a part of it."""
    if rows.metadata.values is None:
        return rows
    is_tame = (np.abs(rows.metadata.values) < _WILD).all(axis=1)
    return rows if is_tame.all() or not is_tame.any() else rows.take(np.flatnonzero(is_tame))


def _losses(plan: Plan, fold: Fold, rotations: dict[int, Axes], rungs: list[Rung], has_originals: bool) -> np.ndarray:
    """(held rows, rungs): the squared error that a whole forest would have, which is less than that of a few trees."""
    axes = [with_original_axes(each) if has_originals else each for each in rotations.values()]
    learner, n_trees = make_learner(fold.training, axes[0], plan.target, plan.options), len(axes)
    ladder, seeds = (
        Ladder(*np.array(rungs, float).T.copy()),
        member_seeds(plan.options.random_state, list(rotations), Purpose.GROWTH),
    )
    truth, sums, squares = plan.target.encoded_truth(fold.held.metadata)[:, :, None], 0.0, 0.0
    for own, seed in zip(axes, seeds, strict=True):
        errors = learner.vote_on_ladder(own, seed, ladder, fold.held.features, plan.target.n_outputs) - truth
        sums, squares = sums + errors, squares + np.einsum("ijk,ijk->ik", errors, errors)
    of_mean, of_one = np.einsum("ijk,ijk->ik", sums, sums) / n_trees**2, squares / n_trees
    variance = (of_one - of_mean) * n_trees / max(n_trees - 1, 1)
    return of_mean - variance * (1 / n_trees - 1 / min(plan.options.n_estimators, _MOST_AVERAGED))


def _clear_winner(losses: np.ndarray, weights: np.ndarray, margin: float) -> int:
    """The candidate whose lead over the first is greatest after an allowance for luck."""
    leads, shares = losses[:, :1] - losses, (weights / max(weights.sum(), 1e-300))[:, None]
    means = (shares * leads).sum(axis=0)
    return int(np.argmax(means - margin * np.sqrt(((shares * (leads - means)) ** 2).sum(axis=0))))


def _scaled(rung: Rung, growth: float) -> Rung:
    """For a table that has `growth` times the pilot's rows."""
    if rung.min_samples_split <= _FIXED_UP_TO:
        return rung
    return Rung(rung.leaf_smoothing, *(round(size * growth ** (1 / 3)) for size in rung[1:]))
