"""From a table's summary and the options to a plan: here the relatives choose their target and member trainer."""

import numpy as np

from spark_rotforest.core import covariance
from spark_rotforest.core.boosting import BOOSTERS
from spark_rotforest.core.encoder import fit_encoder
from spark_rotforest.core.errors import InputError, NoRowsError
from spark_rotforest.core.labels import check_classes, check_outputs
from spark_rotforest.core.limits import check_local_linear, check_rotations
from spark_rotforest.core.members import MemberTrainer, OneTree, OneTreeWithRows
from spark_rotforest.core.options import Options
from spark_rotforest.core.plan import Plan
from spark_rotforest.core.relatives import BOOSTER, LOCAL_LINEAR
from spark_rotforest.core.sampling import choose_sampler, row_budget
from spark_rotforest.core.scaling import centres_and_spreads
from spark_rotforest.core.schema import Schema, Task
from spark_rotforest.core.summary import CellSummary, Summary
from spark_rotforest.core.target import ClassTarget, LabelSetTarget, NumberTarget, Target, make_class_target
from spark_rotforest.core.weights import choose_weighting


def make_plan(summary: Summary, schema: Schema, options: Options, earlier: Target | None = None) -> Plan:
    if not summary.n_rows:
        raise NoRowsError("Every row has a weight of zero, so there is nothing to learn from. Check the weights.")
    # Rows without any label teach a forest too, about the labels that it knows.
    target = (
        earlier if earlier and schema.has_label_sets and not summary.outputs else _fit_target(summary, schema, options)
    )
    classes = [summary.classes[label] for label in sorted(summary.classes)]
    weighting = choose_weighting(classes, options.class_weight == "balanced")
    encoder, schema = fit_encoder(summary, schema, options.max_categories)
    check_rotations(encoder.width, options)
    trainer: type[MemberTrainer] = OneTree
    n_values = 0 if type(target) is ClassTarget else target.n_outputs
    budget = row_budget(options, encoder.width, n_values)
    if options.relative == BOOSTER.name:
        trainer = BOOSTERS[options.boosting]
    if options.relative == LOCAL_LINEAR.name:
        check_local_linear(encoder.width)
        trainer, budget = OneTreeWithRows, min(budget, options.max_stored_rows)
    counts = np.array([entry.n_rows for entry in classes])
    sampler = choose_sampler(counts, budget, options.random_state, is_shared=trainer is OneTreeWithRows)
    pool = covariance.choose_pool(classes, weighting.heaviest)
    return Plan(options, schema, target, encoder, trainer, pool, summary.n_rows, weighting, sampler)


def _fit_target(summary: Summary, schema: Schema, options: Options) -> Target:
    if summary.numbers:
        return _fit_numbers(summary.numbers, schema)
    if schema.task == Task.CLASSIFICATION:
        check_classes(classes := tuple(sorted(summary.classes)), schema.label_text)
        return make_class_target(classes, options)
    if not schema.has_label_sets:
        return LabelSetTarget(schema.labels, from_columns=True)
    check_outputs(len(summary.outputs))
    if not summary.outputs:
        raise InputError(f"{schema.label_text} is an empty list in every row. Give some rows a label.")
    return LabelSetTarget(tuple(sorted(summary.outputs)), from_columns=False)


def _fit_numbers(numbers: CellSummary, schema: Schema) -> NumberTarget:
    if max(-numbers.lowest.min(), numbers.highest.max()) > 1e300:
        raise InputError(f"{schema.label_text} holds a number past 1e300. Mend it, or scale the column down.")
    varies = numbers.lowest < numbers.highest
    centres, spreads = numbers.lowest.copy(), np.ones(len(varies))
    centres[varies], spreads[varies] = centres_and_spreads(
        numbers.sample[:, varies], numbers.lowest[varies], numbers.highest[varies]
    )
    return NumberTarget(schema.labels, tuple(centres.tolist()), tuple(spreads.tolist()))
