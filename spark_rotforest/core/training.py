"""Growing a plan's members and making a forest of them. Spark brings its own way to grow; `fit_forest` uses threads."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from spark_rotforest.core.batch import Batch
from spark_rotforest.core.forest import Forest, Provenance
from spark_rotforest.core.grove import Member, plant
from spark_rotforest.core.local_linear import LocalLinearForest
from spark_rotforest.core.options import Options
from spark_rotforest.core.plan import Plan
from spark_rotforest.core.planning import make_plan
from spark_rotforest.core.rows import Keys
from spark_rotforest.core.sampling import Lottery
from spark_rotforest.core.schema import Schema
from spark_rotforest.core.summary import summarise
from spark_rotforest.core.target import Target

log = logging.getLogger("spark_rotforest")


@dataclass(frozen=True)
class Order:
    """Which members to grow. A member's number is all that its randomness takes from the others."""

    options: Options
    numbers: range
    earlier: Target | None = None  # of the forest that they will join
    started: float = field(default_factory=time.monotonic)  # the time limit counts from here


def build_forest(plan: Plan, order: Order, grow: Callable[[range], list[Member]], n_workers: int) -> Forest:
    options = plan.options
    members = _grow_in_time(order, grow, n_workers) if options.time_limit else grow(order.numbers)
    n_capped = sum(member.n_capped for member in members)
    provenance = Provenance(plan.n_rows, plan.rows_per_tree, n_capped, order.numbers.start + len(members))
    # A default budget that binds is news; a limit that the user set is not.
    is_news = plan.sampler and not options.max_rows_per_tree and options.max_stored_rows == Options.max_stored_rows
    log.log(logging.WARNING if is_news else logging.INFO, provenance.rows_note)
    if n_capped:
        log.log(logging.INFO if options.max_leaf_nodes else logging.WARNING, provenance.leaves_note)
    parts = options, plan.schema, plan.target, plan.encoder, plant(members), provenance
    if members[0].rows is None:
        return Forest(*parts)
    features, (_, _, weights, values) = members[0].rows
    assert values is not None
    return LocalLinearForest(*parts, features, values, np.ones(len(values), "f4") if weights is None else weights)


def _grow_in_time(order: Order, grow: Callable[[range], list[Member]], n_workers: int) -> list[Member]:
    """Grow in waves, each sized by the pace of the last, so that the result is a plain forest of fewer members."""
    members: list[Member] = []
    size, deadline, quickest = n_workers, order.started + (order.options.time_limit or 0), np.inf
    while wave := order.numbers[len(members) :][:size]:
        start = time.monotonic()
        members += grow(wave)
        took, left = max(time.monotonic() - start, 1e-6), deadline - time.monotonic()
        quickest = min(quickest, took)  # at least the fixed cost of a wave
        # The cap keeps one lucky timing from committing the whole budget.
        size = n_workers * int(min(0.9 * left / took, 16) * size / n_workers) if left > quickest else 0
    if len(members) < len(order.numbers):
        log.info(f"the time limit allowed {len(members):,} of {len(order.numbers):,}")
    return members


class _BatchStore:
    """A local table, whose rows are encoded when a tree needs them."""

    def __init__(self, batch: Batch, plan: Plan) -> None:
        self._batch, self._encoder, self._keys = batch, plan.encoder, plan.keys(batch).take(batch.order)
        if plan.sampler:
            self._keys = Lottery(0).draw(self._keys)

    def keys(self) -> Iterator[Keys]:
        yield self._keys

    def features(self, places: np.ndarray | slice) -> np.ndarray:
        return self._encoder.encode(self._batch.table, self._batch.order[places])


def fit_forest(batch: Batch, schema: Schema, order: Order, n_threads: int = 1) -> Forest:
    plan = make_plan(summarise(batch, schema), schema, order.options, order.earlier)
    store = _BatchStore(batch, plan)

    def grow(numbers: range) -> list[Member]:
        if moments := plan.zero_moments(numbers):
            plan.add_moments(batch, moments)
        return plan.grow(store, moments.rotations() if moments else {}, numbers, n_threads)

    return build_forest(plan, order, grow, n_threads)
