"""Growing a plan's members and making a forest of them. Spark brings its own way to grow; `fit_forest` uses threads."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from spark_rotforest.core.data.batch import Batch, make_batch
from spark_rotforest.core.data.labels import Labels
from spark_rotforest.core.data.rows import RowMetadata
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.errors import log
from spark_rotforest.core.model.forest import Forest, Provenance, SharedParts
from spark_rotforest.core.model.packed_trees import pack
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.summary import summarise
from spark_rotforest.core.preprocessing.weights import weigh_classes
from spark_rotforest.core.rotation.bases import rotations_from_moments
from spark_rotforest.core.targets.base import Target
from spark_rotforest.core.training.plan import Grown, Plan
from spark_rotforest.core.training.planning import make_plan
from spark_rotforest.core.training.sampling import SamplingKeys


@dataclass(frozen=True)
class FitRequest:
    """Which members to grow. A member's number is all that its randomness takes from the others."""

    options: Options
    numbers: range
    earlier: Target | None = None  # of the forest that they will join
    full_batch: int = 1  # with fewer rows than this, fewer members grow
    started: float = field(default_factory=time.time)  # the time limit counts from here, on every machine

    def make_batch(self, table: Table, labels: Labels, weights: np.ndarray | None) -> Batch:
        labels = self.earlier.respelt(labels) if self.earlier and self.options.match_levels else labels
        return make_batch(table, labels, weigh_classes(labels, weights, self.options))

    def numbers_for(self, n_rows: int) -> range:
        return self.numbers[: -(-len(self.numbers) * n_rows // self.full_batch)]


def build_forest(plan: Plan, request: FitRequest, grown: Grown) -> Forest:
    """Under a time limit some members are missing. The forest ends before the first, as a plain smaller one would."""
    options, numbers = plan.options, request.numbers_for(plan.n_rows)
    members = [grown.members[number] for number in takewhile(grown.members.__contains__, numbers)]
    if len(members) < len(numbers):
        log.info(f"the time limit allowed {len(members):,} of {len(numbers):,}")
    n_capped = sum(member.n_capped for member in members)
    provenance = Provenance(
        plan.n_rows, plan.rows_per_tree, n_capped, request.numbers.start + len(members), 0, plan.n_rows
    )
    # A default budget that binds is news; a limit that the user set is not.
    is_news = plan.sampler and not options.max_rows_per_tree and options.max_stored_rows == Options.max_stored_rows
    log.log(logging.WARNING if is_news else logging.INFO, provenance.rows_note)
    if n_capped:
        log.log(logging.INFO if options.max_leaf_nodes else logging.WARNING, provenance.leaves_note)
    shared = SharedParts(np.ones(len(members)), np.full(len(members), plan.rows_per_tree), grown.rows)
    return Forest(options, plan.schema, plan.target, plan.encoder, pack(members), provenance, shared)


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


class _BatchStore:
    """A local table, whose rows are encoded when a tree needs them."""

    def __init__(self, batch: Batch, plan: Plan) -> None:
        self._batch, self._encoder, self._metadata = batch, plan.encoder, plan.metadata(batch).take(batch.order)
        if plan.sampler:
            self._metadata = SamplingKeys(0).draw(self._metadata)

    def metadata(self) -> Iterator[RowMetadata]:
        yield self._metadata

    def features(self, indices: np.ndarray | slice) -> np.ndarray:
        return self._encoder.encode(self._batch.table, self._batch.order[indices])


def fit_forest(batch: Batch, schema: Schema, request: FitRequest, n_threads: int = 1) -> Forest:
    plan = make_plan(summarise(batch, schema), schema, request.options, request.earlier)
    store = _BatchStore(batch, plan)

    def grow(numbers: range) -> Grown:
        if moments := plan.zero_moments(numbers):
            plan.add_moments(batch, moments)
        return plan.grow(store, rotations_from_moments(moments, plan.options), numbers, n_threads)

    return build_forest(plan, request, grow_in_time(request, request.numbers_for(plan.n_rows), grow, n_threads))
