"""From a table's summary and the options to a plan."""

import numpy as np

from spark_rotforest.core.data.batch import row_hashes
from spark_rotforest.core.data.schema import Kind, Schema
from spark_rotforest.core.data.table import Table
from spark_rotforest.core.errors import InputError, NoRowsError, warn
from spark_rotforest.core.learners.members import TRAINERS
from spark_rotforest.core.levels.passes import Passes, sum_levels
from spark_rotforest.core.levels.statistics import LevelStatistics
from spark_rotforest.core.model.specs import SPECS
from spark_rotforest.core.preprocessing.encoder import Encoder, fit_encoder
from spark_rotforest.core.preprocessing.row_ids import numbers_the_rows
from spark_rotforest.core.preprocessing.summary import Summary
from spark_rotforest.core.preprocessing.weights import choose_weighting, class_factors
from spark_rotforest.core.rotation.sampling import choose_pool
from spark_rotforest.core.seeds import children
from spark_rotforest.core.targets import TARGETS
from spark_rotforest.core.targets.labelling import Labelling
from spark_rotforest.core.training.holdout import choose_holdout
from spark_rotforest.core.training.limits import check_local_linear, check_rotations
from spark_rotforest.core.training.plan import Plan
from spark_rotforest.core.training.request import FitRequest
from spark_rotforest.core.training.sampling import choose_sampler, row_budget


def make_plan(summary: Summary, schema: Schema, request: FitRequest, passes: Passes) -> Plan:
    if not summary.n_rows:
        raise NoRowsError("Every row has a weight of zero, so there is nothing to learn from. Check the weights.")
    options, spec = request.options, SPECS[request.options.estimator]
    target = TARGETS[schema.task].fit(summary, schema, options, request.earlier)
    _check_loss(summary, schema, options.loss)
    classes = [summary.classes[label] for label in sorted(summary.classes)]
    labelling = Labelling(target, choose_weighting(classes, options.class_weight == "balanced"))
    sums = sum_levels(summary, labelling, options, passes)
    # A local linear forest follows a trend past the training rows, so its values are not held back.
    encoder, schema = fit_encoder(summary, schema, options, [each.table() for each in sums], not spec.stores_rows)
    check_rotations(encoder.width, options)
    if not request.earlier:
        _warn_of_columns(summary, schema, encoder)
    n_values = target.n_outputs if options.boosting == "logitboost" or spec.is_blend else target.n_values
    budget = row_budget(options, encoder.width + (len(sums) + target.n_level_signals if sums else 0), n_values)
    if spec.stores_rows:
        check_local_linear(encoder.width)
        budget = min(budget, options.max_stored_rows)
    counts = np.array([entry.n_rows for entry in classes])
    holdout = choose_holdout(counts, budget, target.n_outputs, options) if request.choices is None else None
    return Plan(
        options=options,
        schema=schema,
        labelling=labelling,
        encoder=encoder,
        trainer=TRAINERS[spec.trainer_name(options)],
        pool=choose_pool(classes, labelling.weighting.heaviest),
        n_rows=summary.n_rows,
        sampler=choose_sampler(counts, budget, options.random_state, is_shared=spec.stores_rows),
        statistics=LevelStatistics(target, sums, encoder.table_starts[:-1]),
        holdout=holdout,
        copies_are_duplicates=bool(holdout or sums) and _rows_are_identified(summary, schema),
        class_factors=class_factors(options, sorted(summary.classes)).clip(1e-30) / labelling.weighting.units,
        label_range=np.array([summary.numbers.lowest, summary.numbers.highest] if summary.numbers else [[0], [1]]),
    )


def _check_loss(summary: Summary, schema: Schema, loss: str) -> None:
    numbers = summary.numbers
    if numbers and loss != "squared_error" and (numbers.lowest.min() < 0 or numbers.highest.min() == 0):
        raise InputError(
            f"{schema.label_text} must be zero or more, and not all zero, for the {loss} loss. "
            "Mend it, or use squared_error."
        )


def _rows_are_identified(summary: Summary, schema: Schema) -> bool:
    """Whether the features include a measurement, and hardly ever recur with another label.

    Then two equal rows are one observation twice. In a table of few distinct rows they are separate ones.
    """
    cells, hashes = (
        summary.cells.sample,
        np.concatenate([each.smallest_hashes[:2048] for each in summary.classes.values()]),
    )
    if summary.numbers or summary.outputs:  # such rows' hashes include their labels
        hashes = row_hashes(Table([cells]), children(np.uint64(0), np.arange(cells.shape[1])))
    numbers = np.sort(np.delete(cells[:256], schema.nominal_features, axis=1), axis=0)
    has_measurement = (np.diff(numbers, axis=0) > 0).sum(axis=0).max(initial=0) >= 30
    return bool(has_measurement) and len(np.unique(hashes)) >= 0.99 * len(hashes)


def _warn_of_columns(summary: Summary, schema: Schema, encoder: Encoder) -> None:
    if not encoder.scales.any() and not encoder.tables:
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
