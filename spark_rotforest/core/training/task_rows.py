"""The rows of one task, as its members and its folds take them."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spark_rotforest.core.data.rows import EncodedRows, RowMetadata, join_metadata
from spark_rotforest.core.training.plan import Plan, RowStore

_MOST_COPIES = 10  # of the average row, for copies to be taken as duplicates


class Fold(NamedTuple):
    training: EncodedRows
    held: EncodedRows


class _Selection(NamedTuple):
    """Some of a store's rows, in canonical order."""

    indices: np.ndarray | slice
    metadata: RowMetadata
    ranks: np.ndarray  # ascending from 0; copies of a row share one if they must not be parted

    def take(self, rows: np.ndarray) -> "_Selection":
        indices = rows if isinstance(self.indices, slice) else self.indices[rows]
        ranks = self.ranks[rows]
        return _Selection(indices, self.metadata.take(rows), np.cumsum(np.diff(ranks, prepend=ranks[:1]) > 0))


class TaskRows:
    """Threads may read it at once."""

    def __init__(self, plan: Plan, store: RowStore) -> None:
        self._plan, self._store, self._statistics, self.spared = plan, store, plan.statistics, None
        self._common = self._gather() if plan.holdout or not plan.sampler else None
        if self._common and (holdout := plan.holdout):
            ranks, metadata = self._common.ranks, self._common.metadata
            positions = holdout.scatter(metadata.hashes) if plan.sampler else holdout.spread(ranks)
            self._sample = self._common.take(np.flatnonzero(holdout.is_sampled(positions)))
            if (is_spared := holdout.is_spared(positions, metadata.labels)).any():
                self.spared = self._read(self._common.take(np.flatnonzero(is_spared)))
                self._statistics = plan.statistics.hold_out(self.spared)
                self._common = self._common.take(np.flatnonzero(~is_spared))

    @cached_property
    def shared(self) -> EncodedRows | None:
        """The rows of every member, unless each takes its own sample."""
        return None if self._plan.sampler and not self._plan.sampler.is_shared else self.of_member(0)

    def of_member(self, number: int) -> EncodedRows:
        sampler, holdout, selection = self._plan.sampler, self._plan.holdout, self._common
        if sampler:
            indices, metadata = sampler.pick(self._store.metadata(), number)
            selection = _Selection(indices, metadata, np.arange(len(indices)))
            if holdout and self.spared:
                selection = selection.take(
                    np.flatnonzero(~holdout.is_spared(holdout.scatter(metadata.hashes), metadata.labels))
                )
        assert selection
        self._statistics.fill_out_of_fold(rows := self._read(selection), selection.ranks)
        return rows._replace(metadata=sampler.corrected(rows.metadata)) if sampler else rows

    def folds(self, most_rows: int) -> Callable[[int], Fold]:
        """Each fold of the sample, or of a part of it."""
        holdout, sample = self._plan.holdout, self._sample
        assert holdout
        if len(sample.ranks) > most_rows:
            sample = sample.take(np.flatnonzero(holdout.spread(sample.ranks) < most_rows / len(sample.ranks)))
        rows = self._read(sample)

        def fold(number: int) -> Fold:
            learnt, scored = holdout.fold(number, sample.ranks, rows.metadata.labels)
            training, held = rows.take(learnt), rows.take(scored)
            self._statistics.hold_out(held).fill_out_of_fold(training, sample.ranks[learnt])
            return Fold(training, held)

        return fold

    def _read(self, selection: _Selection) -> EncodedRows:
        return EncodedRows(self._store.features(selection.indices), selection.metadata)

    def _gather(self) -> _Selection:
        """The rows that every task has: all, or past the row budget, those that are spared or sampled."""
        plan, holdout = self._plan, self._plan.holdout
        if plan.sampler and holdout:
            indices, pieces, at = [], [], 0
            for piece in self._store.metadata():
                rows = np.flatnonzero(holdout.scatter(piece.hashes) < holdout.spared_share + holdout.sample_share)
                indices.append(rows + at)
                pieces.append(piece.take(rows))
                at += len(piece.labels)
            order = (metadata := join_metadata(pieces)).order()
            return _Selection(np.concatenate(indices)[order], metadata.take(order), np.arange(len(metadata.labels)))
        metadata = join_metadata(list(self._store.metadata()))
        metadata = metadata.take(order := metadata.order())
        ranks = np.arange(len(metadata.labels), dtype=np.uint32)
        if plan.copies_are_duplicates:
            distinct = np.cumsum(np.diff(metadata.hashes, prepend=metadata.hashes[:1]) != 0, dtype=np.uint32)
            ranks = distinct if len(ranks) <= _MOST_COPIES * int(distinct[-1]) else ranks
        return _Selection(order, metadata, ranks)
