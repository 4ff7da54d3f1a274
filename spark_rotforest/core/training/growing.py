"""Step 4: what one task grows. A local fit is one task with several threads."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.kernels.score import add_votes
from spark_rotforest.core.learners.gradient_boosting import Booster, boost
from spark_rotforest.core.model.local_linear import LocalRidge, StoredRows
from spark_rotforest.core.model.packed_trees import Member, blocks, pack, walk
from spark_rotforest.core.rotation.bases import rotation_from_rows
from spark_rotforest.core.rotation.subsets import with_original_axes
from spark_rotforest.core.seeds import Purpose, member_seeds
from spark_rotforest.core.threads import run_all
from spark_rotforest.core.training.calibrating import HeldOutVotes
from spark_rotforest.core.training.holdout import LONG_ROWS, SPARED
from spark_rotforest.core.training.plan import Plan, RowStore
from spark_rotforest.core.training.request import FitRequest
from spark_rotforest.core.training.task_rows import Fold, TaskRows
from spark_rotforest.core.training.tuning import choose_settings

_FOLDS_TIME_SHARE = 0.4  # of a time limit, after which no further fold is started
_BOOSTERS_TIME_SHARE = 0.75  # by which the boosters end

Rotations = Callable[[Sequence[int]], Mapping[int, Axes]]  # of those members whose basis reads covariances


@dataclass(frozen=True)
class Grown:
    """Members by their numbers, and what was found beside them. Those of several tasks or waves add up."""

    members: dict[int, Member] = field(default_factory=dict)
    rows: StoredRows | None = None
    choices: dict[str, Any] = field(default_factory=dict)
    held_out: dict[int, HeldOutVotes] = field(default_factory=dict)  # by fold
    boosters: dict[int, Booster] = field(default_factory=dict)

    def __add__(self, other: "Grown") -> "Grown":
        both = {fold: self.held_out[fold] + other.held_out[fold] for fold in self.held_out.keys() & other.held_out}
        held_out = self.held_out | other.held_out | both
        members, boosters = self.members | other.members, self.boosters | other.boosters
        return Grown(members, self.rows or other.rows, self.choices | other.choices, held_out, boosters)


class Grower:
    """Every task runs the same small pilot, which costs less than a job to share its result would."""

    def __init__(self, plan: Plan, request: FitRequest, store: RowStore, rotations: Rotations, n_threads: int) -> None:
        self._plan, self._request, self._rotations, self._n_threads = plan, request, rotations, n_threads
        self._rows, self._choices, holdout = TaskRows(plan, store), dict(request.choices or {}), plan.holdout
        self._solved = dict(rotations(range(holdout.n_folds * holdout.n_members))) if holdout else {}
        if holdout and plan.options.tune and not plan.spec.has_committees:
            self._choices = choose_settings(plan, self._rows, self._rotate, n_threads)
        self._options = plan.options.with_unset(self._choices).with_unset(plan.spec.untuned)

    def grow(self, task: int = 0, n_tasks: int = 1) -> Grown:
        """This task's share of the members and of the folds."""
        grown, holdout = Grown(choices=self._choices), self._plan.holdout
        if holdout and not holdout.spared_share and (folds := range(holdout.n_folds)[n_tasks - 1 - task :: n_tasks]):
            grown = sum(run_all(partial(self._try_fold, self._rows.folds(LONG_ROWS)), folds, self._n_threads), grown)
        grown += self._grow_boosters(task, n_tasks)
        numbers = self._request.numbers_for(self._plan.n_rows)[task::n_tasks]
        return grown + grow_in_time(self._request, numbers, self._grow_wave, self._n_threads)

    def _grow_boosters(self, task: int, n_tasks: int) -> Grown:
        """A booster runs beside the tree of its number, whose sample it takes if the table is past the row budget."""
        plan, holdout, options, rows = self._plan, self._plan.holdout, self._plan.options, self._rows
        every = range(holdout.n_boosters if holdout else 0)
        if not holdout or not (numbers := [each for each in every if each % options.n_estimators % n_tasks == task]):
            return Grown()
        fold_of = None if holdout.spared_share else rows.folds(LONG_ROWS)
        end = self._request.started + _BOOSTERS_TIME_SHARE * (options.time_limit or np.inf)

        def grow(index: int) -> Booster:
            number, turns_left = numbers[index], -(-(len(numbers) - index) // self._n_threads)
            if fold_of:
                fold = fold_of(holdout.fold_of_booster(number))
            else:
                assert rows.spared
                fold = Fold(rows.shared or rows.of_member(number % options.n_estimators), rows.spared)
            seed = member_seeds(options.random_state, [number], Purpose.BOOSTING)[0]
            return boost(*fold, plan.target, options, seed, time.time() + (end - time.time()) / turns_left)

        return Grown(boosters=dict(zip(numbers, run_all(grow, range(len(numbers)), self._n_threads), strict=True)))

    def _rotate(self, rows: EncodedRows, number: int) -> Axes:
        return self._solved.get(number) or rotation_from_rows(rows, self._plan.target, self._plan.options, number)

    def _axes(self, rows: EncodedRows, number: int) -> Axes:
        axes = self._rotate(rows, number)
        return with_original_axes(axes) if self._options.original_axes else axes

    def _grow_wave(self, numbers: range) -> Grown:
        plan, shared, spared, local = self._plan, self._rows.shared, self._rows.spared, threading.local()
        self._solved |= self._rotations([number for number in numbers if number not in self._solved])
        seeds = member_seeds(plan.options.random_state, numbers, Purpose.GROWTH)

        def grow_member(index: int) -> Member:
            rows = shared or self._rows.of_member(numbers[index])
            axes = self._axes(rows, numbers[index])
            trainer = getattr(local, "trainer", None) or plan.trainer(rows, axes, plan.target, self._options)
            local.trainer = trainer if shared else None
            return trainer.train(axes, seeds[index])

        members = dict(zip(numbers, run_all(grow_member, range(len(numbers)), self._n_threads), strict=True))
        grown = Grown(members, StoredRows.of(shared) if shared and plan.spec.stores_rows and 0 in members else None)
        if spared:  # one at a time, so that the sums do not depend on how members are shared among tasks
            reports = (self._report([member], number % 2, spared, spared) for number, member in members.items())
            grown += Grown(held_out={SPARED: reduce(add, reports)})
        return grown

    def _try_fold(self, fold_of: Callable[[int], Fold], number: int) -> Grown:
        plan, request, holdout = self._plan, self._request, self._plan.holdout
        assert holdout
        if number and time.time() > request.started + _FOLDS_TIME_SHARE * (plan.options.time_limit or np.inf):
            return Grown()
        (training, held), numbers = fold_of(number), range(number * holdout.n_members, (number + 1) * holdout.n_members)
        axes = [self._axes(training, each) for each in numbers]
        trainer = plan.trainer(training, axes[0], plan.target, self._options)
        members = list(map(trainer.train, axes, member_seeds(plan.options.random_state, numbers, Purpose.GROWTH)))
        reports = (self._report(members[group::2], group, training, held) for group in range(min(len(members), 2)))
        return Grown(held_out={number: reduce(add, reports)})

    def _report(self, members: list[Member], group: int, training: EncodedRows, held: EncodedRows) -> HeldOutVotes:
        packed, votes = pack(members), np.zeros((len(held.features), self._plan.target.n_outputs))
        if self._plan.spec.stores_rows:
            ridge = LocalRidge(StoredRows.of(training), packed, self._options.ridge_penalty)
            votes += ridge.intercepts(held.features) * len(members)
        else:
            for rows in blocks(*held.features.shape):
                walk(add_votes, held.features[rows], packed, votes[rows])
        return HeldOutVotes.of(votes, len(members), group, held.metadata)


def grow_in_time(request: FitRequest, numbers: range, grow: Callable[[range], Grown], n_workers: int) -> Grown:
    """Under a time limit, grow in waves, each sized by the pace of the last."""
    if not request.options.time_limit:
        return grow(numbers)
    grown = Grown()
    size, deadline, quickest = n_workers, request.started + request.options.time_limit, np.inf
    while wave := numbers[len(grown.members) :][:size]:
        start = time.time()
        grown += grow(wave)
        took, left = max(time.time() - start, 1e-6), deadline - time.time()
        quickest = min(quickest, took)  # at least the fixed cost of a wave
        # The cap keeps one lucky timing from committing the whole budget.
        size = n_workers * int(min(0.9 * left / took, 16) * size / n_workers) if left > quickest else 0
    return grown
