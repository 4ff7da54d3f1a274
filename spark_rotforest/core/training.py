"""The steps of training, as pure functions. Spark spreads them over executors; `fit_forest` runs them on threads."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from spark_rotforest.core import covariance
from spark_rotforest.core.batch import Batch
from spark_rotforest.core.encoder import Encoder, fit_encoder
from spark_rotforest.core.errors import InputError
from spark_rotforest.core.forest import Forest, Member, Provenance, plant
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.limits import check_rotations
from spark_rotforest.core.options import Options
from spark_rotforest.core.rotation import draw_subsets, solve_rotations
from spark_rotforest.core.rows import EncodedRows, Keys, join_keys
from spark_rotforest.core.sampling import Lottery, Sampler, choose_sampler, row_budget
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.seeds import Purpose, member_seeds
from spark_rotforest.core.summary import Summary, summarise
from spark_rotforest.core.target import ClassTarget, check_classes
from spark_rotforest.core.threads import run_all
from spark_rotforest.core.tree import TreeLearner
from spark_rotforest.core.weights import Weighting, choose_weighting

log = logging.getLogger("spark_rotforest")

_BLOCK_CELLS = 1 << 22

# The member-trainer seam: one rotation and a seed to weighted trees.
MemberTrainer = Callable[[TreeLearner, Axes, np.uint64], Member]


def one_tree(learner: TreeLearner, axes: Axes, seed: np.uint64) -> Member:
    tree, is_capped = learner.fit(axes, seed)
    return Member(axes, [(1.0, tree)], int(is_capped))


class RowStore(Protocol):
    """Where trees get their rows. Threads may read it at once."""

    def keys(self) -> Iterator[Keys]:
        """All the rows' keys, in pieces; with lots for hashes, if trees take samples."""

    def features(self, places: np.ndarray) -> np.ndarray:
        """The encoded features of the rows at these places."""


@dataclass(frozen=True)
class Plan:
    """What the summary fixes for the whole table."""

    options: Options
    schema: Schema
    target: ClassTarget
    encoder: Encoder
    pool: covariance.Pool
    n_rows: int
    weighting: Weighting
    sampler: Sampler | None

    @property
    def rows_per_tree(self) -> int:
        return int(self.sampler.quotas.sum()) if self.sampler else self.n_rows

    def keys(self, batch: Batch) -> Keys:
        labels = self.target.encode(batch.classes, batch.labels)
        return Keys(labels, batch.hashes, self.weighting.apply(labels, batch.weights))

    def blocks(self, places: np.ndarray) -> Iterator[np.ndarray]:
        """Rows in groups small enough to encode at once, however wide or sparse the table."""
        step = max(_BLOCK_CELLS // self.encoder.width, 1)
        return (places[start : start + step] for start in range(0, len(places), step))

    def add_moments(self, batch: Batch, moments: covariance.Moments) -> None:
        keys = self.keys(batch)
        pooled = np.flatnonzero(self.pool.holds(keys))
        for rows in self.blocks(pooled[np.argsort(keys.labels[pooled], kind="stable")]):
            moments.add(EncodedRows(self.encoder.encode(batch.table, rows), keys.take(rows)), self.pool)

    def zero_moments(self) -> covariance.Moments:
        return covariance.Moments(draw_subsets(self.encoder.width, self.options), self.encoder.width, self.options)

    def rotations(self, moments: covariance.Moments) -> list[Axes]:
        return solve_rotations(moments.subsets, moments.covariances())

    def grow(
        self,
        store: RowStore,
        rotations: Sequence[Axes],
        numbers: Sequence[int],
        n_threads: int,
        train: MemberTrainer = one_tree,
    ) -> list[Member]:
        """The members with the given numbers."""
        seeds, local = member_seeds(self.options.random_state, len(rotations), Purpose.GROWTH), threading.local()
        everything = None if self.sampler else self._rows(store, 0)

        def grow_member(number: int) -> Member:
            axes = rotations[number]
            if everything is None:
                return train(TreeLearner(self._rows(store, number), axes, self.options), axes, seeds[number])
            if not hasattr(local, "learner"):
                local.learner = TreeLearner(everything, axes, self.options)
            return train(local.learner, axes, seeds[number])

        return run_all(grow_member, numbers, n_threads)

    def _rows(self, store: RowStore, number: int) -> EncodedRows:
        if self.sampler:
            places, keys = self.sampler.pick(store.keys(), number)
        else:
            keys = join_keys(list(store.keys()))
            keys = keys.take(places := keys.order())
        return EncodedRows(store.features(places), keys)

    def assemble(self, members: Sequence[Member]) -> Forest:
        provenance = Provenance(self.n_rows, self.rows_per_tree, sum(member.n_capped for member in members))
        # A default budget that binds is news; a limit that the user set is not.
        is_news = self.sampler and not self.options.max_rows_per_tree
        log.log(logging.WARNING if is_news else logging.INFO, provenance.rows_note)
        if provenance.n_capped:
            log.log(logging.INFO if self.options.max_leaf_nodes else logging.WARNING, provenance.leaves_note)
        return Forest(self.options, self.schema, self.target, self.encoder, plant(members), provenance)


def make_plan(summary: Summary, schema: Schema, options: Options) -> Plan:
    if not summary.n_rows:
        raise InputError("Every row has a weight of zero, so there is nothing to learn from. Check the weights.")
    target = ClassTarget(tuple(sorted(summary.classes)))
    check_classes(target.classes, f"The label {schema.label!r}")
    classes = [summary.classes[label] for label in target.classes]
    weighting = choose_weighting(classes, options.class_weight == "balanced")
    encoder, schema = fit_encoder(summary, schema, options.max_categories)
    check_rotations(encoder.width, options)
    sampler = choose_sampler(np.array([entry.n_rows for entry in classes]), row_budget(options, encoder.width), options)
    pool = covariance.choose_pool(classes, weighting.heaviest)
    return Plan(options, schema, target, encoder, pool, summary.n_rows, weighting, sampler)


class _BatchStore:
    """A local table, whose rows are encoded when a tree needs them."""

    def __init__(self, batch: Batch, plan: Plan) -> None:
        self._batch, self._encoder, self._keys = batch, plan.encoder, plan.keys(batch).take(batch.order)
        if plan.sampler:
            self._keys = Lottery(0).draw(self._keys)

    def keys(self) -> Iterator[Keys]:
        yield self._keys

    def features(self, places: np.ndarray) -> np.ndarray:
        return self._encoder.encode(self._batch.table, self._batch.order[places])


def fit_forest(batch: Batch, schema: Schema, options: Options, n_threads: int = 1) -> Forest:
    plan = make_plan(summarise(batch, schema), schema, options)
    moments = plan.zero_moments()
    plan.add_moments(batch, moments)
    members = plan.grow(_BatchStore(batch, plan), plan.rotations(moments), range(options.n_estimators), n_threads)
    return plan.assemble(members)
