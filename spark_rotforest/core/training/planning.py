"""From a table's summary and the options to a plan."""

import numpy as np

from spark_rotforest.core.data.schema import Kind, Schema
from spark_rotforest.core.errors import NoRowsError, warn
from spark_rotforest.core.learners.members import TRAINERS
from spark_rotforest.core.model.specs import SPECS
from spark_rotforest.core.options.declaration import Options
from spark_rotforest.core.preprocessing.encoder import Encoder, fit_encoder
from spark_rotforest.core.preprocessing.row_ids import numbers_the_rows
from spark_rotforest.core.preprocessing.summary import Summary
from spark_rotforest.core.preprocessing.weights import choose_weighting
from spark_rotforest.core.rotation.sampling import choose_pool
from spark_rotforest.core.targets import TARGETS
from spark_rotforest.core.targets.base import Target
from spark_rotforest.core.training.limits import check_local_linear, check_rotations
from spark_rotforest.core.training.plan import Plan
from spark_rotforest.core.training.sampling import choose_sampler, row_budget


def make_plan(summary: Summary, schema: Schema, options: Options, earlier: Target | None = None) -> Plan:
    if not summary.n_rows:
        raise NoRowsError("Every row has a weight of zero, so there is nothing to learn from. Check the weights.")
    spec, target = SPECS[options.estimator], TARGETS[schema.task].fit(summary, schema, options, earlier)
    classes = [summary.classes[label] for label in sorted(summary.classes)]
    weighting = choose_weighting(classes, options.class_weight == "balanced")
    encoder, schema = fit_encoder(summary, schema, options)
    check_rotations(encoder.width, options)
    if not earlier:
        _warn_of_columns(summary, schema, encoder)
    budget, trainer = row_budget(options, encoder.width, target.n_values), TRAINERS[spec.trainer_name(options)]
    if spec.stores_rows:
        check_local_linear(encoder.width)
        budget = min(budget, options.max_stored_rows)
    counts = np.array([entry.n_rows for entry in classes])
    sampler = choose_sampler(counts, budget, options.random_state, is_shared=spec.stores_rows)
    pool = choose_pool(classes, weighting.heaviest)
    return Plan(options, schema, target, encoder, trainer, pool, summary.n_rows, weighting, sampler)


def _warn_of_columns(summary: Summary, schema: Schema, encoder: Encoder) -> None:
    if not encoder.scales.any():
        warn("No column varies, so the model gives every row the same prediction. Check the features.")
    cells = summary.cells
    is_whole = (cells.sample == np.round(cells.sample)).all(axis=0)
    for column, at in zip(schema.columns, schema.feature_offsets, strict=True):
        is_count = column.kind == Kind.NUMBER and is_whole[at]
        if is_count and numbers_the_rows(
            column.name, summary.n_rows, cells.lowest[at], cells.highest[at], cells.sample[:, at]
        ):
            warn(
                f"Column {column.name!r} seems only to number the rows. If they are sorted, the model will learn "
                "their order and fail on new rows. Leave it out of the features."
            )
