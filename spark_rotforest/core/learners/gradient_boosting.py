"""One booster of a blend: Newton steps on axes that are redrawn as it goes, until its held-out rows say stop."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import Tree
from spark_rotforest.core.learners.newton import NewtonLoop, StepRules
from spark_rotforest.core.learners.tree import largest_tree_bytes
from spark_rotforest.core.model.packed_trees import Member, leaves_in
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.rotation.focused import FocusedAxes
from spark_rotforest.core.seeds import children
from spark_rotforest.core.targets.base import Target
from spark_rotforest.core.targets.losses import loss_of

_ROUNDS_A_ROTATION = 10
_OVERSHOOT = 1.25  # times the best round, since an average of boosters bears more rounds than one does
_PATIENCE = 20  # further rounds
_TOLERANCE = 0.005  # progress is a fall by this share of the deviance, or of its fall so far if that is less
_FLOOR = 0.002  # of the first deviance, so that a loss that falls toward zero stops too
_SMOOTHING = 5.0
_SMALLEST_SAMPLE = 2048
_DRAW = 6


class Booster(NamedTuple):
    members: list[Member]  # in order; their leaves are steps in the loss's scores
    held_votes: np.ndarray  # (held rows, outputs)

    @property
    def n_rounds(self) -> int:
        return sum(len(member.trees) for member in self.members)


def _tree_options(n_rows: int, options: Options) -> Options:
    """A longer table bears deeper trees, and then needs fewer."""
    depth = 6 + int(np.searchsorted([40_000, 150_000], n_rows))
    return replace(options.with_unset({"max_depth": depth}), leaf_smoothing=0.0)


def largest_booster_bytes(n_rows: int, n_outputs: int, options: Options) -> int:
    return options.n_rounds * largest_tree_bytes(n_rows, n_outputs, _tree_options(n_rows, options))


def boost(
    training: EncodedRows, held: EncodedRows, target: Target, options: Options, seed: np.uint64, deadline: float
) -> Booster:
    loss, n_rows = loss_of(target, options), len(training.features)
    truth, weights, drawer = (
        loss.truth(held.metadata),
        held.metadata.weights_or_ones,
        FocusedAxes(training, options, seed),
    )
    n_drawn = round(min(0.7 * n_rows, _DRAW * n_rows**0.7))
    rules = StepRules(options.learning_rate, len(truth), True, _SMOOTHING, n_drawn, _SMALLEST_SAMPLE)
    loop = NewtonLoop(training, drawer.draw(), loss, _tree_options(n_rows, options), rules)
    loop.start(base := loss.link(np.average(loop.truth, 1, loop.weights.astype(float))), ~seed)
    scores = np.repeat(base.astype(np.float32)[:, None], len(weights), axis=1)

    def deviance() -> float:
        return np.einsum("i,i", loss.deviances(loss.means(scores), truth), weights, dtype=float)

    rounds, best, at_start = [], 0, deviance()
    least = at_start
    for number, (axes, tree) in enumerate(_rounds(loop, drawer, children(seed, np.arange(options.n_rounds)))):
        rounds.append((axes, tree))
        scores += tree.leaf_values.reshape(-1, len(scores)).T.take(leaves_in(tree.splits, axes, held.features), axis=1)
        if (now := deviance()) < least - _TOLERANCE * min(least + _FLOOR * at_start, at_start - least):
            least, best = now, number
        if number <= _OVERSHOOT * best + 2:
            n_kept, kept_scores, kept_training_scores = number + 1, scores.copy(), loop.scores.copy()
        if number > _OVERSHOOT * best + _PATIENCE or time.time() > deadline:
            break
    shift = loss.balance(
        np.hstack([kept_training_scores, kept_scores]),
        np.hstack([loop.truth, truth]),
        np.append(training.metadata.weights_or_ones, weights).astype(float),
    )
    axes, first = rounds[0]
    values = first.leaf_values.reshape(-1, len(scores)) + base + shift
    rounds[0] = axes, first._replace(leaf_values=values.astype(np.float32).ravel())
    members = [_member(list(run)) for _, run in groupby(rounds[:n_kept], lambda pair: id(pair[0]))]
    return Booster(members, np.pad(kept_scores.T + shift, ((0, 0), (loss.first_output, 0))))


def _rounds(loop: NewtonLoop, drawer: FocusedAxes, seeds: np.ndarray) -> Iterator[tuple[Axes, Tree]]:
    for first in range(0, len(seeds), _ROUNDS_A_ROTATION):
        axes, loop.axis_gains[:] = drawer.draw(), 0
        for seed in seeds[first : first + _ROUNDS_A_ROTATION]:
            yield axes, *loop.take_round(axes, seed)  # type: ignore[misc]
        drawer.credit(axes, loop.axis_gains)


def _member(rounds: list[tuple[Axes, Tree]]) -> Member:
    """The rounds of one rotation, which keeps only the axes that they use."""
    axes, trees = rounds[0][0], [tree for _, tree in rounds]
    used = np.unique(np.concatenate([[0], *(tree.splits["axis"] for tree in trees)]))
    for tree in trees:
        tree.splits["axis"] = np.searchsorted(used, tree.splits["axis"])
    return Member(Axes(*(array[used] for array in axes)), [(1.0, tree) for tree in trees])
