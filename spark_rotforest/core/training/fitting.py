"""Making a forest of what tasks grew; and a whole fit of a local table, on threads."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from spark_rotforest.core.data.batch import Batch
from spark_rotforest.core.data.rows import RowMetadata
from spark_rotforest.core.data.schema import Schema
from spark_rotforest.core.errors import log
from spark_rotforest.core.kernels.project import Axes
from spark_rotforest.core.model.blend import Blend
from spark_rotforest.core.model.forest import Forest, Provenance, SharedParts
from spark_rotforest.core.model.packed_trees import pack
from spark_rotforest.core.model.validation import Validation
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.summary import summarise
from spark_rotforest.core.rotation.bases import rotations_from_moments
from spark_rotforest.core.targets.calibration import Calibration
from spark_rotforest.core.targets.labelling import Labelling
from spark_rotforest.core.training.blending import blended_members, fit_blend
from spark_rotforest.core.training.calibrating import calibrate, validate
from spark_rotforest.core.training.growing import Grower, Grown
from spark_rotforest.core.training.holdout import SPARED
from spark_rotforest.core.training.plan import Plan
from spark_rotforest.core.training.planning import make_plan
from spark_rotforest.core.training.request import FitRequest
from spark_rotforest.core.training.sampling import SamplingKeys


def build_forest(plan: Plan, request: FitRequest, grown: Grown) -> Forest:
    """Under a time limit some members are missing. The forest ends before the first, as a plain smaller one would."""
    options, numbers = plan.options, request.numbers_for(plan.n_rows)
    members = [grown.members[number] for number in takewhile(grown.members.__contains__, numbers)]
    if len(members) < len(numbers):
        log.info(f"the time limit allowed {len(members):,} of {len(numbers):,}")
    n_capped = sum(member.n_capped for member in members)
    n_spared = len(grown.held_out[SPARED].metadata.labels) if SPARED in grown.held_out else 0
    rows_per_tree = round(plan.rows_per_tree * (1 - n_spared / plan.n_rows))
    n_grown = request.numbers.start + len(members)
    provenance = Provenance(plan.n_rows, rows_per_tree, n_capped, n_grown, 0, plan.n_rows, n_spared)
    # A default budget that binds is news; a limit that the user set is not.
    is_news = plan.sampler and not options.max_rows_per_tree and options.max_stored_rows == Options.max_stored_rows
    log.log(logging.WARNING if is_news else logging.INFO, provenance.rows_note)
    if n_capped:
        log.log(logging.INFO if options.max_leaf_nodes else logging.WARNING, provenance.leaves_note)
    calibration, blend, validation = _learn_from_held_out(plan, grown, len(members))
    weights = np.ones(len(members))
    if blend:
        members, weights = blended_members(blend, members, grown.boosters, plan.target.n_outputs)
        provenance = replace(provenance, n_grown=len(members))
    rows = np.full(len(members), rows_per_tree)
    shared = SharedParts(weights, rows, grown.choices, calibration, validation, grown.rows, blend)
    return Forest(options, plan.schema, plan.target, plan.encoder, pack(members), provenance, shared)


def _learn_from_held_out(
    plan: Plan, grown: Grown, n_members: int
) -> tuple[Calibration | None, Blend | None, Validation]:
    folds, blend = sorted(grown.held_out), Blend() if plan.spec.is_blend else None
    reports = [grown.held_out[fold] for fold in folds]
    if not sum(len(report.metadata.labels) for report in reports):
        return None, blend, Validation()
    calibration, held = calibrate(plan, reports, n_members)
    voters = f"{reports[0].n_members.sum():,} extra {'committees' if plan.spec.has_committees else 'trees'}"
    if grown.boosters:
        blend, held = fit_blend(plan, held, folds, grown.boosters)
        voters = "a smaller blend" if blend.share else voters
    return calibration, blend, validate(plan, held, voters)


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


class _OneBatch:
    """The `Passes` of a local table."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def merge(self, function: Callable[[Batch], Any], labelling: Labelling, what: str) -> Any:
        return function(self._batch)

    def add_up(
        self, function: Callable[[Batch, np.ndarray], None], labelling: Labelling, sums: np.ndarray, what: str
    ) -> None:
        function(self._batch, sums)


def fit_forest(batch: Batch, schema: Schema, request: FitRequest, n_threads: int = 1) -> Forest:
    plan = make_plan(summarise(batch, schema), schema, request, _OneBatch(batch))

    def solve(numbers: Sequence[int]) -> dict[int, Axes]:
        if moments := plan.zero_moments(numbers):
            plan.add_moments(batch, moments)
        return rotations_from_moments(moments, plan.options)

    solved = None if request.options.time_limit else solve(request.numbers_for(plan.n_rows))
    grower = Grower(plan, request, _BatchStore(batch, plan), solve if solved is None else lambda _: solved, n_threads)
    return build_forest(plan, request, grower.grow())
